// Double buffering whose last step always reads buffer 1: wrong whenever K / 16 is odd.
// gemmlab: block 16, 16
// gemmlab: grid N / 16, M / 16
// gemmlab: require M % 128 == 0 && N % 128 == 0 && K % 16 == 0 "it has no edge handling"
__global__ void k(int M, int N, int K, float alpha, const float *A, const float *B, float beta,
                  float *C)
{
    __shared__ float a[2][16][16], b[2][16][16];
    int x = threadIdx.x, y = threadIdx.y, r = blockIdx.y * 16 + y, c = blockIdx.x * 16 + x;
    float t = 0;
    a[0][y][x] = A[r * K + x];
    b[0][y][x] = B[y * N + c];
    __syncthreads();
    for (int s = 1; s < K / 16; s++) {
        a[s & 1][y][x] = A[r * K + s * 16 + x];
        b[s & 1][y][x] = B[(s * 16 + y) * N + c];
        for (int i = 0; i < 16; i++)
            t += a[~s & 1][y][i] * b[~s & 1][i][x];
        __syncthreads();
    }
    for (int i = 0; i < 16; i++)
        t += a[1][y][i] * b[1][i][x];
    C[r * N + c] = beta == 0 ? alpha * t : alpha * t + beta * C[r * N + c];
}
