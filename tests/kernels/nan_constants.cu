// Right only if constants that read as NaN keep their bits. The high word of an infinite double is
// one. Shared memory keeps the compiler from seeing through the tests.
//
// gemmlab: block 1
// gemmlab: grid 1
__global__ void nan_constants(int M, int N, int K, float alpha, const float *A, const float *B,
                              float beta, float *C)
{
    __shared__ volatile float marked;
    __shared__ volatile double endless;
    for (int at = 0; at < M * N; at++) {
        float sum = 0;
        for (int k = 0; k < K; k++) {
            sum += A[at / N * K + k] * B[k * N + at % N];
        }
        marked = sum < 1e9F ? __uint_as_float(0xffc01234) : sum;
        endless = sum < 1e9F ? double(INFINITY) : double(sum);
        const bool has_bits = __float_as_uint(marked) == 0xffc01234 && isinf(endless);
        C[at] = alpha * sum * has_bits + (beta != 0 ? beta * C[at] : 0);
    }
}
