// The guard of the FP16 stages. It keeps a dot product c only if it is finite, and
//
//     lost(a) * max|b| + max|a| * lost(b) <= (8 + sqrt(K) / 2) * 2^-24 * |c|
//
// The left side bounds what FP16's narrow range has cost, and |c| is at most about the sum of
// |a * b|. Any other is not written, so C still has its old value, and is computed again in FP32: a
// few by their own warp at once, and many by stage 13's loop, when the block has no other job left.
#pragma once

#include "13_real_shapes.cu"
#include "ring.cuh"

#include <type_traits>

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

__device__ __forceinline__ LineFacts read_facts(unsigned facts, int line)
{
    float values[4];
    shared_load4(values, facts + line * sizeof(LineFacts));
    return {values[0], values[1], values[2]};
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

// A thread's sums of a piece, as in mma.cuh. Its two rows are GAP apart: 8, or 1 if the rows of A
// were dealt out in pairs.
template <int BN, int GAP> struct GuardedSums {
    static constexpr int COUNT = BN / 2;
    static constexpr int WORDS = (COUNT + 31) / 32;
    // Single elements read far more than their share of a tile does. These many of a block's take
    // about half as long as the whole piece, unless one warp has most of them.
    static constexpr int MOST_SINGLES = BN / 8 - 1, MOST_OF_WARP = 8;

    float values[BN / 8][4] = {};
    unsigned rejected[WORDS] = {};
    int count = 0;          // of the warp's that are rejected
    bool is_marked = false; // the block's piece is left to recompute_marked

    // In the piece.
    __device__ __forceinline__ static Position place_of(int lane_idx, int at)
    {
        return {int(threadIdx.x / 32 * 16) + lane_idx / 4 * (GAP == 1 ? 2 : 1) + at / 2 % 2 * GAP,
                lane_idx % 4 * 2 + at / 4 * 8 + at % 2};
    }

    __device__ __forceinline__ float &operator[](int at)
    {
        return values[at / 4][at % 4];
    }

    // Also puts the scales of the rows and the columns back. The facts' stage may be released after
    // this, and no sooner: an arrival can overtake loads whose values have not been used yet.
    __device__ __forceinline__ void judge(const LineFacts (&rows)[2], unsigned facts_b, int k)
    {
        const float strictness = __fdividef(0x1p24f, 8 + 0.5f * k * rsqrtf(k));
        float lost[2], largest[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            lost[i] = rows[i].lost * strictness * rows[i].scale;
            largest[i] = rows[i].largest * strictness * rows[i].scale;
        }
#pragma unroll
        for (int j = 0; j < BN / 4; j++) {
            const int first = j / 2 * 4 + j % 2;
            const LineFacts col = read_facts(facts_b, place_of(threadIdx.x % 32, first).col);
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const int at = first + 2 * i;
                const float sum = (*this)[at] * rows[i].scale;
                (*this)[at] = sum * col.scale;
                const bool is_close = lost[i] * col.largest + largest[i] * col.lost <= fabsf(sum);
                if (!(is_close & (fabsf((*this)[at]) < INFINITY))) {
                    rejected[at / 32] |= 1u << at % 32;
                }
            }
        }
#pragma unroll
        for (const unsigned bits : rejected) {
            count += __popc(bits);
        }
        count = __reduce_add_sync(~0u, count);
        const bool votes = count > MOST_OF_WARP || threadIdx.x % 32 < count;
        is_marked = named_count<CONSUMER_THREADS>(GUARD_BARRIER, votes) > MOST_SINGLES;
    }

    __device__ __forceinline__ void add_bias(const Piece &piece)
    {
        const Position first = place_of(threadIdx.x % 32, 0);
        const float of_rows[2] = {piece.row_bias(first.row), piece.row_bias(first.row + GAP)};
#pragma unroll
        for (int j = 0; j < BN / 4; j++) {
            const float of_col = piece.col_bias(first.col + j / 2 * 8 + j % 2);
            values[j / 2][j % 2] += of_rows[0] + of_col;
            values[j / 2][j % 2 + 2] += of_rows[1] + of_col;
        }
    }

    // One at a time if NEXT is 0. Otherwise none is rejected, and sums `at` and `at + NEXT` are
    // neighbours in memory. All of C's old values are asked for before the first store, which no
    // load could pass.
    template <int NEXT> __device__ __forceinline__ void write_all(const Result &c)
    {
        const Position first = place_of(threadIdx.x % 32, 0);
        const auto for_each_run = [&](auto action) {
            float *const starts[2] = {element(c, first.row, first.col),
                                      element(c, first.row + GAP, first.col)};
            const int cols[2] = {first.row < c.rows ? c.cols - first.col : 0,
                                 first.row + GAP < c.rows ? c.cols - first.col : 0};
            int col_stride = NEXT == 1 ? 1 : c.col_stride;
            if (NEXT != 1) { // or every address would be kept from its load until its store
                asm volatile("" : "+r"(col_stride));
            }
#pragma unroll
            for (int at = 0; at < COUNT; at++) {
                const int i = at / 2 % 2, col = at / 4 * 8 + at % 2;
                const bool is_kept = NEXT != 0 || (rejected[at / 32] >> at % 32 & 1) == 0;
                if ((at & NEXT) == 0) {
                    action((*this)[at], (*this)[at + NEXT], starts[i] + ptrdiff_t(col) * col_stride,
                           (col < cols[i]) & is_kept);
                }
            }
        };
        if (c.beta != 0) {
            for_each_run([&](float &sum, float &next, const float *from, bool is_wanted) {
                if (NEXT == 0) {
                    sum += c.beta * (is_wanted ? __ldcs(from) : 0);
                } else {
                    const float2 old =
                        is_wanted ? __ldcs(reinterpret_cast<const float2 *>(from)) : float2{};
                    sum += c.beta * old.x;
                    next += c.beta * old.y;
                }
            });
        }
        for_each_run([&](float sum, float next, float *to, bool is_wanted) {
            if (is_wanted) {
                NEXT == 0 ? __stcg(to, sum) : __stcg(reinterpret_cast<float2 *>(to), {sum, next});
            }
        });
    }

    __device__ __forceinline__ void write_kept(const Result &c, bool keeps_all)
    {
#pragma unroll
        for (int at = 0; at < COUNT; at++) {
            (*this)[at] *= c.alpha;
        }
        const auto has_pairs = [](const Result &c, int cols) {
            return takes_wide_writes<2>(c, c.cols % 2 == 0 ? c.cols : cols);
        };
        if (keeps_all && has_pairs(c, BN)) {
            write_all<1>(c);
        } else if (GAP == 1 && keeps_all && has_pairs(turned(c), WORK_FP16_ROWS)) {
            write_all<2>(c);
        } else {
            write_all<0>(c);
        }
    }

    __device__ __forceinline__ void recompute_rejected(const Work &work, const Segment &segment,
                                                       const Piece &piece) const
    {
#pragma unroll 1
        for (int word = 0; word < WORDS; word++) {
            unsigned bits = 0;
#pragma unroll
            for (int i = 0; i < WORDS; i++) {
                bits = i == word ? rejected[i] : bits;
            }
#pragma unroll 1
            for (unsigned lanes; (lanes = __ballot_sync(~0u, bits != 0)) != 0;) {
                const int lane_idx = __ffs(lanes) - 1;
                const int bit = __shfl_sync(~0u, __ffs(bits) - 1, lane_idx);
                const Position place = place_of(lane_idx, 32 * word + bit);
                bits &= threadIdx.x % 32 == lane_idx ? bits - 1 : ~0u;
                if (contains(piece.c, place.row, place.col)) {
                    recompute_element(work, segment, piece, place);
                }
            }
        }
    }

    template <int CLUSTER>
    __device__ __forceinline__ void write_or_mark(const Work &work, const Segment &segment,
                                                  int segment_idx)
    {
        if (threadIdx.x == 0) {
            mark_of<CLUSTER>(work, segment_idx) = is_marked;
        }
        if (!is_marked) {
            const Piece piece(work, segment, block_row<CLUSTER>());
            if (piece.bias.data != nullptr) {
                add_bias(piece);
            }
            write_kept(piece.c, count == 0);
            if (count > 0) {
                recompute_rejected(work, segment, piece);
            }
        }
        __syncwarp(); // or ptxas takes the main loop for divergent, and uses no uniform registers
    }
};

// By all consumers, for COLS columns of a piece. A_ORDER is `is_k_major` of A, or -1 if that is not
// fixed.
template <int COLS, int A_ORDER>
__device__ __forceinline__ void recompute_tile(const Work &work, const Segment &segment,
                                               const Piece &piece, int col)
{
    constexpr int BK = COLS == 256 ? 8 : COLS == 128 ? 16 : 32, TM = COLS >= 128 ? 16 : 8, TN = 8;
    constexpr int SLICES = CONSUMER_THREADS / (WORK_FP16_ROWS / TM * (COLS / TN));
    Thread<WORK_FP16_ROWS, COLS, BK, TM, TN, SLICES, 4> thread;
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
