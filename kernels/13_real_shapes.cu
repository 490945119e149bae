// Strict FP32 for real shapes
//
// One tile size leaves SMs idle on small, skinny and deep problems, and in the last wave of large
// ones. Here a planner chooses among tiles, and splits K: among the slices of a block, and among
// blocks until every SM has an equal share. Any transpose, stride and alignment is allowed.
//
// A block owns BM x BN elements of C, and walks a segment of K in steps of BK. Each of its SLICES
// takes a part of every step, and a thread owns TM x TN sums of its slice. 13_real_shapes.c has the
// tiles. Those from 23 on are for a few rows or columns, and have their kernel in few_rows.cuh.
//
// gemmlab: planner real_shapes
// gemmlab: param TILE 0 in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38
// gemmlab: param SPLITS 0 in -1 0 1 2 3 4 6 8 12 16 24 32 48 64
#include "few_rows.cuh"
#include "outer_product.cuh"
#include "segments.cuh"
#include "tile_copy.cuh"

extern __shared__ __align__(16) float smem[];

// What is worked out from this stays after the main loop, which has no registers to spare.
__device__ __forceinline__ unsigned late(unsigned value)
{
    asm volatile("" : "+r"(value) : : "memory");
    return value;
}

// ptxas moves nothing across a pmevent, which otherwise does nothing. That keeps the FFMAs in their
// order, for one issue slot. On an H200, most tiles are fastest with one after every other k.
struct Pace {
    unsigned events; // a bit for each k that is followed by one
    int first_copy;  // the k at which the copies start
    int copy_parts;  // in one burst, each copy waits for the address register of an earlier one
};
constexpr unsigned EVERY_OTHER_K = 0x55555555;

// Each is among the fastest of 50 to 280 that were timed on an H200. They are worth searching
// again after any change to this file, since ptxas may then allocate registers differently.
__device__ constexpr Pace pace_of_largest_tile(bool a_k_major, bool b_k_major, bool is_aligned)
{
    if (b_k_major) {
        return a_k_major    ? Pace{EVERY_OTHER_K, 5, 1}
               : is_aligned ? Pace{EVERY_OTHER_K, 3, 2}
                            : Pace{0b01101011, 4, 1};
    }
    if (a_k_major) {
        return is_aligned ? Pace{0b01111111, 3, 4} : Pace{EVERY_OTHER_K, 3, 1};
    }
    return {EVERY_OTHER_K, is_aligned ? 2 : 5, 1};
}

