// The launch that turns A and B into FP16 parts, laid out as the tensor cores will read them.
//
// FP16 has a narrow range, so each line is scaled by a power of two until its largest magnitude is
// just under 2^15. For each step of 32 along K a line then takes 128 bytes: 32 high parts, and the
// 32 that are left. All lines of one step lie together, so a tile is one run of bytes.
//
// Nothing can be scaled until its whole line has been seen. So a cluster owns a strip of lines, and
// each of its blocks holds one slab of K in shared memory while they agree on the scales. A slab
// that is too deep for that comes in chunks, and all but one of those are read twice.
#pragma once

#include "dependent_launch.cuh"
#include "hopper.cuh"
#include "tile_copy.cuh"

#include <cuda_fp16.h>

constexpr int LINE_BYTES = 4 * WORK_FP16_DEPTH;
constexpr int STEP_LANES = WORK_FP16_DEPTH / 4;
constexpr int STEPS_AT_ONCE = WORK_HELPER_THREADS / (WORK_STRIP_LINES * STEP_LANES);
static_assert(WORK_LINE_FINDINGS == WORK_SLABS * STEPS_AT_ONCE);
extern __shared__ __align__(16) float strip[];

// Exact unless the result overflows or is subnormal. One factor could not reach far enough.
__device__ __forceinline__ float times_power_of_two(float value, int exponent)
{
    exponent = max(exponent, -252);
    const int first = exponent >> 1;
    return value * __int_as_float((127 + first) << 23) *
           __int_as_float((127 + exponent - first) << 23);
}

__device__ __forceinline__ unsigned bits_of(__half2 pair)
{
    return reinterpret_cast<const unsigned &>(pair);
}

__device__ __forceinline__ float largest_of_neighbours(float largest)
{
#pragma unroll
    for (int reach = 1; reach < STEP_LANES; reach *= 2) {
        largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, reach));
    }
    return largest;
}

// A thread's view of its block's strip. STEP_LANES neighbours have one step of one line.
struct Strip {
    const Work &work;
    Input input;
    Prepared prepared;
    int first_line;
    int pitch = work.chunk_steps * WORK_FP16_DEPTH + WORK_STRIP_PAD;
    int lane = threadIdx.x % STEP_LANES;
    int my_line = threadIdx.x / STEP_LANES % WORK_STRIP_LINES;
    int my_step = threadIdx.x / (STEP_LANES * WORK_STRIP_LINES);

    // Lanes read along memory, whichever index that is.
    template <bool K_MAJOR> __device__ __forceinline__ void copy(int first_k, int depth) const
    {
        constexpr int ACROSS = K_MAJOR ? WORK_FP16_DEPTH : WORK_STRIP_LINES;
        constexpr int DOWN = WORK_HELPER_THREADS / ACROSS;
        const int row = threadIdx.x / ACROSS, col = threadIdx.x % ACROSS;
        Matrix from = K_MAJOR ? window({input.data, input.lines, work.k, input.stride},
                                       first_line + row, first_k + col)
                              : window({input.data, work.k, input.lines, input.stride},
                                       first_k + row, first_line + col);
        const unsigned to = shared_address(&strip[K_MAJOR ? row * pitch + col : col * pitch + row]);
#pragma unroll 4
        for (int k = 0; k < depth; k += WORK_FP16_DEPTH) {
#pragma unroll
            for (int down = 0; down < (K_MAJOR ? WORK_STRIP_LINES : WORK_FP16_DEPTH);
                 down += DOWN) {
                copy_or_clear<1>(to + 4 * (k + down * (K_MAJOR ? pitch : 1)),
                                 address(from, down, 0), contains(from, down, 0));
            }
            from = K_MAJOR ? window(from, 0, WORK_FP16_DEPTH) : window(from, WORK_FP16_DEPTH, 0);
        }
    }

    __device__ __forceinline__ void load(int first_step, int steps) const
    {
        const int first_k = first_step * WORK_FP16_DEPTH, depth = steps * WORK_FP16_DEPTH;
        __syncthreads(); // everyone is done with the last chunk
        input.is_k_major ? copy<true>(first_k, depth) : copy<false>(first_k, depth);
        async_commit();
        async_wait<0>();
        __syncthreads(); // everyone's part has arrived
    }

    __device__ __forceinline__ float4 my_four(int step) const
    {
        return as_float4(&strip[my_line * pitch + step * WORK_FP16_DEPTH + 4 * lane]);
    }

