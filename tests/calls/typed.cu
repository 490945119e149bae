// One warp for each tile of 16 x 16, through WMMA, in any types and layout that it has. With the
// environment's ROUGH, it is less precise than the call declares.
#include <cstdlib>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <type_traits>

using namespace nvcuda::wmma;

template <typename In, typename Out, typename Sum, typename OfA, typename OfB, bool C_BY_ROWS>
__global__ void tiles(int k_count, const In *a, int lda, const In *b, int ldb, Out *c, int ldc,
                      bool cuts_to_bf16)
{
    constexpr bool IS_TF32 = std::is_same_v<In, float>;
    constexpr int DEPTH = IS_TF32 ? 8 : 16;
    using Factor = std::conditional_t<IS_TF32, precision::tf32, In>;
    const int row = blockIdx.y * 16, col = blockIdx.x * 16;
    fragment<accumulator, 16, 16, DEPTH, Sum> sums;
    fill_fragment(sums, Sum(0.0f));
    for (int k = 0; k < k_count; k += DEPTH) {
        fragment<matrix_a, 16, 16, DEPTH, Factor, OfA> of_a;
        fragment<matrix_b, 16, 16, DEPTH, Factor, OfB> of_b;
        load_matrix_sync(of_a, a + (std::is_same_v<OfA, row_major> ? row * lda + k : k * lda + row),
                         lda);
        load_matrix_sync(of_b, b + (std::is_same_v<OfB, row_major> ? k * ldb + col : col * ldb + k),
                         ldb);
        if constexpr (IS_TF32) {
            for (int i = 0; i < of_a.num_elements && cuts_to_bf16; i++) {
                of_a.x[i] = float(__nv_bfloat16(of_a.x[i]));
                of_b.x[i] = float(__nv_bfloat16(of_b.x[i]));
            }
        }
        mma_sync(sums, of_a, of_b, sums);
    }
    __shared__ __align__(32) Sum staged[16][16];
    store_matrix_sync(&staged[0][0], sums, 16, mem_row_major);
    __syncthreads(); // the tile is complete
    for (int i = threadIdx.x; i < 256; i += 32) {
        const int my_row = row + i / 16, my_col = col + i % 16;
        c[C_BY_ROWS ? my_row * ldc + my_col : my_col * ldc + my_row] =
            Out(float(staged[i / 16][i % 16]));
    }
}

template <typename OfA, typename OfB, bool C_BY_ROWS, typename In, typename Out>
void multiply(int m, int n, int k, const In *a, int lda, const In *b, int ldb, Out *c, int ldc)
{
    using Rough = std::conditional_t<std::is_same_v<In, __half>, __half, float>;
    const bool is_rough = getenv("ROUGH") != nullptr;
    (is_rough ? tiles<In, Out, Rough, OfA, OfB, C_BY_ROWS>
              : tiles<In, Out, float, OfA, OfB, C_BY_ROWS>)<<<dim3(n / 16, m / 16), 32>>>(
        k, a, lda, b, ldb, c, ldc, is_rough);
}
