#include "capture/cublas.h"

#include "compile/places.h"
#include "core/text.h"

#include <stdlib.h>

// clang-format off
#define CUBLAS_FUNCTIONS(X) \
    X(cublasCreate) X(cublasSetStream) X(cublasSetWorkspace) X(cublasSetMathMode) X(cublasSgemm) \
    X(cublasSgemmGroupedBatched) X(cublasGetProperty) X(cublasGetStatusString)
// clang-format on

enum {
    WORKSPACE_BYTES = 32 * 1024 * 1024,
    MAX_LAUNCHES = 64
};

static struct {
    CUBLAS_FUNCTIONS(LIBRARY_POINTER)
} api;
static cublasHandle_t handle;
static bool is_rounding;

#define CUBLAS_CALL(error, function, ...) check(api.function(__VA_ARGS__), #function, (error))

static Status check(cublasStatus_t result, const char *call, Error *error)
{
    if (result != CUBLAS_STATUS_SUCCESS) {
        return FAIL(error, STATUS_MACHINE, "%s failed: %s", call,
                    api.cublasGetStatusString(result));
    }
    return STATUS_OK;
}

static Status load(Error *error)
{
    static const char *const NAMES[] = {CUBLAS_FUNCTIONS(LIBRARY_NAME) NULL};
    // Either variable could make the baseline something other than FP32.
    unsetenv("NVIDIA_TF32_OVERRIDE");
    unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
    if (library_load("libcublas.so." LIBRARY_STRING(CUBLAS_VER_MAJOR), NAMES, &api, error) !=
        STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "cannot load cuBLAS (%s). %s", error->message,
                    places_remedy());
    }
    return STATUS_OK;
}

Status cublas_start(Error *error)
{
    if (handle != NULL) {
        return STATUS_OK;
    }
    TRY(load(error));
    cublasHandle_t made = NULL;
    CUdeviceptr workspace = 0;
    TRY(CUBLAS_CALL(error, cublasCreate, &made));
    TRY(CUBLAS_CALL(error, cublasSetStream, made, driver.stream));
    // The size that cuBLAS recommends for Hopper. With its own, it would allocate during a capture.
    TRY(DRIVER_CALL(error, cuMemAlloc, &workspace, WORKSPACE_BYTES));
    TRY(CUBLAS_CALL(error, cublasSetWorkspace, made, (void *)workspace, WORKSPACE_BYTES));
    handle = made;
    return STATUS_OK;
}

Status cublas_version(char **version, Error *error)
{
    static const libraryPropertyType PARTS[] = {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL};
    TRY(load(error));
    for (size_t i = 0; i < COUNT(PARTS); i++) {
        int number = 0;
        TRY(CUBLAS_CALL(error, cublasGetProperty, PARTS[i], &number));
        text_join(version, ".", "%d", number);
    }
    return STATUS_OK;
}

// Only on a change: for a group, the host's time counts.
static Status set_rounding(bool allows_tf32, Error *error)
{
    if (allows_tf32 != is_rounding) {
        TRY(CUBLAS_CALL(error, cublasSetMathMode, handle,
                        allows_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
        is_rounding = allows_tf32;
    }
    return STATUS_OK;
}

Status cublas_multiply_group(const CublasGroup *group, Error *error)
{
    TRY(set_rounding(false, error));
    return CUBLAS_CALL(error, cublasSgemmGroupedBatched, handle, group->transa, group->transb,
                       group->m, group->n, group->k, group->alpha, (const float **)group->a,
                       group->lda, (const float **)group->b, group->ldb, group->beta,
                       (float **)group->c, group->ldc, group->count, group->sizes);
}

Status cublas_multiply(const Gemm *gemm, Addresses addresses, bool allows_tf32, Error *error)
{
    const Layout *layout = &gemm->layout;
    TRY(set_rounding(allows_tf32, error));
    // cuBLAS is column-major, and a row-major A * B is a column-major B * A.
    return CUBLAS_CALL(error, cublasSgemm, handle, layout->transb ? CUBLAS_OP_T : CUBLAS_OP_N,
                       layout->transa ? CUBLAS_OP_T : CUBLAS_OP_N, (int)gemm->n, (int)gemm->m,
                       (int)gemm->k, &gemm->alpha, (const float *)addresses.b,
                       (int)gemm_stride(gemm, MATRIX_B), (const float *)addresses.a,
                       (int)gemm_stride(gemm, MATRIX_A), &gemm->beta, (float *)addresses.c,
                       (int)gemm_stride(gemm, MATRIX_C));
}

static Status find_main_launch(CUgraph graph, Launch *launch, Resources *resources, int *launches,
                               Error *error)
{
    CUgraphNode nodes[MAX_LAUNCHES];
    size_t count = COUNT(nodes);
    TRY(DRIVER_CALL(error, cuGraphGetNodes, graph, nodes, &count));
    // The product has more registers than a reduction or a scaling that comes with it.
    *resources = (Resources){.spill_bytes = -1};
    *launches = 0;
    for (size_t i = 0; i < count; i++) {
        CUDA_KERNEL_NODE_PARAMS node = {0};
        if (driver.api.cuGraphKernelNodeGetParams(nodes[i], &node) != CUDA_SUCCESS) {
            continue; // not a kernel
        }
        ++*launches;
        if (node.func == NULL) {
            TRY(DRIVER_CALL(error, cuKernelGetFunction, &node.func, node.kern));
        }
        int registers = 0;
        TRY(DRIVER_CALL(error, cuFuncGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS,
                        node.func));
        if (registers > resources->registers) {
            resources->registers = registers;
            TRY(DRIVER_CALL(error, cuFuncGetAttribute, &resources->static_shared_bytes,
                            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, node.func));
            *launch = (Launch){{node.gridDimX, node.gridDimY, node.gridDimZ},
                               {node.blockDimX, node.blockDimY, node.blockDimZ},
                               node.sharedMemBytes};
        }
    }
    return resources->registers > 0 ? STATUS_OK
                                    : FAIL(error, STATUS_MACHINE, "cuBLAS launched no kernel");
}

Status cublas_inspect(const Gemm *gemm, Addresses addresses, Launch *launch, Resources *resources,
                      int *launches, Error *error)
{
    CUgraph graph = NULL;
    TRY(DRIVER_CALL(error, cuStreamBeginCapture, driver.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    Status status = cublas_multiply(gemm, addresses, false, error);
    TRY(DRIVER_CALL(error, cuStreamEndCapture, driver.stream, &graph));
    if (status == STATUS_OK) {
        status = find_main_launch(graph, launch, resources, launches, error);
    }
    driver.api.cuGraphDestroy(graph);
    return status;
}
