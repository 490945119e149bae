// A cp.async pipeline
//
// Double buffering carries every element through a register, takes two instructions to do it, and
// looks only one step ahead. Here cp.async copies straight into a ring of STAGES sets of tiles, and
// a thread waits only for the set that it needs next.
//
// A block owns BM x BN elements of C and walks K in steps of BK. A warp owns WM x WN, and covers
// it in WMITER x WNITER passes of LANES_M x LANES_N lanes. A thread owns TM x TN in each pass.
// Only LANES_N shapes the code, so many values of WNITER, TM and TN give one kernel.
//
// gemmlab: needs sm_80 "cp.async"
// gemmlab: param BM 128 in 64 128 256
// gemmlab: param BN 256 in 64 128 256
// gemmlab: param BK 8 in 8 16 32 64
// gemmlab: param WM 64 in 32 64 128 256
// gemmlab: param WN 64 in 32 64 128 256
// gemmlab: param WNITER 2 in 1 2 4 8
// gemmlab: param TM 4 in 4 8 16 32
// gemmlab: param TN 4 in 4 8 16 32
// gemmlab: param THREADS 256 in 128 256
// gemmlab: param STAGES 4 in 2 3 4 5
// gemmlab: require WM <= BM && WN <= BN "a warp's tile lies inside the block's"
// gemmlab: require BM / WM * (BN / WN) * 32 == THREADS "the warps' tiles cover the block's exactly"
// gemmlab: let LANES_N = WN / WNITER / TN
// gemmlab: require LANES_N >= 1 && LANES_N <= 32 "a pass along a warp's row takes 1 to 32 lanes"
// gemmlab: let LANES_M = 32 / LANES_N
// gemmlab: let WMITER = WM / LANES_M / TM
// gemmlab: require WMITER >= 1 "the lanes' rows fit inside the warp's tile"
// gemmlab: require BK * BN % (4 * THREADS) == 0 "the threads share the copy of B evenly"
// gemmlab: let PAD = 4
// gemmlab: distinct BM BN BK WM WN THREADS LANES_N STAGES
// gemmlab: shared STAGES * 4 * BK * (BM + PAD + BN)
// gemmlab: block THREADS
// gemmlab: grid ceil_div(M, BM) * ceil_div(N, BN)
#include "async_copy.cuh"
#include "edges.cuh"
#include "outer_product.cuh"
#include "shared_access.cuh"

constexpr int ROWS = WMITER * TM; // of a thread's sums
constexpr int COLS = WNITER * TN;

// Where a thread's first sum lies in the block's tile. A 128-bit load costs half if the lanes read
// in pairs, so bit 0 of the lane picks the row and bit 1 the column: lanes l and l ^ 1 then share
// their values of B, and l and l ^ 2 their values of A.
__device__ __forceinline__ Position thread_corner()
{
    const int warp_idx = threadIdx.x / 32;
    const int lane_idx = threadIdx.x % 32;
    constexpr int PAIR = LANES_M > 1 ? 2 : 1;
    const int lane_row = lane_idx / (PAIR * LANES_N) * PAIR + lane_idx % PAIR;
    const int lane_col = lane_idx / PAIR % LANES_N;
    return {warp_idx / (BN / WN) * WM + lane_row * 4, warp_idx % (BN / WN) * WN + lane_col * 4};
}

// A thread's rows and columns come in groups of four, with the other lanes' groups between them.
__device__ constexpr int spread_row(int i)
{
    return i / 4 * (LANES_M * 4) + i % 4;
}

__device__ constexpr int spread_col(int j)
{
    return j / 4 * (LANES_N * 4);
}

struct Tiles {
    float a[BK][BM + PAD]; // transposed
    float b[BK][BN];
};
extern __shared__ __align__(16) Tiles smem[];

// cp.async cannot scatter, so A is transposed by copying single elements. A warp takes 8 values of
// k (one sector) from each of 4 rows, and the padding sends those 32 elements to 32 banks.
constexpr int A_PASS_ROWS = THREADS / 8;
constexpr int B_PASS_ROWS = THREADS / (BN / 4);

__device__ __forceinline__ Position first_copied_of_a()
{
    return {int(threadIdx.x / 8), int(threadIdx.x % 8)};
}

__device__ __forceinline__ Position first_copied_of_b()
{
    return {int(threadIdx.x / (BN / 4)), int(threadIdx.x % (BN / 4) * 4)};
}

