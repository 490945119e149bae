// Every stage that has a planner.
#pragma once

#include "planning/group_planner.h"

extern const Planner *const PLANNERS[]; // ends with NULL

// NULL if the stage has none.
const Planner *planners_find(int stage);

// Calls `visit` once for every kernel that one of the stage's plans may launch.
void planners_list_entries(const Planner *planner, void (*visit)(const char *entry, void *context),
                           void *context);
