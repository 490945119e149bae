// The launch that turns A and B into FP16 parts, laid out as the tensor cores will read them.
//
// FP16 has a narrow range, so each line is scaled by a power of two until its largest magnitude is
// just under 2^15. For each step of 32 along K a line then takes 128 bytes: 32 high parts, and the
// 32 that are left. All lines of one step lie together, so a tile is one run of bytes.
//
// Nothing can be scaled until its whole line has been seen. So a block owns a strip of lines, and
// holds it in registers while its threads agree on the scales. Where lines are long or few, the
// blocks of a cluster take one slab of K each. A slab that is too deep comes in chunks, and all but
// one of those are read twice.
#pragma once

#include "dependent_launch.cuh"
#include "hopper.cuh"
#include "single_row.cuh"
#include "tile_copy.cuh"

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

// A thread's view of its block's strip. It has 8 values of k in each of 4 lines, so it can read
// 16 bytes at a time in either order. Four neighbours have one step.
struct Strip {
    const Work &work;
    const Input &input;
    const Prepared &prepared;
    const float *data; // of its problem
    int first_line;    // in its problem
    int first_stacked; // among the lines of all problems
    int lane = threadIdx.x % 4;
    int my_line = threadIdx.x & (work.strip_lines - 4);
    int my_step = threadIdx.x >> (__ffs(work.strip_lines) - 1);
    float values[4][8];

    template <bool K_MAJOR, bool ALIGNED>
    __device__ __forceinline__ void read_values(int k, int end)
    {
        const int line = first_line + my_line;
        const Matrix from = K_MAJOR ? window({data, input.lines, end, input.stride}, line, k)
                                    : window({data, end, input.lines, input.stride}, k, line);
#pragma unroll
        for (int at = 0; at < 8; at++) {
            float run[4];
            unpack(run, read4<ALIGNED>(from, K_MAJOR ? at / 2 : at, K_MAJOR ? at % 2 * 4 : 0));
#pragma unroll
            for (int i = 0; i < 4; i++) {
                (K_MAJOR ? values[at / 2][at % 2 * 4 + i] : values[i][at]) = run[i];
            }
        }
    }

    __device__ __forceinline__ void load(int first_step, int end_step)
    {
        const int k = (first_step + my_step) * WORK_FP16_DEPTH + 8 * lane;
        const int end = min(end_step * WORK_FP16_DEPTH, work.k);
        const uintptr_t offsets = uintptr_t(data) / sizeof(float) | input.stride |
                                  (input.is_k_major ? work.k : input.lines);
        if (input.is_k_major) {
            offsets % 4 == 0 ? read_values<true, true>(k, end) : read_values<true, false>(k, end);
        } else {
            offsets % 4 == 0 ? read_values<false, true>(k, end) : read_values<false, false>(k, end);
        }
    }

