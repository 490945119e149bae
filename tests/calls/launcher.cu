// A file that says how it is called, and leaves the work to library.cu.
//
// gemmlab: call launch_tiled(M, N, K, alpha, A, lda, B, ldb, beta, C, ldc, stream);
void launch_tiled(int m, int n, int k, float alpha, const float *a, int lda, const float *b,
                  int ldb, float beta, float *c, int ldc, cudaStream_t stream);
