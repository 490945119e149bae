// A right DGEMM kernel with the eight parameters in gemmlab's order, but double pointers.
// gemmlab: block 16, 16
// gemmlab: grid ceil_div(N, 16), ceil_div(M, 16)
__global__ void double_pointers(int M, int N, int K, float alpha, const double *A, const double *B,
                                float beta, double *C)
{
    const int r = blockIdx.y * 16 + threadIdx.y, c = blockIdx.x * 16 + threadIdx.x;
    if (r >= M || c >= N)
        return;
    double s = 0;
    for (int k = 0; k < K; k++)
        s += A[r * K + k] * B[k * N + c];
    const int at = (int)((unsigned)r * N + c);
    C[at] = beta == 0 ? alpha * s : alpha * s + beta * C[at];
}
