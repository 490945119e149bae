// From BLAS's arguments to a plan, and from the plan to launches.
#include "device/attributes.h"
#include "lib/arguments.h"

// The model is rough, so the tensor cores must be ahead by this much to be chosen.
static const double TENSOR_CORE_MARGIN = 1.1;

static bool may_use(gemmlab_handle_t handle, const Planner *planner, const Work *call)
{
    if (planner->takes_groups) {
        return false;
    }
    if (call->k == 0) { // only C is scaled
        return !planner->uses_tensor_cores;
    }
    if (handle->forced_stage != 0) {
        return planner->stage == handle->forced_stage;
    }
    return !planner->uses_tensor_cores ||
           (handle->math == GEMMLAB_MATH_TENSOR_CORES && handle_has_stage(handle, planner->stage));
}

// Returns the stage, or 0 if no plan gets by with that workspace.
static int choose(gemmlab_handle_t handle, const Work *call, int64_t workspace_bytes, Plan *best)
{
    const PlanOptions options = {PLANNER_CHOOSES, PLANNER_CHOOSES, workspace_bytes};
    int stage = 0;
    double best_ns = 0;
    for (const Planner *const *planner = PLANNERS; *planner != NULL; planner++) {
        Plan plan;
        if (!may_use(handle, *planner, call) ||
            !planner_choose(*planner, call, &handle->gpu, options, &plan)) {
            continue;
        }
        const double ns =
            plan.expected_ns * ((*planner)->uses_tensor_cores ? TENSOR_CORE_MARGIN : 1);
        if (stage == 0 || ns < best_ns) {
            stage = (*planner)->stage;
            best_ns = ns;
            *best = plan;
        }
    }
    return stage;
}

static gemmlab_status_t launch(gemmlab_handle_t handle, int stage, Plan *plan,
                               CUdeviceptr workspace)
{
    plan->work.workspace = (char *)workspace;
    for (const PlanStep *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const CUlaunchConfig config = attributes_of_launch(step, handle->stream);
        HANDLE_TRY(GEMMLAB_STATUS_EXECUTION_FAILED, cuLaunchKernelEx, &config,
                   handle_function(handle, stage, step->entry), (void *[]){&plan->work}, NULL);
    }
    handle->last_stage = stage;
    return GEMMLAB_STATUS_SUCCESS;
}

// Where the pool cannot give what the best plan wants, the best one that wants less is next.
static gemmlab_status_t run(gemmlab_handle_t handle, const Work *call)
{
    Plan plan;
    int64_t allowed_bytes = handle->has_given_workspace ? handle->given_bytes : INT64_MAX;
    for (int stage; (stage = choose(handle, call, allowed_bytes, &plan)) != 0;
         allowed_bytes = plan.workspace_bytes / 2) {
        if (handle->has_given_workspace || plan.workspace_bytes == 0) {
            return launch(handle, stage, &plan, handle->given_workspace);
        }
        CUdeviceptr workspace = 0;
        if (handle_api.cuMemAllocFromPoolAsync(&workspace, (size_t)plan.workspace_bytes,
                                               handle->pool, handle->stream) == CUDA_SUCCESS) {
            const gemmlab_status_t status = launch(handle, stage, &plan, workspace);
            HANDLE_TRY(GEMMLAB_STATUS_EXECUTION_FAILED, cuMemFreeAsync, workspace, handle->stream);
            return status;
        }
    }
    return handle_fail(GEMMLAB_STATUS_ALLOC_FAILED,
                       "there is too little workspace for this product");
}

gemmlab_status_t gemmlab_sgemm(gemmlab_handle_t handle, gemmlab_operation_t transa,
                               gemmlab_operation_t transb, int m, int n, int k, const float *alpha,
                               const float *A, int lda, const float *B, int ldb, const float *beta,
                               float *C, int ldc)
{
    HANDLE_REQUIRE(handle);
    handle->last_stage = 0;
    REQUIRE(arguments_check_sizes(transa, transb, m, n, k, lda, ldb, ldc));
    if (m == 0 || n == 0) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    REQUIRE(arguments_check_pointer("alpha", alpha));
    REQUIRE(arguments_check_pointer("beta", beta));
    // With no product, BLAS reads neither A nor B, whatever they and alpha hold.
    const bool has_product = k > 0 && *alpha != 0;
    if (!has_product && *beta == 1) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    if (has_product) {
        REQUIRE(arguments_check_pointer("A", A));
        REQUIRE(arguments_check_pointer("B", B));
    }
    REQUIRE(arguments_check_pointer("C", C));
    REQUIRE(arguments_check_limits(m, n, has_product ? k : 0));
    // The kernels are row-major, and a column-major A * B is a row-major B * A.
    const Work call = {.a = {has_product ? B : C, n, ldb, transb == GEMMLAB_OP_N},
                       .b = {has_product ? A : C, m, lda, transa != GEMMLAB_OP_N},
                       .c = {C, n, m, ldc, 1, has_product ? *alpha : 0, *beta},
                       .k = has_product ? k : 0};
    HANDLE_TRY(GEMMLAB_STATUS_EXECUTION_FAILED, cuCtxPushCurrent, handle->context);
    const gemmlab_status_t status = run(handle, &call);
    handle_api.cuCtxPopCurrent(&(CUcontext){NULL});
    return status;
}
