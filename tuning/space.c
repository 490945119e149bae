#include "tuning/space.h"

#include "capture/call.h"
#include "core/field.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LAUNCH_FEATURES = 4,
    MOST_THREAD_REGISTERS = 255
};

static const Symbol *held_value(const SearchSpace *space, const Directive *param)
{
    for (size_t i = 0; i < space->held->count; i++) {
        if (text_equal(space->held->values[i].name, space->file->symbols[param->symbol].name)) {
            return &space->held->values[i];
        }
    }
    return NULL;
}

static void decode(const SearchSpace *space, int64_t code, Configuration *configuration)
{
    const KernelFile *file = space->file;
    for (const Directive *param = file->directives;
         param < file->directives + file->directive_count; param++) {
        if (param->kind == DIRECTIVE_PARAM) {
            const Symbol *held = held_value(space, param);
            const int64_t choices = held != NULL ? 1 : (int64_t)param->choice_count;
            configuration->symbols[param->symbol].value =
                held != NULL ? held->value : param->choices[code % choices];
            code /= choices;
        }
    }
}

static Status count_combinations(const SearchSpace *space, int64_t *combinations, Error *error)
{
    const KernelFile *file = space->file;
    if (file == NULL || kernel_file_find(file, DIRECTIVE_PARAM) == NULL) {
        return FAIL(
            error, STATUS_REFUSED,
            "it has no parameter to tune. Give one with --param 'TILE 16 in 8 16 32', or in "
            "the file:\n  // gemmlab: param TILE 16 in 8 16 32");
    }
    double product = 1;
    for (const Directive *param = file->directives;
         param < file->directives + file->directive_count; param++) {
        if (param->kind == DIRECTIVE_PARAM) {
            const Symbol *held = held_value(space, param);
            TRY(held != NULL ? configuration_check_setting(param, held, error) : STATUS_OK);
            product *= held != NULL ? 1 : (double)param->choice_count;
        }
    }
    if (product > SPACE_MOST_CONFIGURATIONS) {
        return FAIL(error, STATUS_REFUSED,
                    "its parameters have %.7g combinations, and the limit is %d: hold some with "
                    "--set, or list fewer values",
                    product, SPACE_MOST_CONFIGURATIONS);
    }
    *combinations = (int64_t)product;
    return STATUS_OK;
}

static Status screen(Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Launch *launch,
                     Obstacle *obstacle, Error *error)
{
    TRY(configuration_screen(&kernel->configuration, gemm, gpu, launch, obstacle, error));
    if (kernel_has_planner(kernel)) {
        Plan plan;
        *obstacle = (Obstacle){.limit = "shared memory or the grid, for every plan"};
        TRY(call_plan(kernel, gemm, gpu, &plan, error));
        *launch = plan.steps[plan.main_step].launch;
    }
    return STATUS_OK;
}

// True if an earlier configuration agrees with it in all that the `distinct` line names.
static bool is_twin(const Configuration *configuration, const Directive *distinct, json_t *seen)
{
    if (distinct == NULL) {
        return false;
    }
    AUTO_FREE char *key = NULL;
    for (size_t i = 0; i < configuration->file->symbol_count; i++) {
        if (distinct->names[i]) {
            text_join(&key, " ", "%" PRId64, configuration->symbols[i].value);
        }
    }
    const bool is_known = json_object_get(seen, key) != NULL;
    json_object_set_new(seen, key, json_true());
    return is_known;
}

static void add_candidate(SearchSpace *space, int64_t code, const Configuration *configuration,
                          const Gemm *gemm, const Launch *launch)
{
    const double threads = (double)launch_threads(launch);
    const double blocks = (double)launch->grid[0] * (double)(launch->grid[1] * launch->grid[2]);
    // Host code's launches are not known before it runs.
    const double elements =
        threads > 0 ? (double)gemm->m * (double)gemm->n / (threads * blocks) : 0;
    space->candidates = memory_grow(space->candidates, space->count, sizeof(Candidate));
    space->features =
        memory_grow(space->features, space->count, space->feature_count * sizeof(float));
    float *feature = &space->features[space->count * space->feature_count];
    for (size_t i = KERNEL_FILE_SHAPE_SYMBOLS; i < space->file->symbol_count; i++) {
        *feature++ = (float)configuration->symbols[i].value;
    }
    const double of_launch[LAUNCH_FEATURES] = {threads, blocks, elements,
                                               (double)launch->dynamic_shared_bytes};
    for (size_t i = 0; i < LAUNCH_FEATURES; i++) {
        *feature++ = (float)of_launch[i];
    }
    space->candidates[space->count++] = (Candidate){code, elements > MOST_THREAD_REGISTERS};
}