    // Each of the four neighbours passes on one line's. NaN is passed over: it stays NaN at any
    // scale.
    __device__ __forceinline__ void find_largest(unsigned *of_lines) const
    {
        float mine = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float largest = 0;
#pragma unroll
            for (const float value : values[i]) {
                largest = fmaxf(largest, fabsf(value));
            }
            largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, 1));
            largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, 2));
            mine = i == lane ? largest : mine;
        }
        for (int reach = work.strip_lines; reach < 32; reach *= 2) {
            mine = fmaxf(mine, __shfl_xor_sync(~0u, mine, reach));
        }
        if (threadIdx.x % 32 < work.strip_lines) {
            atomicMax(&of_lines[my_line + lane], __float_as_uint(mine));
        }
    }

    template <typename Value> __device__ __forceinline__ Value *of_strip(int64_t offset) const
    {
        return reinterpret_cast<Value *>(work.workspace + offset) + first_stacked;
    }

    __device__ __forceinline__ static int exponent_of(unsigned largest)
    {
        return max(int(largest >> 23) - 127 - FP16_TOP, -126);
    }

    // Turns the block's largest magnitudes into the cluster's.
    __device__ __forceinline__ void agree_with_other_slabs(unsigned *of_lines, int slab) const
    {
        unsigned *findings = of_strip<unsigned[WORK_SLABS]>(prepared.largest)[threadIdx.x];
        if (threadIdx.x < work.strip_lines) {
            findings[slab] = of_lines[threadIdx.x];
        }
        cluster_sync<WORK_SLABS>(); // every slab's findings are written
        if (threadIdx.x < work.strip_lines) {
            unsigned largest = 0;
#pragma unroll
            for (int other = 0; other < WORK_SLABS; other++) {
                largest = max(largest, findings[other]);
            }
            of_lines[threadIdx.x] = largest;
        }
        __syncthreads(); // the block has them
    }

    __device__ __forceinline__ void write_facts(int line, unsigned largest) const
    {
        const int exponent = exponent_of(largest);
        LineFacts &facts = of_strip<LineFacts>(prepared.facts)[line];
        of_strip<int>(prepared.exponents)[line] = exponent;
        facts.scale = power_of_two(exponent);
        facts.largest = __uint_as_float(largest) * power_of_two(-exponent);
        if (largest > 0 && exponent < FP16_LEAST_EXPONENT) {
            atomicAdd(&facts.lost, INFINITY);
        }
    }

    // In whole units, of which a line has under 2^24: so the sum is the same in any order.
    __device__ __forceinline__ void report_loss(int i, float factor) const
    {
        float lost = 0;
#pragma unroll
        for (const float value : values[i]) {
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
        const unsigned peers = __match_any_sync(__activemask(), my_line + i);
        const unsigned units =
            __reduce_add_sync(peers, __float2uint_ru(lost * power_of_two(-unit)));
        if (threadIdx.x % 32 == __ffs(peers) - 1) {
            atomicAdd(&of_strip<LineFacts>(prepared.facts)[my_line + i].lost,
                      units * power_of_two(unit));
        }
    }

    __device__ __forceinline__ void write_parts(int first_step, int end_step,
                                                const unsigned *of_lines) const
    {
        const ptrdiff_t step = first_step + my_step;
        if (step >= end_step) {
            return;
        }
        auto *lines = of_strip<uint4[8]>(prepared.halves) + step * prepared.padded_lines + my_line;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int exponent = exponent_of(of_lines[my_line + i]);
            const float factor = power_of_two(-exponent);
            Halves pairs[4];
            unsigned smallest = ~0u;
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const float x = values[i][2 * j], y = values[i][2 * j + 1];
                pairs[j] = split_pair(x * factor, y * factor);
                smallest = min(smallest, min(rank_of(x), rank_of(y)));
            }
            const int place = lane ^ (first_stacked + my_line + i) % 8u; // see hopper.cuh
            lines[i][place] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
            lines[i][place ^ 4] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
            if (smallest < least_whole_rank(power_of_two(exponent))) {
                report_loss(i, factor);
            }
        }
    }
};

template <int SLABS>
__global__ void __cluster_dims__(SLABS) __maxnreg__(SLABS > 1 ? 80 : 64)
    split_fp16(const __grid_constant__ Work work)
{
    __shared__ unsigned largest[WORK_MOST_STRIP_LINES];
    let_next_launch_start();
    // Strips take longer where k does not run along memory, so those start first.
    const unsigned block_idx = work.a.is_k_major ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    const int line_idx = block_idx / SLABS * work.strip_lines;
    const bool is_a = line_idx < work.prepared_a.padded_lines;
    const Prepared &prepared = is_a ? work.prepared_a : work.prepared_b;
    const unsigned stacked = is_a ? line_idx : line_idx - work.prepared_a.padded_lines;
    const unsigned problem_lines = unsigned(prepared.padded_lines) / (work.stack.further + 1);
    const Input &input = is_a ? work.a : work.b;
    const float *data =
        input.data + stacked / problem_lines * (is_a ? work.stack.step_a : work.stack.step_b);
    Strip mine = {work, input, prepared, data, int(stacked % problem_lines), int(stacked)};
    const int slab = blockIdx.x % SLABS;
    const int start = slab * work.slab_steps;
    const int end = min(start + work.slab_steps, work.schedule.steps);
    const bool speaks_for_line = slab == 0 && threadIdx.x < work.strip_lines;

    if (threadIdx.x < WORK_MOST_STRIP_LINES) {
        largest[threadIdx.x] = 0;
    }
    __syncthreads(); // they are cleared
    if (speaks_for_line) {
        mine.of_strip<LineFacts>(prepared.facts)[threadIdx.x] = {};
    }
#pragma unroll 1
    for (int step = start + work.chunk_steps; SLABS > 1 && step < end; step += work.chunk_steps) {
        mine.load(step, end);
        mine.find_largest(largest);
    }
    mine.load(start, end);
    mine.find_largest(largest);
    __syncthreads(); // every thread's findings are in
    if (SLABS > 1) {
        mine.agree_with_other_slabs(largest, slab);
    }
    if (speaks_for_line) {
        mine.write_facts(threadIdx.x, largest[threadIdx.x]);
    }
    mine.write_parts(start, end, largest);
#pragma unroll 1
    for (int step = start + work.chunk_steps; SLABS > 1 && step < end; step += work.chunk_steps) {
        mine.load(step, end);
        mine.write_parts(step, end, largest);
    }
}
