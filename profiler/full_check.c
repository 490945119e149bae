#include "profiler/full_check.h"

#include "core/field.h"
#include "core/text.h"
#include "profiler/domain.h"
#include "profiler/edge_cases.h"

static const double MOST_CPU_FLOPS = 0x1p29, MOST_GPU_FLOPS = 0x1p36;
static const double QUICK_CPU_FLOPS = 0x1p26;

static bool has_verdict(const json_t *outcome, const char *verdict)
{
    return text_equal(field_text(outcome, "verdict"), verdict);
}

size_t full_check_count(const json_t *outcomes, const char *verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        count += has_verdict(json_array_get(outcomes, i), verdict);
    }
    return count;
}

static void add_new_items(json_t *list, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (!field_holds(list, json_array_get(items, i))) {
            json_array_append(list, json_array_get(items, i));
        }
    }
}

static bool has_been_tried(const json_t *outcomes, const Gemm *gemm)
{
    AUTO_FREE char *wanted = gemm_describe(gemm);
    bool found = false;
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        AUTO_FREE char *tried = edge_cases_describe(json_array_get(outcomes, i));
        found |= text_equal(tried, wanted);
    }
    return found;
}

static bool has_hung(const json_t *outcomes)
{
    return field_has(json_array_get(outcomes, json_array_size(outcomes) - 1), "hung");
}

static Status check_inside(Session *session, const Kernel *kernel, const Domain *domain,
                           const Gemm *like, json_t *outcomes, Error *error)
{
    Gemm gemms[DOMAIN_MOST_GEMMS];
    const size_t count =
        domain_list_gemms(domain, kernel, like, &session->gpu,
                          session->on_cpu ? MOST_CPU_FLOPS : MOST_GPU_FLOPS, gemms);
    for (size_t i = 0; i < count && !has_hung(outcomes); i++) {
        TRY(has_been_tried(outcomes, &gemms[i])
                ? STATUS_OK
                : edge_cases_check(session, kernel, &gemms[i], 1, false, outcomes, error));
    }
    return STATUS_OK;
}

// Reading C is a fault of its own, which the summary names once.
static void sort_faults(const Domain *domain, json_t *outcomes)
{
    size_t index = 0;
    json_t *outcome = NULL;
    json_array_foreach(outcomes, index, outcome) {
        const Gemm gemm = gemm_from_json(outcome);
        if (has_verdict(outcome, "wrong")) {
            json_object_set_new(outcome, "in_domain",
                                json_boolean(domain_holds(domain, &gemm) &&
                                             !(domain->reads_c && field_has(outcome, "reads_c"))));
        }
    }
}

// That is a fault and no limit, so it gets a hint and no rule.
static void hint_at_swapped_sides(Session *session, const Kernel *kernel, const Gemm *like,
                                  json_t *outcomes)
{
    json_t *first = json_array_get(outcomes, 0);
    if (has_verdict(first, "wrong") && json_array_size(field_get(first, "hints")) == 0 &&
        domain_has_only_cubes(session, kernel, like)) {
        json_object_set_new(first, "hints",
                            json_pack("[s]", "It is right at 256x256x256, so two sides are "
                                             "probably confused, such as the grid's x and y."));
    }
}

static Status explore(Session *session, const Kernel *kernel, const Gemm *like, json_t *result,
                      Error *error)
{
    json_t *outcomes = json_object_get(result, "problems");
    Domain domain;
    if (full_check_count(outcomes, "refused") > 0 &&
        domain_of_rules(kernel, like, &session->gpu, &domain)) {
        TRY(check_inside(session, kernel, &domain, like, outcomes, error));
    }
    if (full_check_count(outcomes, "wrong") == 0 || has_hung(outcomes)) {
        return STATUS_OK;
    }
    bool is_found = false;
    TRY(domain_find(session, kernel, like, &domain, &is_found, error));
    if (is_found) {
        TRY(check_inside(session, kernel, &domain, like, outcomes, error));
        sort_faults(&domain, outcomes);
        json_object_set_new(result, "domain", domain_to_json(&domain));
    } else {
        hint_at_swapped_sides(session, kernel, like, outcomes);
    }
    return STATUS_OK;
}

static json_t *choose_for_hazards(const json_t *outcomes, double most_flops)
{
    json_t *chosen = NULL;
    double most = 0;
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        json_t *outcome = json_array_get(outcomes, i);
        const Gemm gemm = gemm_from_json(outcome);
        // One that is long along every side has several blocks, and several steps in each.
        const double size =
            fmin((double)gemm.k, fmin((double)gemm.m, (double)gemm.n)) + 1 / gemm_flops(&gemm);
        if ((has_verdict(outcome, "right") || field_has(outcome, "reads_c")) && size > most &&
            gemm_flops(&gemm) <= most_flops) {
            chosen = outcome;
            most = size;
        }
    }
    return chosen;
}

const json_t *full_check_find_hazards(Session *session, const Kernel *kernel, json_t *outcomes,
                                      json_t *warnings)
{
    Error *error = &(Error){0};
    json_t *quick = choose_for_hazards(outcomes, QUICK_CPU_FLOPS);
    json_t *outcome = quick != NULL ? quick : choose_for_hazards(outcomes, MOST_CPU_FLOPS);
    json_auto_t *result = NULL;
    Status status =
        FAIL(error, STATUS_REFUSED, "it is right on none that is small enough for the CPU");
    if (outcome != NULL) {
        const Gemm gemm = gemm_from_json(outcome);
        const bool shows_output = session->method.shows_output;
        session->on_cpu = true;
        session->method.shows_output = false;
        status = session_check(session, kernel, &gemm, &result, error);
        session->on_cpu = false;
        session->method.shows_output = shows_output;
    }
    add_new_items(warnings, field_get(result, "check.warnings"));
    if (status == STATUS_WRONG) {
        error_prefix(error, "its values were right on the GPU, but the CPU executor finds a fault");
        json_object_del(outcome, "reads_c");
        field_set_text(outcome, "verdict", "wrong");
        field_set_text(outcome, "message", error->message);
        json_object_set_new(outcome, "in_domain", json_true());
    } else if (status != STATUS_OK &&
               (outcome != NULL || full_check_count(outcomes, "wrong") == 0)) {
        error_prefix(error, "races and bad accesses were not looked for in a whole problem");
        json_array_append_new(warnings, field_string(error->message));
    }
    return status == STATUS_WRONG ? outcome : NULL;
}

Status full_check_run(Session *session, const Kernel *kernel, const Gemm *gemms, size_t count,
                      bool explores, json_t *result, Error *error)
{
    json_t *outcomes = json_array();
    json_t *warnings = json_array();
    json_auto_t *hints = json_array();
    json_object_set_new(result, "problems", outcomes);
    json_object_set_new(result, "warnings", warnings);
    TRY(edge_cases_check(session, kernel, gemms, count, false, outcomes, error));
    const bool is_users = kernel->stage == KERNEL_NO_STAGE;
    TRY(explores && is_users && !kernel_has_planner(kernel)
            ? explore(session, kernel, gemms, result, error)
            : STATUS_OK);
    if (is_users && !session->on_cpu) {
        full_check_find_hazards(session, kernel, outcomes, warnings);
    }
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        add_new_items(warnings, field_get(json_array_get(outcomes, i), "warnings"));
        add_new_items(hints, field_get(json_array_get(outcomes, i), "hints"));
    }
    json_object_set(result, "hints", full_check_count(outcomes, "wrong") > 0 ? hints : NULL);
    return STATUS_OK;
}
