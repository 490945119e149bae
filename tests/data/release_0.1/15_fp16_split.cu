// FP32-accurate, tensor cores: two FP16 parts on Hopper
//
// FP16 has as many bits as TF32 at twice the rate, and wgmma gets more from the tensor cores than
// mma.sync can. The inputs are scaled and split once, before the product. In it, one thread keeps
// the copy engine busy, and two warpgroups do nothing but multiply.
//
// A block stays on its SM, and takes one job after another. It owns 128 x BN elements of C, and a
// warpgroup 64 x BN. The blocks of a CLUSTER lie below each other, and each fetches a part of B for
// all. As in stage 14, the tensor cores start from zero for each step. While one warpgroup adds
// their result to its sums, they work for the other.
//
// gemmlab: needs sm_90a "wgmma"
// gemmlab: planner fp16_split
// gemmlab: param TILE 0 in 0 1 2
// gemmlab: param SPLITS 0 in -1 0 1 2 3 4 6 8 12 16 24 32 48 64
#include "fp16_parts.cuh"
#include "hopper.cuh"
#include "mma.cuh"
#include "shared_access.cuh"

constexpr int BM = 128;
constexpr int WGMMA_COLS = 128;
constexpr int CONSUMER_WARPS = 8;
extern __shared__ __align__(1024) char smem[];

// A place in the ring of stages. Each stage has two barriers: one ends when its tiles have arrived,
// the other when every warp of the cluster has read them.
template <int BN, int STAGES> struct Ring {
    static constexpr int STAGE_BYTES = (BM + BN) * LINE_BYTES;
    unsigned start = shared_address(smem);
    unsigned stage = 0;
    unsigned parity = 0; // of the times round

    __device__ __forceinline__ unsigned tile_a() const
    {
        return start + stage * STAGE_BYTES;
    }

    __device__ __forceinline__ unsigned tile_b() const
    {
        return tile_a() + BM * LINE_BYTES;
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
};

template <int CLUSTER, typename Action>
__device__ __forceinline__ void for_each_segment(const Schedule &schedule, Action action)
{
    for (int job = blockIdx.x / CLUSTER; job < schedule.jobs; job += gridDim.x / CLUSTER) {
#pragma unroll 1
        for (int which = 0; which < JOB_SEGMENTS; which++) {
            const Segment segment = job_segment(schedule, job, which);
            if (segment.steps > 0) {
                action(segment);
            }
        }
    }
}

// It runs ahead as far as the ring allows, also into the next tile while this one is written.
template <int BN, int STAGES, int CLUSTER> __device__ __forceinline__ void produce(const Work &work)
{
    constexpr int MY_COLS = BN / CLUSTER;
    const int rank = blockIdx.x % CLUSTER;
    const auto lines = [&](const Prepared &input, ptrdiff_t step, int line) {
        return work.workspace + input.halves + (step * input.padded_lines + line) * LINE_BYTES;
    };
    Ring<BN, STAGES> ring;
    for_each_segment<CLUSTER>(work.schedule, [&](const Segment &segment) {
#pragma unroll 1
        for (int step = segment.first_step; step < segment.first_step + segment.steps; step++) {
            barrier_wait(ring.empty(), ring.parity ^ 1);
            barrier_arrive_expecting(ring.full(), ring.STAGE_BYTES);
            bulk_copy<1>(ring.tile_a(),
                         lines(work.prepared_a, step, segment.corner.row + rank * BM),
                         BM * LINE_BYTES, ring.full());
            bulk_copy<CLUSTER>(ring.tile_b() + rank * MY_COLS * LINE_BYTES,
                               lines(work.prepared_b, step, segment.corner.col + rank * MY_COLS),
                               MY_COLS * LINE_BYTES, ring.full());
            ring.advance();
        }
    });
}

// One step's products for 128 columns, the small ones first. A line has four runs of 16 values:
// two of high parts, then two of low parts.
__device__ __forceinline__ void multiply_step(float (&chunk)[16][4], const unsigned (&a)[4][4],
                                              unsigned lines_b)
{
    const uint64_t b = swizzled_lines(lines_b);
    constexpr int RUN = 32 / 16; // in the descriptor's units
    wgmma_begin();
    wgmma_fp16<false>(chunk, a[2], b);
    wgmma_fp16<true>(chunk, a[3], b + RUN);
    wgmma_fp16<true>(chunk, a[0], b + 2 * RUN);
    wgmma_fp16<true>(chunk, a[1], b + 3 * RUN);
    wgmma_fp16<true>(chunk, a[0], b);
    wgmma_fp16<true>(chunk, a[1], b + RUN);
    wgmma_finish(chunk);
}

// Puts back the powers of two that were taken out of the rows of A and the columns of B.
__device__ __forceinline__ void scale_back(float (&sums)[16][4], const Work &work, Position corner)
{
    const int *of_rows = reinterpret_cast<const int *>(work.workspace + work.prepared_a.exponents) +
                         corner.row + threadIdx.x % 32 / 4;
    const int *of_cols = reinterpret_cast<const int *>(work.workspace + work.prepared_b.exponents) +
                         corner.col + threadIdx.x % 4 * 2;
#pragma unroll
    for (int j = 0; j < 16; j++) {
        const int2 pair = *reinterpret_cast<const int2 *>(of_cols + 8 * j);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            sums[j][i] =
                times_power_of_two(sums[j][i], of_rows[i / 2 * 8] + (i % 2 == 0 ? pair.x : pair.y));
        }
    }
}

