// FP32-accurate, tensor cores: two FP16 parts on Hopper
//
// FP16 has as many bits as TF32 at twice the rate, and wgmma gets more from the tensor cores than
// mma.sync can. The inputs are scaled and split once, before the product. In it, one thread keeps
// the TMA unit busy, and two warpgroups do nothing but multiply.
//
// A block stays on its SM, and takes one job after another. It owns 128 x BN elements of C, and a
// warpgroup 64 x BN. The blocks of a CLUSTER lie below each other, and each fetches a part of B for
// all. As in stage 14, the tensor cores start from zero for each step. The warpgroups take turns:
// while one adds their result to its sums, they work for the other. What FP16's narrow range has
// spoilt, guard.cuh finds and computes again.
//
// gemmlab: needs sm_90a "wgmma"
// gemmlab: planner fp16_split
// gemmlab: param TILE 0 in 0 1 2 3
// gemmlab: param SPLITS 0 in -1 0 1 2 3 4 6 8 12 16 24 32 48 64
#include "guard.cuh"
#include "mma.cuh"

constexpr int BM = WORK_FP16_ROWS;
template <int BN, int STAGES, int CLUSTER> using Ring = TileRing<BN, STAGES, CLUSTER>;

// It runs ahead as far as the ring allows, also into the next tile while this one is written.
template <int BN, int STAGES, int CLUSTER> __device__ __forceinline__ void produce(const Work &work)
{
    Ring<BN, STAGES, CLUSTER> ring;
    if (threadIdx.x != CONSUMER_THREADS) {
        return;
    }
    for_my_segments<CLUSTER>(work.schedule, [&](const Segment &segment, int) {
        const int row = segment.corner.row + block_row<CLUSTER>();
        const int col = stacked_col(work, segment);
#pragma unroll 1
        for (int step = segment.first_step; step < segment.first_step + segment.steps; step++) {
            ring.wait_until_empty();
            barrier_arrive_expecting(ring.full(), ring.STAGE_BYTES);
            bulk_copy<1>(ring.tile_a(), parts_at(work, work.prepared_a, step, row), BM * LINE_BYTES,
                         ring.full());
            ring.fetch_b(parts_at(work, work.prepared_b, step, col));
            ring.advance();
        }
        constexpr int EACH = sizeof(LineFacts);
        ring.wait_until_empty();
        barrier_arrive_expecting(ring.full(), (BM + BN) * EACH);
        bulk_copy<1>(ring.tile_a(), facts_at(work, work.prepared_a, row), BM * EACH, ring.full());
        bulk_copy<1>(ring.tile_b(), facts_at(work, work.prepared_b, col), BN * EACH, ring.full());
        ring.advance();
    });
}

// True if it has left a piece to recompute_marked.
template <int BN, int STAGES, int CLUSTER>
__device__ __forceinline__ bool consume(const Work &work, const Turns &turns)
{
    constexpr int COLS = BN < 128 ? BN : 128; // of a wgmma
    constexpr int PASSES = BN / COLS;
    const int lane_idx = threadIdx.x % 32;
    const int warp_row = threadIdx.x / 32 * 16;
    const unsigned my_line = (warp_row + lane_idx % 16) * LINE_BYTES;
    const unsigned my_swizzle = 16 * (lane_idx / 16 ^ lane_idx % 8);
    Ring<BN, STAGES, CLUSTER> ring;
    bool has_marked = false;
    for_my_segments<CLUSTER>(work.schedule, [&](const Segment &segment, int segment_idx) {
        GuardedSums<BN, 8> sums;
        float chunk[COLS / 8][4];
#pragma unroll 1
        for (int step = 0; step < segment.steps; step++) {
            ring.wait_until_full();
            // From registers, A is read from shared memory once instead of for each wgmma.
            unsigned a[4][4];
#pragma unroll
            for (int run = 0; run < 4; run++) {
                load_matrix(a[run], ring.tile_a() + my_line + (my_swizzle ^ 32 * run));
            }
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++) {
                start_products(turns, chunk, a, ring.tile_b() + pass * COLS * LINE_BYTES);
                wgmma_wait(chunk);
                if (pass == PASSES - 1) {
                    ring.release();
                }
#pragma unroll
                for (int at = 0; at < COLS / 2; at++) {
                    sums[COLS / 2 * pass + at] += chunk[at / 4][at % 4];
                }
            }
            ring.advance();
        }

        ring.wait_until_full();
        const int my_row = warp_row + lane_idx / 4;
        sums.judge({read_facts(ring.tile_a(), my_row), read_facts(ring.tile_a(), my_row + 8)},
                   ring.tile_b(), work.k);
        has_marked |= sums.is_marked();
        sums.template write_or_mark<CLUSTER>(work, segment, segment_idx, ring.tile_a());
        ring.release();
        ring.advance();
    });
    return has_marked;
}

template <int BN, int STAGES, int CLUSTER>
__global__ void __cluster_dims__(CLUSTER) __launch_bounds__(BLOCK_THREADS, 1)
    fp16_split(const __grid_constant__ Work work)
{
    Ring<BN, STAGES, CLUSTER>::set_up(1);
    wait_for_last_launch();
    const int warpgroup = warpgroup_idx();
    if (warpgroup < CONSUMER_THREADS / 128) {
        grow_registers<232>();
        const bool has_marked = consume<BN, STAGES, CLUSTER>(work, Turns(warpgroup));
        Ring<BN, STAGES, CLUSTER>::close();
        recompute_marked<BN, CLUSTER, -1>(work, has_marked);
    } else {
        shrink_registers<40>();
        produce<BN, STAGES, CLUSTER>(work);
        Ring<BN, STAGES, CLUSTER>::close();
    }
}
