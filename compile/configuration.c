#include "compile/configuration.h"

#include "core/field.h"
#include "core/text.h"

#include <inttypes.h>
#include <string.h>

static Status parse_setting(char *item, Settings *settings, Error *error)
{
    char *value = item;
    const char *name = text_trim(strsep(&value, "="));
    Symbol setting = {0};
    if (value == NULL || *name == '\0' || expression_name_length(name) != strlen(name) ||
        strlen(name) >= sizeof setting.name ||
        !text_to_integer(text_trim(value), INT32_MIN, INT32_MAX, &setting.value)) {
        return FAIL(error, STATUS_REFUSED, "expected NAME=NUMBER pairs, as in BM=128,BK=16");
    }
    for (size_t i = 0; i < settings->count; i++) {
        if (text_equal(settings->values[i].name, name)) {
            return FAIL(error, STATUS_REFUSED, "%s is set twice", name);
        }
    }
    if (settings->count == COUNT(settings->values)) {
        return FAIL(error, STATUS_REFUSED, "at most %zu parameters can be set", settings->count);
    }
    TEXT_COPY(setting.name, name);
    settings->values[settings->count++] = setting;
    return STATUS_OK;
}

Status configuration_parse_settings(const char *text, Settings *settings, Error *error)
{
    AUTO_FREE char *copy = text_format("%s", text);
    for (char *rest = copy; rest != NULL;) {
        char *item = text_trim(strsep(&rest, ","));
        if (*item != '\0' && parse_setting(item, settings, error) != STATUS_OK) {
            error_prefix(error, "'%s'", text);
            return STATUS_REFUSED;
        }
    }
    return STATUS_OK;
}

const Directive *configuration_find_param(const KernelFile *file, const char *name)
{
    for (size_t i = 0; i < file->directive_count; i++) {
        const Directive *directive = &file->directives[i];
        if (directive->kind == DIRECTIVE_PARAM &&
            text_equal(file->symbols[directive->symbol].name, name)) {
            return directive;
        }
    }
    return NULL;
}

static Status evaluate(const Configuration *configuration, const Directive *directive,
                       const char **text, int64_t *value, Error *error)
{
    const Scope scope = {configuration->symbols, configuration->file->symbol_count};
    const Status status = expression_evaluate(text, scope, value, error);
    if (status != STATUS_OK) {
        error_prefix(error, "line %d", directive->line);
    }
    return status;
}

// Computes the `let` lines and tests the `require` lines, in order, that do or do not need a shape.
static Status apply_rules(Configuration *configuration, bool with_shape, Obstacle *obstacle,
                          Error *error)
{
    const KernelFile *file = configuration->file;
    for (size_t i = 0; i < file->directive_count; i++) {
        const Directive *rule = &file->directives[i];
        if (rule->needs_shape != with_shape ||
            (rule->kind != DIRECTIVE_LET && rule->kind != DIRECTIVE_REQUIRE)) {
            continue;
        }
        const char *end = rule->text;
        *obstacle = (Obstacle){.directive = rule};
        int64_t value = 0;
        TRY(evaluate(configuration, rule, &end, &value, error));
        if (rule->kind == DIRECTIVE_LET) {
            configuration->symbols[rule->symbol].value = value;
        } else if (value == 0) {
            AUTO_FREE char *test = text_format("%.*s", (int)(end - rule->text), rule->text);
            return FAIL(error, STATUS_REFUSED, "the rule on line %d is broken: %s (%s)", rule->line,
                        rule->reason, text_trim(test));
        }
    }
    return STATUS_OK;
}

Status configuration_check_setting(const Directive *param, const Symbol *setting, Error *error)
{
    if (kernel_file_allows(param, setting->value)) {
        return STATUS_OK;
    }
    AUTO_FREE char *choices = NULL;
    for (size_t choice = 0; choice < param->choice_count; choice++) {
        text_join(&choices, ", ", "%" PRId64, param->choices[choice]);
    }
    return FAIL(error, STATUS_REFUSED, "%s cannot be %" PRId64 ": line %d allows %s", setting->name,
                setting->value, param->line, choices);
}

Status configuration_make(const KernelFile *file, const Settings *settings,
                          Configuration *configuration, Error *error)
{
    configuration->file = file;
    memcpy(configuration->symbols, file->symbols, sizeof file->symbols);
    for (size_t i = 0; i < settings->count; i++) {
        const Symbol *setting = &settings->values[i];
        const Directive *param = configuration_find_param(file, setting->name);
        if (param == NULL) {
            continue;
        }
        TRY(configuration_check_setting(param, setting, error));
        configuration->symbols[param->symbol].value = setting->value;
    }
    return apply_rules(configuration, false, &(Obstacle){0}, error);
}

static Status evaluate_extents(const Configuration *configuration, DirectiveKind kind,
                               const int64_t limits[3], int64_t extents[3], Error *error)
{
    const Directive *directive = kernel_file_find(configuration->file, kind);
    const char *text = directive->text;
    for (int axis = 0; axis < 3; axis++) {
        extents[axis] = 1;
        if (*text != '\0') {
            TRY(evaluate(configuration, directive, &text, &extents[axis], error));
            text += *text == ',';
        }
        if (extents[axis] < 1 || extents[axis] > limits[axis]) {
            return FAIL(error, STATUS_REFUSED,
                        "line %d: the %s's %c extent is %" PRId64 ", and CUDA allows 1 to %" PRId64,
                        directive->line, kind == DIRECTIVE_GRID ? "grid" : "block", "xyz"[axis],
                        extents[axis], limits[axis]);
        }
    }
    return STATUS_OK;
}

