// A user's kernel, with every directive that one may need. Its bytes are part of the fixtures' keys.
//
// gemmlab: param TILE 8 in 8 16
// gemmlab: let THREADS = TILE * TILE
// gemmlab: require THREADS % 32 == 0 "a block has whole warps"
// gemmlab: entry mine<TILE>
// gemmlab: shared 4 * THREADS
// gemmlab: block TILE, TILE
// gemmlab: grid ceil_div(N, TILE), ceil_div(M, TILE)
template <int SIDE>
__global__ void mine(int M, int N, int K, float alpha, const float *A, const float *B, float beta,
                     float *C)
{
    extern __shared__ float sums[];
    const int row = blockIdx.y * SIDE + threadIdx.y, col = blockIdx.x * SIDE + threadIdx.x;
    float &sum = sums[threadIdx.y * SIDE + threadIdx.x];
    if (row < M && col < N) {
        sum = 0;
        for (int k = 0; k < K; k++) {
            sum += A[row * K + k] * B[k * N + col];
        }
        C[row * N + col] = beta == 0 ? alpha * sum : alpha * sum + beta * C[row * N + col];
    }
}
