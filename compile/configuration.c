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
        error_prefix(error, "%s", directive->origin);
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
            return FAIL(error, STATUS_REFUSED, "the rule %s %s is broken: %s (%s)",
                        rule->line > 0 ? "on" : "of", rule->origin, rule->reason, text_trim(test));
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
    return FAIL(error, STATUS_REFUSED, "%s cannot be %" PRId64 ": %s allows %s", setting->name,
                setting->value, param->origin, choices);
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
                               int64_t extents[3], Error *error)
{
    const Directive *directive = kernel_file_find(configuration->file, kind);
    const char *text = directive->text;
    for (int axis = 0; axis < 3; axis++) {
        extents[axis] = 1;
        if (*text != '\0') {
            TRY(evaluate(configuration, directive, &text, &extents[axis], error));
            text += *text == ',';
        }
    }
    return STATUS_OK;
}

static Status plan_launch(Configuration *shaped, const Gemm *gemm, const Gpu *gpu,
                          const Resources *resources, Launch *launch, Obstacle *obstacle,
                          Error *error)
{
    shaped->symbols[0].value = gemm->m;
    shaped->symbols[1].value = gemm->n;
    shaped->symbols[2].value = gemm->k;
    TRY(apply_rules(shaped, true, obstacle, error));

    *launch = (Launch){0};
    if (shaped->file->planner != NULL || shaped->file->call != NULL) {
        return STATUS_OK;
    }
    *obstacle = (Obstacle){.limit = "the extents of a block"};
    TRY(evaluate_extents(shaped, DIRECTIVE_BLOCK, launch->block, error));
    obstacle->limit = "the extents of a grid";
    TRY(evaluate_extents(shaped, DIRECTIVE_GRID, launch->grid, error));
    const Directive *shared = kernel_file_find(shaped->file, DIRECTIVE_SHARED);
    if (shared != NULL) {
        const char *text = shared->text;
        obstacle->limit = "the shared memory of a block";
        TRY(evaluate(shaped, shared, &text, &launch->dynamic_shared_bytes, error));
    }
    const Status status = launch_check(launch, gpu, resources, &obstacle->limit, error);
    if (status != STATUS_OK && text_starts_with(obstacle->limit, "the extents")) {
        const bool of_grid = text_ends_with(obstacle->limit, "grid");
        error_prefix(
            error, "%s",
            kernel_file_find(shaped->file, of_grid ? DIRECTIVE_GRID : DIRECTIVE_BLOCK)->origin);
    }
    return status;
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
