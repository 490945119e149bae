// How A and B are kept as FP16 parts, laid out as the tensor cores will read them.
//
// FP16 has a narrow range, so each line is scaled by a power of two until its largest magnitude is
// just under 2^15. For each step of 32 along K a line then takes 128 bytes: 32 high parts, and the
// 32 that are left. All lines of one step lie together, so a tile is one run of bytes.
#pragma once

#include "work.h"

#include <cuda_fp16.h>

constexpr int LINE_BYTES = 4 * WORK_FP16_DEPTH;

constexpr int FP16_TOP = 14; // the exponent that the largest magnitude is scaled to
// From this exponent on, two parts keep 22 bits of a value. Below it they keep multiples of 2^-24.
constexpr int FP16_LEAST_WHOLE = -3;
constexpr float FP16_MOST_LOST = 0x1p-25f;
// Sums of products are multiples of 2^-48, and stay exact in FP32 when scaled by this much.
constexpr int FP16_LEAST_EXPONENT = -101;

__device__ __forceinline__ float power_of_two(int exponent)
{
    return __int_as_float((127 + exponent) << 23);
}

// For users' copies of stage 15. Exact unless the result overflows or is subnormal. One factor
// could not reach far enough.
__device__ __forceinline__ float times_power_of_two(float value, int exponent)
{
    exponent = max(exponent, -252);
    const int first = exponent >> 1;
    return value * power_of_two(first) * power_of_two(exponent - first);
}

__device__ __forceinline__ unsigned bits_of(__half2 pair)
{
    return reinterpret_cast<const unsigned &>(pair);
}

__device__ __forceinline__ __half2 pair_of(unsigned bits)
{
    return reinterpret_cast<const __half2 &>(bits);
}

// Of two neighbours along K.
struct Halves {
    unsigned high, low;
};

__device__ __forceinline__ Halves split_pair(float x, float y)
{
    const __half2 high = __floats2half2_rn(x, y);
    return {bits_of(high),
            bits_of(__floats2half2_rn(x - __low2float(high), y - __high2float(high)))};
}

// It grows with the magnitude, except that zero, which loses nothing, comes last.
__device__ __forceinline__ unsigned rank_of(float value)
{
    return 2 * __float_as_uint(value) - 1;
}

// The rank under which a value loses bits, for a scale of 2^FP16_LEAST_EXPONENT or more. It is
// worked out in integers, since ptxas 13.0 turns the rank of a float times 2^-3 into a constant.
__device__ __forceinline__ unsigned least_whole_rank(float scale)
{
    return rank_of(__int_as_float(__float_as_int(scale) + FP16_LEAST_WHOLE * (1 << 23)));
}

// Neighbouring lines of one input, and their places in the workspace.
struct Lines {
    const Work &work;
    const Input &input;
    const Prepared &prepared;
    const float *data; // of their problem
    int first_line;    // in their problem
    int first_stacked; // among the lines of all problems

    // A's prepared lines are counted first, and then B's.
    __device__ __forceinline__ static Lines from(const Work &work, int line_idx)
    {
        const bool is_a = line_idx < work.prepared_a.padded_lines;
        const Prepared &prepared = is_a ? work.prepared_a : work.prepared_b;
        const unsigned stacked = is_a ? line_idx : line_idx - work.prepared_a.padded_lines;
        const unsigned problem_lines = unsigned(prepared.padded_lines) / (work.stack.further + 1);
        const Input &input = is_a ? work.a : work.b;
        const float *data =
            input.data + stacked / problem_lines * (is_a ? work.stack.step_a : work.stack.step_b);
        return {work, input, prepared, data, int(stacked % problem_lines), int(stacked)};
    }

    // Whether the matrix's rows are whole runs of 16 bytes.
    __device__ __forceinline__ bool is_aligned() const
    {
        const int length = input.is_k_major ? work.k : input.lines;
        return (uintptr_t(data) / sizeof(float) | input.stride | length) % 4 == 0;
    }

    template <typename Value> __device__ __forceinline__ Value *of_first(int64_t offset) const
    {
        return reinterpret_cast<Value *>(work.workspace + offset) + first_stacked;
    }

    __device__ __forceinline__ static int exponent_of(unsigned largest)
    {
        return max(int(largest >> 23) - 127 - FP16_TOP, -126);
    }

    // A barrier must lie between this and anything else that is written for the line.
    __device__ __forceinline__ void clear_facts(int line) const
    {
        of_first<LineFacts>(prepared.facts)[line] = {};
    }

    __device__ __forceinline__ void write_facts(int line, unsigned largest) const
    {
        const int exponent = exponent_of(largest);
        LineFacts &facts = of_first<LineFacts>(prepared.facts)[line];
        of_first<int>(prepared.exponents)[line] = exponent;
        facts.scale = power_of_two(exponent);
        facts.largest = __uint_as_float(largest) * power_of_two(-exponent);
        if (largest > 0 && exponent < FP16_LEAST_EXPONENT) {
            atomicAdd(&facts.lost, INFINITY);
        }
    }

    // In whole units, of which a line has under 2^24: so the sum is the same in any order.
    __device__ __forceinline__ void report_loss(const float (&values)[8], int line,
                                                float factor) const
    {
        float lost = 0;
#pragma unroll
        for (const float value : values) {
            const float scaled = value * factor;
            const float rest = scaled - __half2float(__float2half_rn(scaled));
            // The last term is for a value that is exact in FP16, but subnormal: the tensor cores
            // cut off the other products as though it were 2^-14.
            if (value != 0 && fabsf(scaled) < power_of_two(FP16_LEAST_WHOLE)) {
                lost += fabsf(rest - __half2float(__float2half_rn(rest))) + 0x1p-34f;
            }
        }
        const int unit = 32 - __clz(work.k) - 47;
        // Atomics on one address take turns, so one lane speaks for all that have its line.
        const unsigned peers = __match_any_sync(__activemask(), line);
        const unsigned units =
            __reduce_add_sync(peers, __float2uint_ru(lost * power_of_two(-unit)));
        if (threadIdx.x % 32 == __ffs(peers) - 1) {
            atomicAdd(&of_first<LineFacts>(prepared.facts)[line].lost, units * power_of_two(unit));
        }
    }

    // Four neighbouring threads write one step of a line. `largest` is the whole line's.
    __device__ __forceinline__ void write_parts(const float (&values)[8], int line, ptrdiff_t step,
                                                unsigned largest) const
    {
        const int exponent = exponent_of(largest);
        const float factor = power_of_two(-exponent);
        Halves pairs[4];
        unsigned smallest = ~0u;
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const float x = values[2 * j], y = values[2 * j + 1];
            pairs[j] = split_pair(x * factor, y * factor);
            smallest = min(smallest, min(rank_of(x), rank_of(y)));
        }
        uint4 *runs = (of_first<uint4[8]>(prepared.halves) + step * prepared.padded_lines)[line];
        const int place = threadIdx.x % 4 ^ (first_stacked + line) % 8u; // see hopper.cuh
        runs[place] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
        runs[place ^ 4] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
        if (smallest < least_whole_rank(power_of_two(exponent))) {
            report_loss(values, line, factor);
        }
    }
};
