#include "profiler/predict.h"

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

// What each of a group's schedulers costs where it multiplies nothing.
static Status describe_scheduling(Session *session, const Kernel *kernel, const Gemm *gemm,
                                  json_t *analysis, Error *error)
{
    AUTO_FREE Kernel *walker = memory_zeroed(1, sizeof *walker);
    *walker = *kernel;
    walker->only_walks = true;
    json_t *rows = json_array();
    json_object_set_new(analysis, "scheduling", rows);
    for (walker->scheduler = SCHEDULER_DEVICE; walker->scheduler <= SCHEDULER_HOST;
         walker->scheduler++) {
        json_auto_t *result = NULL;
        TRY(session_analyze(session, job_analyze_quickly, walker, gemm, &result, error));
        const json_t *walk = json_object_get(result, "static");
        json_array_append_new(rows, json_pack("{s:O, s:O, s:O, s:O, s:O}", "scheduler",
                                              field_get(walk, "plan.scheduler"), "table_bytes",
                                              field_get(walk, "plan.workspace_bytes"), "uploads",
                                              field_get(walk, "plan.uploads"), "instructions",
                                              field_get(walk, "metrics.instructions"), "walk_ns",
                                              field_get(walk, "predicted_time_ns")));
    }
    return STATUS_OK;
}

Status predict_analysis(Session *session, const Kernel *kernel, json_t *record, Error *error)
{
    const Gemm gemm = record_gemm(record);
    json_auto_t *result = NULL;
    Status status = session_analyze(session, job_analyze, kernel, &gemm, &result, error);
    json_t *analysis = json_object_get(result, "static");
    if (status == STATUS_OK && kernel_takes_groups(kernel)) {
        status = describe_scheduling(session, kernel, &gemm, analysis, error);
    }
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

static Gemm smaller_gemm(Gemm gemm, int64_t side)
{
    if (gemm.group != NULL) {
        return gemm_of_group(gemm, smaller_group(gemm.group));
    }
    gemm.m = shorten(gemm.m, side);
    gemm.n = shorten(gemm.n, side);
    gemm.k = shorten(gemm.k, side);
    return gemm;
}

static bool is_same_shape(const Gemm *one, const Gemm *other)
{
    return one->m == other->m && one->n == other->n && one->k == other->k;
}

// A kernel's rules may ask for larger tiles than the smallest problem has. So may host code that
// states no rules, and so it has a second chance.
Status predict_check_smaller(Session *session, const Kernel *kernel, const Gemm *whole,
                             Gemm *checked, json_t **result, Error *error)
{
    int chances = kernel->kind == KERNEL_HOST_CODE ? 2 : 1;
    for (int64_t side = CHECKED_SIDE;; side *= 2) {
        *checked = smaller_gemm(*whole, side);
        const bool is_last = whole->group != NULL || is_same_shape(checked, whole);
        if (!is_last && call_plan(kernel, checked, &session->gpu, &(Plan){0}, error) != STATUS_OK) {
            continue;
        }
        json_decref(*result);
        *result = NULL;
        const Status status = session_check(session, kernel, checked, result, error);
        if (status != STATUS_WRONG || is_last || --chances == 0 || side > CHECKED_SIDE ||
            error->kind == ERROR_HANG) {
            return status;
        }
    }
}

static Status check_smaller(Session *session, const Kernel *kernel, json_t *record, Error *error)
{
    const Gemm whole = record_gemm(record);
    Gemm checked;
    json_auto_t *result = NULL;
    const Status status = predict_check_smaller(session, kernel, &whole, &checked, &result, error);
    AUTO_FREE char *shape = gemm_describe(&checked);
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
    Gemm cube = record_gemm(record);
    json_t *points = json_array();
    Error error;
    for (size_t i = 0; i < sizes->count; i++) {
        cube.m = cube.n = cube.k = sizes->sides[i];
        json_auto_t *result = NULL;
        if (session_analyze(session, job_analyze_quickly, kernel, &cube, &result, &error) ==
            STATUS_OK) {
            json_array_append_new(points, json_pack("{s:I, s:O}", "side",
                                                    (json_int_t)sizes->sides[i], "gflops",
                                                    field_get(result, "static.predicted_gflops")));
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
    return call_plan(kernel, &own, &session->gpu, &(Plan){0}, error);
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
    return any_left ? STATUS_OK
                    : FAIL(error, STATUS_MACHINE, "%s cannot be predicted: %s%s",
                           first->kernel.name, first->error.message,
                           first->kernel.kind != KERNEL_CUBLAS
                               ? ". `gemmlab analyze` gives its resources"
                               : "");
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
