#include "capture/cublas.h"

#include "capture/cublas_group.h"
#include "compile/places.h"
#include "core/text.h"

#include <stdlib.h>

// clang-format off
#define CUBLAS_FUNCTIONS(X) \
    X(cublasCreate) X(cublasSetStream) X(cublasSetWorkspace) X(cublasSetMathMode) X(cublasSgemm) \
    X(cublasSgemmGroupedBatched) X(cublasGetProperty) X(cublasGetStatusString) X(cublasGemmEx)
// clang-format on

enum {
    WORKSPACE_BYTES = 32 * 1024 * 1024,
    MAX_LAUNCHES = 64
};

static struct {
    CUBLAS_FUNCTIONS(LIBRARY_POINTER)
} api;
static cublasHandle_t handle;
static cublasMath_t math_mode;

#define CUBLAS_CALL(error, function, ...) check(api.function(__VA_ARGS__), #function, (error))

static Status check(cublasStatus_t result, const char *call, Error *error)
{
    if (result != CUBLAS_STATUS_SUCCESS) {
        return FAIL(error, STATUS_MACHINE, "%s failed: %s", call,
                    api.cublasGetStatusString(result));
    }
    return STATUS_OK;
}

const char *cublas_library(void)
{
    return "libcublas.so." LIBRARY_STRING(CUBLAS_VER_MAJOR);
}

static Status load(Error *error)
{
    static const char *const NAMES[] = {CUBLAS_FUNCTIONS(LIBRARY_NAME) NULL};
    // Either variable could make the baseline something other than FP32.
    unsetenv("NVIDIA_TF32_OVERRIDE");
    unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
    if (library_load(cublas_library(), NAMES, &api, error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "cannot load cuBLAS (%s). %s", error->message,
                    places_remedy());
    }
    return STATUS_OK;
}

static Status start(Error *error)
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
static Status set_math(Types types, Error *error)
{
    // cuBLAS would otherwise add the parts of a split K in C's type.
    const cublasMath_t wanted = types.in == TYPE_TF32 ? CUBLAS_TF32_TENSOR_OP_MATH
                                : types.out != types.sum && types.sum == TYPE_F32
                                    ? CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
                                    : CUBLAS_DEFAULT_MATH;
    if (wanted != math_mode) {
        TRY(CUBLAS_CALL(error, cublasSetMathMode, handle, wanted));
        math_mode = wanted;
    }
    return STATUS_OK;
}

typedef struct {
    cublasOperation_t operation;
    const void *data;
    int stride;
} Factor;