template <int BM, int BN, int BK, int TM, int TN, int SLICES, int STAGES> struct Thread {
    static constexpr int DOWN = BM / TM; // threads of one slice
    static constexpr int ACROSS = BN / TN;
    static constexpr int THREADS = DOWN * ACROSS * SLICES;
    static constexpr int SLICE_DEPTH = BK / SLICES;
    static constexpr int PITCH_A = BM + WORK_FFMA_PAD;
    static constexpr int PITCH_B = BN + WORK_FFMA_PAD;
    static constexpr int STAGE_BYTES = 4 * BK * (PITCH_A + PITCH_B);
    static_assert(SLICE_DEPTH % 2 == 0, "the two fragments take turns");

    float sums[TM][TN] = {};
    int slice;
    Position mine; // of the first sum. The others follow in groups of 4 x 4, a slice's size apart

    // Lanes read in pairs, as in stage 10: bit 0 picks the row, and the next three the column.
    __device__ __forceinline__ Thread(unsigned thread_idx = threadIdx.x)
    {
        constexpr unsigned PAIR = DOWN > 1 ? 2 : 1;
        constexpr unsigned RUN = ACROSS < 8 ? ACROSS : 8;
        const unsigned place = thread_idx % (DOWN * ACROSS);
        const unsigned run = place / (PAIR * RUN);
        slice = SLICES > 1 ? thread_idx / (DOWN * ACROSS) : 0;
        mine.row = 4 * (run % (DOWN / PAIR) * PAIR + place % PAIR);
        mine.col = 4 * (run / (DOWN / PAIR) * RUN + place / PAIR % RUN);
    }

    // The pipeline of stage 12. Both tiles lie with k down the rows, whatever the transposes.
    template <bool A_K_MAJOR, bool B_K_MAJOR, bool ALIGNED>
    __device__ __forceinline__ void multiply(const Work &work, const Segment &segment)
    {
        // Each part costs issue slots. Of the smaller tiles, only deep ones of 8 x 8 gain by parts.
        constexpr int PARTS = TM == 8 && TN == 8 && BK > 8 ? SLICE_DEPTH / 2 : 1;
        constexpr Pace PACE = BM * BN == 128 * 256
                                  ? pace_of_largest_tile(A_K_MAJOR, B_K_MAJOR, ALIGNED)
                                  : Pace{EVERY_OTHER_K, SLICE_DEPTH / 2 - PARTS, PARTS};
        constexpr int FIRST_COPY = PACE.first_copy, COPY_PARTS = PACE.copy_parts;
        const int first_k = segment.first_step * BK;
        const int end_k = min(first_k + segment.steps * BK, work.k);
        const float *smem_a = smem;
        const float *smem_b = smem + BK * PITCH_A;
        TileCopy<BM, BK, THREADS, A_K_MAJOR, A_K_MAJOR, ALIGNED, PITCH_A> a(
            work.a, segment.corner.row, first_k, end_k, smem_a);
        TileCopy<BN, BK, THREADS, B_K_MAJOR, B_K_MAJOR, ALIGNED, PITCH_B> b(
            work.b, segment.corner.col, first_k, end_k, smem_b);
        const unsigned my_a = shared_address(&smem_a[slice * SLICE_DEPTH * PITCH_A + mine.row]);
        const unsigned my_b = shared_address(&smem_b[slice * SLICE_DEPTH * PITCH_B + mine.col]);
        float frags_a[2][TM];
        float frags_b[2][TN];
        unsigned current = 0; // stages, in bytes
        unsigned vacant = 0;
        const auto read_fragments = [&](int k) {
#pragma unroll
            for (int j = 0; j < TN; j += 4) {
                shared_load4(&frags_b[k % 2][j], my_b + current + 4 * (k * PITCH_B + j * ACROSS));
            }
#pragma unroll
            for (int i = 0; i < TM; i += 4) {
                shared_load4(&frags_a[k % 2][i], my_a + current + 4 * (k * PITCH_A + i * DOWN));
            }
        };

#pragma unroll 1
        for (; vacant < (STAGES - 1) * STAGE_BYTES; vacant += STAGE_BYTES) {
            a.start(vacant);
            b.start(vacant);
            async_commit();
        }
        async_wait<STAGES - 2>();
        __syncthreads(); // everyone's part of the first tiles has arrived
        read_fragments(0);

#pragma unroll 1
        for (int step = segment.steps; step > 0; step--) {
#pragma unroll
            for (int k = 0; k < SLICE_DEPTH; k++) {
                if (k == SLICE_DEPTH - 1) {
                    async_commit();
                    async_wait<STAGES - 2>();
                    __syncthreads(); // the next tiles have arrived, and the old ones have been read
                    vacant = current;
                    current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
                }
                read_fragments((k + 1) % SLICE_DEPTH);
                if (k >= FIRST_COPY && k < FIRST_COPY + COPY_PARTS) {
                    a.start(vacant, k - FIRST_COPY, COPY_PARTS);
                    b.start(vacant, k - FIRST_COPY, COPY_PARTS);
                }
                add_outer_product(sums, frags_a[k % 2], frags_b[k % 2]);
                if (PACE.events >> k & 1) {
                    asm volatile("pmevent 0;");
                }
            }
        }
        async_wait<0>();
        __syncthreads(); // nothing reads or writes the tiles any more
    }

    // The sums leave through the shared memory that the tiles had, a band of rows at a time. That
    // is where the slices are added.
    //
    // It also settles their registers. A 128-bit store takes four in a row, and with neighbours
    // exchanged each sum is in the other bank than the value of B that its FFMAs read.
    static constexpr int BAND_ROWS = 4 * DOWN;
    static_assert(TM >= TN, "add_outer_product holds a value of A while it runs along B");

    // The lanes of a pair store four rows apart, so every other four rows are moved by 16 banks.
    // The largest thread tile has no register to spare for that, and is 2% faster without it.
    static constexpr unsigned SWIZZLE = TM < 16 && ACROSS >= 8 && DOWN > 1 ? 16 : 0;

    template <bool MAY_TURN = false>
    __device__ __forceinline__ void write_sums(const Result &c) const
    {
        const unsigned col = mine.col ^ threadIdx.x % 2 * SWIZZLE;
        float *to = &smem[(slice * BAND_ROWS + mine.row) * BN + col];
#pragma unroll
        for (int band = 0; band < TM / 4; band++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float(&row)[TN] = sums[4 * band + i];
#pragma unroll
                for (int j = 0; j < TN; j += 4) {
                    as_float4(to + i * BN + j * ACROSS) = {row[j + 1], row[j], row[j + 3],
                                                           row[j + 2]};
                }
            }
            __syncthreads(); // the band is complete
            if (takes_wide_writes<4>(c, c.cols % 4 == 0 ? c.cols : BN)) {
                write_band<4>(c, band * BAND_ROWS);
            } else if (MAY_TURN && c.col_stride != 1) {
                write_band_down_columns(c, band * BAND_ROWS);
            } else {
                write_band<1>(c, band * BAND_ROWS);
            }
            __syncthreads(); // it has been read before anything takes its place
        }
    }

    // Adds up the run in row `row + down`. Those two have no bit in common, and `down` is a
    // constant, which goes into the load's offset.
    template <int WIDTH>
    __device__ __forceinline__ static void add_slices(int row, int down, unsigned col,
                                                      float (&total)[WIDTH])
    {
        const auto swizzle_of = [](int row) { return (row & 4) * (SWIZZLE / 4); };
        const unsigned above = row * BN + (col ^ swizzle_of(row) ^ (WIDTH == 1));
        const float *from = &smem[above ^ swizzle_of(down)] + down * BN;
#pragma unroll
        for (int other = 0; other < SLICES; other++, from += BAND_ROWS * BN) {
            const float4 four = WIDTH == 4 ? as_float4(from) : float4{0, *from};
            const float run[4] = {four.y, four.x, four.w, four.z};
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                total[i] = other == 0 ? run[i] : total[i] + run[i];
            }
        }
    }

    // Neighbouring lanes write neighbouring runs of WIDTH elements, and each keeps to its columns.
    template <int WIDTH> __device__ __forceinline__ static void write_band(const Result &c, int top)
    {
        static_assert(WIDTH * THREADS % BN == 0);
        constexpr int STEP = WIDTH * THREADS / BN, EACH = (BAND_ROWS + STEP - 1) / STEP;
        // More runs at once would make the tiles with fewer registers spill.
        constexpr int MOST = WIDTH == 1 ? 8 : TM == 16 ? 4 : 2, BATCH = EACH < MOST ? EACH : MOST;
        const unsigned place = WIDTH * late(threadIdx.x), col = place % BN;
        const int rows = col < c.cols ? min(c.rows - top, BAND_ROWS) : 0;
        const size_t stride = unsigned(c.row_stride); // with no sign, an address is one IMAD
        float *to = element(c, top + place / BN, col);
#pragma unroll 1
        for (int row = place / BN; row < rows; row += BATCH * STEP) {
            PendingRun<WIDTH> runs[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                runs[i] = {to + i * STEP * stride, i * STEP < rows - row};
                add_slices(row, i * STEP, col, runs[i].sums);
            }
            update_runs(c, runs);
            to += BATCH * STEP * stride;
        }
    }

    // For a transposed C, whose columns run along memory. A warp takes 8 rows of 16 columns: that
    // fills a sector in each column, and its loads have at most two lanes in a bank.
    __device__ __forceinline__ static void write_band_down_columns(const Result &c, int top)
    {
        const unsigned quad = late(threadIdx.x) / 4;
        const int row = quad % BAND_ROWS, first_col = quad / BAND_ROWS * 16 + threadIdx.x % 4 * 4;
        const int cols = top + row < c.rows ? min(c.cols, BN) : 0;
#pragma unroll 1
        for (int col = first_col; col < cols; col += THREADS / BAND_ROWS * 4) {
            float total[4];
            add_slices(row, 0, col, total);
            PendingRun<1> runs[4];
            float *to = element(c, top + row, col);
#pragma unroll
            for (int i = 0; i < 4; i++, to += c.col_stride) {
                runs[i] = {to, i < cols - col, {total[i]}};
            }
            update_runs(c, runs);
        }
    }
};

template <int BM, int BN, int BK, int TM, int TN, int SLICES, int STAGES, int RESIDENT,
          bool A_K_MAJOR, bool B_K_MAJOR, bool ALIGNED>
__global__ void __launch_bounds__(BM / TM * (BN / TN) * SLICES, RESIDENT)
    real_shapes(const __grid_constant__ Work work)
{
    begin_product(work.schedule);
#pragma unroll 1
    for (int which = 0; which < JOB_SEGMENTS; which++) {
        Segment segment = job_segment(work.schedule, blockIdx.x, which);
        if (segment.steps == 0) {
            return;
        }
        const Unstacked mine(work, segment);
        Thread<BM, BN, BK, TM, TN, SLICES, STAGES> thread;
        thread.template multiply<A_K_MAJOR, B_K_MAJOR, ALIGNED>(mine.work, mine.segment);
        segment.corner.row = late(segment.corner.row);
        // Only flat tiles gain enough from a transposed C to be worth the code.
        thread.template write_sums<(BM <= 64 && BN >= 128)>(Unstacked(work, segment).result());
    }
}