// Starts copying the thread's share from the start of its windows, and slides them on to the next
// step if there is one. Copying the last step again costs less than a branch in the main loop.
template <bool WHOLE>
__device__ __forceinline__ void start_copy(Tiles &tiles, Matrix &a, Matrix &b, bool has_next)
{
    const Position in_a = first_copied_of_a();
    const Position in_b = first_copied_of_b();
#pragma unroll
    for (int row = 0; row < BM; row += A_PASS_ROWS) {
#pragma unroll
        for (int k = 0; k < BK; k += 8) {
            async_copy<WHOLE>(&tiles.a[in_a.col + k][in_a.row + row], a, row, k);
        }
    }
#pragma unroll
    for (int k = 0; k < BK; k += B_PASS_ROWS) {
        async_copy4<WHOLE>(&tiles.b[in_b.row + k][in_b.col], b, k, 0);
    }
    async_commit();
    a = window(a, 0, has_next ? BK : 0);
    b = window(b, has_next ? BK : 0, 0);
}

// What a thread needs of A and B for one k.
struct Fragment {
    float a[ROWS];
    float b[COLS];
};

__device__ __forceinline__ void read_fragment(Fragment &frag, const Tiles &tiles, Position mine,
                                              int k)
{
#pragma unroll
    for (int i = 0; i < ROWS; i += 4) {
        unpack(&frag.a[i], as_float4(&tiles.a[k][mine.row + spread_row(i)]));
    }
#pragma unroll
    for (int j = 0; j < COLS; j += 4) {
        unpack(&frag.b[j], as_float4(&tiles.b[k][mine.col + spread_col(j)]));
    }
}

template <bool WHOLE>
__device__ __forceinline__ void multiply(Matrix a, Matrix b, Output c, Position corner)
{
    const int steps = (a.cols + BK - 1) / BK;
    a = window(a, corner.row + first_copied_of_a().row, first_copied_of_a().col);
    b = window(b, first_copied_of_b().row, corner.col + first_copied_of_b().col);
    const Position mine = thread_corner();
    float sums[ROWS][COLS] = {};
    Fragment frags[2];
    int current = 0;
    int vacant = STAGES - 1;

#pragma unroll
    for (int stage = 0; stage < STAGES - 1; stage++) {
        start_copy<WHOLE>(smem[stage], a, b, stage + 1 < steps);
    }
    async_wait<STAGES - 2>();
    __syncthreads(); // everyone's part of the first tiles has arrived
    read_fragment(frags[0], smem[current], mine, 0);

    for (int step = 0; step < steps; step++) {
        start_copy<WHOLE>(smem[vacant], a, b, step + STAGES < steps);
#pragma unroll
        for (int k = 0; k < BK; k++) {
            if (k == BK - 1) {
                async_wait<STAGES - 2>();
                // Everyone's part of the next tiles has arrived. Everyone has also read their last
                // fragment of the old ones, which the next step's copy overwrites.
                __syncthreads();
                vacant = current;
                current = current == STAGES - 1 ? 0 : current + 1;
            }
            read_fragment(frags[(k + 1) % 2], smem[current], mine, (k + 1) % BK);
            add_outer_product(sums, frags[k % 2].a, frags[k % 2].b);
        }
    }
    async_wait<0>(); // no copy outlives the block that owns its shared memory

#pragma unroll
    for (int i = 0; i < ROWS; i++) {
#pragma unroll
        for (int j = 0; j < COLS; j += 4) {
            store4<WHOLE>(c, corner.row + mine.row + spread_row(i),
                          corner.col + mine.col + spread_col(j), &sums[i][j]);
        }
    }
}

// Thread tiles of up to 64 sums fit in 128 registers, which leaves room for 512 threads on an SM.
constexpr int BLOCKS = ROWS * COLS <= 64 ? 512 / THREADS : 1;

__global__ void __launch_bounds__(THREADS, BLOCKS)
    async_pipeline(int M, int N, int K, float alpha, const float *A, const float *B, float beta,
                   float *C)
{
    const Matrix a = {A, M, K, K};
    const Matrix b = {B, K, N, N};
    const Output c = {C, M, N, N, alpha, beta};
    const Position corner = block_corner<BM, BN>(N);
    if (is_whole<BM, BN, BK>(a, b, c, corner)) {
        multiply<true>(a, b, c, corner);
    } else {
        multiply<false>(a, b, c, corner);
    }
}
