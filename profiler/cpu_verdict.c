#include "profiler/cpu_verdict.h"

#include "core/field.h"
#include "core/record.h"
#include "core/text.h"
#include "profiler/jobs.h"
#include "profiler/profile.h"

static const double WHOLE_MULTIPLY_ADDS = 0x1p26;
// Of the launches before the sampled one, which all run whole.
static const double MOST_EARLIER_INSTRUCTIONS = 60e6;
static const double MOST_SLICE_MULTIPLY_ADDS = 0x1p29;
// Two levels of Strassen's method save less.
static const double LEAST_WRONG_SHORTFALL = 0.25;
enum {
    CHECKED_SIDE = 256,
    WIDEST_CHECKED_SIDE = 2048,
    CHECKED_MEMBER_SIDE = 64,
    CHECKED_MEMBERS = 40
};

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
    return one->group == other->group && one->m == other->m && one->n == other->n &&
           one->k == other->k;
}

// A kernel's rules may ask for larger tiles than the smallest problem has. So may host code that
// states no rules, and so it has a second chance.
static Status check_smaller(Session *session, const Kernel *kernel, const Gemm *whole,
                            Gemm *checked, json_t **result, Error *error)
{
    const bool is_cheap = whole->group == NULL && gemm_flops(whole) / 2 <= WHOLE_MULTIPLY_ADDS;
    for (int64_t side = CHECKED_SIDE;; side *= 2) {
        *checked = is_cheap ? *whole : smaller_gemm(*whole, side);
        const bool is_last = whole->group != NULL || is_same_shape(checked, whole);
        if (!is_last && call_plan(kernel, checked, &session->gpu, &(Plan){0}, error) != STATUS_OK) {
            continue;
        }
        json_decref(*result);
        *result = NULL;
        const Status status = session_check(session, kernel, checked, result, error);
        if (status != STATUS_WRONG || is_last || kernel->kind != KERNEL_HOST_CODE ||
            side > CHECKED_SIDE || error->kind == ERROR_HANG) {
            return status;
        }
    }
}

static Status check_sample(Session *session, const Kernel *kernel, const Gemm *gemm,
                           const json_t *analysis, json_t **result, Error *error)
{
    const json_t *rows = json_object_get(analysis, "launches");
    double launches = rows == NULL ? 1 : 0;
    double earlier_instructions = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        launches += field_number(row, "count");
        const bool is_sampled = i + 1 == json_array_size(rows) && field_number(row, "count") == 1;
        earlier_instructions += is_sampled ? 0 : field_number(row, "instructions");
    }
    if (gemm->group != NULL || earlier_instructions > MOST_EARLIER_INSTRUCTIONS) {
        return FAIL(error, STATUS_REFUSED, "%s",
                    gemm->group != NULL ? "it is a group"
                                        : "launches before its last do too much of the work");
    }
    return session_check_sample(session, kernel, gemm, (int64_t)launches, result, error);
}

// Where blocks cannot be sampled, each side in turn has its full length, and the others are short.
static Status check_slices(Session *session, const Kernel *kernel, const Gemm *whole,
                           const Gemm *smaller, json_t *record, Error *error)
{
    Gemm slices[] = {*smaller, *smaller, *smaller};
    slices[0].k = whole->k;
    slices[1].m = whole->m;
    slices[2].n = whole->n;
    AUTO_FREE char *right = NULL;
    for (const Gemm *slice = slices; slice < slices + COUNT(slices); slice++) {
        if (is_same_shape(slice, smaller) || gemm_flops(slice) / 2 > MOST_SLICE_MULTIPLY_ADDS) {
            continue;
        }
        json_auto_t *result = NULL;
        AUTO_FREE char *shape = gemm_describe(slice);
        const Status status = session_check(session, kernel, slice, &result, error);
        if (status == STATUS_WRONG) {
            profile_add_hints(result, error);
            error_prefix(error, "checked on the CPU at %s", shape);
            return status;
        }
        if (status == STATUS_OK) {
            text_join(&right, "; ", "%s", shape);
        }
    }
    if (right != NULL) {
        profile_warn(record, "they were checked, and are right, at %s", right);
    }
    return STATUS_OK;
}

// A launcher may choose its kernel by the shape.
static bool ran_other_kernels(const json_t *smaller, const json_t *sampled)
{
    const json_t *names = field_get(smaller, "kernels");
    return json_array_size(names) > 0 &&
           !field_holds(field_get(sampled, "kernels"),
                        json_array_get(names, json_array_size(names) - 1));
}

