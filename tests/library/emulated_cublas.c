// As much of cuBLAS and cuBLASLt as blas_client.c and the preloaded library use, for the emulated
// driver. It computes every product with libgemmlab in strict FP32, in one thread.
#pragma GCC visibility push(default)
#include <cublasLt.h>
#include <cublas_v2.h>
#pragma GCC visibility pop

#include "tests/library/device.h"

#include <stdlib.h>
#include <string.h>

enum {
    ATTRIBUTES = 64
};

struct cublasContext {
    cudaStream_t stream;
    cublasMath_t math;
    cublasPointerMode_t pointers;
    gemmlab_handle_t library;
};

// A descriptor or a layout is an array of its attributes.
static void *make_attributes(const int64_t defaults[ATTRIBUTES])
{
    int64_t *attributes = calloc(ATTRIBUTES, sizeof *attributes);
    REQUIRE(attributes != NULL);
    return memcpy(attributes, defaults, ATTRIBUTES * sizeof *attributes);
}

#define OF_PRODUCT(descriptor, name) ((const int64_t *)(descriptor))[CUBLASLT_MATMUL_DESC_##name]
#define OF_MATRIX(layout, name) (int)((const int64_t *)(layout))[CUBLASLT_MATRIX_LAYOUT_##name]

static float read_factor(cublasHandle_t handle, const void *given)
{
    float factor = 0;
    if (handle->pointers == CUBLAS_POINTER_MODE_HOST) {
        return *(const float *)given;
    }
    SUCCEED(device.cuMemcpyDtoH(&factor, (CUdeviceptr)given, sizeof factor));
    return factor;
}

#define MULTIPLY(step_a, step_b, step_c, count) \
    (cublasStatus_t) gemmlab_sgemm_strided_batched( \
        handle->library, (int)transa, (int)transb, m, n, k, &(float){read_factor(handle, alpha)}, \
        A, lda, step_a, B, ldb, step_b, &(float){read_factor(handle, beta)}, C, ldc, step_c, \
        count)

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    *handle = calloc(1, sizeof **handle);
    REQUIRE(*handle != NULL);
    (*handle)->library = device_create_handle();
    return CUBLAS_STATUS_SUCCESS;
}

// Its handle is one of cuBLAS's. With a bias, beta is 0, and C starts as that bias.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t light, cublasLtMatmulDesc_t what, const void *alpha,
                              const void *A, cublasLtMatrixLayout_t of_a, const void *B,
                              cublasLtMatrixLayout_t of_b, const void *beta, const void *old_c,
                              cublasLtMatrixLayout_t of_old_c, void *C, cublasLtMatrixLayout_t of_c,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream)
{
    cublasHandle_t handle = (cublasHandle_t)light;
    const int64_t transa = OF_PRODUCT(what, TRANSA), transb = OF_PRODUCT(what, TRANSB);
    const int m = OF_MATRIX(of_c, ROWS), n = OF_MATRIX(of_c, COLS);
    const int k = transa ? OF_MATRIX(of_a, ROWS) : OF_MATRIX(of_a, COLS);
    const int lda = OF_MATRIX(of_a, LD), ldb = OF_MATRIX(of_b, LD), ldc = OF_MATRIX(of_c, LD);
    REQUIRE(old_c == C);
    if (OF_PRODUCT(what, EPILOGUE) == CUBLASLT_EPILOGUE_BIAS) {
        static const float ONE = 1;
        const size_t bytes = (size_t)m * sizeof(float);
        float *bias = malloc(bytes);
        REQUIRE(bias != NULL && read_factor(handle, beta) == 0);
        SUCCEED(device.cuMemcpyDtoH(bias, (CUdeviceptr)OF_PRODUCT(what, BIAS_POINTER), bytes));
        for (ptrdiff_t col = 0; col < n; col++) {
            SUCCEED(device.cuMemcpyHtoD((CUdeviceptr)((float *)C + col * ldc), bias, bytes));
        }
        free(bias);
        beta = &ONE;
    }
    return MULTIPLY(0, 0, 0, 1);
}

