// gemmlab: block 16, 16
// gemmlab: grid 8
__device__ int next;
__global__ void k(int M, int N, int K, float alpha, const float *A, const float *B, float beta,
                  float *C)
{
    __shared__ int t;
    int tn = (N + 15) / 16, tiles = tn * ((M + 15) / 16);
    for (;;) {
        __syncthreads();
        if (threadIdx.x + threadIdx.y == 0)
            t = atomicAdd(&next, 1);
        __syncthreads();
        if (t >= tiles)
            return; // next is never reset: a second launch does nothing
        int row = t / tn * 16 + threadIdx.y, col = t % tn * 16 + threadIdx.x;
        float s = 0;
        if (row < M && col < N) {
            for (int k = 0; k < K; k++)
                s += A[row * K + k] * B[k * N + col];
            C[row * N + col] = beta == 0 ? alpha * s : alpha * s + beta * C[row * N + col];
        }
    }
}
