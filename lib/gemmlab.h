// libgemmlab: cublasSgemm's call, on gemmlab's fastest kernels. It needs only the NVIDIA driver.
//
// A handle belongs to one thread at a time. A product only queues work: it does not
// synchronise, and it can be captured in a CUDA graph.
#ifndef GEMMLAB_H
#define GEMMLAB_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gemmlab_handle *gemmlab_handle_t;
struct CUstream_st; // what cudaStream_t and CUstream point to

// The values are those of cublasStatus_t.
typedef enum {
    GEMMLAB_STATUS_SUCCESS = 0,
    GEMMLAB_STATUS_NOT_INITIALIZED = 1, // no handle, driver or GPU
    GEMMLAB_STATUS_ALLOC_FAILED = 3,
    GEMMLAB_STATUS_INVALID_VALUE = 7,
    GEMMLAB_STATUS_ARCH_MISMATCH = 8, // the library holds no such kernel for this GPU
    GEMMLAB_STATUS_EXECUTION_FAILED = 13,
    GEMMLAB_STATUS_NOT_SUPPORTED = 15, // a side, or a call's number of tiles, is above 2^30
} gemmlab_status_t;

// The values are those of cublasOperation_t, which may be passed as it is.
typedef int gemmlab_operation_t;
enum {
    GEMMLAB_OP_N = 0,
    GEMMLAB_OP_T = 1,
    GEMMLAB_OP_C = 2
};

typedef enum {
    GEMMLAB_MATH_STRICT_FP32 = 0,  // the default
    GEMMLAB_MATH_TENSOR_CORES = 1, // FP32-accurate on any input, where tensor cores are faster
} gemmlab_math_t;

// For the thread's current context, or else for GPU 0. It loads the kernels, and may synchronise.
gemmlab_status_t gemmlab_create(gemmlab_handle_t *handle);
gemmlab_status_t gemmlab_destroy(gemmlab_handle_t handle);

gemmlab_status_t gemmlab_set_stream(gemmlab_handle_t handle, struct CUstream_st *stream);
gemmlab_status_t gemmlab_set_math_mode(gemmlab_handle_t handle, gemmlab_math_t mode);

// From now on the handle allocates nothing, and uses only kernels for which this is enough. The
// memory starts on 256 bytes. It may be NULL, with 0 bytes. Calls that use it wait for each other,
// also in different streams.
gemmlab_status_t gemmlab_set_workspace(gemmlab_handle_t handle, void *workspace, size_t bytes);

// Has stage 13, 14, 15 or 17 compute every gemmlab_sgemm, whatever the math mode. 0 ends that.
// Stage 14 has no guard, so no math mode chooses it.
gemmlab_status_t gemmlab_force_stage(gemmlab_handle_t handle, int stage);

// From now on, tensor-core mode adds to this counter in device memory the multiply-adds that it
// repeats in FP32, of the m * n * k of a product. The caller clears and reads it. NULL ends that.
gemmlab_status_t gemmlab_count_recomputed(gemmlab_handle_t handle, unsigned long long *counter);

// C = alpha * op(A) * op(B) + beta * C, column-major. alpha and beta are in the host's memory.
gemmlab_status_t gemmlab_sgemm(gemmlab_handle_t handle, gemmlab_operation_t transa,
                               gemmlab_operation_t transb, int m, int n, int k, const float *alpha,
                               const float *A, int lda, const float *B, int ldb, const float *beta,
                               float *C, int ldc);

// The arguments of cublasSgemmGroupedBatched. Group i has group_size[i] problems of one size.
// Aarray, Barray and Carray are in device memory, and have a pointer for each problem. The other
// arrays are in the host's, and are read before the call returns. The operations are arrays of
// gemmlab_operation_t or of cublasOperation_t. It is strict FP32, whatever the math mode.
gemmlab_status_t gemmlab_sgemm_grouped(gemmlab_handle_t handle, const void *transa_array,
                                       const void *transb_array, const int m_array[],
                                       const int n_array[], const int k_array[],
                                       const float alpha_array[], const float *const Aarray[],
                                       const int lda_array[], const float *const Barray[],
                                       const int ldb_array[], const float beta_array[],
                                       float *const Carray[], const int ldc_array[],
                                       int group_count, const int group_size[]);

// The arguments of cublasSgemmStridedBatched. The strides are in elements, and no two C may
// overlap. It runs stage 15 or 17 only in tensor-core mode, even if one of them is forced.
gemmlab_status_t gemmlab_sgemm_strided_batched(gemmlab_handle_t handle, gemmlab_operation_t transa,
                                               gemmlab_operation_t transb, int m, int n, int k,
                                               const float *alpha, const float *A, int lda,
                                               long long strideA, const float *B, int ldb,
                                               long long strideB, const float *beta, float *C,
                                               int ldc, long long strideC, int batchCount);

// The stage that the last product launched, or 0 if it launched none.
int gemmlab_last_stage(gemmlab_handle_t handle);

// Why this thread's last failed call failed. For a bad argument it starts with the argument's name.
const char *gemmlab_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
