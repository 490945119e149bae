// FP32-accurate, tensor cores: the larger input is split in registers
//
// Stage 15 reads and writes both inputs before it multiplies, which a skinny product cannot pay
// for. But A passes through registers anyway, so here it arrives as FP32 and is split there. The
// sums leave the tensor cores after every step, so each row can have a new scale for every step,
// and nobody has to see a whole row first. Only B is prepared; the planner makes it the smaller
// one.
//
// A block owns 128 x BN elements of C, and a warpgroup 64 x BN, in passes of COLS columns. A third
// warpgroup copies A with cp.async, which takes any alignment and edge. A thread splits 8 values of
// each of two neighbouring rows, and its quad has the rest of their step.
//
// gemmlab: needs sm_90a "wgmma"
// gemmlab: planner register_split
// gemmlab: param TILE 0 in 0 1 2 3 4 5
// gemmlab: param SPLITS 0 in -1 0 1 2 3 4 6 8 12 16 24 32 48 64
#include "guard.cuh"

constexpr int BM = WORK_FP16_ROWS;
constexpr int BK = WORK_FP16_DEPTH;
template <int BN, int STAGES, int CLUSTER> using Ring = TileRing<BN, STAGES, CLUSTER>;

// A's tile keeps the matrix's order. Padding would slow cp.async down, so against bank conflicts
// each 32 bytes of a row change places by this XOR.
__device__ __forceinline__ unsigned swizzle_of(unsigned row)
{
    return row / 2 % 4 * 32;
}

// A producer's part in copying A. It stands for two of 256 threads, each of which keeps one
// swizzle.
template <bool K_MAJOR, bool ALIGNED> struct CopyOfA {
    static constexpr int PITCH = K_MAJOR ? BK : BM;
    using Copy = TileCopy<BM, BK, 256, K_MAJOR, false, ALIGNED, PITCH>;
    Copy upper;

    __device__ __forceinline__ CopyOfA(const Piece &piece, int first_k, int end_k)
        : upper(piece.a, piece.corner.row, first_k, end_k, smem, threadIdx.x % 128)
    {
        upper.to ^= swizzle_of(threadIdx.x % 128 / Copy::ACROSS);
    }

    __device__ __forceinline__ void start(unsigned stage_bytes, uint64_t policy)
    {
        Copy lower = upper;
        lower.from = window(upper.from, Copy::DOWN / 2, 0);
        lower.to = (upper.to + Copy::bytes_to(Copy::DOWN / 2, 0)) ^ swizzle_of(Copy::DOWN / 2);
        upper.start(stage_bytes, 0, 1, policy);
        lower.start(stage_bytes, 0, 1, policy);
    }
};

template <int BN, int STAGES, int CLUSTER, bool K_MAJOR, bool ALIGNED>
__device__ __forceinline__ void produce(const Work &work)
{
    const bool fetches_b = threadIdx.x == CONSUMER_THREADS;
    // An A that is read only once should not push B's parts out of L2.
    const uint64_t policy = eviction_policy(work.schedule.tiles_across == 1);
    Ring<BN, STAGES, CLUSTER> ring;
    for_my_segments<CLUSTER>(work.schedule, [&](const Segment &segment, int) {
        const int col = stacked_col(work, segment);
        const Piece piece(work, segment, block_row<CLUSTER>());
        CopyOfA<K_MAJOR, ALIGNED> a(piece, segment.first_step * BK, work.k);
#pragma unroll 1
        for (int step = segment.first_step; step < segment.first_step + segment.steps; step++) {
            ring.wait_until_empty();
            if (fetches_b) {
                barrier_arrive_expecting(ring.full(), ring.B_BYTES);
                ring.fetch_b(parts_at(work, work.prepared_b, step, col));
            }
            a.start(ring.stage * ring.STAGE_BYTES, policy);
            barrier_arrive_after_copies(ring.full());
            ring.advance();
        }
        ring.wait_until_empty();
        if (fetches_b) {
            constexpr int BYTES = BN * sizeof(LineFacts);
            barrier_arrive_expecting(ring.full(), BYTES);
            bulk_copy<1>(ring.tile_b(), facts_at(work, work.prepared_b, col), BYTES, ring.full());
        }
        barrier_arrive_after_copies(ring.full());
        ring.advance();
    });
    async_commit();
    async_wait<0>();
}

