#include "profiler/group_trial.h"

#include "capture/cublas.h"
#include "core/memory.h"
#include "planning/group_call.h"

Status group_trial_open(const Task *task, Addresses addresses, GroupTrial *group, Error *error)
{
    const size_t bytes = group_call_pointer_bytes(&task->gemm);
    group->pointers = group_call_pointers(&task->gemm, addresses);
    TRY(DRIVER_CALL(error, cuMemAlloc, &group->pointers_on_device, bytes));
    TRY(DRIVER_CALL(error, cuMemcpyHtoD, group->pointers_on_device, group->pointers, bytes));
    return cublas_group_open(&task->gemm, group->pointers, &group->cublas, error);
}

void group_trial_close(GroupTrial *group)
{
    free(group->pointers);
    driver_free(&group->pointers_on_device);
    cublas_group_close(&group->cublas);
}

// Planning comes out as it did in the parent, which compiled `functions` for it.
Status group_trial_launch(const Task *task, const GroupTrial *group, const CUfunction functions[],
                          uint64_t workspace, int only_step, Error *error)
{
    AUTO(group_call_free)
    GroupCall call = group_call_make(&task->gemm, group->pointers_on_device);
    Plan plan;
    if (!group_planner_choose(&call, &driver.gpu, task->executable.plan.group.options, &plan) ||
        plan.expected_ns != task->executable.plan.expected_ns) {
        return FAIL(error, STATUS_MACHINE, "the GPU is not the one that the plan was made for");
    }
    AUTO_FREE void *tables = memory_require(malloc((size_t)plan.workspace_bytes));
    group_planner_write_tables(&call, &plan, tables);
    for (int64_t i = 0; i < group_planner_count_chunks(&plan); i++) {
        TableChunk chunk;
        group_planner_pack(&plan, tables, workspace, i, &chunk);
        TRY(driver_launch_step(functions, &plan, GROUP_STEP_UPLOAD, only_step, (void *[]){&chunk},
                               error));
    }
    GroupWork work = group_planner_bind(&plan, workspace);
    return driver_launch_step(functions, &plan, GROUP_STEP_PRODUCT, only_step, (void *[]){&work},
                              error);
}

Status group_trial_launch_cublas(const Task *task, const GroupTrial *group, bool in_one_call,
                                 Error *error)
{
    const size_t count = task->gemm.group->count;
    TRY(in_one_call ? cublas_multiply_group(&group->cublas, error) : STATUS_OK);
    for (size_t i = 0; i < count; i++) {
        const Gemm member = gemm_member(&task->gemm, i);
        const uint64_t *pointers = &group->pointers[i];
        if (member.m > 0 && member.n > 0 && (!in_one_call || member.k == 0)) {
            TRY(cublas_multiply(&member,
                                (Addresses){pointers[0], pointers[count], pointers[2 * count], 0},
                                false, error));
        }
    }
    return STATUS_OK;
}
