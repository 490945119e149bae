#include "lib/choice.h"

#include <math.h>
#include <stdlib.h>

enum {
    SETS = 64,
    WAYS = 4,
    ALIGNMENT = 16 // the most that a plan asks of a pointer
};

// All that a choice depends on.
typedef struct {
    int64_t words[18];
} Key;

struct ChoiceCache {
    struct {
        Key keys[WAYS];
        Choice choices[WAYS];
        unsigned filled; // ever
    } sets[SETS];
};

struct ChoiceCache *choice_new_cache(void)
{
    return calloc(1, sizeof(struct ChoiceCache));
}

static bool may_use(gemmlab_handle_t handle, const Planner *planner, const Work *call)
{
    if (planner->takes_groups || (call->stack.further > 0 && !planner->takes_stacks) ||
        (call->bias.data != NULL && !planner->is_guarded)) {
        return false;
    }
    if (call->k == 0) { // only C is scaled
        return !planner->uses_tensor_cores;
    }
    if (handle->forced_stage != 0) {
        return planner->stage == handle->forced_stage;
    }
    return !planner->uses_tensor_cores ||
           (planner->is_guarded && handle->math == GEMMLAB_MATH_TENSOR_CORES &&
            handle_has_stage(handle, planner->stage));
}

// What the call would take with no tensor cores and no Bias, which is then the caller's business.
static double strict_ns(gemmlab_handle_t handle, const Work *call)
{
    Plan plan;
    return planner_choose(&PLANNER_REAL_SHAPES, call, &handle->gpu, PLAN_OPTIONS_NONE, &plan)
               ? plan.expected_ns
               : INFINITY;
}

static Choice choose(gemmlab_handle_t handle, const Work *call, int64_t most_workspace_bytes)
{
    const PlanOptions options = {PLANNER_CHOOSES, PLANNER_CHOOSES, most_workspace_bytes, 0};
    double best_ns = call->bias.data != NULL ? strict_ns(handle, call) : INFINITY;
    Choice best = {0};
    for (const Planner *const *planner = PLANNERS; *planner != NULL; planner++) {
        Plan plan;
        if (!may_use(handle, *planner, call) ||
            !planner_choose(*planner, call, &handle->gpu, options, &plan)) {
            continue;
        }
        const double ns = plan.expected_ns * ((*planner)->uses_tensor_cores ? handle->margin : 1);
        if (ns < best_ns) {
            best = (Choice){(*planner)->stage, (*planner)->uses_tensor_cores, plan, {0}};
            best_ns = ns;
        }
    }
    for (int i = 0; i < best.plan.step_count; i++) {
        best.functions[i] = handle_function(handle, best.stage, best.plan.steps[i].entry);
    }
    // Our kernels wait for the launch before them, which users' copies of a stage may not.
    best.plan.steps[0].is_programmatic = handle->gpu.sm >= PLANNER_OLDEST_DEPENDENT_LAUNCH_SM;
    return best;
}

const Choice *choice_make(gemmlab_handle_t handle, const Work *call, int64_t most_workspace_bytes)
{
    const Key key = {{call->a.lines, call->a.stride, call->a.is_k_major,
                      (int64_t)((uintptr_t)call->a.data % ALIGNMENT), call->b.lines, call->b.stride,
                      call->b.is_k_major, (int64_t)((uintptr_t)call->b.data % ALIGNMENT),
                      call->c.row_stride, call->k, call->stack.further, call->stack.step_a,
                      call->stack.step_b, call->stack.step_c, call->bias.data != NULL, handle->math,
                      handle->forced_stage, most_workspace_bytes}};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof key / sizeof key.words[0]; i++) {
        hash = (hash + (uint64_t)key.words[i]) * 0x9e3779b97f4a7c15U;
    }
    __auto_type set = &handle->choices->sets[(hash >> 48) % SETS];
    for (unsigned way = 0; way < WAYS; way++) {
        if (memcmp(&set->keys[way], &key, sizeof key) == 0) { // no call has an empty key
            return &set->choices[way];
        }
    }
    const unsigned oldest = set->filled++ % WAYS;
    set->keys[oldest] = key;
    set->choices[oldest] = choose(handle, call, most_workspace_bytes);
    return &set->choices[oldest];
}
