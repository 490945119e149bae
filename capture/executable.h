// A kernel made ready for one problem: its plan, and machine code for each launch.
#pragma once

#include "compile/kernel.h"
#include "planning/plan.h"

// Plain data, so that it can be handed to a worker process.
typedef struct {
    Plan plan;
    Binary binaries[PLAN_MAX_STEPS];
} Executable;

// Refuses a problem that the kernel's rules or the GPU's limits do not allow. It compiles nothing.
Status executable_plan(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Plan *plan,
                       Error *error);

// A planner's kernels are compiled when a plan first needs them.
Status executable_make(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu,
                       Executable *executable, Error *error);

// A record's `plan`, or NULL if it is a kernel file's single launch.
json_t *executable_describe(const Executable *executable, const Gemm *gemm);

// Fills the cache on all cores with what those problems need. Faults are left for later to report.
void executable_compile_ahead(const Kernel *kernel, const Gemm *gemms, size_t count,
                              const Gpu *gpu);
