// Stage 13's kernel for an A of up to eight rows. One thread can use an element of B for all of
// them, so B does not pass through shared memory: it goes straight to registers, with a whole
// step's loads in flight together.
#pragma once

#include "read_only.cuh"
#include "segments.cuh"
#include "shared_access.cuh"

// A block owns BM x BN elements of C. It reads B's tile as that lies in the matrix, in runs of
// four.
template <int BM, int BN, int BK, int THREADS, bool K_MAJOR, bool ALIGNED> struct RowThread {
    static constexpr int ROWS = K_MAJOR ? BN : BK;
    static constexpr int COLS = K_MAJOR ? BK : BN;
    static constexpr int ACROSS = COLS / 4 < THREADS ? COLS / 4 : THREADS;
    static constexpr int DOWN = THREADS / ACROSS;
    static constexpr int MY_ROWS = ROWS / DOWN;
    static constexpr int MY_COLS = COLS / ACROSS;
    static constexpr int MY_LINES = K_MAJOR ? MY_ROWS : MY_COLS;
    static constexpr int MY_DEPTH = K_MAJOR ? MY_COLS : MY_ROWS;
    // The threads that have parts of the same sums are APART, among SPAN neighbours.
    static constexpr int APART = K_MAJOR ? 1 : ACROSS;
    static constexpr int SPAN = K_MAJOR ? ACROSS : THREADS;
    static constexpr int SLICE_THREADS = APART > 32 ? APART : 32;
    static constexpr int SLICES = (SPAN + SLICE_THREADS - 1) / SLICE_THREADS;

    float sums[BM * MY_LINES] = {};
    const Position mine = {int(threadIdx.x / ACROSS), int(threadIdx.x % ACROSS * 4)};
    const int my_k = K_MAJOR ? mine.col : mine.row;
    const int my_line = K_MAJOR ? mine.row : mine.col;

    // How far the thread's i-th row or column of B's tile is from its first.
    __device__ static constexpr int row_offset(int i)
    {
        return i * DOWN;
    }

    __device__ static constexpr int col_offset(int i)
    {
        return i / 4 * 4 * ACROSS + i % 4;
    }

    __device__ static constexpr int k_offset(int i)
    {
        return K_MAJOR ? col_offset(i) : row_offset(i);
    }

    __device__ __forceinline__ static float read_a(const Work &work, int row, int k)
    {
        const ptrdiff_t at = work.a.is_k_major ? ptrdiff_t(row) * work.a.stride + k
                                               : ptrdiff_t(k) * work.a.stride + row;
        return row < work.a.lines && k < work.k ? __ldg(work.a.data + at) : 0.0f;
    }

    // By the whole block. A's tile lies so that a thread reads its factors in runs.
    __device__ __forceinline__ void share_a(const Work &work, int first_row, int step,
                                            float (&factors)[BM][MY_DEPTH]) const
    {
        __shared__ __align__(16) float tiles[2][BM * BK];
        float(&tile)[BM * BK] = tiles[step % 2];
#pragma unroll
        for (unsigned first = 0; first < BM * BK; first += THREADS) {
            const unsigned at = first + threadIdx.x;
            if (BM * BK >= THREADS || at < BM * BK) {
                tile[at] = read_a(work, first_row + (K_MAJOR ? at / BK : at % BM),
                                  step * BK + (K_MAJOR ? at % BK : at / BM));
            }
        }
        __syncthreads(); // this tile is complete, and the other has been read
#pragma unroll
        for (int at = 0; at < BM * MY_DEPTH; at++) {
            const int row = at / MY_DEPTH, k = my_k + k_offset(at % MY_DEPTH);
            factors[row][at % MY_DEPTH] = tile[K_MAJOR ? row * BK + k : k * BM + row];
        }
    }

    __device__ __forceinline__ void multiply(const Work &work, const Segment &segment)
    {
        const int k = segment.first_step * BK + my_k, line = segment.corner.col + my_line;
        // The first row of A, as a matrix of one column.
        const ptrdiff_t start =
            segment.corner.row * ptrdiff_t(work.a.is_k_major ? work.a.stride : 1);
        Matrix a =
            window({work.a.data + start, work.k, 1, work.a.is_k_major ? 1 : work.a.stride}, k, 0);
        Matrix b = K_MAJOR ? window({work.b.data, work.b.lines, work.k, work.b.stride}, line, k)
                           : window({work.b.data, work.k, work.b.lines, work.b.stride}, k, line);
#pragma unroll 1
        for (int step = segment.first_step; step < segment.first_step + segment.steps; step++) {
            float values[MY_ROWS][MY_COLS];
            float factors[BM][MY_DEPTH];
#pragma unroll
            for (int at = 0; at < MY_ROWS * MY_COLS; at += 4) {
                const int i = at / MY_COLS, j = at % MY_COLS;
                unpack(&values[i][j], read4<ALIGNED>(b, row_offset(i), col_offset(j)));
            }
            if constexpr (BM > 1) {
                share_a(work, segment.corner.row, step, factors);
            } else { // the barrier would cost more than these loads do
#pragma unroll
                for (int i = 0; i < MY_DEPTH; i++) {
                    factors[0][i] = read(a, k_offset(i), 0);
                }
            }
#pragma unroll
            for (int at = 0; at < MY_ROWS * MY_COLS * BM; at++) {
                const int i = at / BM / MY_COLS, j = at / BM % MY_COLS, row = at % BM;
                sums[row * MY_LINES + (K_MAJOR ? i : j)] +=
                    factors[row][K_MAJOR ? j : i] * values[i][j];
            }
            a = window(a, BK, 0);
            b = K_MAJOR ? window(b, 0, BK) : window(b, BK, 0);
        }
    }

    // Two lanes that share COUNT sums take over half of them each, so the shuffles halve in every
    // round. The thread still has those from `first` on, unless another lane has taken its last.
    template <int COUNT, int DISTANCE>
    __device__ __forceinline__ void add_lanes(float (&slice)[BM][BN], unsigned first, bool has_any)
    {
        const bool is_upper = threadIdx.x & DISTANCE;
        if constexpr (DISTANCE < APART) {
#pragma unroll
            for (unsigned i = 0; i < COUNT && has_any; i++) {
                const unsigned row = (first + i) / MY_LINES, line = (first + i) % MY_LINES;
                slice[row][my_line + (K_MAJOR ? row_offset(line) : col_offset(line))] = sums[i];
            }
        } else if constexpr (COUNT == 1) {
            sums[0] += __shfl_xor_sync(~0u, sums[0], DISTANCE);
            add_lanes<1, DISTANCE / 2>(slice, first, has_any && !is_upper);
        } else {
#pragma unroll
            for (int i = 0; i < COUNT / 2; i++) {
                const float lower = sums[i], upper = sums[i + COUNT / 2];
                sums[i] = (is_upper ? upper : lower) +
                          __shfl_xor_sync(~0u, is_upper ? lower : upper, DISTANCE);
            }
            add_lanes<COUNT / 2, DISTANCE / 2>(slice, first + is_upper * (COUNT / 2), true);
        }
    }

    // Neighbouring lanes write elements that are neighbours in memory.
    template <bool TURNED>
    __device__ __forceinline__ static void add_slices(const float (&slices)[SLICES][BM][BN],
                                                      const Result &c)
    {
        constexpr int EACH = (BM * BN + THREADS - 1) / THREADS, BATCH = EACH < 8 ? EACH : 8;
        const auto place_of = [](unsigned at) {
            return TURNED ? Position{int(at % BM), int(at / BM)}
                          : Position{int(at / BN), int(at % BN)};
        };
#pragma unroll 1
        for (unsigned at = threadIdx.x; at < BM * BN; at += BATCH * THREADS) {
            const Position first = place_of(at);
            float *const corner = element(c, first.row, first.col);
            PendingRun<1> runs[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const Position offset = place_of(i * THREADS);
                const int row = first.row + offset.row, col = first.col + offset.col;
                runs[i] = {corner + (element(c, offset.row, offset.col) - c.data),
                           contains(c, row, col),
                           {slices[0][row][col]}};
#pragma unroll
                for (int slice = 1; slice < SLICES; slice++) {
                    runs[i].sums[0] += slices[slice][row][col];
                }
            }
            update_runs(c, runs);
        }
    }

    // Lanes add by shuffles, and warps through shared memory.
    __device__ __forceinline__ void write_sums(const Result &c)
    {
        __shared__ __align__(16) float slices[SLICES][BM][BN];
        add_lanes<BM * MY_LINES, (SPAN < 32 ? SPAN : 32) / 2>(
            slices[threadIdx.x / SLICE_THREADS % SLICES], 0, true);
        __syncthreads(); // every slice's sums are there
        BM > 1 && c.col_stride != 1 ? add_slices<true>(slices, c) : add_slices<false>(slices, c);
        __syncthreads(); // they have been read before the next segment's take their place
    }
};

