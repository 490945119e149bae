#include "lib/sgemm.h"

#include "device/attributes.h"
#include "lib/arguments.h"
#include "lib/choice.h"
#include "lib/workspace.h"

static gemmlab_status_t launch(gemmlab_handle_t handle, const Choice *choice, const Work *call,
                               CUdeviceptr workspace)
{
    const Plan *plan = &choice->plan;
    Work work = plan_bind(plan, (Addresses){(uint64_t)call->a.data, (uint64_t)call->b.data,
                                            (uint64_t)call->c.data, workspace});
    work.c.alpha = call->c.alpha;
    work.c.beta = call->c.beta;
    work.bias.data = call->bias.data;
    work.recomputed = handle->recomputed;
    for (int i = 0; i < plan->step_count; i++) {
        const CUlaunchConfig config = attributes_of_launch(&plan->steps[i], handle->stream);
        HANDLE_TRY(GEMMLAB_STATUS_EXECUTION_FAILED, cuLaunchKernelEx, &config, choice->functions[i],
                   (void *[]){&work}, NULL);
    }
    handle->last_stage = choice->stage;
    return GEMMLAB_STATUS_SUCCESS;
}

// Where the best plan's workspace cannot be had, the best one that wants less is next.
static gemmlab_status_t run(gemmlab_handle_t handle, const Work *call, bool wants_tensor_cores)
{
    int64_t allowed_bytes = handle->has_given_workspace ? handle->given_bytes : INT64_MAX;
    for (const Choice *choice; (choice = choice_make(handle, call, allowed_bytes))->stage != 0 &&
                               (choice->uses_tensor_cores || !wants_tensor_cores);
         allowed_bytes = choice->plan.workspace_bytes / 2) {
        Workspace workspace;
        const gemmlab_status_t status =
            workspace_acquire(handle, choice->plan.workspace_bytes, &workspace);
        if (status != GEMMLAB_STATUS_ALLOC_FAILED) {
            REQUIRE(status);
            return workspace_release(handle, &workspace,
                                     launch(handle, choice, call, workspace.start));
        }
    }
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t sgemm_run(gemmlab_handle_t handle, const Work *call, bool wants_tensor_cores)
{
    handle->last_stage = 0;
    REQUIRE(handle_enter(handle));
    return handle_leave(handle, run(handle, call, wants_tensor_cores));
}

Work sgemm_call(int transa, int transb, const Batch *sizes, const long long strides[3])
{
    return (Work){
        .a = {(const float *)sizes->b, sizes->n, sizes->ldb, transb == GEMMLAB_OP_N},
        .b = {(const float *)sizes->a, sizes->m, sizes->lda, transa != GEMMLAB_OP_N},
        .c = {(float *)sizes->c, sizes->n, sizes->m, sizes->ldc, 1, sizes->alpha, sizes->beta},
        .k = sizes->k,
        .stack = {sizes->count - 1, .step_a = strides[1], strides[0], strides[2]}};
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
    const Batch batch = arguments_drop_idle_product((Batch){
        m, n, k, 1, lda, ldb, ldc, *alpha, *beta, 0, (uint64_t)A, (uint64_t)B, (uint64_t)C});
    const Work call = sgemm_call(transa, transb, &batch, (long long[3]){0});
    REQUIRE(sgemm_run(handle, &call, false));
    return handle->last_stage != 0 ? GEMMLAB_STATUS_SUCCESS
                                   : handle_fail(GEMMLAB_STATUS_ALLOC_FAILED,
                                                 "there is too little workspace for this product");
}
