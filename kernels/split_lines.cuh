// Turns inputs whose k runs along memory into FP16 parts.
//
// There a block can read a single line in long runs. So even a few lines keep many SMs busy, and a
// block holds a line of up to 32768 values with no help from a cluster.
#pragma once

#include "dependent_launch.cuh"
#include "fp16_format.cuh"
#include "read_only.cuh"
#include "shared_access.cuh"

// A thread has RUNS runs of 8 values, as far apart as the block is wide.
template <bool ALIGNED, int RUNS>
__device__ __forceinline__ void read_line(const Lines &line, float (&values)[RUNS][8])
{
    const Matrix from = window({line.data, line.input.lines, line.work.k, line.input.stride},
                               line.first_line, 8 * threadIdx.x);
#pragma unroll
    for (int at = 0; at < 2 * RUNS; at++) {
        const int k = at / 2 * 8 * blockDim.x + at % 2 * 4;
        unpack(&values[at / 2][at % 2 * 4], read4<ALIGNED>(from, 0, k));
    }
}

template <int RUNS>
__global__ void __launch_bounds__(1024) split_line_fp16(const __grid_constant__ Work work)
{
    __shared__ unsigned of_warps[32];
    wait_for_last_launch();
    let_next_launch_start();
    const Lines line = Lines::from(work, blockIdx.x);
    float values[RUNS][8];
    line.is_aligned() ? read_line<true>(line, values) : read_line<false>(line, values);

    float mine = 0; // NaN is passed over: it stays NaN at any scale
#pragma unroll
    for (int at = 0; at < 8 * RUNS; at++) {
        mine = fmaxf(mine, fabsf(values[at / 8][at % 8]));
    }
    const unsigned lane = threadIdx.x % 32;
    const unsigned of_warp = __reduce_max_sync(~0u, __float_as_uint(mine));
    if (lane == 0) {
        of_warps[threadIdx.x / 32] = of_warp;
    }
    if (threadIdx.x == 0) {
        line.clear_facts(0);
    }
    __syncthreads(); // every warp's finding is in
    const unsigned largest = __reduce_max_sync(~0u, lane < blockDim.x / 32 ? of_warps[lane] : 0);

    if (threadIdx.x == 0) {
        line.write_facts(0, largest);
    }
#pragma unroll
    for (int run = 0; run < RUNS; run++) {
        const int step = (run * blockDim.x + threadIdx.x) / 4;
        if (step < work.schedule.steps) {
            line.write_parts(values[run], 0, step, largest);
        }
    }
}
