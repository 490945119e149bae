// Hopper's asynchronous units (sm_90a): barriers in shared memory, TMA and wgmma.
// Addresses in shared memory are those of shared_address.
#pragma once

#include "shared_address.cuh"

#include <stdint.h>

// A barrier's phase ends when it has had `arrivals`, and all the bytes that it was told to expect.
__device__ __forceinline__ void barrier_init(unsigned barrier, int arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Waits for the end of the phase with that parity. On a new barrier, parity 1 counts as ended.
__device__ __forceinline__ void barrier_wait(unsigned barrier, unsigned parity)
{
    unsigned has_ended;
    do {
        asm volatile("{ .reg .pred ended;\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                     "selp.u32 %0, 1, 0, ended; }"
                     : "=r"(has_ended)
                     : "r"(barrier), "r"(parity)
                     : "memory");
    } while (!has_ended);
}

__device__ __forceinline__ void barrier_arrive_expecting(unsigned barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

// Arrives once all the cp.async that this thread has started are complete.
__device__ __forceinline__ void barrier_arrive_after_copies(unsigned barrier)
{
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Arrives at the barrier of that block of the cluster.
template <int CLUSTER> __device__ __forceinline__ void barrier_arrive(unsigned barrier, int block)
{
    if (CLUSTER == 1) {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
    } else {
        asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;\n"
                     "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(barrier),
                     "r"(block)
                     : "memory");
    }
}

template <int CLUSTER> __device__ __forceinline__ void cluster_sync()
{
    if (CLUSTER == 1) {
        __syncthreads();
    } else {
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    }
}

// Has TMA deliver the bytes to the same place in BLOCKS blocks of the cluster, and
// count them off at each one's barrier.
template <int BLOCKS>
__device__ __forceinline__ void bulk_copy(unsigned to, const char *from, int bytes,
                                          unsigned barrier)
{
    if (BLOCKS == 1) {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1], %2, [%3];" ::"r"(to),
                     "l"(from), "r"(bytes), "r"(barrier)
                     : "memory");
    } else {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(to),
                     "l"(from), "r"(bytes), "r"(barrier), "h"(uint16_t((1 << BLOCKS) - 1))
                     : "memory");
    }
}

// TMA keeps no order with a thread's own stores to shared memory, unless this follows them.
__device__ __forceinline__ void fence_before_bulk_copies()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Named barriers, for THREADS of a block. __syncthreads() is number 0.
template <int THREADS> __device__ __forceinline__ void named_sync(int barrier)
{
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(THREADS) : "memory");
}

template <int THREADS> __device__ __forceinline__ void named_arrive(int barrier)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "n"(THREADS) : "memory");
}

template <int THREADS> __device__ __forceinline__ int named_count(int barrier, bool counts)
{
    int count;
    asm volatile("{ .reg .pred counts; setp.ne.u32 counts, %1, 0;\n"
                 "bar.red.popc.u32 %0, %2, %3, counts; }"
                 : "=r"(count)
                 : "r"(unsigned(counts)), "r"(barrier), "n"(THREADS)
                 : "memory");
    return count;
}

// A warpgroup gives up registers, or waits for those that others have given up.
template <int REGISTERS> __device__ __forceinline__ void shrink_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS> __device__ __forceinline__ void grow_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

// Describes lines of 128 bytes, each 16 of which stand at their index XOR the line's, modulo 8. The
// lines start on 1024 bytes, and `address` may be further along the first.
__device__ __forceinline__ uint64_t swizzled_lines(unsigned address)
{
    constexpr uint64_t SWIZZLE_128_BYTES = uint64_t(1) << 62;
    constexpr uint64_t EIGHT_LINES_APART = uint64_t(1024 / 16) << 32;
    return SWIZZLE_128_BYTES | EIGHT_LINES_APART | (address % 0x40000 / 16);
}

// Comes between other uses of a wgmma's registers and the wgmma.
__device__ __forceinline__ void wgmma_begin()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// clang-format off
#define SUMS_4(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
#define SUMS_16(j) SUMS_4(j), SUMS_4(j + 1), SUMS_4(j + 2), SUMS_4(j + 3)
#define SUMS_32 SUMS_16(0), SUMS_16(4)
#define SUMS_48 SUMS_32, SUMS_16(8)
#define SUMS_64 SUMS_48, SUMS_16(12)
#define NAMES_16          " %0,  %1,  %2,  %3,  %4,  %5,  %6,  %7,  %8,  %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32 NAMES_16 ",%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_48 NAMES_32 ",%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_64 NAMES_48 ",%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

// wgmma_fp16 starts sums = a * b, or with ADD sums += a * b, for 64 x COLS x 16 in FP16. Each of the
// four warps has 16 rows, laid out as in mma.cuh.
//
// wgmma_wait waits for those that have been committed. Naming the sums keeps their readers after it.
#define WGMMA(COLS, SUMS, NAMES, A_AND_B, ADDS) \
    template <bool ADD> __device__ __forceinline__ void \
    wgmma_fp16(float (&sums)[COLS / 8][4], const unsigned (&a)[4], uint64_t b) \
    { \
        asm volatile("{ .reg .pred adds; setp.ne.u32 adds, " ADDS ", 0;\n" \
                     "wgmma.mma_async.sync.aligned.m64n" #COLS "k16.f32.f16.f16 {" NAMES "}, " \
                     A_AND_B ", adds, 1, 1, 0; }" \
                     : SUMS : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int(ADD))); \
    } \
    __device__ __forceinline__ void wgmma_wait(float (&sums)[COLS / 8][4]) \
    { \
        asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS : : "memory"); \
    }
WGMMA(32, SUMS_16(0), NAMES_16, "{%16, %17, %18, %19}, %20", "%21")
WGMMA(64, SUMS_32, NAMES_32, "{%32, %33, %34, %35}, %36", "%37")
WGMMA(96, SUMS_48, NAMES_48, "{%48, %49, %50, %51}, %52", "%53")
WGMMA(128, SUMS_64, NAMES_64, "{%64, %65, %66, %67}, %68", "%69")
// clang-format on

__device__ __forceinline__ void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// For users' copies of stage 15.
__device__ __forceinline__ void wgmma_finish(float (&sums)[16][4])
{
    wgmma_commit();
    wgmma_wait(sums);
}
