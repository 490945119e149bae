// FP32-accurate, tensor cores: two TF32 parts
//
// FFMA is at its ceiling, and tensor cores have several times its rate, but keep only 11 of an
// input's 24 bits. So each input is split into a high part and what is left, and three products are
// summed. The fourth, low times low, is below FP32's rounding.
//
// A block owns BM x BN elements of C, and walks a segment of K in steps of BK. A warp owns WM x WN.
// Tensor cores truncate as they add, which would bias a long sum. So they start from zero for each
// CHUNK of K, the small products first, and FADD adds their result to the sums.
//
// gemmlab: needs sm_80 "mma.sync with TF32"
// gemmlab: planner tf32_split
// gemmlab: param TILE 0 in 0 1 2 3
// gemmlab: param SPLITS 0 in -1 0 1 2 3 4 6 8 12 16 24 32 48 64
#include "mma.cuh"
#include "segments.cuh"
#include "tile_copy.cuh"

extern __shared__ __align__(16) float smem[];

// A lane's share of 16 lines by 8 values of k.
struct Parts {
    unsigned high[4], low[4];
};

// Growing a value by 2^-11 and then cutting it off leaves a high part that is at most that far from
// it. Rounding the product towards zero keeps the largest finite values from becoming Inf.
__device__ __forceinline__ Parts split(const unsigned (&fragment)[4])
{
    Parts parts;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float value = __uint_as_float(fragment[i]);
        parts.high[i] = __float_as_uint(__fmul_rz(value, 1 + 0x1p-11f)) & 0xffffe000;
        parts.low[i] = __float_as_uint(value - __uint_as_float(parts.high[i]));
    }
    return parts;
}

// An input's tiles. They keep the matrix's order, so aligned copies are always 16 bytes wide. The
// padding puts the 8 rows of an ldmatrix, or the 32 lanes of a load, into different banks.
template <int LINES, int BK, int THREADS, bool K_MAJOR, bool ALIGNED> struct Tiles {
    static constexpr int PITCH = K_MAJOR ? BK + WORK_MMA_PAD / 2 : LINES + WORK_MMA_PAD;
    static constexpr int FLOATS = (K_MAJOR ? LINES : BK) * PITCH;

    TileCopy<LINES, BK, THREADS, K_MAJOR, false, ALIGNED, PITCH> copy;
    const float *mine;

    __device__ __forceinline__ Tiles(const Input &input, int first_line, int first_k, int end_k,
                                     const float *first_tile, int warp_line)
        : copy(input, first_line, first_k, end_k, first_tile)
    {
        const int lane_idx = threadIdx.x % 32;
        mine = K_MAJOR ? &first_tile[(warp_line + lane_idx % 16) * PITCH + lane_idx / 16 * 4]
                       : &first_tile[lane_idx % 4 * PITCH + warp_line + lane_idx / 4];
    }

    __device__ __forceinline__ Parts read(unsigned stage_bytes, int line, int k) const
    {
        unsigned fragment[4];
        if (K_MAJOR) {
            load_matrix(fragment, shared_address(mine) + stage_bytes + 4 * (line * PITCH + k));
        } else {
            const float *tile = mine + stage_bytes / 4;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                fragment[i] = __float_as_uint(tile[(k + i / 2 * 4) * PITCH + line + i % 2 * 8]);
            }
        }
        return split(fragment);
    }
};

// Adds one chunk's products for 16 rows of the warp's tile. Each Parts of B serves two columns of
// 8.
template <int COLUMNS, int DEPTH>
__device__ __forceinline__ void add_chunk(float (&sums)[COLUMNS][4], const Parts (&a)[DEPTH],
                                          const Parts (&b)[DEPTH][COLUMNS / 2])
{
    float chunk[COLUMNS][4] = {};
#pragma unroll
    for (int product = 0; product < 3; product++) {
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) {
                const unsigned(&of_b)[4] = product == 1 ? b[k][j / 2].low : b[k][j / 2].high;
                mma_tf32(chunk[j], product == 0 ? a[k].low : a[k].high, of_b[j % 2],
                         of_b[j % 2 + 2]);
            }
        }
    }
#pragma unroll
    for (int at = 0; at < COLUMNS * 4; at++) {
        sums[at / 4][at % 4] += chunk[at / 4][at % 4];
    }
}

template <int BM, int BN, int BK, int WM, int WN, int CHUNK, int STAGES, int RESIDENT,
          bool A_K_MAJOR, bool B_K_MAJOR, bool ALIGNED>
__global__ void __launch_bounds__(BM / WM * (BN / WN) * 32, RESIDENT)
    tf32_split(const __grid_constant__ Work work)
{
    constexpr int THREADS = BM / WM * (BN / WN) * 32;
    using TilesOfA = Tiles<BM, BK, THREADS, A_K_MAJOR, ALIGNED>;
    using TilesOfB = Tiles<BN, BK, THREADS, B_K_MAJOR, ALIGNED>;
    constexpr int STAGE_BYTES = 4 * (TilesOfA::FLOATS + TilesOfB::FLOATS);
    const int warp_idx = threadIdx.x / 32;
    const Position warp = {warp_idx / (BN / WN) * WM, warp_idx % (BN / WN) * WN};
    begin_product(work.schedule);

#pragma unroll 1
    for (int which = 0; which < JOB_SEGMENTS; which++) {
        const Segment segment = job_segment(work.schedule, blockIdx.x, which);
        if (segment.steps == 0) {
            return;
        }
        const int first_k = segment.first_step * BK;
        const int end_k = min(first_k + segment.steps * BK, work.k);
        TilesOfA a(work.a, segment.corner.row, first_k, end_k, smem, warp.row);
        TilesOfB b(work.b, segment.corner.col, first_k, end_k, smem + TilesOfA::FLOATS, warp.col);
        float sums[WM / 16][WN / 8][4] = {};
        unsigned current = 0; // stages, in bytes
        unsigned vacant = 0;
#pragma unroll 1
        for (; vacant < (STAGES - 1) * STAGE_BYTES; vacant += STAGE_BYTES) {
            a.copy.start(vacant);
            b.copy.start(vacant);
            async_commit();
        }

#pragma unroll 1
        for (int step = segment.steps; step > 0; step--) {
            async_wait<STAGES - 2>();
            __syncthreads(); // this step's tiles have arrived, and the last step's have been read
#pragma unroll
            for (int k0 = 0; k0 < BK; k0 += CHUNK) {
                Parts parts_b[CHUNK / 8][WN / 16];
#pragma unroll
                for (int at = 0; at < CHUNK / 8 * (WN / 16); at++) {
                    const int k = at / (WN / 16), j = at % (WN / 16);
                    parts_b[k][j] = b.read(current, 16 * j, k0 + 8 * k);
                }
#pragma unroll
                for (int i = 0; i < WM / 16; i++) {
                    Parts parts_a[CHUNK / 8];
#pragma unroll
                    for (int k = 0; k < CHUNK / 8; k++) {
                        parts_a[k] = a.read(current, 16 * i, k0 + 8 * k);
                    }
                    add_chunk(sums[i], parts_a, parts_b);
                }
                if (k0 == 0) { // by now the tensor cores have work
                    a.copy.start(vacant);
                    b.copy.start(vacant);
                    async_commit();
                }
            }
            vacant = current;
            current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
        }
        async_wait<0>();
        __syncthreads(); // the tiles have been read before the next segment's arrive

        const Result c = segment_result(work, segment);
#pragma unroll
        for (int i = 0; i < WM / 16; i++) {
            write_fragments(c, {warp.row + 16 * i, warp.col}, sums[i]);
        }
    }
}
