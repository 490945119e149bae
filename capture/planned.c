#include "capture/planned.h"

#include "core/memory.h"
#include "planning/group_call.h"

static int option(const Configuration *configuration, const char *name)
{
    const Directive *param = configuration_find_param(configuration->file, name);
    return param != NULL ? (int)configuration->symbols[param->symbol].value : PLANNER_CHOOSES;
}

static uint32_t unlisted_tiles(const KernelFile *file)
{
    const Directive *param = configuration_find_param(file, "TILE");
    uint32_t unlisted = UINT32_MAX;
    for (size_t i = 0; param != NULL && i < param->choice_count; i++) {
        const int64_t tile = param->choices[i];
        unlisted &= tile >= 1 && tile <= 32 ? ~(1U << (tile - 1)) : UINT32_MAX;
    }
    return unlisted;
}

Status planned_choose(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Plan *plan,
                      Error *error)
{
    const Configuration *configuration = &kernel->configuration;
    const Work call = plan_call(gemm);
    const PlanOptions options = {option(configuration, "TILE"), option(configuration, "SPLITS"),
                                 INT64_MAX, unlisted_tiles(configuration->file)};
    if (!planner_choose(kernel->file->planner, &call, gpu, options, plan)) {
        return FAIL(error, STATUS_REFUSED,
                    "%s fits both the shared memory of the %s and the limits of a grid",
                    options.tile != PLANNER_CHOOSES ? "no plan with that TILE" : "no plan",
                    gpu->name);
    }
    return STATUS_OK;
}

Status planned_choose_for_group(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Plan *plan,
                                Error *error)
{
    const Configuration *configuration = &kernel->configuration;
    const GroupOptions options = {.tile = option(configuration, "TILE"),
                                  .scheduler =
                                      kernel->overrides_scheduler
                                          ? kernel->scheduler
                                          : (GroupScheduler)option(configuration, "SCHEDULER"),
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

static Status launch_step(OpenCall *open, int index, void *arguments[], Error *error)
{
    const PlanStep *step = &open->call->plan.steps[index];
    const KernelLaunch launch = {&open->call->binaries[index],
                                 step->launch,
                                 {.is_programmatic = step->is_programmatic},
                                 arguments};
    return call_launch(open, &launch, error);
}

static Status queue_by_directives(OpenCall *open, Error *error)
{
    Gemm gemm = open->call->gemm;
    Addresses *at = &open->binding.addresses;
    int sides[] = {(int)gemm.m, (int)gemm.n, (int)gemm.k};
    return launch_step(open, 0,
                       (void *[]){&sides[0], &sides[1], &sides[2], &gemm.alpha, &at->a, &at->b,
                                  &gemm.beta, &at->c},
                       error);
}

static Status queue_product(OpenCall *open, Error *error)
{
    const Plan *plan = &open->call->plan;
    Work work = plan_bind(plan, open->binding.addresses);
    for (int i = 0; i < plan->step_count; i++) {
        TRY(launch_step(open, i, (void *[]){&work}, error));
    }
    return STATUS_OK;
}

// The host's work is timed, so it is all done anew. Planning comes out as it did in the parent,
// which compiled the kernels for it.
static Status queue_group(OpenCall *open, Error *error)
{
    const Plan *compiled = &open->call->plan;
    const uint64_t workspace = open->binding.addresses.workspace;
    AUTO(group_call_free)
    GroupCall call = group_call_make(&open->call->gemm, open->binding.members_on_device);
    Plan plan;
    if (!group_planner_choose(&call, open->device->gpu, compiled->group.options, &plan) ||
        plan.expected_ns != compiled->expected_ns) {
        return FAIL(error, STATUS_MACHINE, "the GPU is not the one that the plan was made for");
    }
    AUTO_FREE void *tables = memory_require(malloc((size_t)plan.workspace_bytes));
    group_planner_write_tables(&call, &plan, tables);
    for (int64_t i = 0; i < group_planner_count_chunks(&plan); i++) {
        TableChunk chunk;
        group_planner_pack(&plan, tables, workspace, i, &chunk);
        TRY(launch_step(open, GROUP_STEP_UPLOAD, (void *[]){&chunk}, error));
    }
    GroupWork work = group_planner_bind(&plan, workspace);
    return launch_step(open, GROUP_STEP_PRODUCT, (void *[]){&work}, error);
}

const CallSource PLANNED_BY_DIRECTIVES = {.queue = queue_by_directives};
const CallSource PLANNED_PRODUCT = {.queue = queue_product};
const CallSource PLANNED_GROUP = {.queue = queue_group};