template <int BM, int BN, int BK, int THREADS, int RESIDENT, bool K_MAJOR, bool ALIGNED>
__global__ void __launch_bounds__(THREADS, RESIDENT) few_rows(const __grid_constant__ Work work)
{
    const Schedule &schedule = work.schedule;
    // job_segment's divisions would take a tenth of a small problem's time. Where no tile is split,
    // the tiles may go in any order.
    const bool is_plain = schedule.jobs == schedule.whole_tiles;
    const unsigned down = schedule.tiles_down == 1 ? 0 : blockIdx.x / schedule.tiles_across;
    const Position corner = {int(down * BM), int((blockIdx.x - down * schedule.tiles_across) * BN)};
    begin_product(schedule);
#pragma unroll 1
    for (int which = 0; which < (is_plain ? 1 : JOB_SEGMENTS); which++) {
        const Segment segment = is_plain ? Segment{corner, 0, schedule.steps, -1}
                                         : job_segment(schedule, blockIdx.x, which);
        if (segment.steps == 0) {
            return;
        }
        const Unstacked mine(work, segment);
        RowThread<BM, BN, BK, THREADS, K_MAJOR, ALIGNED> thread;
        thread.multiply(mine.work, mine.segment);
        thread.write_sums(mine.result());
    }
}