// cuBLAS's C is column-major, and a row-major A * B is a column-major B * A.
static Status multiply(const Gemm *gemm, const uint64_t at[3], Error *error)
{
    static const cudaDataType STORED_AS[] = {[TYPE_F32] = CUDA_R_32F,
                                             [TYPE_TF32] = CUDA_R_32F,
                                             [TYPE_F16] = CUDA_R_16F,
                                             [TYPE_BF16] = CUDA_R_16BF};
    const bool by_columns = gemm->layout.transc;
    Factor factors[2];
    for (MatrixName matrix = MATRIX_A; matrix <= MATRIX_B; matrix++) {
        factors[(matrix == MATRIX_A) != by_columns] =
            (Factor){gemm_is_transposed(gemm, matrix) != by_columns ? CUBLAS_OP_T : CUBLAS_OP_N,
                     (const void *)at[matrix], (int)gemm_stride(gemm, matrix)};
    }
    const Factor *left = &factors[0];
    const Factor *right = &factors[1];
    const int rows = (int)(by_columns ? gemm->m : gemm->n);
    const int cols = (int)(by_columns ? gemm->n : gemm->m);
    const int ldc = (int)gemm_stride(gemm, MATRIX_C);
    const Types types = gemm->types;
    TRY(set_math(types, error));
    if (type_bytes(types.in) == sizeof(float)) {
        return CUBLAS_CALL(error, cublasSgemm, handle, left->operation, right->operation, rows,
                           cols, (int)gemm->k, &gemm->alpha, left->data, left->stride, right->data,
                           right->stride, &gemm->beta, (float *)at[MATRIX_C], ldc);
    }
    // It sums in 16 bits only where all is FP16, and then takes its factors so.
    const bool in_half = types.sum == TYPE_F16 && types.out == TYPE_F16;
    const uint16_t halves[] = {(uint16_t)type_encode(TYPE_F16, gemm->alpha),
                               (uint16_t)type_encode(TYPE_F16, gemm->beta)};
    return CUBLAS_CALL(error, cublasGemmEx, handle, left->operation, right->operation, rows, cols,
                       (int)gemm->k, in_half ? (const void *)&halves[0] : &gemm->alpha, left->data,
                       STORED_AS[types.in], left->stride, right->data, STORED_AS[types.in],
                       right->stride, in_half ? (const void *)&halves[1] : &gemm->beta,
                       (void *)at[MATRIX_C], STORED_AS[types.out], ldc,
                       in_half ? CUBLAS_COMPUTE_16F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

// Those that have a C, or of them only those with no product.
static Status multiply_members(const OpenCall *open, bool only_empty, Error *error)
{
    const size_t count = gemm_count_members(&open->call->gemm);
    for (size_t i = 0; i < count; i++) {
        const Gemm member = gemm_member(&open->call->gemm, i);
        const uint64_t *at = &open->binding.members[i];
        if (member.m > 0 && member.n > 0 && (!only_empty || member.k == 0)) {
            TRY(multiply(&member, (uint64_t[]){at[0], at[count], at[2 * count]}, error));
        }
    }
    return STATUS_OK;
}

static Status open_each(OpenCall *open, Error *error)
{
    (void)open;
    return start(error);
}

// To an observer, all that it does is one launch.
static Status queue_each(OpenCall *open, Error *error)
{
    TRY(call_before_launch(open, NULL, error));
    TRY(multiply_members(open, false, error));
    return call_after_launch(open, error);
}

static Status log_graph(CUgraph graph, CallLog *log, Error *error)
{
    CUgraphNode nodes[MAX_LAUNCHES];
    size_t count = COUNT(nodes);
    TRY(DRIVER_CALL(error, cuGraphGetNodes, graph, nodes, &count));
    AUTO_FREE Binary *binary = memory_zeroed(1, sizeof *binary);
    Resources *resources = &binary->resources;
    resources->spill_bytes = -1;
    for (size_t i = 0; i < count; i++) {
        CUDA_KERNEL_NODE_PARAMS node = {0};
        if (driver.api.cuGraphKernelNodeGetParams(nodes[i], &node) != CUDA_SUCCESS) {
            continue; // not a kernel
        }
        if (node.func == NULL) {
            TRY(DRIVER_CALL(error, cuKernelGetFunction, &node.func, node.kern));
        }
        TRY(DRIVER_CALL(error, cuFuncGetAttribute, &resources->registers,
                        CU_FUNC_ATTRIBUTE_NUM_REGS, node.func));
        TRY(DRIVER_CALL(error, cuFuncGetAttribute, &resources->static_shared_bytes,
                        CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, node.func));
        const Launch launch = {{node.gridDimX, node.gridDimY, node.gridDimZ},
                               {node.blockDimX, node.blockDimY, node.blockDimZ},
                               node.sharedMemBytes};
        call_log_launch(log, &(KernelLaunch){.binary = binary, .launch = launch});
    }
    return log->launches > 0 ? STATUS_OK : FAIL(error, STATUS_MACHINE, "cuBLAS launched no kernel");
}

// A graph shows its launches, and runs none.
static Status inspect_each(OpenCall *open, Error *error)
{
    CUgraph graph = NULL;
    TRY(DRIVER_CALL(error, cuStreamBeginCapture, driver.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    Status status = multiply_members(open, false, error);
    TRY(DRIVER_CALL(error, cuStreamEndCapture, driver.stream, &graph));
    if (status == STATUS_OK) {
        status = log_graph(graph, open->log, error);
    }
    driver.api.cuGraphDestroy(graph);
    return status;
}

static Status open_grouped(OpenCall *open, Error *error)
{
    open->state = memory_zeroed(1, sizeof(CublasGroup));
    TRY(start(error));
    return cublas_group_open(&open->call->gemm, open->binding.members, open->state, error);
}

static void close_grouped(OpenCall *open)
{
    if (open->state != NULL) {
        cublas_group_close(open->state);
    }
    free(open->state);
}

static Status queue_grouped(OpenCall *open, Error *error)
{
    const CublasGroup *group = open->state;
    TRY(set_math(open->call->gemm.types, error));
    TRY(CUBLAS_CALL(error, cublasSgemmGroupedBatched, handle, group->transa, group->transb,
                    group->m, group->n, group->k, group->alpha, (const float **)group->a,
                    group->lda, (const float **)group->b, group->ldb, group->beta,
                    (float **)group->c, group->ldc, group->count, group->sizes));
    return multiply_members(open, true, error);
}

const CallSource CUBLAS_EACH = {.open = open_each, .queue = queue_each, .inspect = inspect_each};
const CallSource CUBLAS_GROUPED = {open_grouped, close_grouped, queue_grouped, NULL};
