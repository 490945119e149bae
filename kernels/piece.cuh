// What one block of the FP16 stages computes for one segment.
#pragma once

#include "segments.cuh"

// One problem of the stack, with C counted from a piece's corner, or the part that stands for C.
struct Piece {
    Input a, b;
    Result c;
    Position corner;
    Bias bias;

    __device__ __forceinline__ Piece(const Work &work, Segment segment, int row)
        : a(work.a), b(work.b)
    {
        const int problem = find_problem(work, segment.corner);
        a.data += problem * work.stack.step_a;
        b.data += problem * work.stack.step_b;
        c = segment_result(work, segment);
        if (segment.part < 0) {
            c.data += problem * work.stack.step_c;
        } else if (work.has_turned_parts) {
            c.row_stride = 1;
            c.col_stride = work.schedule.tile_rows;
        }
        c.data = element(c, row, 0);
        c.rows -= row;
        corner = {segment.corner.row + row, segment.corner.col};
        bias = work.bias;
        bias.data = segment.first_step == 0 ? bias.data : nullptr;
    }

    __device__ __forceinline__ float row_bias(int row) const
    {
        const bool has = bias.data != nullptr && bias.is_for_rows && row < c.rows;
        return has ? __ldg(bias.data + corner.row + row) : 0;
    }

    __device__ __forceinline__ float col_bias(int col) const
    {
        const bool has = bias.data != nullptr && !bias.is_for_rows && col < c.cols;
        return has ? __ldg(bias.data + corner.col + col) : 0;
    }
};
