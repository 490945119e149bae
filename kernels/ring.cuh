// What the FP16 stages share: a ring of tiles in shared memory, which one warpgroup fills and two
// multiply.
#pragma once

#include "fp16_parts.cuh"
#include "hopper.cuh"
#include "segments.cuh"
#include "shared_access.cuh"

constexpr int CONSUMER_THREADS = 256;
constexpr int BLOCK_THREADS = CONSUMER_THREADS + 128;
constexpr int GUARD_BARRIER = 1, TURN_BARRIER = 2; // and the next
extern __shared__ __align__(1024) char ring_memory[];

// A place in the ring. Each stage has two barriers: one ends when its tiles have arrived, the other
// when every warp of the cluster has read them. After a segment's last step, one more stage brings
// the LineFacts of its tile.
template <int BN, int STAGES, int CLUSTER> struct TileRing {
    static constexpr int A_BYTES = WORK_FP16_ROWS * LINE_BYTES;
    static constexpr int B_BYTES = BN * LINE_BYTES;
    static constexpr int STAGE_BYTES = A_BYTES + B_BYTES;
    static_assert(A_BYTES % 1024 == 0 && B_BYTES % 1024 == 0, "as swizzled_lines wants");
    // The shuffle keeps the compiler from working it out again in every step.
    unsigned start = __shfl_sync(~0u, shared_address(ring_memory), 0);
    unsigned stage = 0;
    unsigned parity = 0; // of the times round

    __device__ __forceinline__ unsigned tile_a() const
    {
        return start + stage * STAGE_BYTES;
    }

    __device__ __forceinline__ unsigned tile_b() const
    {
        return tile_a() + A_BYTES;
    }

    __device__ __forceinline__ unsigned full() const
    {
        return start + STAGES * STAGE_BYTES + 16 * stage;
    }

    __device__ __forceinline__ unsigned empty() const
    {
        return full() + 8;
    }

    __device__ __forceinline__ void advance()
    {
        stage = stage == STAGES - 1 ? 0 : stage + 1;
        parity ^= stage == 0;
    }

    // For the whole cluster. A stage is full after that many arrivals.
    __device__ __forceinline__ static void set_up(int arrivals)
    {
        TileRing ring;
        if (threadIdx.x < STAGES) {
            ring.stage = threadIdx.x;
            barrier_init(ring.full(), arrivals);
            barrier_init(ring.empty(), CONSUMER_THREADS / 32 * CLUSTER);
        }
        cluster_sync<CLUSTER>(); // the barriers are ready before anyone arrives at one
    }

    __device__ __forceinline__ void wait_until_full() const
    {
        barrier_wait(full(), parity);
    }

    __device__ __forceinline__ void wait_until_empty() const
    {
        barrier_wait(empty(), parity ^ 1);
    }

    // The warp has read this stage.
    __device__ __forceinline__ void release() const
    {
        if (threadIdx.x % 32 < CLUSTER) {
            barrier_arrive<CLUSTER>(empty(), threadIdx.x % 32);
        }
    }

    // Each block of the cluster fetches its share of B's tile for all.
    __device__ __forceinline__ void fetch_b(const char *lines) const
    {
        const int offset = blockIdx.x % CLUSTER * (B_BYTES / CLUSTER);
        bulk_copy<CLUSTER>(tile_b() + offset, lines + offset, B_BYTES / CLUSTER, full());
    }

    // No block may leave while another can still arrive at its barriers.
    __device__ __forceinline__ static void close()
    {
        if (CLUSTER > 1) {
            cluster_sync<CLUSTER>();
        }
    }
};

// After a shuffle, the compiler knows that a warp agrees, and can use its uniform registers.
__device__ __forceinline__ int warpgroup_idx()
{
    return __shfl_sync(~0u, threadIdx.x / 128, 0);
}

// ptxas moves nothing across a pmevent, which otherwise does nothing.
__device__ __forceinline__ void keep_order()
{
    asm volatile("pmevent 0;" ::: "memory");
}

// Left to themselves, the two warpgroups multiply at the same time, and then both add while the
// tensor cores stand idle. So they take turns.
struct Turns {
    int warpgroup;
    bool are_taken;

    __device__ __forceinline__ explicit Turns(int warpgroup, bool are_taken = true)
        : warpgroup(warpgroup), are_taken(are_taken)
    {
        if (warpgroup == 1) {
            pass_on();
        }
    }

    __device__ __forceinline__ ~Turns()
    {
        if (warpgroup == 0) {
            wait();
        }
    }

    __device__ __forceinline__ void wait() const
    {
        if (are_taken) {
            named_sync<CONSUMER_THREADS>(TURN_BARRIER + warpgroup);
        }
    }

    __device__ __forceinline__ void pass_on() const
    {
        if (are_taken) {
            named_arrive<CONSUMER_THREADS>(TURN_BARRIER + 1 - warpgroup);
        }
    }
};

// A cluster stays on its SMs, and takes one job after another. The action also gets a number that
// no other segment has.
template <int CLUSTER, typename Action>
__device__ __forceinline__ void for_my_segments(const Schedule &schedule, Action action)
{
#pragma unroll 1
    for (int job = blockIdx.x / CLUSTER; job < schedule.jobs; job += gridDim.x / CLUSTER) {
#pragma unroll 1
        for (int which = 0; which < JOB_SEGMENTS; which++) {
            const Segment segment = job_segment(schedule, job, which);
            if (segment.steps > 0) {
                action(segment, job * JOB_SEGMENTS + which);
            }
        }
    }
}

// The first of the block's rows in its cluster's tile.
template <int CLUSTER> __device__ __forceinline__ int block_row()
{
    return blockIdx.x % CLUSTER * WORK_FP16_ROWS;
}

// The first of a segment's columns, among the prepared lines of all problems.
__device__ __forceinline__ int stacked_col(const Work &work, Segment segment)
{
    const int problem = find_problem(work, segment.corner);
    return problem * work.schedule.tiles_across * work.schedule.tile_cols + segment.corner.col;
}

__device__ __forceinline__ const char *parts_at(const Work &work, const Prepared &input,
                                                ptrdiff_t step, int line)
{
    return work.workspace + input.halves + (step * input.padded_lines + line) * LINE_BYTES;
}

__device__ __forceinline__ const char *facts_at(const Work &work, const Prepared &input, int line)
{
    return work.workspace + input.facts + line * sizeof(LineFacts);
}

// Starts one step's products, the small ones first. A line has four runs of 16 values: two of high
// parts, then two of low parts.
template <int COLUMNS>
__device__ __forceinline__ void start_products(const Turns &turns, float (&chunk)[COLUMNS][4],
                                               const unsigned (&a)[4][4], unsigned lines_b)
{
    const uint64_t b = swizzled_lines(lines_b);
    constexpr int RUN = 32 / 16; // in the descriptor's units
    turns.wait();
    wgmma_begin();
    wgmma_fp16<false>(chunk, a[2], b);
    wgmma_fp16<true>(chunk, a[3], b + RUN);
    wgmma_fp16<true>(chunk, a[0], b + 2 * RUN);
    wgmma_fp16<true>(chunk, a[1], b + 3 * RUN);
    wgmma_fp16<true>(chunk, a[0], b);
    wgmma_fp16<true>(chunk, a[1], b + RUN);
    wgmma_commit();
    turns.pass_on();
}
