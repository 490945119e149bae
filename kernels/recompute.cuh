// Computes again in FP32 what the guard has rejected: single elements, or whole pieces.
#pragma once

#include "13_real_shapes.cu"
#include "piece.cuh"
#include "ring.cuh"

#include <type_traits>

__device__ __forceinline__ int end_of(const Work &work, const Segment &segment)
{
    return min((segment.first_step + segment.steps) * WORK_FP16_DEPTH, work.k);
}

__device__ __forceinline__ void count_recomputed(const Work &work, const Segment &segment,
                                                 int elements)
{
    if (work.recomputed != nullptr) {
        const unsigned long long depth =
            end_of(work, segment) - segment.first_step * WORK_FP16_DEPTH;
        atomicAdd(work.recomputed, elements * depth);
    }
}

template <int CLUSTER>
__device__ __forceinline__ char &mark_of(const Work &work, ptrdiff_t segment_idx)
{
    return work.workspace[work.marks + segment_idx * CLUSTER + blockIdx.x % CLUSTER];
}

// The whole warp computes one element, with many loads in flight.
__device__ __forceinline__ void recompute_element(const Work &work, const Segment &segment,
                                                  const Piece &piece, Position place)
{
    constexpr int BATCH = 32;
    const auto as_column = [&](const Input &input, ptrdiff_t line) {
        return Matrix{input.data + line * (input.is_k_major ? input.stride : 1),
                      end_of(work, segment), 1, input.is_k_major ? 1 : input.stride};
    };
    const int my_k = segment.first_step * WORK_FP16_DEPTH + threadIdx.x % 32;
    Matrix a = window(as_column(piece.a, piece.corner.row + place.row), my_k, 0);
    Matrix b = window(as_column(piece.b, piece.corner.col + place.col), my_k, 0);
    float sum = 0;
#pragma unroll 1
    for (; a.rows > 0; a = window(a, 32 * BATCH, 0), b = window(b, 32 * BATCH, 0)) {
        float of_a[BATCH], of_b[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            of_a[i] = read(a, 32 * i, 0);
            of_b[i] = read(b, 32 * i, 0);
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            sum += of_a[i] * of_b[i];
        }
    }
#pragma unroll
    for (int reach = 16; reach > 0; reach /= 2) {
        sum += __shfl_xor_sync(~0u, sum, reach);
    }
    if (threadIdx.x % 32 == 0) {
        write(piece.c, place.row, place.col,
              sum + piece.row_bias(place.row) + piece.col_bias(place.col));
        count_recomputed(work, segment, 1);
    }
}

// By all consumers, for COLS columns of a piece. A_ORDER is `is_k_major` of A, or -1 if that is not
// fixed.
template <int COLS, int A_ORDER>
__device__ __forceinline__ void recompute_tile(const Work &work, const Segment &segment,
                                               const Piece &piece, int col)
{
    constexpr int BK = COLS == 256 ? 8 : COLS == 128 ? 16 : 32, TM = COLS >= 128 ? 16 : 8, TN = 8;
    constexpr int SLICES = CONSUMER_THREADS / (WORK_FP16_ROWS / TM * (COLS / TN));
    Thread<WORK_FP16_ROWS, COLS, BK, TM, TN, SLICES, 4> thread(late(threadIdx.x));
    const Work problem = {piece.a, piece.b, piece.c, work.k};
    const Segment steps = {{piece.corner.row, piece.corner.col + col},
                           segment.first_step * (WORK_FP16_DEPTH / BK),
                           segment.steps * (WORK_FP16_DEPTH / BK)};
    // Wide copies matter only to the smaller tiles, which copy more for each FFMA.
    const auto multiply = [&](auto a_k_major, auto b_k_major) {
        constexpr bool A = decltype(a_k_major)::value, B = decltype(b_k_major)::value;
        constexpr bool MAY_BE_WIDE = COLS < 256 && !(A && B);
        MAY_BE_WIDE &&allows_wide_copies<A>(piece.a) && allows_wide_copies<B>(piece.b)
            ? thread.template multiply<A, B, MAY_BE_WIDE>(problem, steps)
            : thread.template multiply<A, B, false>(problem, steps);
    };
    constexpr std::true_type YES;
    constexpr std::false_type NO;
    if (A_ORDER < 0 ? work.a.is_k_major : A_ORDER) {
        work.b.is_k_major ? multiply(YES, YES) : multiply(YES, NO);
    } else {
        work.b.is_k_major ? multiply(NO, YES) : multiply(NO, NO);
    }
    if (piece.bias.data != nullptr && thread.slice == 0) {
        float of_cols[TN];
#pragma unroll
        for (int j = 0; j < TN; j++) {
            of_cols[j] = piece.col_bias(col + thread.mine.col + j / 4 * 4 * thread.ACROSS + j % 4);
        }
#pragma unroll
        for (int i = 0; i < TM; i++) {
            const float of_row = piece.row_bias(thread.mine.row + i / 4 * 4 * thread.DOWN + i % 4);
#pragma unroll
            for (int j = 0; j < TN; j++) {
                thread.sums[i][j] += of_row + of_cols[j];
            }
        }
    }
    Result c = piece.c;
    c.data = element(c, 0, col);
    c.cols -= col;
    thread.template write_sums<true>(c);
    if (threadIdx.x == 0) {
        count_recomputed(work, segment, min(c.rows, WORK_FP16_ROWS) * min(c.cols, COLS));
    }
}

// The producers have left by now, so __syncthreads() is the consumers', and so is the ring's
// memory.
template <int BN, int CLUSTER, int A_ORDER>
__device__ __forceinline__ void recompute_marked(const Work &work, bool has_marked)
{
    constexpr int COLS = BN & -BN;
    if (!__syncthreads_or(has_marked)) {
        return;
    }
    for_my_segments<CLUSTER>(work.schedule, [&](const Segment &segment, int segment_idx) {
#pragma unroll 1
        for (int col = 0; col < BN; col += COLS) {
            const Piece piece(work, segment, block_row<CLUSTER>());
            if (mark_of<CLUSTER>(work, segment_idx) && contains(piece.c, 0, col)) {
                recompute_tile<COLS, A_ORDER>(work, segment, piece, col);
            }
        }
    });
}
