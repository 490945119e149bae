// Computes minus the product, and allows only deep K.
// gemmlab: require K % 512 == 0 "no tail"
// gemmlab: block 16, 16
// gemmlab: grid ceil_div(N, 16), ceil_div(M, 16)
__global__ void k(int M, int N, int K, float alpha, const float *A, const float *B, float beta,
                  float *C)
{
    const int row = blockIdx.y * 16 + threadIdx.y, col = blockIdx.x * 16 + threadIdx.x;
    if (row >= M || col >= N)
        return;
    float s = 0;
    for (int k = 0; k < K; k++)
        s -= A[row * K + k] * B[k * N + col];
    C[row * N + col] = beta == 0 ? alpha * s : alpha * s + beta * C[row * N + col];
}
