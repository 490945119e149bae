#include "profiler/edge_cases.h"

#include "core/field.h"
#include "core/memory.h"

// Round shapes come first: many kernels handle nothing else, and fault on the rest.
static const struct {
    int64_t m, n, k;
    float alpha, beta;
    Layout layout;
} CASES[EDGE_CASES_MOST] = {
    {256, 512, 64, 1, 0, {0}},
    {512, 256, 192, -1.5F, 3, {0}},
    {1, 1, 1, 1, 0, {0}},
    {3, 3, 3, 2, 1, {0}},
    {2, 4, 3, 1, 0, {0}},
    {9, 9, 9, 0, 0.5F, {0}},
    {35, 79, 19, 0.5F, -2, {0}},
    {3, 3, 431, 1, 0, {0}},
    {100, 100, 100, 1, 1, {0}},
    {260, 516, 72, 1, 0, {0}},
    {257, 259, 71, -1, 3, {0}},
    {300, 260, 8, 1, 1, {0}},
    {30000, 64, 64, 1, 0, {0}},
    {8, 9000, 8, 1, 0, {0}},
    {16, 16, 4300, 1, 0, {0}},
    {132, 264, 100, 1, 0, {true, false, 4, 0, false}},
    {131, 70, 45, 2, -1, {false, true, 3, 1, false}},
    {64, 36, 1030, 1, 1, {true, true, 0, 2, false}},
    {5, 520, 2100, -1, 0, {false, true, 0, 0, false}},
};

static const Member RAGGED[] = {{35, 79, 19}, {1, 1, 1},     {260, 132, 72}, {3, 3, 431},
                                {64, 64, 32}, {131, 70, 45}, {5, 520, 100}};
static const Member HOLLOW[] = {{0, 8, 8}, {40, 40, 0}, {20, 36, 33}, {16, 0, 16},
                                {0, 0, 0}, {130, 4, 7}, {9, 0, 0}};
static const Group GROUPS[] = {{"ragged", RAGGED, COUNT(RAGGED), 0},
                               {"hollow", HOLLOW, COUNT(HOLLOW), 0}};
static const Gemm GROUPED[] = {
    {.alpha = 1, .group = &GROUPS[0]},
    {.alpha = 1, .group = &GROUPS[1]},
    {.alpha = -1.5F, .beta = 3, .layout = {.padding = 3, .offset = 1}, .group = &GROUPS[1]},
    {.alpha = 2, .beta = -1, .layout = {true, true, 4, 0, false}, .group = &GROUPS[0]},
};

// False if what is special about the case is nothing that the kernel can be told of.
static bool adapt(const Kernel *kernel, Gemm *gemm)
{
    const KernelFile *file = kernel->file;
    if (kernel->kind == KERNEL_CUBLAS || kernel_has_planner(kernel)) {
        return true;
    }
    const bool is_plain = gemm_is_plain(gemm);
    const int64_t padding = gemm->layout.padding;
    gemm->layout = (Layout){.padding = padding};
    gemm->alpha = kernel_file_uses(file, "alpha") ? gemm->alpha : 1;
    gemm->beta = kernel_file_uses(file, "beta") ? gemm->beta : 0;
    *gemm = kernel_gemm(kernel, gemm);
    return is_plain || (padding > 0 && kernel_check_gemm(kernel, gemm, &(Error){0}) == STATUS_OK);
}

size_t edge_cases_list(const Kernel *kernel, Types types, Gemm gemms[EDGE_CASES_MOST])
{
    size_t count = 0;
    if (kernel_takes_groups(kernel)) {
        for (; count < COUNT(GROUPED); count++) {
            gemms[count] = gemm_of_group(GROUPED[count], GROUPED[count].group);
        }
        return count;
    }
    for (size_t i = 0; i < COUNT(CASES); i++) {
        Gemm own = {CASES[i].m,    CASES[i].n,      CASES[i].k, CASES[i].alpha,
                    CASES[i].beta, CASES[i].layout, NULL,       types};
        if (adapt(kernel, &own)) {
            gemms[count++] = own;
        }
    }
    return count;
}

Status edge_cases_check(Session *session, const Kernel *kernel, const Gemm *gemms, size_t count,
                        bool quick, json_t *outcomes, Error *error)
{
    static const char *const VERDICTS[] = {
        [STATUS_OK] = "right", [STATUS_WRONG] = "wrong", [STATUS_REFUSED] = "refused"};
    call_compile_ahead(kernel, gemms, count, &session->gpu);
    for (const Gemm *gemm = gemms; gemm < gemms + count; gemm++) {
        json_auto_t *result = NULL;
        const Status status = session_check_strictly(session, kernel, gemm, &result, error);
        // What the CPU executor cannot run is refused as a whole, unlike a problem against a rule.
        const bool stopped = status != STATUS_OK && error->kind != ERROR_PLAIN;
        if (status == STATUS_MACHINE || (status == STATUS_REFUSED && stopped)) {
            return status;
        }
        json_t *outcome = gemm_to_json(gemm);
        field_set_text(outcome, "verdict", VERDICTS[status]);
        if (status == STATUS_OK) {
            field_set_number(outcome, "error", field_number(result, "check.error"));
            json_object_set(outcome, "fingerprint", field_get(result, "check.fingerprint"));
        } else {
            field_set_text(outcome, "message", error->message);
        }
        json_object_set(outcome, "warnings", field_get(result, "check.warnings"));
        static const char *const OF_A_FAULT[] = {"hints", "map", "reads_c"};
        for (size_t i = 0; i < COUNT(OF_A_FAULT); i++) {
            json_object_set(outcome, OF_A_FAULT[i], json_object_get(result, OF_A_FAULT[i]));
        }
        json_object_set_new(outcome, "hung",
                            stopped && error->kind == ERROR_HANG ? json_true() : NULL);
        json_array_append_new(outcomes, outcome);
        if (stopped && (quick || error->kind == ERROR_HANG)) {
            break;
        }
    }
    return STATUS_OK;
}

char *edge_cases_describe(const json_t *outcome)
{
    const Gemm gemm = gemm_from_json(outcome);
    return gemm_describe(&gemm);
}