// A thread's share of one step of A.
template <bool K_MAJOR> struct StepOfA {
    float values[2][8];   // for each row, four pairs that are 8 apart along K
    float scales[2];      // that are taken out of the two rows
    unsigned parts[4][4]; // as start_products takes them

    __device__ __forceinline__ void load(unsigned tile)
    {
        const unsigned my_row = threadIdx.x / 4 * 2, my_k = threadIdx.x % 4 * 2;
        const unsigned mine = K_MAJOR ? 4 * (my_row * BK + my_k) ^ swizzle_of(my_row)
                                      : 4 * (my_k * BM + my_row) ^ swizzle_of(my_k);
#pragma unroll
        for (int at = 0; at < 8; at++) {
            const int k = at / 2 * 8, i = at % 2;
            const float2 pair = shared_load2(
                tile + (K_MAJOR ? (mine ^ 4 * k) + 4 * i * BK : mine + 4 * (k + i) * BM));
            (K_MAJOR ? values[i][at - i] : values[0][at]) = pair.x;
            (K_MAJOR ? values[i][at - i + 1] : values[1][at]) = pair.y;
        }
    }

    // Both rows' exponents go round the quad in one register.
    __device__ __forceinline__ void find_scales(LineFacts (&rows)[2])
    {
        float largest[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const auto of_pair = [&](int j) {
                return fmaxf(fabsf(values[i][j]), fabsf(values[i][j + 1]));
            };
            largest[i] = fmaxf(fmaxf(of_pair(0), of_pair(2)), fmaxf(of_pair(4), of_pair(6)));
            rows[i].largest = fmaxf(rows[i].largest, largest[i]);
        }
        unsigned tops =
            __byte_perm(__float_as_uint(largest[0]), __float_as_uint(largest[1]), 0x7632);
        tops = __vmaxu2(tops, __shfl_xor_sync(~0u, tops, 1));
        tops = __vimax3_u16x2(tops, __shfl_xor_sync(~0u, tops, 2),
                              (127 + FP16_LEAST_EXPONENT + FP16_TOP) * 0x800080);
        scales[0] = __uint_as_float((tops << 16 & 0x7f800000) - (FP16_TOP << 23));
        scales[1] = __uint_as_float((tops & 0x7f800000) - (FP16_TOP << 23));
    }

    __device__ __forceinline__ void split()
    {
#pragma unroll
        for (int at = 0; at < 8; at++) {
            const int i = at / 4, j = at % 4;
            const float factor = __uint_as_float((254 << 23) - __float_as_uint(scales[i]));
            const Halves halves =
                split_pair(values[i][2 * j] * factor, values[i][2 * j + 1] * factor);
            parts[j / 2][j % 2 * 2 + i] = halves.high;
            parts[j / 2 + 2][j % 2 * 2 + i] = halves.low;
        }
    }

    // Whether the warp has a value that is small enough to lose bits, or a zero, which looks the
    // same here. High parts come in pairs, so this takes a fraction of add_losses' instructions.
    __device__ __forceinline__ bool is_suspect() const
    {
        __half2 least = __float2half2_rn(1);
#pragma unroll
        for (int at = 0; at < 8; at++) {
            least = __hmin2(least, __habs2(pair_of(parts[at / 4][at % 4])));
        }
        return __any_sync(~0u, !__hbgt2(least, __float2half2_rn(power_of_two(FP16_LEAST_WHOLE))));
    }

    // For the guard. If one value is small enough to lose bits, all eight are taken to lose the
    // most.
    __device__ __forceinline__ void add_losses(LineFacts (&rows)[2]) const
    {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            unsigned smallest = ~0u;
#pragma unroll
            for (const float value : values[i]) {
                smallest = min(smallest, rank_of(value));
            }
            if (smallest < least_whole_rank(scales[i])) {
                rows[i].lost += scales[i] * (8 * FP16_MOST_LOST);
            }
        }
    }
};