// Host code that states no rules may order its tiles in large groups, and so take only a large C.
static bool is_right_when_wider(Session *session, const Kernel *kernel, const Gemm *whole,
                                const Gemm *smaller)
{
    Gemm wider = smaller_gemm(*whole, WIDEST_CHECKED_SIDE);
    wider.k = smaller->k;
    json_auto_t *result = NULL;
    return kernel->kind == KERNEL_HOST_CODE && !is_same_shape(&wider, smaller) &&
           session_check(session, kernel, &wider, &result, &(Error){0}) == STATUS_OK;
}

static Status check_work(const json_t *analysis, json_t *record, Error *error)
{
    const double missing = field_number(analysis, "missing_multiply_adds");
    if (missing > 0) {
        error_write(error, "it does only %.0f%% of the M x N x K multiply-adds",
                    100 * (1 - missing));
        if (missing < LEAST_WRONG_SHORTFALL) {
            profile_warn(record, "%s", error->message);
        }
    }
    return missing >= LEAST_WRONG_SHORTFALL ? STATUS_WRONG : STATUS_OK;
}

Status cpu_verdict_make(Session *session, const Kernel *kernel, const Gemm *gemm,
                        const json_t *analysis, json_t *record, Error *error)
{
    Gemm checked;
    json_auto_t *smaller = NULL;
    json_auto_t *sampled = NULL;
    Error of_smaller;
    const Status status = check_smaller(session, kernel, gemm, &checked, &smaller, &of_smaller);
    AUTO_FREE char *shape = gemm_describe(&checked);
    const bool is_whole = is_same_shape(&checked, gemm) && status != STATUS_REFUSED;
    Status of_sample = STATUS_REFUSED;
    // The stages are held to more than this by their tests.
    if (!is_whole && kernel->stage == KERNEL_NO_STAGE &&
        (status != STATUS_WRONG || kernel->kind == KERNEL_HOST_CODE)) {
        of_sample = check_sample(session, kernel, gemm, analysis, &sampled, error);
        if (of_sample == STATUS_REFUSED) {
            profile_warn(record, "its values were not checked at this shape: %s", error->message);
            TRY(status == STATUS_OK && gemm->group == NULL
                    ? check_slices(session, kernel, gemm, &checked, record, error)
                    : STATUS_OK);
        } else if (of_sample != STATUS_OK && status != STATUS_WRONG) {
            error_prefix(error, "checked on the CPU in a sample of its blocks");
            return of_sample;
        }
    }
    if (status == STATUS_WRONG &&
        !(of_sample == STATUS_OK && (ran_other_kernels(smaller, sampled) ||
                                     is_right_when_wider(session, kernel, gemm, &checked)))) {
        *error = of_smaller;
        profile_add_hints(smaller, error);
        error_prefix(
            error,
            of_sample == STATUS_OK
                ? "checked on the CPU at %s (if it does not take that shape, say so with --require)"
                : "checked on the CPU at %s",
            shape);
        return status;
    }
    if (status == STATUS_OK) {
        json_object_set(record, "check", json_object_get(smaller, "check"));
        field_set_text(json_object_get(record, "check"), "on_cpu_at", shape);
        json_array_extend(json_object_get(record, "warnings"),
                          field_get(smaller, "check.warnings"));
    } else {
        profile_warn(record, "%s at %s: %s", status == STATUS_WRONG ? "wrong" : "not checked whole",
                     shape, of_smaller.message);
    }
    json_object_set(record, "sampled_check",
                    of_sample == STATUS_OK ? field_get(sampled, "sample") : NULL);
    return check_work(analysis, record, error);
}

Status cpu_verdict_find_fault(Session *session, const Kernel *kernel, const json_t *record,
                              Error *error)
{
    const Gemm gemm = record_gemm(record);
    json_auto_t *findings = json_pack("{s:[]}", "warnings");
    const Method method = session->method;
    session->on_cpu = true;
    session->method.shows_output = false;
    const Status status =
        cpu_verdict_make(session, kernel, &gemm, field_get(record, "static"), findings, error);
    session->on_cpu = false;
    session->method = method;
    if (status != STATUS_WRONG || error->kind != ERROR_FAULT) {
        return STATUS_OK;
    }
    error_prefix(error, "its values were right on the GPU, but by luck");
    return STATUS_WRONG;
}
