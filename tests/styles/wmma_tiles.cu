// WMMA on tiles in shared memory, in whichever types --types names. Each of four warps has 32 x 32
// of C. With PADDING = 0, the rows of a fragment share their banks.
//
// gemmlab: param PADDING 16 in 0 16
// gemmlab: types f16,f32
// gemmlab: require M % 64 == 0 && N % 64 == 0 && K % 64 == 0 "it has no edge tests"
// gemmlab: call wmma_tiles<PADDING><<<dim3(N / 64, M / 64), 128>>>(N, K, A, B, C)
#include <mma.h>
#include <type_traits>

using namespace nvcuda;

template <int PADDING_BYTES, typename In, typename Out>
__global__ void wmma_tiles(int N, int K, const In *A, const In *B, Out *C)
{
    constexpr int SIDE = 64;
    constexpr int STRIDE = SIDE + PADDING_BYTES / sizeof(In);
    constexpr int DEPTH = 32 / sizeof(In);
#if __CUDA_ARCH__ >= 800
    using Factor = std::conditional_t<sizeof(In) == 4, wmma::precision::tf32, In>;
#else
    using Factor = In;
#endif
    __shared__ __align__(32) In tile_a[SIDE][STRIDE];
    __shared__ __align__(32) In tile_b[SIDE][STRIDE];
    const int warp_row = threadIdx.x / 64 * 32;
    const int warp_col = threadIdx.x / 32 % 2 * 32;
    A += size_t(blockIdx.y) * SIDE * K;
    B += blockIdx.x * SIDE;
    C += size_t(blockIdx.y * SIDE + warp_row) * N + blockIdx.x * SIDE + warp_col;

    wmma::fragment<wmma::accumulator, 16, 16, DEPTH, Out> sums[4];
    for (auto &sum : sums) {
        wmma::fill_fragment(sum, 0);
    }
    for (int start = 0; start < K; start += SIDE) {
#pragma unroll
        for (int done = 0; done < SIDE * SIDE; done += 128 * DEPTH / 2) {
            const int at = done + threadIdx.x * DEPTH / 2;
            const int row = at / SIDE, col = at % SIDE;
            *(int4 *)&tile_a[row][col] = *(const int4 *)&A[size_t(row) * K + start + col];
            *(int4 *)&tile_b[row][col] = *(const int4 *)&B[size_t(start + row) * N + col];
        }
        __syncthreads(); // the tiles are complete
#pragma unroll
        for (int k = 0; k < SIDE; k += DEPTH) {
            wmma::fragment<wmma::matrix_a, 16, 16, DEPTH, Factor, wmma::row_major> a[2];
            wmma::fragment<wmma::matrix_b, 16, 16, DEPTH, Factor, wmma::row_major> b[2];
            for (int i = 0; i < 2; i++) {
                wmma::load_matrix_sync(a[i], &tile_a[warp_row + 16 * i][k], STRIDE);
                wmma::load_matrix_sync(b[i], &tile_b[k][warp_col + 16 * i], STRIDE);
            }
            for (int i = 0; i < 4; i++) {
                wmma::mma_sync(sums[i], a[i / 2], b[i % 2], sums[i]);
            }
        }
        __syncthreads(); // they have been read
    }
    for (int i = 0; i < 4; i++) {
        wmma::store_matrix_sync(C + i / 2 * 16 * N + i % 2 * 16, sums[i], N, wmma::mem_row_major);
    }
}
