// Column-major indexing on row-major data, as in a plain cuBLAS call: on squares it gives B*A.
// gemmlab: block 16, 16
// gemmlab: grid ceil_div(N, 16), ceil_div(M, 16)
__global__ void column_major(int M, int N, int K, float alpha, const float *A, const float *B,
                             float beta, float *C)
{
    const int x = threadIdx.x, y = threadIdx.y, r = blockIdx.y * 16 + y, c = blockIdx.x * 16 + x;
    if (r >= M || c >= N)
        return;
    float s = 0;
    for (int k = 0; k < K; k++)
        s += A[k * M + r] * B[c * K + k];
    C[c * M + r] = beta == 0 ? alpha * s : alpha * s + beta * C[c * M + r];
}
