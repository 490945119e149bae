// A program that calls cuBLAS, to be run with libgemmlab_blas.so preloaded.
#include "tests/library/blas.h"
#include "tests/library/wide.h"

#define UNUSED __attribute__((unused))

static const double MOST_UNITS = 48;
static const double MOST_TF32_UNITS = 1 << 14;
static const Wide LARGE = {.transa = 1, 0, 1536, 1024, 512, 1, 1, 0};

#define SIZES(call) \
    blas_handle, (cublasOperation_t)(call).transa, (cublasOperation_t)(call).transb, (call).m, \
        (call).n, (call).k

static _Thread_local cublasHandle_t blas_handle;

static cublasStatus_t sgemm(Wide call, const float *alpha, const float *beta)
{
    return blas.cublasSgemm(SIZES(call), alpha, call.a, call.lda, call.b, call.ldb, beta, call.c,
                            call.m);
}

static void check_sgemm(Wide given, double most)
{
    const Wide call = wide_make(given);
    SUCCEED(sgemm(call, &call.alpha, &call.beta));
    wide_require_result(&call, most);
}

static void check_gemm_ex(cublasComputeType_t compute, double most)
{
    const Wide call = wide_make(LARGE);
    SUCCEED(blas.cublasGemmEx(SIZES(call), &call.alpha, call.a, CUDA_R_32F, call.lda, call.b,
                              CUDA_R_32F, call.ldb, &call.beta, call.c, CUDA_R_32F, call.m, compute,
                              CUBLAS_GEMM_DEFAULT));
    wide_require_result(&call, most);
}

static cublasLtMatrixLayout_t layout_of(int rows, int cols, bool is_turned)
{
    cublasLtMatrixLayout_t layout = NULL;
    const int stored_rows = is_turned ? cols : rows;
    SUCCEED(blas.cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, (uint64_t)stored_rows,
                                            (uint64_t)(is_turned ? rows : cols), stored_rows));
    return layout;
}

static void check_lt(Wide given, cublasComputeType_t compute, double most)
{
    const Wide call = wide_make(given);
    const cublasLtEpilogue_t epilogue =
        call.has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    cublasLtMatmulDesc_t what = NULL;
    cublasLtMatrixLayout_t c = layout_of(call.m, call.n, false);
    SUCCEED(blas.cublasLtMatmulDescCreate(&what, compute, CUDA_R_32F));
    SUCCEED(blas.cublasLtMatmulDescSetAttribute(what, CUBLASLT_MATMUL_DESC_TRANSA, &call.transa,
                                                sizeof call.transa));
    SUCCEED(blas.cublasLtMatmulDescSetAttribute(what, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                                sizeof epilogue));
    SUCCEED(blas.cublasLtMatmulDescSetAttribute(what, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &call.bias,
                                                sizeof call.bias));
    SUCCEED(blas.cublasLtMatmul((cublasLtHandle_t)blas_handle, what, &call.alpha, call.a,
                                layout_of(call.m, call.k, call.transa), call.b,
                                layout_of(call.k, call.n, false), &call.beta, call.c, c, call.c, c,
                                NULL, NULL, 0, NULL));
    wide_require_result(&call, most);
}

