// Copies of an input's tiles to shared memory, for any transpose, stride, alignment and edge.
//
// What lies outside the matrix arrives as zeros. That takes a predicate on each copy, and no
// branch.
#pragma once

#include "async_copy.cuh"
#include "shared_access.cuh"
#include "shared_address.cuh"
#include "work.h"

// Starts the copy of WIDTH elements, or of as many zeros. L2 fetches the next step's too, since
// DRAM is faster in longer runs. Single elements always pass through L1.
template <int WIDTH, bool THROUGH_L1 = false>
__device__ __forceinline__ void copy_or_clear(unsigned to, const float *from, bool is_inside)
{
#if __CUDA_ARCH__ >= 800
    if (WIDTH == 4 && !THROUGH_L1) {
        asm volatile("{ .reg .pred outside; setp.eq.u32 outside, %2, 0;\n"
                     "cp.async.cg.shared.global.L2::256B [%0], [%1], 16, outside; }"
                     :
                     : "r"(to), "l"(from), "r"(unsigned(is_inside))
                     : "memory");
    } else {
        asm volatile("{ .reg .pred outside; setp.eq.u32 outside, %2, 0;\n"
                     "cp.async.ca.shared.global.L2::256B [%0], [%1], %3, outside; }"
                     :
                     : "r"(to), "l"(from), "r"(unsigned(is_inside)), "n"(4 * WIDTH)
                     : "memory");
    }
#else
    float *smem = static_cast<float *>(__cvta_shared_to_generic(to));
    if (WIDTH == 4) {
        as_float4(smem) = is_inside ? *reinterpret_cast<const float4 *>(from) : float4{};
    } else {
        *smem = is_inside ? *from : 0.0f;
    }
#endif
}

// From sm_80 on, a copy can tell L2 to evict what it reads before anything else.
__device__ __forceinline__ uint64_t eviction_policy(bool goes_first)
{
    uint64_t first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
    return goes_first ? first : normal;
}

// Single elements share their sectors with other copies, so only runs take the policy.
template <int WIDTH, bool THROUGH_L1>
__device__ __forceinline__ void copy_or_clear(unsigned to, const float *from, bool is_inside,
                                              uint64_t policy)
{
    if (WIDTH == 4) {
        asm volatile(
            "{ .reg .pred outside; setp.eq.u32 outside, %2, 0;\n"
            "cp.async.cg.shared.global.L2::cache_hint.L2::256B [%0], [%1], 16, outside, %3; }"
            :
            : "r"(to), "l"(from), "r"(unsigned(is_inside)), "l"(policy)
            : "memory");
    } else {
        copy_or_clear<WIDTH, THROUGH_L1>(to, from, is_inside);
    }
}

// Whether a TileCopy that turns K_MAJOR inputs may take this one as ALIGNED.
template <bool K_MAJOR> __device__ __forceinline__ bool allows_wide_copies(const Input &input)
{
    return K_MAJOR || (uintptr_t(input.data) / sizeof(float) | input.stride | input.lines) % 4 == 0;
}

// One thread's part in copying the tiles of LINES x DEPTH elements along a segment.
//
// In shared memory a tile keeps the order that it has in the matrix, unless it is TURNED. Either
// way its rows there start PITCH elements apart. If ALIGNED, the matrix's rows are whole runs of 16
// bytes.
template <int LINES, int DEPTH, int THREADS, bool K_MAJOR, bool TURNED, bool ALIGNED, int PITCH>
struct TileCopy {
    static constexpr int ROWS = K_MAJOR ? LINES : DEPTH; // as it lies in the matrix
    static constexpr int COLS = K_MAJOR ? DEPTH : LINES;
    // cp.async cannot scatter, so a turned tile is copied in single elements. With 16 lanes along a
    // row, neither end of a copy has more than two lanes in a bank.
    static constexpr int WIDTH = ALIGNED && !TURNED ? 4 : 1;
    static constexpr int MOST_ACROSS = TURNED ? 16 : ALIGNED ? THREADS : 32;
    static constexpr int ACROSS = COLS / WIDTH < MOST_ACROSS ? COLS / WIDTH : MOST_ACROSS;
    static constexpr int DOWN = THREADS / ACROSS;
    // A thin tile is mostly all of a thin input. Every block then asks for the same few lines at
    // the same time, and the slices of L2 that hold them cannot keep up.
    static constexpr bool THROUGH_L1 = LINES <= 32;
    static_assert(THREADS % ACROSS == 0 && (ROWS % DOWN == 0 || DOWN > ROWS));

    Matrix from; // from the thread's first element on
    unsigned to;

    __device__ __forceinline__ static int bytes_to(int row, int col)
    {
        return 4 * (TURNED ? col * PITCH + row : row * PITCH + col);
    }

    __device__ __forceinline__ TileCopy(const Input &input, int first_line, int first_k, int end_k,
                                        const float *first_tile, unsigned thread_idx = threadIdx.x)
    {
        const int row = thread_idx / ACROSS;
        const int col = thread_idx % ACROSS * WIDTH;
        from = K_MAJOR ? window({input.data, input.lines, end_k, input.stride}, first_line + row,
                                first_k + col)
                       : window({input.data, end_k, input.lines, input.stride}, first_k + row,
                                first_line + col);
        to = shared_address(first_tile) + bytes_to(row, col);
    }

    // Starts the next tile's copy, that far after the first. Past the segment's end it reads
    // nothing. It may be started in parts, in their order, and with an eviction policy.
    template <typename... Policy>
    __device__ __forceinline__ void start(unsigned stage_bytes, int part = 0, int parts = 1,
                                          Policy... policy)
    {
        if (DOWN <= ROWS || threadIdx.x < ROWS * ACROSS) {
#pragma unroll
            for (int row = part * DOWN; row < ROWS; row += parts * DOWN) {
#pragma unroll
                for (int col = 0; col < COLS; col += ACROSS * WIDTH) {
                    copy_or_clear<WIDTH, THROUGH_L1>(to + stage_bytes + bytes_to(row, col),
                                                     address(from, row, col),
                                                     contains(from, row, col), policy...);
                }
            }
        }
        if (part == parts - 1) {
            from = K_MAJOR ? window(from, 0, DEPTH) : window(from, DEPTH, 0);
        }
    }
};
