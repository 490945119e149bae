// Turns inputs of either order and any depth into FP16 parts.
//
// A block owns a strip of lines, and holds it in registers while its threads agree on the scales.
// Where lines are long or few, the blocks of a cluster take one slab of K each. A slab that is too
// deep comes in chunks, and all but one of those are read twice.
#pragma once

#include "dependent_launch.cuh"
#include "fp16_format.cuh"
#include "hopper.cuh"
#include "read_only.cuh"
#include "shared_access.cuh"

// A thread's view of its block's strip. It has 8 values of k in each of 4 lines, so it can read
// 16 bytes at a time in either order. Four neighbours have one step.
struct Strip : Lines {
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
        if (input.is_k_major) {
            is_aligned() ? read_values<true, true>(k, end) : read_values<true, false>(k, end);
        } else {
            is_aligned() ? read_values<false, true>(k, end) : read_values<false, false>(k, end);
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

    // Turns the block's largest magnitudes into the cluster's.
    __device__ __forceinline__ void agree_with_other_slabs(unsigned *of_lines, int slab) const
    {
        unsigned *findings = of_first<unsigned[WORK_SLABS]>(prepared.largest)[threadIdx.x];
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

    __device__ __forceinline__ void store(int first_step, int end_step,
                                          const unsigned *of_lines) const
    {
        if (first_step + my_step < end_step) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                write_parts(values[i], my_line + i, first_step + my_step, of_lines[my_line + i]);
            }
        }
    }
};

template <int SLABS>
__global__ void __cluster_dims__(SLABS) __maxnreg__(SLABS > 1 ? 80 : 64)
    split_fp16(const __grid_constant__ Work work)
{
    __shared__ unsigned largest[WORK_MOST_STRIP_LINES];
    wait_for_last_launch();
    let_next_launch_start();
    // Strips take longer where k does not run along memory, so those start first.
    const unsigned block_idx = work.a.is_k_major ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    Strip mine = {Lines::from(work, block_idx / SLABS * work.strip_lines)};
    const int slab = blockIdx.x % SLABS;
    const int start = slab * work.slab_steps;
    const int end = min(start + work.slab_steps, work.schedule.steps);
    const bool speaks_for_line = slab == 0 && threadIdx.x < work.strip_lines;

    if (threadIdx.x < WORK_MOST_STRIP_LINES) {
        largest[threadIdx.x] = 0;
    }
    __syncthreads(); // they are cleared
    if (speaks_for_line) {
        mine.clear_facts(threadIdx.x);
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
    mine.store(start, end, largest);
#pragma unroll 1
    for (int step = start + work.chunk_steps; SLABS > 1 && step < end; step += work.chunk_steps) {
        mine.load(step, end);
        mine.store(step, end, largest);
    }
}
