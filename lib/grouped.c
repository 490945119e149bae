// From the arguments of a grouped or a strided call to batches, and from those to launches.
#include "core/memory.h"
#include "device/attributes.h"
#include "lib/arguments.h"
#include "lib/sgemm.h"
#include "lib/workspace.h"
#include "planning/group_planner.h"

#include <stdio.h>

enum {
    TRANSPOSE_PAIRS = 4,
    MOST_MESSAGE_BYTES = 200
};

// The transposes are compiled in, so each pair of them that occurs takes a launch.
typedef struct {
    GroupCall calls[TRANSPOSE_PAIRS];
    Plan plans[TRANSPOSE_PAIRS];
    int64_t workspace_bytes;
} Launches;

static int pair_of(gemmlab_operation_t transa, gemmlab_operation_t transb)
{
    return 2 * (transa != GEMMLAB_OP_N) + (transb != GEMMLAB_OP_N);
}

static bool changes_c(const Batch *batch)
{
    return batch->m > 0 && batch->n > 0 && batch->count > 0 && (batch->k > 0 || batch->beta != 1);
}

static gemmlab_status_t launch_step(gemmlab_handle_t handle, const PlanStep *step, void *argument)
{
    const CUlaunchConfig config = attributes_of_launch(step, handle->stream);
    HANDLE_TRY(GEMMLAB_STATUS_EXECUTION_FAILED, cuLaunchKernelEx, &config,
               handle_function(handle, PLANNER_GROUPED.stage, step->entry), &argument, NULL);
    return GEMMLAB_STATUS_SUCCESS;
}

// With the hardware's scheduler, the batches are all the tables.
static gemmlab_status_t launch(gemmlab_handle_t handle, const Launches *launches,
                               CUdeviceptr workspace)
{
    for (int pair = 0; pair < TRANSPOSE_PAIRS; pair++) {
        const Plan *plan = &launches->plans[pair];
        if (plan->step_count == 0) {
            continue;
        }
        for (int64_t i = 0; i < group_planner_count_chunks(plan); i++) {
            TableChunk chunk;
            group_planner_pack(plan, launches->calls[pair].batches, workspace, i, &chunk);
            REQUIRE(launch_step(handle, &plan->steps[GROUP_STEP_UPLOAD], &chunk));
        }
        GroupWork work = group_planner_bind(plan, workspace);
        REQUIRE(launch_step(handle, &plan->steps[GROUP_STEP_PRODUCT], &work));
        workspace += (CUdeviceptr)plan->workspace_bytes;
    }
    handle->last_stage = PLANNER_GROUPED.stage;
    return GEMMLAB_STATUS_SUCCESS;
}

static gemmlab_status_t launch_with_workspace(gemmlab_handle_t handle, const Launches *launches)
{
    Workspace workspace;
    REQUIRE(workspace_acquire(handle, launches->workspace_bytes, &workspace));
    return workspace_release(handle, &workspace, launch(handle, launches, workspace.start));
}

// All are planned before the first is launched, so a refusal leaves every C as it was.
static gemmlab_status_t plan_all(gemmlab_handle_t handle, Launches *launches)
{
    for (int pair = 0; pair < TRANSPOSE_PAIRS; pair++) {
        GroupCall *call = &launches->calls[pair];
        call->transa = pair / 2 == 1;
        call->transb = pair % 2 == 1;
        call->work.is_transposed = true;
        if (call->work.batch_count > 0 &&
            !group_planner_choose(call, &handle->gpu,
                                  (GroupOptions){.scheduler = SCHEDULER_HARDWARE, .sorts = true},
                                  &launches->plans[pair])) {
            return handle_fail(GEMMLAB_STATUS_NOT_SUPPORTED,
                               "the problems have more than 2^30 tiles: split the call");
        }
        launches->workspace_bytes += launches->plans[pair].workspace_bytes;
    }
    return GEMMLAB_STATUS_SUCCESS;
}

static gemmlab_status_t run(gemmlab_handle_t handle, const Launches *launches)
{
    if (launches->workspace_bytes == 0) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    REQUIRE(handle_enter(handle));
    return handle_leave(handle, launch_with_workspace(handle, launches));
}

static gemmlab_status_t check_count(const char *name, int count)
{
    return count >= 0 ? GEMMLAB_STATUS_SUCCESS
                      : handle_fail(GEMMLAB_STATUS_INVALID_VALUE,
                                    "%s is %d, and must be at least 0", name, count);
}

static gemmlab_status_t check_array(const char *name, const void *array)
{
    return array != NULL && (uintptr_t)array % sizeof(float *) == 0
               ? GEMMLAB_STATUS_SUCCESS
               : handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "%s is %s", name,
                             array == NULL ? "NULL" : "not aligned for a pointer");
}

static gemmlab_status_t check_group(int transa, int transb, const Batch *given,
                                    const void *const matrices[3])
{
    REQUIRE(arguments_check_sizes(transa, transb, given->m, given->n, given->k, given->lda,
                                  given->ldb, given->ldc));
    REQUIRE(check_count("group_size", given->count));
    const Batch batch = arguments_drop_idle_product(*given);
    if (!changes_c(&batch)) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    if (batch.k > 0) {
        REQUIRE(check_array("Aarray", matrices[0]));
        REQUIRE(check_array("Barray", matrices[1]));
    }
    REQUIRE(check_array("Carray", matrices[2]));
    return arguments_check_limits(batch.m, batch.n, batch.k);
}

