// 3xTF32, with all three products summed inside the tensor core: less accurate than it should be.
// gemmlab: require M % 16 == 0 && N % 16 == 0 && K % 16 == 0 "whole tiles only"
// gemmlab: block 32
// gemmlab: grid N / 16, M / 16
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void three_tf32_one_accumulator(int M, int N, int K, float alpha, const float *A,
                                           const float *B, float beta, float *C)
{
    const int r0 = blockIdx.y * 16, c0 = blockIdx.x * 16;
    fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> a, a2;
    fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> b, b2;
    fragment<accumulator, 16, 16, 8, float> acc;
    fill_fragment(acc, 0.f);
    for (int k = 0; k < K; k += 8) {
        load_matrix_sync(a, A + r0 * K + k, K);
        load_matrix_sync(b, B + k * N + c0, N);
        for (int i = 0; i < a.num_elements; i++) {
            const float h = __float_to_tf32(a.x[i]);
            a2.x[i] = __float_to_tf32(a.x[i] - h);
            a.x[i] = h;
        }
        for (int i = 0; i < b.num_elements; i++) {
            const float h = __float_to_tf32(b.x[i]);
            b2.x[i] = __float_to_tf32(b.x[i] - h);
            b.x[i] = h;
        }
        mma_sync(acc, a2, b, acc);
        mma_sync(acc, a, b2, acc);
        mma_sync(acc, a, b, acc);
    }
    __shared__ __align__(32) float out[256];
    store_matrix_sync(out, acc, 16, mem_row_major);
    __syncwarp();
    for (int i = threadIdx.x; i < 256; i += 32) {
        const int at = (r0 + i / 16) * N + c0 + i % 16;
        C[at] = beta == 0 ? alpha * out[i] : alpha * out[i] + beta * C[at];
    }
}
