// One value of BK makes the static tiles larger than 48 KiB. The others are right.
// gemmlab: param BK 16 in 16 32 2048
// gemmlab: block 16, 16
// gemmlab: grid ceil_div(N, 16), ceil_div(M, 16)
__global__ void deep_tiles(int M, int N, int K, float alpha, const float *A, const float *B,
                           float beta, float *C)
{
    __shared__ float sa[16][BK], sb[BK][16];
    const int x = threadIdx.x, y = threadIdx.y, r = blockIdx.y * 16 + y, c = blockIdx.x * 16 + x;
    float s = 0;
    for (int k0 = 0; k0 < K; k0 += BK) {
        for (int i = 0; i < BK; i += 16) {
            sa[y][i + x] = r < M && k0 + i + x < K ? A[r * K + k0 + i + x] : 0;
            sb[i + y][x] = k0 + i + y < K && c < N ? B[(k0 + i + y) * N + c] : 0;
        }
        __syncthreads();
        for (int k = 0; k < BK; k++)
            s += sa[y][k] * sb[k][x];
        __syncthreads();
    }
    if (r < M && c < N)
        C[r * N + c] = beta == 0 ? alpha * s : alpha * s + beta * C[r * N + c];
}