    // NaN is passed over: it stays NaN at any scale.
    __device__ __forceinline__ float find_largest(int steps) const
    {
        float largest = 0;
        for (int step = my_step; step < steps; step += STEPS_AT_ONCE) {
            const float4 four = my_four(step);
            largest = fmaxf(fmaxf(largest, fmaxf(fabsf(four.x), fabsf(four.y))),
                            fmaxf(fabsf(four.z), fabsf(four.w)));
        }
        return largest;
    }

    // Gives the power of two to take out of the thread's line.
    __device__ __forceinline__ int agree_on_exponent(float largest, int slab) const
    {
        const ptrdiff_t line = first_line + my_line;
        float *findings = reinterpret_cast<float *>(work.workspace + prepared.largest) +
                          line * WORK_LINE_FINDINGS;
        largest = largest_of_neighbours(largest);
        if (lane == 0) {
            findings[slab * STEPS_AT_ONCE + my_step] = largest;
        }
        cluster_sync<WORK_SLABS>(); // every slab's findings are written
#pragma unroll
        for (int i = 0; i < WORK_LINE_FINDINGS; i += STEP_LANES) {
            largest = fmaxf(largest, findings[i + lane]);
        }
        const int exponent = (__float_as_int(largest_of_neighbours(largest)) >> 23) - 127 - 14;
        if (slab == 0 && my_step == 0 && lane == 0) {
            reinterpret_cast<int *>(work.workspace + prepared.exponents)[line] = exponent;
        }
        return exponent;
    }

    // Of two lanes, one writes their high parts and the other their low ones. So one store covers
    // whole lines, which halves the requests to L2.
    __device__ __forceinline__ void write_parts(int first_step, int steps, int exponent) const
    {
        const bool writes_low = lane % 2 != 0;
        const int place = (lane / 2 + writes_low * STEP_LANES / 2) ^ my_line % 8; // see hopper.cuh
        for (int step = my_step; step < steps; step += STEPS_AT_ONCE) {
            float values[4];
            unpack(values, my_four(step));
            unsigned own[2], other[2];
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const float x = times_power_of_two(values[2 * i], -exponent);
                const float y = times_power_of_two(values[2 * i + 1], -exponent);
                const __half2 high = __floats2half2_rn(x, y);
                const __half2 low =
                    __floats2half2_rn(x - __low2float(high), y - __high2float(high));
                own[i] = bits_of(writes_low ? low : high);
                other[i] = __shfl_xor_sync(~0u, bits_of(writes_low ? high : low), 1);
            }
            const ptrdiff_t line =
                ptrdiff_t(first_step + step) * prepared.padded_lines + first_line + my_line;
            reinterpret_cast<uint4 *>(work.workspace + prepared.halves + line * LINE_BYTES)[place] =
                writes_low ? uint4{other[0], other[1], own[0], own[1]}
                           : uint4{own[0], own[1], other[0], other[1]};
        }
    }
};

template <int = 0>
__global__ void __cluster_dims__(WORK_SLABS) __launch_bounds__(WORK_HELPER_THREADS)
    split_fp16(const __grid_constant__ Work work)
{
    let_next_launch_start();
    const int strips_of_a = work.prepared_a.padded_lines / WORK_STRIP_LINES;
    const int strip_idx = blockIdx.x / WORK_SLABS;
    const bool is_a = strip_idx < strips_of_a;
    const Strip mine = {work, is_a ? work.a : work.b, is_a ? work.prepared_a : work.prepared_b,
                        (is_a ? strip_idx : strip_idx - strips_of_a) * WORK_STRIP_LINES};
    const int slab = blockIdx.x % WORK_SLABS;
    const int start = slab * work.slab_steps;
    const int end = min(start + work.slab_steps, work.schedule.steps);

    float largest = 0;
    int step = start;
    for (; step < end; step += work.chunk_steps) {
        const int steps = min(end - step, work.chunk_steps);
        mine.load(step, steps);
        largest = fmaxf(largest, mine.find_largest(steps));
    }
    const int exponent = mine.agree_on_exponent(largest, slab);
    // Backwards: the last chunk is still here, and those before it may still be in L2.
    for (step -= work.chunk_steps; step >= start; step -= work.chunk_steps) {
        const int steps = min(end - step, work.chunk_steps);
        if (step + steps < end) {
            mine.load(step, steps);
        }
        mine.write_parts(step, steps, exponent);
    }
}
