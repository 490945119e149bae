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

// Arithmetic draws more power on random bits than on zeros, so the rest read theirs from `data`.
constexpr unsigned BELOW_TWO = 0xbfffbfff; // clears the top bit of two FP16 exponents

extern "C" __global__ void __launch_bounds__(STRESS_THREADS) repeat_hfma2(int turns, float *data)
{
    constexpr int CHAINS = 8;
    const unsigned *bits = reinterpret_cast<unsigned *>(data) + CHAINS * threadIdx.x;
    const unsigned factor = bits[CHAINS] & 0xbbffbbff; // below one
    unsigned chains[CHAINS];
#pragma unroll
    for (int i = 0; i < CHAINS; i++) {
        chains[i] = bits[i] & BELOW_TWO;
    }
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int i = 0; i < STRESS_FFMAS_PER_TURN; i++) {
            asm("fma.rn.f16x2 %0, %0, %1, %2;"
                : "+r"(chains[i % CHAINS])
                : "r"(factor), "r"(0x34cd34cd));
        }
    }
#pragma unroll
    for (int i = 0; i < CHAINS; i++) {
        keep(__uint_as_float(chains[i]), data);
    }
}

// `multiply` is an mma.sync that takes four registers of A and two of B.
template <typename Multiply>
__device__ void repeat_in_warps(int turns, float *data, unsigned mask, Multiply multiply)
{
    constexpr int CHAINS = 8;
    const unsigned *bits = reinterpret_cast<unsigned *>(data) + 8 * threadIdx.x;
    const unsigned a[4] = {bits[0] & mask, bits[1] & mask, bits[2] & mask, bits[3] & mask};
    const unsigned b[2] = {bits[4] & mask, bits[5] & mask};
    float sums[CHAINS][4];
#pragma unroll
    for (int at = 0; at < 4 * CHAINS; at++) {
        sums[at / 4][at % 4] = __uint_as_float(__float_as_uint(data[at]) & mask);
    }
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int i = 0; i < STRESS_MMAS_PER_TURN; i++) {
            multiply(sums[i % CHAINS], a, b[0], b[1]);
        }
    }
#pragma unroll
    for (int i = 0; i < CHAINS; i++) {
        keep(sums[i][0], data);
    }
}

// Turing makes m16n8k16 of two m16n8k8.
#if __CUDA_ARCH__ >= 800
#define MMA_FP16(type, sums) \
    "mma.sync.aligned.m16n8k16.row.col." type ".f16.f16." type " " sums \
    ", {%4, %5, %6, %7}, {%8, %9}, " sums ";"
#else
#define MMA_FP16(type, sums) \
    "mma.sync.aligned.m16n8k8.row.col." type ".f16.f16." type " " sums ", {%4, %5}, {%8}, " sums \
    ";" \
    "mma.sync.aligned.m16n8k8.row.col." type ".f16.f16." type " " sums ", {%6, %7}, {%9}, " sums \
    ";"
#endif

#define REPEAT_MMA_FP16(name, type, sums) \
    extern "C" __global__ void __launch_bounds__(STRESS_THREADS) name(int turns, float *data) \
    { \
        repeat_in_warps(turns, data, BELOW_TWO, \
                        [](float(&sum)[4], const unsigned(&a)[4], unsigned b0, unsigned b1) { \
                            unsigned *d = reinterpret_cast<unsigned *>(sum); \
                            asm(MMA_FP16(type, sums) \
                                : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) \
                                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)); \
                        }); \
    }

REPEAT_MMA_FP16(repeat_mma_fp16, "f32", "{%0, %1, %2, %3}")
REPEAT_MMA_FP16(repeat_mma_fp16_sums, "f16", "{%0, %1}")

#if __CUDA_ARCH__ >= 800
extern "C" __global__ void __launch_bounds__(STRESS_THREADS) repeat_mma(int turns, float *data)
{
    repeat_in_warps(turns, data, ~0U, [](auto &...operands) { mma_tf32(operands...); });
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
template <typename Multiply>
__device__ void repeat_in_warpgroups(int turns, float *data, Multiply multiply)
{
    constexpr int WORDS = 128 * 32; // of 128 lines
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
            multiply(sums, a, swizzled_lines(shared_address(lines) + i % 4 * 32));
        }
        wgmma_finish(sums);
    }
    keep(sums[0][0], data);
}

extern "C" __global__ void __launch_bounds__(STRESS_THREADS) repeat_wgmma(int turns, float *data)
{
    repeat_in_warpgroups(turns, data,
                         [](auto &sums, auto &a, uint64_t b) { wgmma_fp16<true>(sums, a, b); });
}

// 64 x 64 x 8, a quarter of the other's work.
extern "C" __global__ void __launch_bounds__(STRESS_THREADS)
    repeat_wgmma_tf32(int turns, float *data)
{
    repeat_in_warpgroups(turns, data, [](auto &sums, auto &a, uint64_t b) {
    // clang-format off
#define FOUR(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
        asm volatile("wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 {"
                     " %0,  %1,  %2,  %3,  %4,  %5,  %6,  %7,  %8,  %9, %10, %11, %12, %13, %14, %15,"
                     "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
                     "}, {%32, %33, %34, %35}, %36, 1, 1, 1;"
                     : FOUR(0), FOUR(1), FOUR(2), FOUR(3), FOUR(4), FOUR(5), FOUR(6), FOUR(7)
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
        // clang-format on
    });
}
#endif
