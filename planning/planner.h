// Planners: pure functions from a call and a GPU to a plan. The profiler, the CPU back end and
// libgemmlab all run what they return.
#pragma once

#include "planning/stage.h"

enum {
    PLANNER_CHOOSES = 0,
    PLANNER_STREAM_K = -1,
    PLANNER_OLDEST_DEPENDENT_LAUNCH_SM = 90
};

typedef struct {
    int tile;   // counted from 1
    int splits; // of each tile of the last wave
    int64_t most_workspace_bytes;
    uint32_t unlisted_tiles; // a bit for each that the file's TILE does not name, from bit 0 on
} PlanOptions;

#define PLAN_OPTIONS_NONE ((PlanOptions){PLANNER_CHOOSES, PLANNER_CHOOSES, INT64_MAX, 0})

// The kernels of segments.cuh that every planned stage has.
extern const char *const PLANNER_ADD_PARTS[2];

// The plan that the model expects to be fastest. False if none fits the GPU and the wishes.
bool planner_choose(const Planner *planner, const Work *call, const Gpu *gpu, PlanOptions options,
                    Plan *plan);

// Calls `visit` once for every kernel that a plan may launch.
void planner_list_entries(const Planner *planner, void (*visit)(const char *entry, void *context),
                          void *context);

// A plan's `expected_ns`, by the constants that the GPU has now.
double planner_expect_ns(const Plan *plan, const Gpu *gpu);
