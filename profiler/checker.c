#include "profiler/checker.h"

#include "check/verdict.h"
#include "core/memory.h"
#include "device/worker.h"

static const int64_t NO_CHANGE = INT64_MAX;

// Generous even for a naive kernel on a small GPU, or for one thread that walks all of K.
static unsigned deadline_s(const Task *task)
{
    const double from_problem = 20 + gemm_flops(&task->gemm) / 1e10 + (double)task->gemm.k * 2e-6;
    return task->method.deadline_s > 0 ? (unsigned)task->method.deadline_s : (unsigned)from_problem;
}

static Status audit_region(const Task *task, Region region, Error *error)
{
    AUTO(driver_free) CUdeviceptr found = 0;
    int64_t first = NO_CHANGE;
    TRY(DRIVER_CALL(error, cuMemAlloc, &found, sizeof first));
    TRY(DRIVER_CALL(error, cuMemcpyHtoD, found, &first, sizeof first));
    TRY(trial_launch_instrument(task->instruments.check, "find_stray", (void *[]){&region, &found},
                                error));
    TRY(DRIVER_CALL(error, cuMemcpyDtoH, &first, found, sizeof first));
    return first == NO_CHANGE ? STATUS_OK : verdict_on_stray_write(&region, first, error);
}

// The host adds the threads' tallies in a fixed order, so that a check repeats bit for bit.
static Status compare(const Task *task, Operands operands, Tally *total, Error *error)
{
    const int64_t tiles =
        ((operands.m - 1) / REFERENCE_TILE + 1) * ((operands.n - 1) / REFERENCE_TILE + 1);
    const int64_t filling = 2 * (int64_t)driver.gpu.sm_count;
    const Launch launch = {{tiles < filling ? tiles : filling, 1, 1},
                           {(int64_t)REFERENCE_SIDE * REFERENCE_SIDE, 1, 1},
                           0};
    const size_t count = (size_t)(launch_blocks(&launch) * launch_threads(&launch));
    AUTO(driver_free) CUdeviceptr on_device = 0;
    AUTO_FREE Tally *tallies = memory_zeroed(count, sizeof(Tally));
    CUfunction function = NULL;
    TRY(DRIVER_CALL(error, cuMemAlloc, &on_device, count * sizeof(Tally)));
    TRY(driver_function(task->instruments.check, "compare", &function, error));
    TRY(driver_launch(function, &launch, (void *[]){&operands, &on_device}, error));
    TRY(DRIVER_CALL(error, cuMemcpyDtoH, tallies, on_device, count * sizeof(Tally)));
    for (size_t i = 0; i < count; i++) {
        verdict_merge(total, &tallies[i]);
    }
    return STATUS_OK;
}

static Status judge(const Task *task, const Operands *operands, Tally *total, Error *error)
{
    // The reference reads A and B, so they are audited first.
    TRY(audit_region(task, operands->a, error));
    TRY(audit_region(task, operands->b, error));
    Tally tally = {0};
    TRY(operands->c.count > 0 ? compare(task, *operands, &tally, error) : STATUS_OK);
    TRY(verdict_on_values(operands, &tally, error));
    verdict_merge(total, &tally);
    return audit_region(task, operands->c, error);
}

Status checker_run(const Trial *trial, Contender contender, json_t *check, Error *error)
{
    const Task *task = trial->task;
    TRY(trial_reset(trial, error));
    TRY(trial_launch(trial, contender, error));
    worker_set_deadline(deadline_s(task));
    TRY(driver_wait(error));
    worker_set_deadline(0);

    Tally total = {0};
    for (size_t i = 0; i < trial->member_count; i++) {
        TRY(verdict_blame_member(&task->gemm, i, judge(task, &trial->members[i], &total, error),
                                 error));
    }
    verdict_describe(&total, check);
    return trial->workspace.count > 0 ? audit_region(task, trial->workspace, error) : STATUS_OK;
}

Status checker_measure(const Trial *trial, double *relative_error, Error *error)
{
    Tally tally = {0};
    TRY(trial_reset(trial, error));
    TRY(trial_launch(trial, CONTENDER_KERNEL, error));
    TRY(compare(trial->task, trial->operands, &tally, error));
    *relative_error = verdict_relative_error(&tally);
    return STATUS_OK;
}
