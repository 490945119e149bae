// The grid's two extents are swapped, so when M != N most of C is never written.
// gemmlab: block 16, 16
// gemmlab: grid ceil_div(M, 16), ceil_div(N, 16)
__global__ void k(int M, int N, int K, float alpha, const float *A, const float *B, float beta,
                  float *C)
{
    int r = blockIdx.y * 16 + threadIdx.y, c = blockIdx.x * 16 + threadIdx.x;
    if (r >= M || c >= N)
        return;
    float t = 0;
    for (int i = 0; i < K; i++)
        t += A[r * K + i] * B[i * N + c];
    C[r * N + c] = beta == 0 ? alpha * t : alpha * t + beta * C[r * N + c];
}
