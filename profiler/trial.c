#include "profiler/trial.h"

#include "capture/cublas.h"
#include "core/metrics.h"
#include "core/text.h"
#include "device/instruments/stress.h"

enum {
    ALIGNMENT_FLOATS = 256 / sizeof(float),
    // A kernel that ignores the edges overshoots by up to a tile's rows.
    GUARD_ROWS = 256,
    LEAST_GUARD_FLOATS = 64 * 1024,
    MOST_GUARD_FLOATS = 2 * 1024 * 1024,
};

Status trial_check_memory(const Gemm *gemm, int64_t workspace_bytes, double available_bytes,
                          Error *error)
{
    double needed_bytes = (double)workspace_bytes;
    for (MatrixName matrix = MATRIX_A; matrix <= MATRIX_C; matrix++) {
        needed_bytes += ((double)gemm_span(gemm, matrix) + 2 * MOST_GUARD_FLOATS) * sizeof(float);
    }
    if (needed_bytes > available_bytes) {
        AUTO_FREE char *shape = gemm_describe(gemm);
        AUTO_FREE char *needed = metrics_format(needed_bytes, UNIT_BYTES);
        AUTO_FREE char *available = metrics_format(available_bytes, UNIT_BYTES);
        return FAIL(error, STATUS_REFUSED,
                    "%s needs %s of GPU memory, and %s is available: choose a smaller shape", shape,
                    needed, available);
    }
    return STATUS_OK;
}

int64_t trial_instrument_threads(void)
{
    return (int64_t)driver.gpu.sm_count * driver.gpu.sm_threads;
}

Status trial_launch_instrument(const char *cubin, const char *name, void *arguments[], Error *error)
{
    const Launch launch = {
        {trial_instrument_threads() / STRESS_THREADS, 1, 1}, {STRESS_THREADS, 1, 1}, 0};
    CUfunction function = NULL;
    TRY(driver_function(cubin, name, &function, error));
    return driver_launch(function, &launch, arguments, error);
}

static Status write_region(const Task *task, Region region, Error *error)
{
    return trial_launch_instrument(task->instruments.check, "write_region", (void *[]){&region},
                                   error);
}

static Status make_region(Trial *trial, int which, int64_t offset, Region *region, Error *error)
{
    const double stride = fmax((double)region->row_stride, (double)region->col_stride);
    const double wanted = fmin(fmax(stride * GUARD_ROWS, LEAST_GUARD_FLOATS), MOST_GUARD_FLOATS);
    region->guard_count = (int64_t)wanted / ALIGNMENT_FLOATS * ALIGNMENT_FLOATS + offset;
    const size_t bytes = (size_t)(region->count + 2 * region->guard_count) * sizeof(float);
    TRY(DRIVER_CALL(error, cuMemAlloc, &trial->memory[which], bytes));
    region->data = (float *)trial->memory[which] + region->guard_count;
    return write_region(trial->task, *region, error);
}

static Status write_c(const Trial *trial, Error *error)
{
    for (size_t i = 0; i < trial->member_count; i++) {
        TRY(write_region(trial->task, trial->members[i].c, error));
    }
    return STATUS_OK;
}

Status trial_open(const Task *task, Trial *trial, Error *error)
{
    const Plan *plan = &task->executable.plan;
    *trial =
        (Trial){.task = task, .operands = task_operands(task), .workspace = task_workspace(task)};
    for (int i = 0; i < plan->step_count; i++) {
        const Binary *binary = &task->executable.binaries[i];
        TRY(driver_function(binary->cubin, binary->function, &trial->functions[i], error));
        TRY(DRIVER_CALL(error, cuFuncSetAttribute, trial->functions[i],
                        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                        (int)plan->steps[i].launch.dynamic_shared_bytes));
    }
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    TRY(DRIVER_CALL(error, cuMemGetInfo, &free_bytes, &total_bytes));
    TRY(trial_check_memory(&task->gemm, plan->workspace_bytes, (double)free_bytes, error));
    const int64_t offset = task->gemm.layout.offset;
    TRY(make_region(trial, 0, offset, &trial->operands.a, error));
    TRY(make_region(trial, 1, offset, &trial->operands.b, error));
    TRY(make_region(trial, 2, offset, &trial->operands.c, error));
    TRY(plan->workspace_bytes > 0 ? make_region(trial, 3, 0, &trial->workspace, error) : STATUS_OK);
    trial->members = task_members(task, &trial->operands);
    trial->member_count = gemm_count_members(&task->gemm);
    if (task->gemm.group == NULL) {
        return STATUS_OK;
    }
    for (size_t i = 0; i < trial->member_count; i++) {
        TRY(write_region(task, trial->members[i].a, error));
        TRY(write_region(task, trial->members[i].b, error));
    }
    TRY(write_c(trial, error));
    return group_trial_open(task, trial_addresses(trial), &trial->group, error);
}