// Six calls, one of them with a bias.
static void plain(UNUSED gemmlab_handle_t handle)
{
    check_sgemm(LARGE, MOST_UNITS);
    check_gemm_ex(CUBLAS_COMPUTE_32F, MOST_UNITS);
    for (int i = 0; i < 2; i++) {
        const Wide call = wide_make((Wide){.transb = 1, 512, 384, 512, 12, 2, -1});
        SUCCEED(i == 0
                    ? blas.cublasSgemmStridedBatched(
                          SIZES(call), &call.alpha, call.a, call.lda, call.step_a, call.b, call.ldb,
                          call.step_b, &call.beta, call.c, call.m, call.step_c, call.count)
                    : blas.cublasGemmStridedBatchedEx(SIZES(call), &call.alpha, call.a, CUDA_R_32F,
                                                      call.lda, call.step_a, call.b, CUDA_R_32F,
                                                      call.ldb, call.step_b, &call.beta, call.c,
                                                      CUDA_R_32F, call.m, call.step_c, call.count,
                                                      CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        wide_require_result(&call, MOST_UNITS);
        Wide layer = LARGE;
        layer.has_bias = i == 0;
        layer.beta = (float)i;
        check_lt(layer, CUBLAS_COMPUTE_32F, MOST_UNITS);
    }
}

// The bias reaches sums that are kept, and those that are computed again singly or by the tile. It
// runs along either side of the kernel's tile, and K is split.
static void wide_with_bias(UNUSED gemmlab_handle_t handle)
{
    static const WideKind KINDS[] = {WIDE_ORDINARY, WIDE_FEW_SPOILT, WIDE_LOPSIDED};
    for (int i = 0; i < 6; i++) {
        check_lt((Wide){.kind = KINDS[i / 2],
                        1,
                        0,
                        i % 2 == 0 ? 3000 : 250,
                        i % 2 == 0 ? 250 : 3000,
                        KINDS[i / 2] == WIDE_FEW_SPOILT ? 32 : 1500,
                        1,
                        1,
                        0,
                        true},
                 CUBLAS_COMPUTE_32F, MOST_UNITS);
    }
}

// The first call of all, in the handle's stream: it adds to C only when the graph runs.
static void captured(UNUSED gemmlab_handle_t handle)
{
    Wide call = wide_make(LARGE);
    CUstream stream = NULL;
    CUgraph graph = NULL;
    CUgraphExec runnable = NULL;
    call.beta = 1;
    SUCCEED(device.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    SUCCEED(blas.cublasSetStream(blas_handle, stream));
    SUCCEED(device.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SUCCEED(sgemm(call, &call.alpha, &call.beta));
    SUCCEED(device.cuStreamEndCapture(stream, &graph));
    SUCCEED(device.cuGraphInstantiate(&runnable, graph, 0));
    SUCCEED(device.cuGraphLaunch(runnable, stream));
    SUCCEED(device.cuGraphLaunch(runnable, stream));
    SUCCEED(device.cuStreamSynchronize(stream));
    call.alpha = 2;
    wide_require_result(&call, MOST_UNITS);
}

static void *work_alone(void *unused)
{
    enum {
        CALLS = 3
    };
    CUstream stream = NULL;
    SUCCEED(blas.cublasCreate(&blas_handle));
    Wide call = wide_make(LARGE);
    SUCCEED(device.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    SUCCEED(blas.cublasSetStream(blas_handle, stream));
    call.beta = 1;
    for (int i = 0; i < CALLS; i++) {
        SUCCEED(sgemm(call, &call.alpha, &call.beta));
    }
    SUCCEED(device.cuStreamSynchronize(stream));
    call.alpha = CALLS;
    wide_require_result(&call, MOST_UNITS);
    return unused;
}

static void threads(UNUSED gemmlab_handle_t handle)
{
    device_run_threads(work_alone);
}

static void not_for_us(UNUSED gemmlab_handle_t handle)
{
    check_sgemm((Wide){.m = 64, 64, 64, 1, 1, 0}, MOST_UNITS);
    check_gemm_ex(CUBLAS_COMPUTE_32F_PEDANTIC, MOST_UNITS);
    check_gemm_ex(CUBLAS_COMPUTE_32F_FAST_TF32, MOST_TF32_UNITS);
    check_lt(LARGE, CUBLAS_COMPUTE_32F_FAST_TF32, MOST_TF32_UNITS);
    SUCCEED(blas.cublasSetMathMode(blas_handle, CUBLAS_TF32_TENSOR_OP_MATH));
    check_sgemm(LARGE, MOST_TF32_UNITS);
    SUCCEED(blas.cublasSetMathMode(blas_handle, CUBLAS_PEDANTIC_MATH));
    check_sgemm(LARGE, MOST_UNITS);
    SUCCEED(blas.cublasSetMathMode(blas_handle, CUBLAS_DEFAULT_MATH));

    Wide call = wide_make(LARGE);
    const float *factors = device_copy_in((float[]){call.alpha, call.beta}, 2);
    SUCCEED(blas.cublasSetPointerMode(blas_handle, CUBLAS_POINTER_MODE_DEVICE));
    SUCCEED(sgemm(call, &factors[0], &factors[1]));
    SUCCEED(blas.cublasSetPointerMode(blas_handle, CUBLAS_POINTER_MODE_HOST));
    wide_require_result(&call, MOST_UNITS);
    call.lda = 1;
    REQUIRE(sgemm(call, &call.alpha, &call.beta) == CUBLAS_STATUS_INVALID_VALUE);
}

int main(int count, char **arguments)
{
    static const DeviceScene SCENES[] = {
        {"plain", plain},     {"wide_with_bias", wide_with_bias}, {"captured", captured},
        {"threads", threads}, {"not_for_us", not_for_us},         {NULL, NULL}};
    blas_handle = blas_shared_handle();
    return device_play(SCENES, count == 2 ? arguments[1] : "");
}
