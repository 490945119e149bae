// Kernels that keep one part of the GPU busy: they measure its ceilings and prepare timed launches.
#include "stress.h"

#include "hopper.cuh"
#include "mma.cuh"
#include "shared_access.cuh"

#include <stdint.h>

// A result must be able to reach memory, or the compiler drops the work. This value never comes up.
__device__ void keep(float result, float *sink)
{
    if (result == -1.2345e33f) {
        *sink = result;
    }
}

extern "C" __global__ void spin(int64_t cycles)
{
    const int64_t start = clock64();
    while (clock64() - start < cycles) {
    }
}

extern "C" __global__ void __launch_bounds__(STRESS_THREADS)
    repeat_ffma(int turns, float factor, float *sink)
{
    // Independent chains, so that no FFMA waits for the one before it.
    constexpr int CHAINS = 8;
    float chains[CHAINS];
#pragma unroll
    for (int i = 0; i < CHAINS; i++) {
        chains[i] = threadIdx.x + i;
    }
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int i = 0; i < STRESS_FFMAS_PER_TURN; i++) {
            chains[i % CHAINS] = chains[i % CHAINS] * factor + 0.3f;
        }
    }
    float total = 0;
#pragma unroll
    for (int i = 0; i < CHAINS; i++) {
        total += chains[i];
    }
    keep(total, sink);
}

extern "C" __global__ void __launch_bounds__(STRESS_THREADS)
    repeat_shared_load(int turns, float *sink)
{
    __shared__ float4 tile[STRESS_THREADS];
    tile[threadIdx.x] = {float(turns), 1, 2, 3};
    const unsigned mine = unsigned(__cvta_generic_to_shared(&tile[threadIdx.x]));
    float total = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int i = 0; i < STRESS_LOADS_PER_TURN; i++) {
            float4 four;
            asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                         : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w)
                         : "r"(mine)
                         : "memory");
            total += four.x * four.y + four.z * four.w;
        }
    }
    keep(total, sink);
}

// Reads a buffer `turns` times, past L1.
extern "C" __global__ void __launch_bounds__(STRESS_THREADS)
    repeat_global_load(int turns, const float4 *buffer, int64_t count, float *sink)
{
    float total = 0;
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll 4
        for (int64_t i = blockIdx.x * STRESS_THREADS + threadIdx.x; i < count;
             i += gridDim.x * STRESS_THREADS) {
            const float4 four = __ldcg(&buffer[i]);
            total += four.x * four.y + four.z * four.w;
        }
    }
    keep(total, sink);
}

// Tensor cores draw more power on random bits than on zeros, so these two read theirs from `data`.
#if __CUDA_ARCH__ >= 800
extern "C" __global__ void __launch_bounds__(STRESS_THREADS) repeat_mma(int turns, float *data)
{
    constexpr int CHAINS = 8;
    const unsigned *bits = reinterpret_cast<unsigned *>(data) + 8 * threadIdx.x;
    const unsigned a[4] = {bits[0], bits[1], bits[2], bits[3]};
    const unsigned b[2] = {bits[4], bits[5]};
    float sums[CHAINS][4];
#pragma unroll
    for (int at = 0; at < 4 * CHAINS; at++) {
        sums[at / 4][at % 4] = data[at];
    }
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int i = 0; i < STRESS_MMAS_PER_TURN; i++) {
            mma_tf32(sums[i % CHAINS], a, b[0], b[1]);
        }
    }
#pragma unroll
    for (int i = 0; i < CHAINS; i++) {
        keep(sums[i][0], data);
    }
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
extern "C" __global__ void __launch_bounds__(STRESS_THREADS) repeat_wgmma(int turns, float *data)
{
    constexpr int WORDS = 128 * 32;            // of 128 lines
    constexpr unsigned BELOW_TWO = 0xbfffbfff; // clears the top bit of two FP16 exponents
    __shared__ __align__(1024) unsigned lines[WORDS];
    for (int i = threadIdx.x; i < WORDS; i += STRESS_THREADS) {
        lines[i] = __float_as_uint(data[i]) & BELOW_TWO;
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads(); // the lines are complete
    const unsigned *bits = &lines[4 * threadIdx.x];
    const unsigned a[4] = {bits[0], bits[1], bits[2], bits[3]};
    float sums[16][4] = {};
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        wgmma_begin();
#pragma unroll
        for (int i = 0; i < STRESS_WGMMAS_PER_TURN; i++) {
            wgmma_fp16<true>(sums, a, swizzled_lines(shared_address(lines) + i % 4 * 32));
        }
        wgmma_finish(sums);
    }
    keep(sums[0][0], data);
}
#endif
