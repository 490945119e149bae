// The check on the CPU back end: the same inputs and verdict as on a GPU, and every hazard that the
// executor can see.
#pragma once

#include "device/emulator.h"
#include "profiler/task.h"

// Adds a record's `check` to `result`. There is an emulator for each of the plan's launches.
Status cpu_checker_run(const Emulator *const emulators[], const Task *task, json_t *result,
                       Error *error);
