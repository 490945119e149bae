// HFMA2: a thread has two neighbouring elements in each of eight rows of C.
//
// gemmlab: types f16,f16,f16
// gemmlab: require M % 8 == 0 && N % 256 == 0 "it has no edge tests"
// gemmlab: call half_pairs<<<dim3(N / 256, M / 8), 128>>>(N, K, alpha, A, B, beta, C)
#include <cuda_fp16.h>

__global__ void half_pairs(int N, int K, float alpha, const half *A, const half *B, float beta,
                           half *C)
{
    constexpr int ROWS = 8;
    const size_t row = blockIdx.y * ROWS;
    const int col = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    half2 sums[ROWS] = {};
    for (int k = 0; k < K; k++) {
        const half2 b = *(const half2 *)&B[size_t(k) * N + col];
        for (int i = 0; i < ROWS; i++) {
            sums[i] = __hfma2(__half2half2(A[(row + i) * K + k]), b, sums[i]);
        }
    }
    for (int i = 0; i < ROWS; i++) {
        half2 &c = *(half2 *)&C[(row + i) * N + col];
        const float2 sum = __half22float2(sums[i]);
        const float2 old = beta != 0 ? __half22float2(c) : float2{};
        c = __floats2half2_rn(alpha * sum.x + beta * old.x, alpha * sum.y + beta * old.y);
    }
}
