// A plain C = A*B kernel, with only its signature changed.
// gemmlab: param PAD 1 in 0 1
// gemmlab: block 32, 32
// gemmlab: grid ceil_div(N, 32), ceil_div(M, 32)
__global__ void plain_product(int M, int N, int K, float alpha, const float *A, const float *B,
                              float beta, float *C)
{
    __shared__ float sa[32][32 + PAD], sb[32][32 + PAD];
    const int x = threadIdx.x, y = threadIdx.y, r = blockIdx.y * 32 + y, c = blockIdx.x * 32 + x;
    float s = 0;
    for (int k0 = 0; k0 < K; k0 += 32) {
        sa[y][x] = r < M && k0 + x < K ? A[r * K + k0 + x] : 0;
        sb[y][x] = k0 + y < K && c < N ? B[(k0 + y) * N + c] : 0;
        __syncthreads();
        for (int k = 0; k < 32; k++)
            s += sa[y][k] * sb[k][x];
        __syncthreads();
    }
    if (r < M && c < N)
        C[r * N + c] = s;
}
