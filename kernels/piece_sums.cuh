// A consumer's sums in the FP16 stages, and their two ways to C.
#pragma once

#include "piece.cuh"
#include "ring.cuh"

// In place of a sum that must not be written. Arithmetic never gives this NaN.
constexpr unsigned NOT_TO_BE_WRITTEN = ~0u;

// They lie as in mma.cuh. A thread's two rows are GAP apart: 8, or 1 if the rows of A were dealt
// out in pairs.
template <int BN, int GAP> struct PieceSums {
    static constexpr int COUNT = BN / 2;

    float values[BN / 8][4] = {};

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

    // Straight from registers, where sums `at` and `at + NEXT` are neighbours in memory. All of C's
    // old values are asked for before the first store, which no load could pass.
    template <int NEXT> __device__ __forceinline__ void write_pairs(const Result &c)
    {
        const Position first = place_of(threadIdx.x % 32, 0);
        const auto for_each_pair = [&](auto action) {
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
                // More than 64 values in flight would spill, and a load from local memory then
                // waits for all the stores.
                if (COUNT > 96 && at == COUNT / 2) {
                    keep_order();
                }
                if ((at & NEXT) == 0) {
                    action((*this)[at], (*this)[at + NEXT],
                           reinterpret_cast<float2 *>(starts[i] + ptrdiff_t(col) * col_stride),
                           col < cols[i]);
                }
            }
        };
        if (c.beta != 0) {
            for_each_pair([&](float &sum, float &next, const float2 *from, bool is_inside) {
                const float2 old = is_inside ? __ldcs(from) : float2{};
                sum += c.beta * old.x;
                next += c.beta * old.y;
            });
        }
        for_each_pair([&](float sum, float next, float2 *to, bool is_inside) {
            if (is_inside) {
                __stcg(to, {sum, next});
            }
        });
    }

    // Single stores from registers would each fill only a part of a sector. So the block turns a
    // band of columns round in shared memory, and a warp writes 32 neighbours at once.
    template <bool TURNED>
    __device__ __forceinline__ void write_bands(const Result &c, unsigned staging)
    {
        constexpr int BAND = 32, EACH = BAND / 2;
        // From here on, rows are those of memory.
        constexpr int WIDTH = TURNED ? WORK_FP16_ROWS : BAND, DOWN = CONSUMER_THREADS / WIDTH;
        const auto in_memory = [](Position place) {
            return TURNED ? Position{place.col, place.row} : place;
        };
        const auto staged = [&](Position place) {
            return staging + 4 * (place.row * (WIDTH + 4) + place.col);
        };
        const Result to = TURNED ? turned(c) : c;
        const Position mine = {int(threadIdx.x / WIDTH), int(threadIdx.x % WIDTH)};
#pragma unroll 1
        for (int band = 0; band < min(BN, c.cols); band += BAND) {
            const Position corner = in_memory({0, band});
            const Position first = {corner.row + mine.row, corner.col + mine.col};
            const int rows = first.col < to.cols ? to.rows - first.row : 0;
            const auto for_each_of_mine = [&](auto action) {
                float *address = element(to, first.row, first.col);
#pragma unroll
                for (int i = 0; i < EACH; i++, address += ptrdiff_t(DOWN) * to.row_stride) {
                    asm volatile("" : "+l"(address)); // or each would be worked out from the start
                    action(i, address, i * DOWN < rows);
                }
            };
            float sums[EACH], olds[EACH] = {};
            if (c.beta != 0) {
                for_each_of_mine([&](int i, const float *from, bool is_inside) {
                    olds[i] = is_inside ? __ldcs(from) : 0;
                });
            }
#pragma unroll
            for (int at = 0; at < COUNT; at++) {
                if (at / EACH * BAND == band) {
                    shared_store(staged(in_memory(place_of(threadIdx.x % 32, at % EACH))),
                                 (*this)[at]);
                }
            }
            named_sync<CONSUMER_THREADS>(GUARD_BARRIER); // the band is there
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                sums[i] = shared_load(staged({mine.row + i * DOWN, mine.col}));
            }
            named_sync<CONSUMER_THREADS>(GUARD_BARRIER); // it has been read
            for_each_of_mine([&](int i, float *address, bool is_inside) {
                if (is_inside & (__float_as_uint(sums[i]) != NOT_TO_BE_WRITTEN)) {
                    __stcg(address, sums[i] + c.beta * olds[i]);
                }
            });
        }
        fence_before_bulk_copies();
    }

    __device__ __forceinline__ void multiply_by(float alpha)
    {
#pragma unroll
        for (int at = 0; at < COUNT; at++) {
            (*this)[at] *= alpha;
        }
    }

    // By all consumers. `staging` is a stage of the ring that they hold.
    __device__ __forceinline__ void write(const Result &c, bool writes_all, unsigned staging)
    {
        const auto has_pairs = [](const Result &c, int cols) {
            return takes_wide_writes<2>(c, c.cols % 2 == 0 ? c.cols : cols);
        };
        // A quad writes 32 bytes of a row. If most of those straddle two sectors, bands are faster.
        if (writes_all && has_pairs(c, BN) && c.row_stride % 4 == 0) {
            write_pairs<1>(c);
        } else if (GAP == 1 && writes_all && has_pairs(turned(c), WORK_FP16_ROWS)) {
            write_pairs<2>(c);
        } else {
            c.col_stride == 1 ? write_bands<false>(c, staging) : write_bands<true>(c, staging);
        }
    }
};
