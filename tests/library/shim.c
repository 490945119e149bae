// Fortran's SGEMM on libgemmlab, to be preloaded into Netlib's xblat3s. SHIM_STAGE forces a stage.
// With SHIM_CUBLAS it calls cublasSgemm instead, and the library only names a bad argument.
// At the end it prints how many products each stage computed.
#include "tests/library/blas.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    STAGES = 18
};

void xerbla_(const char *routine, const int *position, size_t length);

__attribute__((visibility("default"))) void sgemm_(const char *transa, const char *transb,
                                                   const int *m, const int *n, const int *k,
                                                   const float *alpha, float *a, const int *lda,
                                                   float *b, const int *ldb, const float *beta,
                                                   float *c, const int *ldc);

static int products[STAGES];

static void print_products(void)
{
    for (int stage = 0; stage < STAGES; stage++) {
        if (products[stage] > 0) {
            fprintf(stderr, "stage %d: %d products\n", stage, products[stage]);
        }
    }
}

static gemmlab_handle_t shared_handle(void)
{
    static gemmlab_handle_t handle;
    if (handle == NULL) {
        const char *stage = getenv("SHIM_STAGE");
        handle = device_create_handle();
        SUCCEED(gemmlab_force_stage(handle, stage != NULL ? (int)strtol(stage, NULL, 10) : 0));
        atexit(print_products);
    }
    return handle;
}

static gemmlab_operation_t operation(char letter)
{
    return letter == 'N'   ? GEMMLAB_OP_N
           : letter == 'T' ? GEMMLAB_OP_T
           : letter == 'C' ? GEMMLAB_OP_C
                           : -1;
}

static size_t span(int rows, int cols, int stride)
{
    return rows > 0 && cols > 0 ? (size_t)(cols - 1) * (size_t)stride + (size_t)rows : 0;
}

static void report_bad_argument(void)
{
    static const char *const NAMES[] = {"transa", "transb", "m",   "n",    "k", "alpha", "A",
                                        "lda",    "B",      "ldb", "beta", "C", "ldc",   NULL};
    const char *message = gemmlab_last_error();
    const size_t length = strcspn(message, " ");
    for (int i = 0; NAMES[i] != NULL; i++) {
        if (strlen(NAMES[i]) == length && strncmp(message, NAMES[i], length) == 0) {
            xerbla_("SGEMM ", &(int){i + 1}, strlen("SGEMM "));
        }
    }
}

void sgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const float *alpha, float *a, const int *lda, float *b, const int *ldb,
            const float *beta, float *c, const int *ldc)
{
    gemmlab_handle_t handle = shared_handle();
    const size_t count_a = *transa == 'N' ? span(*m, *k, *lda) : span(*k, *m, *lda);
    const size_t count_b = *transb == 'N' ? span(*k, *n, *ldb) : span(*n, *k, *ldb);
    const size_t count_c = span(*m, *n, *ldc);
    float *copy_a = device_copy_in(a, count_a);
    float *copy_b = device_copy_in(b, count_b);
    float *copy_c = device_copy_in(c, count_c);
    cublasHandle_t vendors = getenv("SHIM_CUBLAS") != NULL ? blas_shared_handle() : NULL;
    const bool is_done =
        vendors != NULL &&
        blas.cublasSgemm(vendors, (cublasOperation_t)operation(*transa),
                         (cublasOperation_t)operation(*transb), *m, *n, *k, alpha, copy_a, *lda,
                         copy_b, *ldb, beta, copy_c, *ldc) == CUBLAS_STATUS_SUCCESS;
    const gemmlab_status_t status =
        is_done ? GEMMLAB_STATUS_SUCCESS
                : gemmlab_sgemm(handle, operation(*transa), operation(*transb), *m, *n, *k, alpha,
                                copy_a, *lda, copy_b, *ldb, beta, copy_c, *ldc);
    if (status == GEMMLAB_STATUS_INVALID_VALUE) {
        report_bad_argument();
    } else {
        SUCCEED(status);
        products[gemmlab_last_stage(handle)] += count_c > 0 && *k > 0 && *alpha != 0;
    }
    // A and B go back too, so that the suite sees any change to them.
    device_copy_out(a, copy_a, count_a);
    device_copy_out(b, copy_b, count_b);
    device_copy_out(c, copy_c, count_c);
}