void trial_close(Trial *trial)
{
    free(trial->members);
    group_trial_close(&trial->group);
    for (size_t i = 0; i < COUNT(trial->memory); i++) {
        driver_free(&trial->memory[i]);
    }
}

Status trial_reset(const Trial *trial, Error *error)
{
    TRY(write_c(trial, error));
    return trial->workspace.count > 0 ? write_region(trial->task, trial->workspace, error)
                                      : STATUS_OK;
}

Addresses trial_addresses(const Trial *trial)
{
    return (Addresses){(uint64_t)trial->operands.a.data, (uint64_t)trial->operands.b.data,
                       (uint64_t)trial->operands.c.data, (uint64_t)trial->workspace.data};
}

static Status launch_plan(const Trial *trial, int only_step, Error *error)
{
    const Task *task = trial->task;
    if (task->gemm.group != NULL) {
        return group_trial_launch(task, &trial->group, trial->functions,
                                  trial_addresses(trial).workspace, only_step, error);
    }
    const Plan *plan = &task->executable.plan;
    Work work = plan_bind(plan, trial_addresses(trial));
    PlainArguments plain = plan_plain_arguments(&task->gemm, trial_addresses(trial));
    void *eight[] = {&plain.m, &plain.n, &plain.k,    &plain.alpha,
                     &plain.a, &plain.b, &plain.beta, &plain.c};
    for (int i = 0; i < plan->step_count; i++) {
        TRY(driver_launch_step(trial->functions, plan, i, only_step,
                               plan->takes_work ? (void *[]){&work} : eight, error));
    }
    return STATUS_OK;
}

Status trial_launch(const Trial *trial, Contender contender, Error *error)
{
    const Task *task = trial->task;
    const bool is_own = contender == CONTENDER_KERNEL;
    if (is_own && !task->is_cublas) {
        return launch_plan(trial, DRIVER_EVERY_STEP, error);
    }
    TRY(cublas_start(error));
    return task->gemm.group != NULL
               ? group_trial_launch_cublas(task, &trial->group,
                                           contender == CONTENDER_CUBLAS_GROUPED, error)
               : cublas_multiply(&task->gemm, trial_addresses(trial), is_own && task->allows_tf32,
                                 error);
}

Status trial_launch_step(const Trial *trial, int step, Error *error)
{
    return trial->task->is_cublas ? trial_launch(trial, CONTENDER_KERNEL, error)
                                  : launch_plan(trial, step, error);
}

// Reading leaves L2 full of clean lines. After writing, the kernel would pay for their write-back.
static Status evict_l2(const Task *task, Error *error)
{
    static CUdeviceptr buffer;
    const size_t bytes = 3 * (size_t)driver.gpu.l2_bytes;
    if (buffer == 0) {
        TRY(DRIVER_CALL(error, cuMemAlloc, &buffer, bytes));
    }
    int turns = 1;
    int64_t count = (int64_t)(bytes / (4 * sizeof(float)));
    return trial_launch_instrument(task->instruments.stress, "repeat_global_load",
                                   (void *[]){&turns, &buffer, &count, &buffer}, error);
}

Status trial_prepare(const Trial *trial, Error *error)
{
    // Left alone, C would grow by a factor of beta with each launch.
    if (trial->task->gemm.beta != 0) {
        TRY(write_c(trial, error));
    }
    return trial->task->method.cache == CACHE_COLD ? evict_l2(trial->task, error) : STATUS_OK;
}
