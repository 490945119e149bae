// Double buffering
//
// With one set of tiles, a block computes nothing while it waits for global memory. Here there are
// two: the loads for the next step are under way while this step is computed, and one barrier a
// step is enough. Fragments are doubled in the same way, so that each is read one k ahead.
//
// A block owns BM x BN elements of C and walks K in steps of BK. A warp owns WM x WN, and covers
// it in WMITER x WNITER passes of LANES_M x LANES_N lanes. A thread owns TM x TN in each pass.
// Only LANES_N shapes the code, so many values of WNITER, TM and TN give one kernel.
//
// gemmlab: param BM 128 in 64 128 256
// gemmlab: param BN 256 in 64 128 256
// gemmlab: param BK 8 in 8 16 32 64
// gemmlab: param WM 64 in 32 64 128 256
// gemmlab: param WN 64 in 32 64 128 256
// gemmlab: param WNITER 4 in 1 2 4 8
// gemmlab: param TM 4 in 4 8 16 32
// gemmlab: param TN 4 in 4 8 16 32
// gemmlab: param THREADS 256 in 128 256
// gemmlab: require WM <= BM && WN <= BN "a warp's tile lies inside the block's"
// gemmlab: require BM / WM * (BN / WN) * 32 == THREADS "the warps' tiles cover the block's exactly"
// gemmlab: let LANES_N = WN / WNITER / TN
// gemmlab: require LANES_N >= 1 && LANES_N <= 32 "a pass along a warp's row takes 1 to 32 lanes"
// gemmlab: let LANES_M = 32 / LANES_N
// gemmlab: let WMITER = WM / LANES_M / TM
// gemmlab: require WMITER >= 1 "the lanes' rows fit inside the warp's tile"
// gemmlab: require BM * BK % (4 * THREADS) == 0 "the threads share the copy of A evenly"
// gemmlab: require BK * BN % (4 * THREADS) == 0 "the threads share the copy of B evenly"
// gemmlab: let PAD = max(4, 32 / (BK / 4))
// gemmlab: distinct BM BN BK WM WN THREADS LANES_N
// gemmlab: shared 2 * (4 * BK * (BM + BN) + BK * PAD)
// gemmlab: block THREADS
// gemmlab: grid ceil_div(M, BM) * ceil_div(N, BN)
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
    float a[BK / 4][4 * BM + PAD]; // transposed, four values of k a row
    float b[BK][BN];
};
extern __shared__ __align__(16) Tiles smem[];

// The threads copy a tile in passes of whole rows, four floats each.
constexpr int A_PASS_ROWS = THREADS / (BK / 4);
constexpr int B_PASS_ROWS = THREADS / (BN / 4);

template <int TILE_COLS> __device__ __forceinline__ Position first_copied()
{
    return {int(threadIdx.x / (TILE_COLS / 4)), int(threadIdx.x % (TILE_COLS / 4) * 4)};
}

// A thread's share of one step's tiles, on its way from global to shared memory.
struct Share {
    float4 a[BM / A_PASS_ROWS];
    float4 b[BK / B_PASS_ROWS];
};

// Reads the thread's share from the start of its windows, and slides them on by one step.
template <bool WHOLE> __device__ __forceinline__ void fetch(Share &share, Matrix &a, Matrix &b)
{
#pragma unroll
    for (int pass = 0; pass < BM / A_PASS_ROWS; pass++) {
        share.a[pass] = load4<WHOLE>(a, pass * A_PASS_ROWS, 0);
    }
#pragma unroll
    for (int pass = 0; pass < BK / B_PASS_ROWS; pass++) {
        share.b[pass] = load4<WHOLE>(b, pass * B_PASS_ROWS, 0);
    }
    a = window(a, 0, BK);
    b = window(b, BK, 0);
}

__device__ __forceinline__ void stash(Tiles &tiles, const Share &share)
{
    const Position in_a = first_copied<BK>();
    const Position in_b = first_copied<BN>();
#pragma unroll
    for (int pass = 0; pass < BM / A_PASS_ROWS; pass++) {
        shared_store_column(&tiles.a[in_a.col / 4][in_a.row + pass * A_PASS_ROWS], BM,
                            share.a[pass]);
    }
#pragma unroll
    for (int pass = 0; pass < BK / B_PASS_ROWS; pass++) {
        as_float4(&tiles.b[in_b.row + pass * B_PASS_ROWS][in_b.col]) = share.b[pass];
    }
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
        unpack(&frag.a[i], as_float4(&tiles.a[k / 4][k % 4 * BM + mine.row + spread_row(i)]));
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
    a = window(a, corner.row + first_copied<BK>().row, first_copied<BK>().col);
    b = window(b, first_copied<BN>().row, corner.col + first_copied<BN>().col);
    const Position mine = thread_corner();
    float sums[ROWS][COLS] = {};
    Share share;
    Fragment frags[2];
    int current = 0;

    fetch<WHOLE>(share, a, b);
    stash(smem[current], share);
    if (steps > 1) {
        fetch<WHOLE>(share, a, b);
    }
    __syncthreads(); // the first tiles are complete before anyone reads them
    read_fragment(frags[0], smem[current], mine, 0);

    for (int step = 0; step < steps; step++) {
#pragma unroll
        for (int k = 0; k < BK; k++) {
            if (k == BK - 1) {
                // The last step stashes the old share again, and nothing uses it.
                current ^= 1;
                stash(smem[current], share);
                // A fetch at the top of the loop would read better, but the compiler moves it down
                // to the stash to save registers, and then nothing overlaps.
                if (step + 2 < steps) {
                    fetch<WHOLE>(share, a, b);
                }
                // The next tiles are complete before anyone reads them. Everyone has also read
                // their last fragment of the old ones, which the next step overwrites.
                __syncthreads();
            }
            read_fragment(frags[(k + 1) % 2], smem[current], mine, (k + 1) % BK);
            add_outer_product(sums, frags[k % 2].a, frags[k % 2].b);
        }
    }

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
    double_buffer(int M, int N, int K, float alpha, const float *A, const float *B, float beta,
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
