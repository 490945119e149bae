// Static analysis: what the profiler would measure, from the machine code and a GPU's description.
#pragma once

#include "analysis/sampling.h"

typedef struct {
    const Kernel *kernel;
    Emulators *emulators;
    const Gpu *gpu;
    Gemm gemm;
    int64_t instruction_limit;
} Subject;

// Fills in a record's `static`. If the kernel cannot be executed, the facts that need no execution
// are still there.
Status analyze_kernel(const Subject *subject, json_t *analysis, Error *error);

// From a smaller sample, only the plan, the resources, the predicted speed, its bound and the
// metrics.
Status analyze_quickly(const Subject *subject, json_t *analysis, Error *error);
