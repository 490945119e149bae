// The guard of the FP16 stages. It keeps a dot product c only if it is finite, and
//
//     lost(a) * max|b| + max|a| * lost(b) <= (8 + sqrt(K) / 2) * 2^-24 * |c|
//
// The left side bounds what FP16's narrow range has cost, and |c| is at most about the sum of
// |a * b|. Any other is not written, so C still has its old value, and is computed again in FP32: a
// few by their own warp at once, and many by stage 13's loop, when the block has no other job left.
// recompute.cuh has both.
#pragma once

#include "piece_sums.cuh"
#include "recompute.cuh"

__device__ __forceinline__ LineFacts read_facts(unsigned facts, int line)
{
    float values[4];
    shared_load4(values, facts + line * sizeof(LineFacts));
    return {values[0], values[1], values[2]};
}

template <int BN, int GAP> struct GuardedSums : PieceSums<BN, GAP> {
    using PieceSums<BN, GAP>::COUNT, PieceSums<BN, GAP>::place_of;
    static constexpr int WORDS = (COUNT + 31) / 32;
    // Single elements read far more than their share of a tile does. These many of a block's take
    // about half as long as the whole piece, unless one warp has most of them.
    static constexpr int MOST_SINGLES = BN / 8 - 1, MOST_OF_WARP = 8;

    unsigned rejected[WORDS] = {};
    int votes = 0; // the block's rejected sums, or more if a warp has many

    __device__ __forceinline__ bool is_marked() const
    {
        return votes > MOST_SINGLES;
    }

    // The action gets a sum, and the facts of its row and its column.
    template <typename Action>
    __device__ __forceinline__ void for_each_sum(const LineFacts (&rows)[2], unsigned facts_b,
                                                 Action action)
    {
#pragma unroll
        for (int j = 0; j < BN / 4; j++) {
            const int first = j / 2 * 4 + j % 2;
            const LineFacts col = read_facts(facts_b, place_of(threadIdx.x % 32, first).col);
            action((*this)[first], rows[0], col);
            action((*this)[first + 2], rows[1], col);
        }
    }

    // Facts that are as bad as those of any column of the piece.
    __device__ __forceinline__ static LineFacts worst_column(unsigned facts_b)
    {
        unsigned largest = 0, lost = 0;
#pragma unroll
        for (int col = 0; col < BN; col += 32) {
            const LineFacts facts = read_facts(facts_b, col + threadIdx.x % 32);
            largest = max(largest, __float_as_uint(facts.largest));
            lost = max(lost, __float_as_uint(facts.lost));
        }
        return {1, __uint_as_float(__reduce_max_sync(~0u, largest)),
                __uint_as_float(__reduce_max_sync(~0u, lost))};
    }

    // Nearly always, even a row's smallest sum would pass beside the worst column, and no sum
    // needs a test of its own.
    __device__ __forceinline__ void make_inexact_sums_nan(const LineFacts (&rows)[2],
                                                          unsigned facts_b, int k)
    {
        const float strictness = __fdividef(0x1p24f, 8 + 0.5f * k * rsqrtf(k));
        const auto is_close = [&](float sum, const LineFacts &row, const LineFacts &col) {
            return row.lost * strictness * col.largest + row.largest * strictness * col.lost <=
                   fabsf(sum);
        };
        float smallest[4] = {INFINITY, INFINITY, INFINITY, INFINITY};
#pragma unroll
        for (int at = 0; at < COUNT; at++) {
            smallest[at % 4] = fminf(smallest[at % 4], fabsf((*this)[at]));
        }
        const LineFacts worst = worst_column(facts_b);
        if (!__all_sync(~0u, is_close(fminf(smallest[0], smallest[1]), rows[0], worst) &
                                 is_close(fminf(smallest[2], smallest[3]), rows[1], worst))) {
            for_each_sum(rows, facts_b,
                         [&](float &sum, const LineFacts &row, const LineFacts &col) {
                             sum = is_close(sum, row, col) ? sum : NAN;
                         });
        }
    }

    // Gives how many the warp has. One FFMA tests two sums, since Inf and NaN spread.
    __device__ __forceinline__ int reject_unless_finite()
    {
        float products[2] = {};
#pragma unroll
        for (int at = 0; at < COUNT; at += 2) {
            products[at / 2 % 2] += (*this)[at] * (*this)[at + 1];
        }
        if (__all_sync(~0u, isfinite(products[0] + products[1]))) {
            return 0;
        }
        int count = 0;
#pragma unroll
        for (int at = 0; at < COUNT; at++) {
            if (!isfinite((*this)[at])) {
                rejected[at / 32] |= 1u << at % 32;
            }
        }
#pragma unroll
        for (const unsigned bits : rejected) {
            count += __popc(bits);
        }
        return __reduce_add_sync(~0u, count);
    }

    // Also puts the scales of the rows and the columns back. After this, no consumer reads facts.
    __device__ __forceinline__ void judge(const LineFacts (&rows)[2], unsigned facts_b, int k)
    {
        make_inexact_sums_nan(rows, facts_b, k);
        for_each_sum(rows, facts_b, [](float &sum, const LineFacts &row, const LineFacts &col) {
            sum = sum * row.scale * col.scale;
        });
        const int count = reject_unless_finite();
        votes = named_count<CONSUMER_THREADS>(GUARD_BARRIER,
                                              count > MOST_OF_WARP || threadIdx.x % 32 < count);
    }

    __device__ __forceinline__ void hold_back_rejected()
    {
#pragma unroll
        for (int at = 0; at < COUNT; at++) {
            if (rejected[at / 32] >> at % 32 & 1) {
                (*this)[at] = __uint_as_float(NOT_TO_BE_WRITTEN);
            }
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
                                                  int segment_idx, unsigned staging)
    {
        if (threadIdx.x == 0) {
            mark_of<CLUSTER>(work, segment_idx) = is_marked();
        }
        if (!is_marked()) {
            const Piece piece(work, segment, block_row<CLUSTER>());
            if (piece.bias.data != nullptr) {
                this->add_bias(piece);
            }
            if (piece.c.alpha != 1) {
                this->multiply_by(piece.c.alpha);
            }
            if (votes > 0) {
                hold_back_rejected();
            }
            this->write(piece.c, votes == 0, staging);
            if (votes > 0) {
                recompute_rejected(work, segment, piece);
            }
        }
        __syncwarp(); // or ptxas takes the main loop for divergent, and uses no uniform registers
    }
};