template <int BN, int STAGES, int CLUSTER> __device__ __forceinline__ void consume(const Work &work)
{
    constexpr int PASSES = BN / WGMMA_COLS;
    const int lane_idx = threadIdx.x % 32;
    const int warp_row = threadIdx.x / 32 * 16;
    const unsigned my_line = (warp_row + lane_idx % 16) * LINE_BYTES;
    const unsigned my_swizzle = 16 * (lane_idx / 16 ^ lane_idx % 8);
    Ring<BN, STAGES> ring;
    for_each_segment<CLUSTER>(work.schedule, [&](const Segment &segment) {
        float sums[PASSES][16][4] = {};
        float chunk[16][4];
#pragma unroll 1
        for (int step = 0; step < segment.steps; step++) {
            barrier_wait(ring.full(), ring.parity);
            // From registers, A is read from shared memory once instead of for each wgmma.
            unsigned a[4][4];
#pragma unroll
            for (int run = 0; run < 4; run++) {
                load_matrix(a[run], ring.tile_a() + my_line + (my_swizzle ^ 32 * run));
            }
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++) {
                multiply_step(chunk, a, ring.tile_b() + pass * WGMMA_COLS * LINE_BYTES);
                if (pass == PASSES - 1 && lane_idx < CLUSTER) {
                    barrier_arrive<CLUSTER>(ring.empty(), lane_idx);
                }
#pragma unroll
                for (int at = 0; at < 64; at++) {
                    sums[pass][at / 4][at % 4] += chunk[at / 4][at % 4];
                }
            }
            ring.advance();
        }

        const Result c = segment_result(work, segment);
        const int row = blockIdx.x % CLUSTER * BM + warp_row;
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            const int col = pass * WGMMA_COLS;
            scale_back(sums[pass], work, {segment.corner.row + row, segment.corner.col + col});
            write_fragments(c, {row, col}, sums[pass]);
        }
    });
}

template <int BN, int STAGES, int CLUSTER>
__global__ void __cluster_dims__(CLUSTER) __launch_bounds__(32 * CONSUMER_WARPS + 128, 1)
    fp16_split(const __grid_constant__ Work work)
{
    if (threadIdx.x < STAGES) {
        Ring<BN, STAGES> ring;
        ring.stage = threadIdx.x;
        barrier_init(ring.full(), 1);
        barrier_init(ring.empty(), CONSUMER_WARPS * CLUSTER);
    }
    cluster_sync<CLUSTER>(); // the barriers are ready before anyone arrives at one
    let_next_launch_start();
    wait_for_last_launch();
    if (threadIdx.x < 32 * CONSUMER_WARPS) {
        grow_registers<232>();
        consume<BN, STAGES, CLUSTER>(work);
    } else {
        shrink_registers<40>();
        if (threadIdx.x == 32 * CONSUMER_WARPS) {
            produce<BN, STAGES, CLUSTER>(work);
        }
    }
    if (CLUSTER > 1) {
        cluster_sync<CLUSTER>(); // no block leaves while another may still arrive at its barriers
    }
}
