#include "profiler/counting.h"

#include "core/field.h"
#include "core/metrics.h"
#include "profiler/jobs.h"

static void keep(json_t *record, json_t *counters)
{
    json_auto_t *update = json_pack("{s:O}", "counters", counters);
    json_object_update_recursive(record, update);
    json_object_set_new(record, "metrics", metrics_derive(json_object_get(record, "counters")));
}

// Only now is it known which of host code's launches is the main one.
static void keep_times(json_t *record, const json_t *times, bool chooses_main)
{
    const json_t *rows = json_object_get(record, "launches");
    double longest_ns = 0;
    for (size_t i = 0; i < json_array_size(rows) && json_array_size(rows) == json_array_size(times);
         i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set(row, "time_ns", json_array_get(times, i));
        if (chooses_main && field_number(row, "time_ns") > longest_ns) {
            longest_ns = field_number(row, "time_ns");
            json_object_set(record, "resources", json_object_get(row, "resources"));
        }
    }
}

Status counting_hardware(Session *session, const Kernel *kernel, const Gemm *gemm, json_t *record,
                         Error *error)
{
    json_auto_t *result = NULL;
    TRY(session_run(session, job_hardware_counters, kernel, gemm, &result, error));
    keep(record, json_object_get(result, "counters"));
    keep_times(record, json_object_get(result, "row_times_ns"), kernel->kind == KERNEL_HOST_CODE);
    return STATUS_OK;
}

static void add_counts(json_t *sums, json_t *counters)
{
    const char *name = NULL;
    const json_t *count = NULL;
    json_object_foreach(counters, name, count) {
        field_set_number(sums, name,
                         json_number_value(json_object_get(sums, name)) + json_number_value(count));
    }
}

// Given a call's launches in a row, CUPTI 13.0 counts only the first. So each gets its own job.
Status counting_instructions(Session *session, const Kernel *kernel, const Gemm *gemm,
                             json_t *record, Error *error)
{
    json_auto_t *sums = json_object();
    for (int64_t launch = 0, launches = 1; launch < launches; launch++) {
        json_auto_t *result = NULL;
        session->method.counted_launch = launch;
        TRY(session_run(session, job_instruction_counters, kernel, gemm, &result, error));
        const double counted = field_number(result, "functions");
        if (counted < field_number(record, "cublas_launches")) {
            return FAIL(error, STATUS_MACHINE,
                        "CUPTI counted the instructions of only %.0f of cuBLAS's %.0f launches",
                        counted, field_number(record, "cublas_launches"));
        }
        add_counts(sums, json_object_get(result, "counters"));
        launches = (int64_t)field_number(result, "launches");
    }
    keep(record, sums);
    return STATUS_OK;
}
