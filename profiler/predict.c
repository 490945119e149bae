#include "profiler/predict.h"

#include "analysis/analyze.h"
#include "core/field.h"
#include "core/progress.h"
#include "core/record.h"
#include "core/text.h"
#include "profiler/jobs.h"

enum {
    CHECKED_SIDE = 256,
    CHECKED_MEMBER_SIDE = 64,
    CHECKED_MEMBERS = 40
};

static Subject subject_of(Session *session, const Kernel *kernel, Gemm gemm)
{
    return (Subject){kernel, &session->emulators, &session->gpu, gemm,
                     session->method.instruction_limit};
}

Status predict_analysis(Session *session, const Kernel *kernel, json_t *record, Error *error)
{
    const Subject subject = subject_of(session, kernel, record_gemm(record));
    json_auto_t *analysis = json_object();
    const Status status = kernel->file != NULL ? analyze_kernel(&subject, analysis, error)
                                               : kernel_check_on_cpu(kernel, error);
    if (field_has(analysis, "registers")) {
        json_object_set(record, "static", analysis);
    }
    if (status != STATUS_OK) {
        field_set_text(record, "static_missing", error->message);
    }
    return status;
}

static void announce(const Kernel *kernel)
{
    AUTO_FREE char *label = kernel_label(kernel);
    progress_show("executing the machine code of %s", label);
}

void predict_beside_measurements(Session *session, json_t *records)
{
    for (size_t i = 0; i < session->count; i++) {
        if (session->runs[i].status == STATUS_OK) {
            announce(&session->runs[i].kernel);
            predict_analysis(session, &session->runs[i].kernel, json_array_get(records, i),
                             &(Error){0});
        }
    }
}

// A long side keeps its remainder, so that the smaller problem has the same ragged edges.
static int64_t shorten(int64_t side, int64_t unit)
{
    return side < 2 * unit ? side : unit + side % unit;
}

// The first members that have a product.
static const Group *smaller_group(const Group *group)
{
    Member members[CHECKED_MEMBERS];
    size_t count = 0;
    for (const Member *member = group->members;
         member < group->members + group->count && count < CHECKED_MEMBERS; member++) {
        members[count] = (Member){(int)shorten(member->m, CHECKED_MEMBER_SIDE),
                                  (int)shorten(member->n, CHECKED_MEMBER_SIDE),
                                  (int)shorten(member->k, CHECKED_MEMBER_SIDE)};
        count += member->m > 0 && member->n > 0 && member->k > 0;
    }
    AUTO_FREE char *name = text_format("%s-shortened", group->name);
    return group_make(name, members, count);
}

Gemm predict_smaller_gemm(Gemm gemm)
{
    if (gemm.group != NULL) {
        return gemm_of_group(gemm, smaller_group(gemm.group));
    }
    gemm.m = shorten(gemm.m, CHECKED_SIDE);
    gemm.n = shorten(gemm.n, CHECKED_SIDE);
    gemm.k = shorten(gemm.k, CHECKED_SIDE);
    return gemm;
}

static Status check_smaller(Session *session, const Kernel *kernel, json_t *record, Error *error)
{
    const Gemm gemm = predict_smaller_gemm(record_gemm(record));
    AUTO_FREE char *shape = gemm_describe(&gemm);
    json_auto_t *result = NULL;
    const Status status = session_run(session, job_check, kernel, &gemm, &result, error);
    if (status == STATUS_OK) {
        json_object_update(record, result);
        field_set_text(json_object_get(record, "check"), "on_cpu_at", shape);
    } else if (status == STATUS_WRONG) {
        error_prefix(error, "checked on the CPU at %s", shape);
        return status;
    } else {
        profile_warn(record, "not checked at %s: %s", shape, error->message);
    }
    return STATUS_OK;
}

static void predict_sizes(Session *session, const Kernel *kernel, const Sizes *sizes,
                          json_t *record)
{
    Subject subject = subject_of(session, kernel, record_gemm(record));
    json_t *points = json_array();
    Error error;
    for (size_t i = 0; i < sizes->count; i++) {
        subject.gemm.m = subject.gemm.n = subject.gemm.k = sizes->sides[i];
        json_auto_t *analysis = json_object();
        if (analyze_quickly(&subject, analysis, &error) == STATUS_OK) {
            json_array_append_new(points,
                                  json_pack("{s:I, s:O}", "side", (json_int_t)sizes->sides[i],
                                            "gflops", field_get(analysis, "predicted_gflops")));
        } else {
            profile_warn(record, "not predicted at side %lld: %s", (long long)sizes->sides[i],
                         error.message);
        }
    }
    json_object_set_new(record, "sizes", points);
}

static Status predict_one(Session *session, const Kernel *kernel, const Sizes *sizes,
                          json_t *record, Error *error)
{
    announce(kernel);
    TRY(predict_analysis(session, kernel, record, error));
    TRY(check_smaller(session, kernel, record, error));
    if (!kernel_takes_groups(kernel)) {
        predict_sizes(session, kernel, sizes, record);
    }
    return STATUS_OK;
}

// A stage that was added for comparison may not take the problem.
static Status check_predictable(const Session *session, const Kernel *kernel, const Gemm *gemm,
                                Error *error)
{
    TRY(kernel_check_on_cpu(kernel, error));
    const Gemm own = kernel_gemm(kernel, gemm);
    return executable_plan(kernel, &own, &session->gpu, &(Plan){0}, error);
}

// Skips what cannot be predicted, unless that leaves nothing of what was asked for.
static Status skip_unpredictable(Session *session, const Gemm *gemm, Error *error)
{
    bool any_left = false;
    for (KernelRun *kernel_run = session->runs; kernel_run < session->runs + session->count;
         kernel_run++) {
        if (!kernel_run->is_skipped && check_predictable(session, &kernel_run->kernel, gemm,
                                                         &kernel_run->error) != STATUS_OK) {
            kernel_run->is_skipped = true;
            kernel_run->status = STATUS_MACHINE;
        }
        any_left |= kernel_run->is_named && !kernel_run->is_skipped;
    }
    const KernelRun *first = &session->runs[0];
    return any_left
               ? STATUS_OK
               : FAIL(error, STATUS_MACHINE, "%s cannot be predicted: %s%s", first->kernel.name,
                      first->error.message,
                      first->kernel.file != NULL ? ". `gemmlab analyze` gives its resources" : "");
}

Status predict_records(Session *session, const Gemm *gemm, const Sizes *sizes,
                       const json_t *command, json_t **records, Error *error)
{
    *records = json_array();
    TRY(skip_unpredictable(session, gemm, error));
    for (size_t i = 0; i < session->count; i++) {
        KernelRun *kernel_run = &session->runs[i];
        json_t *record = profile_start_record(session, &kernel_run->kernel, gemm, command);
        json_object_set_new(record, "predicted", json_true());
        json_object_del(json_object_get(record, "conditions"), "cache");
        json_object_del(json_object_get(record, "conditions"), "time_limit_s");
        json_array_append_new(*records, record);
        if (kernel_run->is_skipped) {
            field_set_text(record, "skipped", kernel_run->error.message);
            continue;
        }
        kernel_run->status =
            predict_one(session, &kernel_run->kernel, sizes, record, &kernel_run->error);
        if (kernel_run->status != STATUS_OK && kernel_run->status != STATUS_WRONG) {
            *error = kernel_run->error;
            error_prefix(error, "%s", kernel_run->kernel.name);
            return kernel_run->status;
        }
    }
    return STATUS_OK;
}
