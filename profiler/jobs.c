#include "profiler/jobs.h"

#include "analysis/occupancy.h"
#include "capture/cublas.h"
#include "core/field.h"
#include "core/memory.h"
#include "device/worker.h"
#include "profiler/ceilings.h"
#include "profiler/checker.h"
#include "profiler/counters.h"
#include "profiler/sensors.h"
#include "profiler/timer.h"

typedef Status (*TrialStep)(const Trial *trial, json_t *result, Error *error);

static json_t *part(json_t *result, const char *key)
{
    json_t *object = json_object();
    json_object_set_new(result, key, object);
    return object;
}

static Status start_gpu(const Task *task, Error *error)
{
    if (driver.stream == NULL) {
        TRY(driver_identify(task->method.device, error));
        TRY(driver_start(error));
        Error ignored; // a run without sensors says so in its record
        sensors_start(&ignored);
    }
    return STATUS_OK;
}

static Status in_trial(const Task *task, TrialStep step, json_t *result, Error *error)
{
    TRY(start_gpu(task, error));
    AUTO(trial_close) Trial trial = {0};
    Status status = trial_open(task, &trial, error);
    if (status == STATUS_OK) {
        status = step(&trial, result, error);
    }
    if (driver.faulted) {
        worker_retire();
    }
    return status;
}

Status job_identify(const void *task, json_t *result, Error *error)
{
    TRY(driver_identify(((const Task *)task)->method.device, error));
    json_object_set_new(result, "gpu", gpu_to_json(&driver.gpu));
    return STATUS_OK;
}

Status job_versions(const void *task, json_t *result, Error *error)
{
    TRY(start_gpu(task, error));
    json_t *conditions = part(result, "conditions");
    if (*sensors_driver_version() != '\0') {
        field_set_text(conditions, "driver", sensors_driver_version());
    }
    AUTO_FREE char *version = NULL;
    TRY(cublas_version(&version, error));
    field_set_text(conditions, "cublas", version);
    return STATUS_OK;
}

Status job_probe_counters(const void *task, json_t *result, Error *error)
{
    (void)result;
    TRY(start_gpu(task, error));
    return counters_probe(error);
}

Status job_ceilings(const void *task, json_t *result, Error *error)
{
    TRY(start_gpu(task, error));
    return ceilings_measure(&((const Task *)task)->instruments, part(result, "ceilings"), error);
}

static Status check(const Trial *trial, json_t *result, Error *error)
{
    return checker_run(trial, CONTENDER_KERNEL, part(result, "check"), error);
}

Status job_check(const void *task, json_t *result, Error *error)
{
    return in_trial(task, check, result, error);
}

static Status check_and_time(const Trial *trial, json_t *result, Error *error)
{
    TRY(check(trial, result, error));
    json_auto_t *baseline = json_object();
    for (Contender rival = trial_last_contender(trial); rival >= CONTENDER_CUBLAS; rival--) {
        if (checker_run(trial, rival, baseline, error) != STATUS_OK) {
            error_prefix(error, "the cuBLAS baseline failed, so there is nothing to compare with");
            return STATUS_MACHINE;
        }
    }
    json_auto_t *timing = json_object();
    TRY(timer_run(trial, timing, error));
    // A kernel with a race, or one that keeps state between launches, may be right only at first.
    const Status status = check(trial, result, error);
    if (status != STATUS_OK) {
        error_prefix(error, "it was right at first, but not after it had been timed");
        return status;
    }
    field_set_number(json_object_get(result, "check"), "cublas_error",
                     field_number(baseline, "error"));
    json_object_set(result, "timing", timing);
    return STATUS_OK;
}

Status job_time(const void *task, json_t *result, Error *error)
{
    return in_trial(task, check_and_time, result, error);
}

static Status check_once_and_time(const Trial *trial, json_t *result, Error *error)
{
    TRY(check(trial, result, error));
    return timer_run(trial, part(result, "timing"), error);
}

Status job_time_quickly(const void *task, json_t *result, Error *error)
{
    return in_trial(task, check_once_and_time, result, error);
}

static Status time_walk(const Trial *trial, json_t *result, Error *error)
{
    return timer_run(trial, part(result, "timing"), error);
}

Status job_time_walk(const void *task, json_t *result, Error *error)
{
    return in_trial(task, time_walk, result, error);
}

static Status time_unchecked(const Trial *trial, json_t *result, Error *error)
{
    json_auto_t *timing = json_object();
    double relative_error = 0;
    TRY(checker_measure(trial, &relative_error, error));
    TRY(timer_run(trial, timing, error));
    json_t *contrast = part(result, "tf32");
    field_set_number(contrast, "gflops", field_number(timing, "gflops"));
    field_set_number(contrast, "error", relative_error);
    return STATUS_OK;
}

Status job_tf32(const void *task, json_t *result, Error *error)
{
    AUTO_FREE Task *rounding = memory_zeroed(1, sizeof *rounding);
    *rounding = *(const Task *)task;
    rounding->allows_tf32 = true;
    return in_trial(rounding, time_unchecked, result, error);
}

static Status describe_resources(const Trial *trial, json_t *result, Error *error)
{
    const Task *task = trial->task;
    const Executable *executable = &task->executable;
    Launch launch = executable->plan.steps[executable->plan.main_step].launch;
    Resources resources = executable->binaries[executable->plan.main_step].resources;
    if (task->is_cublas) {
        TRY(cublas_start(error));
        int launches = 0;
        TRY(cublas_inspect(&task->gemm, trial_addresses(trial), &launch, &resources, &launches,
                           error));
        field_set_number(result, "cublas_launches", launches);
    }
    json_object_set_new(result, "resources", occupancy_describe(&driver.gpu, &launch, &resources));
    return STATUS_OK;
}

Status job_resources(const void *task, json_t *result, Error *error)
{
    return in_trial(task, describe_resources, result, error);
}

static Status read_hardware(const Trial *trial, json_t *result, Error *error)
{
    return counters_read_hardware(trial, part(result, "counters"), error);
}

Status job_hardware_counters(const void *task, json_t *result, Error *error)
{
    return in_trial(task, read_hardware, result, error);
}

static Status read_instructions(const Trial *trial, json_t *result, Error *error)
{
    int functions = 0;
    TRY(counters_read_instructions(trial, part(result, "counters"), &functions, error));
    field_set_number(result, "functions", functions);
    field_set_number(result, "steps", trial->task->executable.plan.step_count);
    return STATUS_OK;
}

Status job_instruction_counters(const void *task, json_t *result, Error *error)
{
    return in_trial(task, read_instructions, result, error);
}
