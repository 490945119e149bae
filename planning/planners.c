#include "planning/planners.h"

const Planner *const PLANNERS[] = {&PLANNER_REAL_SHAPES, &PLANNER_TF32_SPLIT,
                                   &PLANNER_FP16_SPLIT,  &PLANNER_REGISTER_SPLIT,
                                   &PLANNER_GROUPED,     NULL};

const Planner *planners_find(int stage)
{
    const Planner *const *planner = PLANNERS;
    while (*planner != NULL && (*planner)->stage != stage) {
        planner++;
    }
    return *planner;
}

void planners_list_entries(const Planner *planner, void (*visit)(const char *entry, void *context),
                           void *context)
{
    if (planner->takes_groups) {
        group_planner_list_entries(visit, context);
    } else {
        planner_list_entries(planner, visit, context);
    }
}
