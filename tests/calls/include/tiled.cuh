// The kernel of ../launcher.cu and ../library.cu, in a folder that only -I finds.
#pragma once

template <int SIDE>
__global__ void tiled(int m, int n, int k, float alpha, const float *a, int lda, const float *b,
                      int ldb, float beta, float *c, int ldc)
{
    const int row = blockIdx.y * SIDE + threadIdx.y;
    const int col = blockIdx.x * SIDE + threadIdx.x;
    if (row < m && col < n) {
        float sum = 0;
        for (int i = 0; i < k; i++) {
            sum += a[row * lda + i] * b[i * ldb + col];
        }
        c[row * ldc + col] = SCALE(alpha, sum) + (beta == 0 ? 0 : beta * c[row * ldc + col]);
    }
}
