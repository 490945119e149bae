#include "tuning/candidate.h"

#include "core/field.h"
#include "core/text.h"
#include "profiler/counting.h"
#include "profiler/cpu_verdict.h"
#include "profiler/jobs.h"
#include "tuning/space.h"

#include <string.h>

// Enough for the least number of samples. The race is there to be precise.
static const double QUICK_TIME_LIMIT_S = 0.01;
enum {
    MOST_REASON_BYTES = 400,
    PARAMETERS_SIZE = KERNEL_FILE_MAX_DIRECTIVES * (SYMBOL_NAME_SIZE + 32)
};

typedef struct {
    const Bench *bench;
    char parameters[PARAMETERS_SIZE]; // as JSON
} Order;

static Status note_fault(json_t *entry, const char *fault, Status status, const Error *error)
{
    if (status == STATUS_WRONG || status == STATUS_REFUSED) {
        const size_t length = strlen(error->message) > MOST_REASON_BYTES
                                  ? text_character_start(error->message, MOST_REASON_BYTES)
                                  : MOST_REASON_BYTES;
        AUTO_FREE char *reason = text_format("%.*s", (int)length, error->message);
        field_set_text(entry, "fault", fault);
        field_set_text(entry, "reason", reason);
        return STATUS_OK;
    }
    return status;
}

static Status note_failed_run(json_t *entry, Status status, const Error *error)
{
    static const char *const FAULTS[] = {
        [ERROR_PLAIN] = "wrong", [ERROR_FAULT] = "faulted", [ERROR_HANG] = "hung"};
    return status == STATUS_OK
               ? status
               : note_fault(entry, status == STATUS_REFUSED ? "refused" : FAULTS[error->kind],
                            status, error);
}

// The copy shares the original's file and names, and has no machine code of the original's.
static Status build(const Bench *bench, json_t *parameters, Kernel *kernel, Error *error)
{
    *kernel = bench->session->runs[0].kernel;
    kernel->binary = (Binary){0};
    TRY(space_configure(kernel, parameters, error));
    return binary_compile(&kernel->configuration, bench->session->gpu.sm, &kernel->binary, error);
}

static void copy_figures(json_t *to, const json_t *from, const char *const paths[])
{
    for (; *paths != NULL; paths++) {
        const char *dot = strrchr(*paths, '.');
        json_object_set(to, dot != NULL ? dot + 1 : *paths, field_get(from, *paths));
    }
}

static Status analyze(const Bench *bench, const Kernel *kernel, json_t **result, json_t *entry,
                      Error *error)
{
    static const char *const KEPT[] = {"registers",
                                       "shared_bytes",
                                       "spill_bytes",
                                       "occupancy",
                                       "predicted_gflops",
                                       "bound",
                                       "metrics.shared_load_wavefronts",
                                       "metrics.shared_load_conflicts",
                                       "metrics.shared_store_wavefronts",
                                       "metrics.shared_store_conflicts",
                                       NULL};
    Session *session = bench->session;
    session->method.forgets_listings = !session->on_cpu;
    const Status status =
        session_analyze(session, job_analyze_quickly, kernel, &bench->gemm, result, error);
    json_t *kept = json_object();
    copy_figures(kept, json_object_get(*result, "static"), KEPT);
    json_object_set_new(entry, "static", kept);
    if (status == STATUS_OK || status == STATUS_MACHINE) {
        return status;
    }
    // The GPU has the last word, but is not given what would never end.
    if (!session->on_cpu && error->kind != ERROR_HANG) {
        field_set_text(entry, "static_missing", error->message);
        return STATUS_OK;
    }
    return note_failed_run(entry, status, error);
}

static Status check_on_cpu(const Bench *bench, const Kernel *kernel, const json_t *analysis,
                           json_t *entry, Error *error)
{
    json_auto_t *record = json_pack("{s:[]}", "warnings");
    bench->session->method.forgets_listings = true;
    Status status = cpu_verdict_make(bench->session, kernel, &bench->gemm, analysis, record, error);
    if (status == STATUS_OK && !field_has(record, "check") && !field_has(record, "sampled_check")) {
        AUTO_FREE char *reasons = field_join(field_get(record, "warnings"), "; ");
        status = FAIL(error, STATUS_REFUSED, "%s", reasons);
    }
    json_object_set(entry, "error", field_get(record, "check.error"));
    return note_failed_run(entry, status, error);
}

