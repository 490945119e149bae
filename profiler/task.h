// What a worker is asked to do with one kernel on one problem. It is plain data.
#pragma once

#include "capture/executable.h"
#include "core/accuracy.h"

typedef enum {
    CACHE_COLD,
    CACHE_WARM
} CachePolicy;

// These end with NULL.
extern const char *const FILL_NAMES[];
extern const char *const CACHE_POLICY_NAMES[];

// How a run measures.
typedef struct {
    int device;
    Fill fill;
    int64_t seed;
    CachePolicy cache;
    double time_limit_s;       // for sampling one kernel on one problem
    int deadline_s;            // for one checked launch; 0 to have it follow from the problem
    int64_t instruction_limit; // the same on the CPU, in warp instructions of one block
    int counted_step;          // of the plan, for job_instruction_counters
} Method;

#define METHOD_DEFAULT ((Method){.fill = FILL_UNIFORM, .seed = 1, .time_limit_s = 3})

// The cubins of device/instruments.
typedef struct {
    char check[PATH_MAX];
    char stress[PATH_MAX];
} Instruments;

typedef struct {
    Method method;
    Instruments instruments;
    Gemm gemm;
    bool poison_c; // start C as NaN, which only beta = 0 allows
    bool is_cublas;
    bool allows_tf32; // for cuBLAS, as a contrast
    Executable executable;
} Task;

// The sizes and contents of the task's matrices, which have no memory yet. For a group, they are
// the three allocations, full of poison.
Operands task_operands(const Task *task);

// Those of each member, inside operands that have their memory. The array is to be freed.
Operands *task_members(const Task *task, const Operands *whole);

// The workspace starts as NaN, so a plan that relies on what an earlier call left there is wrong.
Region task_workspace(const Task *task);
