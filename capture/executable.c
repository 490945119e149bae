#include "capture/executable.h"

#include "core/field.h"
#include "core/parallel.h"
#include "core/text.h"
#include "planning/group_call.h"

static int option(const Configuration *configuration, const char *name)
{
    const Directive *param = configuration_find_param(configuration->file, name);
    return param != NULL ? (int)configuration->symbols[param->symbol].value : PLANNER_CHOOSES;
}

static Status plan_group(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Plan *plan,
                         Error *error)
{
    const Configuration *configuration = &kernel->configuration;
    const GroupOptions options = {.tile = option(configuration, "TILE"),
                                  .precomputes = kernel->scheduler == SCHEDULER_AS_CONFIGURED
                                                     ? option(configuration, "SCHEDULER") != 0
                                                     : kernel->scheduler == SCHEDULER_HOST,
                                  .sorts = option(configuration, "SORT") != 0,
                                  .only_walks = kernel->only_walks};
    AUTO(group_call_free) GroupCall call = group_call_make(gemm, 0);
    return group_planner_choose(&call, gpu, options, plan)
               ? STATUS_OK
               : FAIL(error, STATUS_REFUSED,
                      "%s both fits the shared memory of the %s and covers the group with at most "
                      "2^30 tiles",
                      options.tile != PLANNER_CHOOSES ? "no plan with that TILE" : "no plan",
                      gpu->name);
}

Status executable_plan(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Plan *plan,
                       Error *error)
{
    const Configuration *configuration = &kernel->configuration;
    const Planner *planner = kernel->file->planner;
    if (kernel_takes_groups(kernel) != (gemm->group != NULL)) {
        return FAIL(error, STATUS_REFUSED, "it takes %s group",
                    gemm->group != NULL ? "no" : "only a");
    }
    if (gemm->group != NULL) {
        return plan_group(kernel, gemm, gpu, plan, error);
    }
    if (planner == NULL) {
        if (!gemm_is_plain(gemm)) {
            return FAIL(error, STATUS_REFUSED,
                        "it takes only packed, aligned matrices that are not transposed; stages 13 "
                        "to 15 take any");
        }
        *plan = (Plan){.step_count = 1};
        return configuration_plan(configuration, gemm, gpu, &kernel->binary.resources,
                                  &plan->steps[0].launch, error);
    }
    const Work call = plan_call(gemm);
    const PlanOptions options = {option(configuration, "TILE"), option(configuration, "SPLITS"),
                                 INT64_MAX};
    if (!planner_choose(planner, &call, gpu, options, plan)) {
        return FAIL(error, STATUS_REFUSED,
                    "%s fits both the shared memory of the %s and the limits of a grid",
                    options.tile != PLANNER_CHOOSES ? "no plan with that TILE" : "no plan",
                    gpu->name);
    }
    return STATUS_OK;
}

Status executable_make(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu,
                       Executable *executable, Error *error)
{
    const Plan *plan = &executable->plan;
    TRY(executable_plan(kernel, gemm, gpu, &executable->plan, error));
    executable->binaries[0] = kernel->binary;
    for (int i = 0; i < plan->step_count && kernel_has_planner(kernel); i++) {
        TRY(binary_compile_entry(kernel->file, plan->steps[i].entry, gpu->sm,
                                 &executable->binaries[i], error));
    }
    return STATUS_OK;
}

json_t *executable_describe(const Executable *executable, const Gemm *gemm)
{
    const Plan *plan = &executable->plan;
    return plan->takes_group ? group_call_describe(gemm, plan) : plan_to_json(plan);
}

typedef struct {
    const KernelFile *file;
    int sm;
    const json_t *entries;
} Entries;

static void compile_entry(size_t index, void *context)
{
    const Entries *wanted = context;
    AUTO_FREE Binary *binary = memory_zeroed(1, sizeof *binary);
    binary_compile_entry(wanted->file, json_string_value(json_array_get(wanted->entries, index)),
                         wanted->sm, binary, &(Error){0});
}

void executable_compile_ahead(const Kernel *kernel, const Gemm *gemms, size_t count, const Gpu *gpu)
{
    json_auto_t *seen = json_object();
    json_auto_t *entries = json_array();
    for (size_t i = 0; i < count && kernel_has_planner(kernel); i++) {
        Plan plan;
        const bool planned =
            executable_plan(kernel, &gemms[i], gpu, &plan, &(Error){0}) == STATUS_OK;
        for (int step = 0; planned && step < plan.step_count; step++) {
            const char *entry = plan.steps[step].entry;
            if (json_object_get(seen, entry) == NULL) {
                json_object_set_new(seen, entry, json_true());
                json_array_append_new(entries, json_string(entry));
            }
        }
    }
    parallel_for(json_array_size(entries), compile_entry,
                 &(Entries){kernel->file, gpu->sm, entries});
}