// A consumer's sums of one segment, and what it finds out about its two rows of A.
template <int BN, int COLS, bool K_MAJOR> struct Consumer {
    static constexpr int PASSES = BN / COLS;
    // Losses are found while the tensor cores work, if there are registers to keep the values.
    // Else those are read again.
    static constexpr bool KEEPS_VALUES = BN < 256;

    GuardedSums<BN, 1> sums;
    LineFacts rows[2] = {{1}, {1}};
    float chunk[COLS / 8][4];

    template <bool IS_ALWAYS_SUSPECT, typename Ring>
    __device__ __forceinline__ void multiply(Ring &ring, const Turns &turns, int steps)
    {
#pragma unroll 1
        for (; steps > 0; steps--) {
            ring.wait_until_full();
            const Ring stage = ring; // moving on first lets ptxas keep both in uniform registers
            ring.advance();
            StepOfA<K_MAJOR> a;
            a.load(stage.tile_a());
            a.find_scales(rows);
            if (IS_ALWAYS_SUSPECT) {
                a.add_losses(rows);
            }
            a.split();
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++) {
                keep_order(); // or the warpgroup would take its turn before it is ready
                start_products(turns, chunk, a.parts, stage.tile_b() + pass * COLS * LINE_BYTES);
                keep_order();
                const bool is_suspect = !IS_ALWAYS_SUSPECT && pass == 0 && a.is_suspect();
                if (is_suspect && KEEPS_VALUES) {
                    a.add_losses(rows);
                }
                if (!IS_ALWAYS_SUSPECT && pass == 0) {
                    keep_order();
                }
                wgmma_wait(chunk);
                if (pass == PASSES - 1) {
                    stage.release();
                }
#pragma unroll
                for (int at = 0; at < COLS / 2; at++) {
                    sums[COLS / 2 * pass + at] += chunk[at / 4][at % 4] * a.scales[at / 2 % 2];
                }
                if (is_suspect && !KEEPS_VALUES) {
                    a.load(stage.tile_a());
                    a.add_losses(rows);
                }
            }
        }
    }

    // Activations after a ReLU would be read again in every step. The first step is a sample.
    template <typename Ring> __device__ __forceinline__ static bool has_zeros(Ring &ring)
    {
        ring.wait_until_full();
        const float sample = shared_load(ring.tile_a() + threadIdx.x * 15 * sizeof(float));
        const int zeros = named_count<CONSUMER_THREADS>(GUARD_BARRIER, sample == 0);
        return __any_sync(~0u, zeros > 0); // or ptxas takes the main loops for divergent
    }

    __device__ __forceinline__ void gather_facts_of_quad()
    {
#pragma unroll
        for (int at = 0; at < 4; at++) {
            LineFacts &row = rows[at % 2];
            row.largest = fmaxf(row.largest, __shfl_xor_sync(~0u, row.largest, 1 + at / 2));
            row.lost += __shfl_xor_sync(~0u, row.lost, 1 + at / 2);
        }
    }
};

// True if it has left a piece to recompute_marked.
template <int BN, int COLS, int STAGES, int CLUSTER, bool K_MAJOR>
__device__ __forceinline__ bool consume(const Work &work, const Turns &turns)
{
    Ring<BN, STAGES, CLUSTER> ring;
    bool has_marked = false;
    for_my_segments<CLUSTER>(work.schedule, [&](const Segment &segment, int segment_idx) {
        Consumer<BN, COLS, K_MAJOR> mine;
        if (!mine.KEEPS_VALUES && mine.has_zeros(ring)) {
            mine.template multiply<true>(ring, turns, segment.steps);
        } else {
            mine.template multiply<false>(ring, turns, segment.steps);
        }
        mine.gather_facts_of_quad();
        ring.wait_until_full();
        mine.sums.judge(mine.rows, ring.tile_b(), work.k);
        has_marked |= mine.sums.is_marked();
        mine.sums.template write_or_mark<CLUSTER>(work, segment, segment_idx, ring.tile_a());
        ring.release();
        ring.advance();
    });
    return has_marked;
}

template <int BN, int COLS, int STAGES, int CLUSTER, bool K_MAJOR>
__global__ void __cluster_dims__(CLUSTER) __launch_bounds__(BLOCK_THREADS, 1)
    register_split(const __grid_constant__ Work work)
{
    Ring<BN, STAGES, CLUSTER>::set_up(128 + 1);
    // The launch before only prepares B, so the warps that only copy A need not wait for it.
    if (__any_sync(~0u, threadIdx.x <= CONSUMER_THREADS)) {
        wait_for_last_launch();
    }
    const int warpgroup = warpgroup_idx();
    if (warpgroup < CONSUMER_THREADS / 128) {
        grow_registers<232>();
        // With a narrow tile, the splitting keeps the warpgroups apart without turns.
        const bool has_marked =
            consume<BN, COLS, STAGES, CLUSTER, K_MAJOR>(work, Turns(warpgroup, BN > 128));
        Ring<BN, STAGES, CLUSTER>::close();
        recompute_marked<BN, CLUSTER, K_MAJOR>(work, has_marked);
    } else {
        shrink_registers<40>();
        const uintptr_t offsets = uintptr_t(work.a.data) / sizeof(float) | work.a.stride |
                                  work.stack.step_a | (K_MAJOR ? work.k : work.a.lines);
        offsets % 4 == 0 ? produce<BN, STAGES, CLUSTER, K_MAJOR, true>(work)
                         : produce<BN, STAGES, CLUSTER, K_MAJOR, false>(work);
        Ring<BN, STAGES, CLUSTER>::close();
    }
}
