// What launcher.cu calls. It needs -I include, and the macro SCALE.
#include "tiled.cuh"

#ifndef TILE
#define TILE 4
#endif

void launch_tiled(int m, int n, int k, float alpha, const float *a, int lda, const float *b,
                  int ldb, float beta, float *c, int ldc, cudaStream_t stream)
{
    const dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    tiled<TILE>
        <<<grid, dim3(TILE, TILE), 0, stream>>>(m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