static Status prepare(const Bench *bench, json_t *parameters, Kernel *kernel, json_t *entry,
                      Error *error)
{
    Session *session = bench->session;
    Status status = build(bench, parameters, kernel, error);
    if (status != STATUS_OK) {
        return note_fault(entry, "uncompiled", status, error);
    }
    AUTO_FREE Call *call = memory_zeroed(1, sizeof *call);
    status = call_make(kernel, &bench->gemm, &session->gpu, call, error);
    if (status != STATUS_OK) {
        return note_fault(entry, "limit", status, error);
    }
    // Where even the defaults spill, spilling is no reason to give up. A planner's few kernels are
    // all worth timing, and its own binary is only a helper's.
    const Resources *own = &call->binaries[call->plan.main_step].resources;
    if (!kernel_has_planner(kernel) &&
        own->spill_bytes > session->runs[0].kernel.binary.resources.spill_bytes) {
        return note_fault(entry, "spills",
                          FAIL(error, STATUS_REFUSED, "it spills %d bytes at %d registers",
                               own->spill_bytes, own->registers),
                          error);
    }
    json_auto_t *result = NULL;
    TRY(analyze(bench, kernel, &result, entry, error));
    return session->on_cpu && !field_has(entry, "fault")
               ? check_on_cpu(bench, kernel, field_get(result, "static"), entry, error)
               : STATUS_OK;
}

static Status job_prepare(const void *arguments, json_t *entry, Error *error)
{
    const Order *order = arguments;
    json_auto_t *parameters = json_loads(order->parameters, 0, NULL);
    AUTO_FREE Kernel *kernel = memory_zeroed(1, sizeof *kernel);
    return prepare(order->bench, parameters, kernel, entry, error);
}

Status candidate_start_preparing(const Bench *bench, Worker *helper, json_t *parameters,
                                 Error *error)
{
    AUTO_FREE Order *order = memory_zeroed(1, sizeof *order);
    order->bench = bench;
    json_dumpb(parameters, order->parameters, sizeof order->parameters - 1, JSON_COMPACT);
    return worker_send(helper, job_prepare, order, sizeof *order, error);
}

Status candidate_finish_preparing(Worker *helper, json_t *entry, Error *error)
{
    json_auto_t *result = NULL;
    TRY(worker_receive(helper, &result, error));
    json_object_update(entry, result);
    return STATUS_OK;
}

static Status run(const Bench *bench, Job job, const json_t *entry, json_t **result, Error *error)
{
    AUTO_FREE Kernel *kernel = memory_zeroed(1, sizeof *kernel);
    TRY(build(bench, json_object_get(entry, "parameters"), kernel, error));
    return session_run(bench->session, job, kernel, &bench->gemm, result, error);
}

static Status time_into(const Bench *bench, Job job, double time_limit_s, const char *key,
                        json_t *entry, Error *error)
{
    static const char *const KEPT[] = {"timing.gflops", "timing.vs_cublas", "timing.kernel.spread",
                                       "timing.kernel.samples", NULL};
    Method *method = &bench->session->method;
    const double usual_s = method->time_limit_s;
    json_auto_t *result = NULL;
    method->time_limit_s = time_limit_s;
    const Status status = run(bench, job, entry, &result, error);
    method->time_limit_s = usual_s;
    if (status == STATUS_OK) {
        json_t *timing = json_object();
        copy_figures(timing, result, KEPT);
        json_object_set_new(entry, key, timing);
        json_object_set(entry, "error", field_get(result, "check.error"));
    }
    return note_failed_run(entry, status, error);
}

Status candidate_time_quickly(const Bench *bench, json_t *entry, Error *error)
{
    return time_into(bench, job_time_quickly, QUICK_TIME_LIMIT_S, "timing", entry, error);
}

Status candidate_race(const Bench *bench, double time_limit_s, json_t *entry, Error *error)
{
    return time_into(bench, job_time, time_limit_s, "race", entry, error);
}

Status candidate_count(const Bench *bench, json_t *entry, Error *error)
{
    AUTO_FREE Kernel *kernel = memory_zeroed(1, sizeof *kernel);
    json_auto_t *counted = json_object();
    TRY(build(bench, json_object_get(entry, "parameters"), kernel, error));
    TRY(counting_hardware(bench->session, kernel, &bench->gemm, counted, error));
    TRY(counting_instructions(bench->session, kernel, &bench->gemm, counted, error));
    json_object_set(entry, "metrics", json_object_get(counted, "metrics"));
    return STATUS_OK;
}