// Each configuration is counted against the first thing that refuses it.
static json_t *describe_removals(const KernelFile *file, const int64_t by_line[], json_t *by_limit)
{
    json_t *removed = json_array();
    for (size_t i = 0; i < file->directive_count; i++) {
        const Directive *rule = &file->directives[i];
        if (rule->kind == DIRECTIVE_REQUIRE || by_line[i] > 0) {
            const char *reason =
                rule->kind == DIRECTIVE_REQUIRE ? rule->reason : "it divides by zero or overflows";
            json_array_append_new(removed,
                                  json_pack("{s:i, s:o, s:I}", "line", rule->line, "by",
                                            field_string(reason), "count", (json_int_t)by_line[i]));
        }
    }
    const char *limit = NULL;
    json_t *count = NULL;
    json_object_foreach(by_limit, limit, count) {
        json_array_append_new(removed, json_pack("{s:s, s:O}", "by", limit, "count", count));
    }
    return removed;
}

Status space_make(const KernelFile *file, const Settings *held, const Gemm *gemm, const Gpu *gpu,
                  Shard shard, SearchSpace *space, Error *error)
{
    *space = (SearchSpace){.file = file, .held = held};
    int64_t combinations = 0;
    TRY(count_combinations(space, &combinations, error));
    space->feature_count = file->symbol_count - KERNEL_FILE_SHAPE_SYMBOLS + LAUNCH_FEATURES;
    AUTO_FREE Kernel *kernel = memory_zeroed(1, sizeof *kernel);
    kernel->file = (KernelFile *)file;
    kernel->kind = kernel_kind_of(file);
    configuration_make(file, &(Settings){0}, &kernel->configuration, error);

    int64_t by_line[KERNEL_FILE_MAX_DIRECTIVES] = {0};
    json_auto_t *by_limit = json_object();
    json_auto_t *seen = json_object();
    const Directive *distinct = kernel_file_find(file, DIRECTIVE_DISTINCT);
    json_int_t allowed = 0;
    json_int_t twins = 0;
    json_int_t fitting = 0;
    for (int64_t code = 0; code < combinations; code++) {
        Launch launch;
        Obstacle obstacle = {0};
        decode(space, code, &kernel->configuration);
        const bool fits = screen(kernel, gemm, gpu, &launch, &obstacle, error) == STATUS_OK;
        allowed += fits || obstacle.directive == NULL;
        if (fits && is_twin(&kernel->configuration, distinct, seen)) {
            twins++;
        } else if (fits && fitting++ % shard.count == shard.index - 1) {
            add_candidate(space, code, &kernel->configuration, gemm, &launch);
        } else if (!fits && obstacle.directive != NULL) {
            by_line[obstacle.directive - file->directives]++;
        } else if (!fits) {
            const json_int_t before = json_integer_value(json_object_get(by_limit, obstacle.limit));
            json_object_set_new(by_limit, obstacle.limit, json_integer(before + 1));
        }
    }
    error->message[0] = '\0';
    json_t *removed = describe_removals(file, by_line, by_limit);
    if (distinct != NULL) {
        json_array_append_new(removed, json_pack("{s:i, s:s, s:I, s:b}", "line", distinct->line,
                                                 "by", "the same kernel as another candidate",
                                                 "count", twins, "twins", true));
    }
    space->summary = json_pack("{s:I, s:I, s:I, s:o}", "configurations", (json_int_t)combinations,
                               "allowed", allowed, "candidates", fitting, "removed", removed);
    return STATUS_OK;
}

void space_free(SearchSpace *space)
{
    free(space->candidates);
    free(space->features);
    json_decref(space->summary);
}

json_t *space_parameters(const SearchSpace *space, size_t candidate)
{
    Configuration configuration;
    configuration_make(space->file, &(Settings){0}, &configuration, &(Error){0});
    decode(space, space->candidates[candidate].code, &configuration);
    return configuration_parameters(&configuration);
}

static int by_code(const void *left, const void *right)
{
    const Candidate *one = left;
    const Candidate *other = right;
    return (one->code > other->code) - (one->code < other->code);
}

bool space_find(const SearchSpace *space, const json_t *parameters, size_t *candidate)
{
    const KernelFile *file = space->file;
    Candidate wanted = {0};
    for (size_t i = file->directive_count; i-- > 0;) {
        const Directive *param = &file->directives[i];
        if (param->kind != DIRECTIVE_PARAM) {
            continue;
        }
        const Symbol *held = held_value(space, param);
        const int64_t *choices = held != NULL ? &held->value : param->choices;
        const int64_t count = held != NULL ? 1 : (int64_t)param->choice_count;
        const double value = field_number(parameters, file->symbols[param->symbol].name);
        int64_t choice = 0;
        while (choice < count && (double)choices[choice] != value) {
            choice++;
        }
        if (choice == count) {
            return false;
        }
        wanted.code = wanted.code * count + choice;
    }
    const Candidate *found =
        space->count > 0 ? bsearch(&wanted, space->candidates, space->count, sizeof wanted, by_code)
                         : NULL;
    *candidate = found != NULL ? (size_t)(found - space->candidates) : 0;
    return found != NULL;
}

Status space_configure(Kernel *kernel, json_t *parameters, Error *error)
{
    AUTO_FREE char *pairs = field_pairs(parameters, ",");
    AUTO_FREE Settings *settings = memory_zeroed(1, sizeof *settings);
    TRY(configuration_parse_settings(pairs, settings, error));
    return configuration_make(kernel->file, settings, &kernel->configuration, error);
}