static gemmlab_status_t blame_group(gemmlab_status_t status, int group)
{
    char message[MOST_MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s", gemmlab_last_error());
    return handle_fail(status, "%s, in group %d", message, group);
}

gemmlab_status_t gemmlab_sgemm_grouped(gemmlab_handle_t handle, const void *transa_array,
                                       const void *transb_array, const int m_array[],
                                       const int n_array[], const int k_array[],
                                       const float alpha_array[], const float *const Aarray[],
                                       const int lda_array[], const float *const Barray[],
                                       const int ldb_array[], const float beta_array[],
                                       float *const Carray[], const int ldc_array[],
                                       int group_count, const int group_size[])
{
    HANDLE_REQUIRE(handle);
    handle->last_stage = 0;
    REQUIRE(check_count("group_count", group_count));
    if (group_count == 0) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    const struct {
        const char *name;
        const void *array;
    } arrays[] = {{"transa_array", transa_array}, {"transb_array", transb_array},
                  {"m_array", m_array},           {"n_array", n_array},
                  {"k_array", k_array},           {"alpha_array", alpha_array},
                  {"lda_array", lda_array},       {"ldb_array", ldb_array},
                  {"beta_array", beta_array},     {"ldc_array", ldc_array},
                  {"group_size", group_size}};
    for (size_t i = 0; i < COUNT(arrays); i++) {
        REQUIRE(arguments_check_pointer(arrays[i].name, arrays[i].array));
    }
    const gemmlab_operation_t *transa = transa_array;
    const gemmlab_operation_t *transb = transb_array;
    AUTO_FREE Batch *batches = malloc((size_t)group_count * sizeof *batches);
    if (batches == NULL) {
        return handle_fail(GEMMLAB_STATUS_ALLOC_FAILED, "out of host memory");
    }
    size_t counts[TRANSPOSE_PAIRS] = {0};
    for (int i = 0; i < group_count; i++) {
        counts[pair_of(transa[i], transb[i])]++;
    }
    Launches launches = {.calls[0].batches = batches};
    for (int pair = 1; pair < TRANSPOSE_PAIRS; pair++) {
        launches.calls[pair].batches = launches.calls[pair - 1].batches + counts[pair - 1];
    }
    uint64_t offset = 0;
    for (int i = 0; i < group_count; i++) {
        const Batch given = {m_array[i],
                             n_array[i],
                             k_array[i],
                             group_size[i],
                             lda_array[i],
                             ldb_array[i],
                             ldc_array[i],
                             alpha_array[i],
                             beta_array[i],
                             0,
                             (uint64_t)Aarray + offset,
                             (uint64_t)Barray + offset,
                             (uint64_t)Carray + offset};
        const gemmlab_status_t status =
            check_group(transa[i], transb[i], &given, (const void *[]){Aarray, Barray, Carray});
        if (status != GEMMLAB_STATUS_SUCCESS) {
            return blame_group(status, i);
        }
        const Batch batch = arguments_drop_idle_product(given);
        GroupCall *call = &launches.calls[pair_of(transa[i], transb[i])];
        call->work.is_indirect = true;
        if (changes_c(&batch)) {
            call->batches[call->work.batch_count++] = batch;
        }
        offset += (uint64_t)group_size[i] * sizeof(float *);
    }
    REQUIRE(plan_all(handle, &launches));
    return run(handle, &launches);
}

// A forced stage gets a batch only if it takes any, and the math mode allows it.
static bool may_stack(gemmlab_handle_t handle)
{
    const Planner *forced = planners_find(handle->forced_stage);
    return forced == NULL || (forced->takes_stacks && (!forced->uses_tensor_cores ||
                                                       handle->math == GEMMLAB_MATH_TENSOR_CORES));
}

gemmlab_status_t gemmlab_sgemm_strided_batched(gemmlab_handle_t handle, gemmlab_operation_t transa,
                                               gemmlab_operation_t transb, int m, int n, int k,
                                               const float *alpha, const float *A, int lda,
                                               long long strideA, const float *B, int ldb,
                                               long long strideB, const float *beta, float *C,
                                               int ldc, long long strideC, int batchCount)
{
    HANDLE_REQUIRE(handle);
    handle->last_stage = 0;
    REQUIRE(arguments_check_sizes(transa, transb, m, n, k, lda, ldb, ldc));
    REQUIRE(check_count("batchCount", batchCount));
    if (m == 0 || n == 0 || batchCount == 0) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    if (strideC == 0 && batchCount > 1) {
        return handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "strideC is 0, so all C are one");
    }
    REQUIRE(arguments_check_pointer("alpha", alpha));
    REQUIRE(arguments_check_pointer("beta", beta));
    Batch batch =
        arguments_drop_idle_product((Batch){m, n, k, batchCount, lda, ldb, ldc, *alpha, *beta, 0,
                                            (uint64_t)A, (uint64_t)B, (uint64_t)C});
    if (!changes_c(&batch)) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    if (batch.k > 0) {
        REQUIRE(arguments_check_pointer("A", A));
        REQUIRE(arguments_check_pointer("B", B));
    }
    REQUIRE(arguments_check_pointer("C", C));
    REQUIRE(arguments_check_limits(m, n, batch.k));
    // The grouped stage takes what the others leave: it cannot split K, but holds more tiles.
    if (may_stack(handle)) {
        const Work call =
            sgemm_call(transa, transb, &batch, (long long[]){strideA, strideB, strideC});
        REQUIRE(sgemm_run(handle, &call, false));
        if (handle->last_stage != 0) {
            return GEMMLAB_STATUS_SUCCESS;
        }
    }
    Launches launches = {0};
    launches.calls[pair_of(transa, transb)] = (GroupCall){
        .batches = &batch,
        .work = {.batch_count = 1, .step_a = strideA, .step_b = strideB, .step_c = strideC}};
    REQUIRE(plan_all(handle, &launches));
    return run(handle, &launches);
}
