// Stage 13's kernel for an A of one row. No element of B is used twice, so none passes through
// shared memory: each goes straight to a register, with a whole step's loads in flight together.
#pragma once

#include "segments.cuh"

// Through the read-only path. The compiler cannot tell that a Work's pointers are global.
__device__ __forceinline__ float read(Matrix matrix, int row, int col)
{
    return contains(matrix, row, col) ? __ldg(address(matrix, row, col)) : 0.0f;
}

// If ALIGNED, the matrix's rows are whole runs of 16 bytes.
template <bool ALIGNED> __device__ __forceinline__ float4 read4(Matrix matrix, int row, int col)
{
    if (ALIGNED) {
        const float4 *run = reinterpret_cast<const float4 *>(address(matrix, row, col));
        return contains(matrix, row, col) ? __ldg(run) : float4{};
    }
    return {read(matrix, row, col), read(matrix, row, col + 1), read(matrix, row, col + 2),
            read(matrix, row, col + 3)};
}

// A block owns BN elements of C. It reads B's tile as that lies in the matrix, in runs of four.
template <int BN, int BK, int THREADS, bool K_MAJOR, bool ALIGNED> struct RowThread {
    static constexpr int ROWS = K_MAJOR ? BN : BK;
    static constexpr int COLS = K_MAJOR ? BK : BN;
    static constexpr int ACROSS = COLS / 4 < THREADS ? COLS / 4 : THREADS;
    static constexpr int DOWN = THREADS / ACROSS;
    static constexpr int MY_ROWS = ROWS / DOWN;
    static constexpr int MY_COLS = COLS / ACROSS;
    static constexpr int SUMS = K_MAJOR ? MY_ROWS : MY_COLS;
    static constexpr int MY_DEPTH = K_MAJOR ? MY_COLS : MY_ROWS;
    static constexpr int SLICES =
        ((K_MAJOR ? ACROSS : THREADS) + 31) / 32;                     // warps that share a sum
    static constexpr int SPAN = K_MAJOR && ACROSS < 32 ? ACROSS : 32; // lanes that may share one
    static_assert(K_MAJOR || ACROSS <= 32, "a warp has a part of every sum");
    static_assert(BN <= THREADS, "a thread writes one element");

    float sums[SUMS] = {};
    const Position mine = {int(threadIdx.x / ACROSS), int(threadIdx.x % ACROSS * 4)};

    // How far the thread's i-th row or column is from its first.
    __device__ static constexpr int row_offset(int i)
    {
        return i * DOWN;
    }

    __device__ static constexpr int col_offset(int i)
    {
        return i / 4 * 4 * ACROSS + i % 4;
    }

    __device__ __forceinline__ void multiply(const Work &work, const Segment &segment)
    {
        const int my_k = segment.first_step * BK + (K_MAJOR ? mine.col : mine.row);
        const int my_line = segment.corner.col + (K_MAJOR ? mine.row : mine.col);
        // The row of A, as a matrix of one column.
        Matrix a = window({work.a.data, work.k, 1, work.a.is_k_major ? 1 : work.a.stride}, my_k, 0);
        Matrix b = K_MAJOR
                       ? window({work.b.data, work.b.lines, work.k, work.b.stride}, my_line, my_k)
                       : window({work.b.data, work.k, work.b.lines, work.b.stride}, my_k, my_line);
#pragma unroll 1
        for (int step = segment.steps; step > 0; step--) {
            float4 runs[MY_ROWS][MY_COLS / 4];
            float factors[MY_DEPTH];
#pragma unroll
            for (int i = 0; i < MY_ROWS; i++) {
#pragma unroll
                for (int j = 0; j < MY_COLS; j += 4) {
                    runs[i][j / 4] = read4<ALIGNED>(b, row_offset(i), col_offset(j));
                }
            }
#pragma unroll
            for (int k = 0; k < MY_DEPTH; k++) {
                factors[k] = read(a, K_MAJOR ? col_offset(k) : row_offset(k), 0);
            }
#pragma unroll
            for (int i = 0; i < MY_ROWS; i++) {
#pragma unroll
                for (int j = 0; j < MY_COLS; j++) {
                    const float4 run = runs[i][j / 4];
                    const float values[] = {run.x, run.y, run.z, run.w};
                    sums[K_MAJOR ? i : j] += factors[K_MAJOR ? j : i] * values[j % 4];
                }
            }
            a = window(a, BK, 0);
            b = K_MAJOR ? window(b, 0, BK) : window(b, BK, 0);
        }
    }

    // Lanes add by shuffles, and warps through shared memory.
    __device__ __forceinline__ void write_sums(const Result &c)
    {
        extern __shared__ float slice_sums[];
        constexpr int APART = K_MAJOR ? 1 : ACROSS; // the nearest lanes that share their sums
#pragma unroll
        for (int distance = SPAN / 2; distance >= APART; distance /= 2) {
#pragma unroll
            for (int i = 0; i < SUMS; i++) {
                sums[i] += __shfl_xor_sync(~0u, sums[i], distance);
            }
        }
        if (threadIdx.x % SPAN < APART) {
            float *to = &slice_sums[threadIdx.x / 32 % SLICES * BN];
#pragma unroll
            for (int i = 0; i < SUMS; i++) {
                to[K_MAJOR ? mine.row + row_offset(i) : mine.col + col_offset(i)] = sums[i];
            }
        }
        __syncthreads(); // every slice's sums are there
        if (threadIdx.x < BN) {
            float total = 0;
#pragma unroll
            for (int slice = 0; slice < SLICES; slice++) {
                total += slice_sums[slice * BN + threadIdx.x];
            }
            write(c, 0, threadIdx.x, total);
        }
        __syncthreads(); // they have been read before the next segment's take their place
    }
};

template <int BN, int BK, int THREADS, int RESIDENT, bool K_MAJOR, bool ALIGNED>
__global__ void __launch_bounds__(THREADS, RESIDENT) single_row(const __grid_constant__ Work work)
{
    begin_product(work.schedule);
    // job_segment's divisions would take a tenth of a small problem's time.
    const bool is_plain = blockIdx.x < work.schedule.whole_tiles && work.stack.further == 0;
#pragma unroll 1
    for (int which = 0; which < (is_plain ? 1 : JOB_SEGMENTS); which++) {
        const Segment segment = is_plain
                                    ? Segment{{0, int(blockIdx.x * BN)}, 0, work.schedule.steps, -1}
                                    : job_segment(work.schedule, blockIdx.x, which);
        if (segment.steps == 0) {
            return;
        }
        const Unstacked mine(work, segment);
        RowThread<BN, BK, THREADS, K_MAJOR, ALIGNED> thread;
        thread.multiply(mine.work, mine.segment);
        thread.write_sums(mine.result());
    }
}