static int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static Status check_limits(const Launch *launch, const Gpu *gpu, const Resources *resources,
                           Obstacle *obstacle, Error *error)
{
    const int64_t threads = launch_threads(launch);
    obstacle->limit = "the threads of a block";
    if (threads > GPU_MAX_BLOCK_THREADS) {
        return FAIL(error, STATUS_REFUSED, "a block has %" PRId64 " threads, and CUDA allows %d",
                    threads, GPU_MAX_BLOCK_THREADS);
    }
    if (resources->max_threads > 0 && threads > resources->max_threads) {
        return FAIL(error, STATUS_REFUSED,
                    "a block has %" PRId64 " threads, and the kernel's __launch_bounds__ allow %d",
                    threads, resources->max_threads);
    }
    // Registers are handed out eight at a time, to each of an SM's four schedulers alike.
    const int64_t registers =
        round_up(resources->registers, 8) * round_up(threads, INT64_C(4) * GPU_WARP_LANES);
    obstacle->limit = "the registers of an SM";
    if (registers > GPU_SM_REGISTERS) {
        return FAIL(error, STATUS_REFUSED,
                    "%" PRId64 " threads at %d registers need %" PRId64 " registers, and an SM has "
                    "%d: use fewer threads, or cap the registers with __launch_bounds__",
                    threads, resources->registers, registers, GPU_SM_REGISTERS);
    }
    obstacle->limit = "the shared memory of a block";
    if (launch->dynamic_shared_bytes < 0 ||
        launch->dynamic_shared_bytes > gpu->block_shared_bytes - resources->static_shared_bytes) {
        return FAIL(error, STATUS_REFUSED,
                    "a block asks for %.0f bytes of shared memory, and the %s allows 0 to %d",
                    (double)launch->dynamic_shared_bytes + resources->static_shared_bytes,
                    gpu->name, gpu->block_shared_bytes);
    }
    return STATUS_OK;
}

static Status plan_launch(Configuration *shaped, const Gemm *gemm, const Gpu *gpu,
                          const Resources *resources, Launch *launch, Obstacle *obstacle,
                          Error *error)
{
    static const int64_t BLOCK_LIMITS[3] = {1024, 1024, 64};
    static const int64_t GRID_LIMITS[3] = {INT32_MAX, 65535, 65535};

    shaped->symbols[0].value = gemm->m;
    shaped->symbols[1].value = gemm->n;
    shaped->symbols[2].value = gemm->k;
    TRY(apply_rules(shaped, true, obstacle, error));

    *launch = (Launch){0};
    if (shaped->file->planner != NULL) {
        return STATUS_OK;
    }
    *obstacle = (Obstacle){.limit = "the extents of a block"};
    TRY(evaluate_extents(shaped, DIRECTIVE_BLOCK, BLOCK_LIMITS, launch->block, error));
    obstacle->limit = "the extents of a grid";
    TRY(evaluate_extents(shaped, DIRECTIVE_GRID, GRID_LIMITS, launch->grid, error));
    const Directive *shared = kernel_file_find(shaped->file, DIRECTIVE_SHARED);
    if (shared != NULL) {
        const char *text = shared->text;
        obstacle->limit = "the shared memory of a block";
        TRY(evaluate(shaped, shared, &text, &launch->dynamic_shared_bytes, error));
    }
    return check_limits(launch, gpu, resources, obstacle, error);
}

Status configuration_plan(const Configuration *configuration, const Gemm *gemm, const Gpu *gpu,
                          const Resources *resources, Launch *launch, Error *error)
{
    Configuration shaped = *configuration;
    return plan_launch(&shaped, gemm, gpu, resources, launch, &(Obstacle){0}, error);
}

Status configuration_screen(Configuration *configuration, const Gemm *gemm, const Gpu *gpu,
                            Launch *launch, Obstacle *obstacle, Error *error)
{
    TRY(apply_rules(configuration, false, obstacle, error));
    return plan_launch(configuration, gemm, gpu, &(Resources){0}, launch, obstacle, error);
}

json_t *configuration_parameters(const Configuration *configuration)
{
    json_t *parameters = json_object();
    const KernelFile *file = configuration->file;
    for (size_t i = 0; i < file->directive_count; i++) {
        if (file->directives[i].kind == DIRECTIVE_PARAM) {
            const Symbol *symbol = &configuration->symbols[file->directives[i].symbol];
            field_set_number(parameters, symbol->name, (double)symbol->value);
        }
    }
    return parameters;
}

char *configuration_changes(const Configuration *configuration)
{
    char *changes = text_format("%s", "");
    const KernelFile *file = configuration->file;
    for (size_t i = 0; i < file->directive_count; i++) {
        const Directive *directive = &file->directives[i];
        const Symbol *symbol = &configuration->symbols[directive->symbol];
        if (directive->kind == DIRECTIVE_PARAM &&
            symbol->value != file->symbols[directive->symbol].value) {
            text_join(&changes, ",", "%s=%" PRId64, symbol->name, symbol->value);
        }
    }
    return changes;
}