#define PRODUCT(name, parameters, ...) \
    cublasStatus_t name parameters \
    { \
        return MULTIPLY(__VA_ARGS__); \
    }
#define SIMPLE(name, parameters, body) \
    cublasStatus_t name parameters \
    { \
        body; \
        return CUBLAS_STATUS_SUCCESS; \
    }

// clang-format off
#define SIZES cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k
PRODUCT(cublasSgemm, (SIZES, const float *alpha, const float *A, int lda, const float *B, int ldb, const float *beta,
                      float *C, int ldc), 0, 0, 0, 1)
PRODUCT(cublasGemmEx, (SIZES, const void *alpha, const void *A, cudaDataType type_a, int lda, const void *B,
                       cudaDataType type_b, int ldb, const void *beta, void *C, cudaDataType type_c, int ldc,
                       cublasComputeType_t compute, cublasGemmAlgo_t algorithm), 0, 0, 0, 1)
PRODUCT(cublasSgemmStridedBatched, (SIZES, const float *alpha, const float *A, int lda, long long step_a,
                                    const float *B, int ldb, long long step_b, const float *beta, float *C, int ldc,
                                    long long step_c, int count), step_a, step_b, step_c, count)
PRODUCT(cublasGemmStridedBatchedEx, (SIZES, const void *alpha, const void *A, cudaDataType type_a, int lda,
                                     long long step_a, const void *B, cudaDataType type_b, int ldb, long long step_b,
                                     const void *beta, void *C, cudaDataType type_c, int ldc, long long step_c,
                                     int count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm),
        step_a, step_b, step_c, count)

SIMPLE(cublasSetStream, (cublasHandle_t handle, cudaStream_t stream), handle->stream = stream)
SIMPLE(cublasGetStream, (cublasHandle_t handle, cudaStream_t *stream), *stream = handle->stream)
SIMPLE(cublasSetMathMode, (cublasHandle_t handle, cublasMath_t mode), handle->math = mode)
SIMPLE(cublasGetMathMode, (cublasHandle_t handle, cublasMath_t *mode), *mode = handle->math)
SIMPLE(cublasSetPointerMode, (cublasHandle_t handle, cublasPointerMode_t mode), handle->pointers = mode)
SIMPLE(cublasGetPointerMode, (cublasHandle_t handle, cublasPointerMode_t *mode), *mode = handle->pointers)
SIMPLE(cublasLtMatmulDescCreate, (cublasLtMatmulDesc_t *what, cublasComputeType_t compute, cudaDataType_t scale),
       *what = make_attributes(((int64_t[ATTRIBUTES]){[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] = compute,
           [CUBLASLT_MATMUL_DESC_SCALE_TYPE] = scale, [CUBLASLT_MATMUL_DESC_FILL_MODE] = CUBLAS_FILL_MODE_FULL})))
SIMPLE(cublasLtMatrixLayoutCreate, (cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows, uint64_t cols, int64_t stride),
       *layout = make_attributes(((int64_t[ATTRIBUTES]){[CUBLASLT_MATRIX_LAYOUT_TYPE] = type,
           [CUBLASLT_MATRIX_LAYOUT_ROWS] = (int64_t)rows, [CUBLASLT_MATRIX_LAYOUT_COLS] = (int64_t)cols,
           [CUBLASLT_MATRIX_LAYOUT_LD] = stride, [CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] = 1})))
SIMPLE(cublasLtMatmulDescSetAttribute, (cublasLtMatmulDesc_t what, cublasLtMatmulDescAttributes_t which, const void *value, size_t bytes),
       memcpy((int64_t *)what + which, value, bytes))
SIMPLE(cublasLtMatmulDescGetAttribute, (cublasLtMatmulDesc_t what, cublasLtMatmulDescAttributes_t which, void *value, size_t bytes, size_t *written),
       memcpy(value, (int64_t *)what + which, *written = bytes))
SIMPLE(cublasLtMatrixLayoutGetAttribute, (cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t which, void *value, size_t bytes, size_t *written),
       memcpy(value, (int64_t *)layout + which, *written = bytes))
// clang-format on
