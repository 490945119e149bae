// A task set up on the GPU: its matrices, and the means to launch on them.
#pragma once

#include "profiler/group_trial.h"

typedef enum {
    CONTENDER_KERNEL,
    CONTENDER_CUBLAS, // in FP32; on a group, a call for each member
    CONTENDER_CUBLAS_GROUPED,
    CONTENDER_COUNT
} Contender;

typedef struct {
    const Task *task;
    Operands operands;
    Region workspace;
    CUdeviceptr memory[4];
    CUfunction functions[PLAN_MAX_STEPS];
    Operands *members;
    size_t member_count;
    GroupTrial group;
} Trial;

// Refuses a problem whose matrices cannot fit in that much memory.
Status trial_check_memory(const Gemm *gemm, int64_t workspace_bytes, double available_bytes,
                          Error *error);

// Allocates and writes A, B and C.
Status trial_open(const Task *task, Trial *trial, Error *error);
void trial_close(Trial *trial);

Addresses trial_addresses(const Trial *trial);

static inline Contender trial_last_contender(const Trial *trial)
{
    return trial->task->gemm.group != NULL ? CONTENDER_CUBLAS_GROUPED : CONTENDER_CUBLAS;
}

// These only queue their work.
Status trial_reset(const Trial *trial, Error *error); // C and the workspace
Status trial_launch(const Trial *trial, Contender contender, Error *error);

// Queues one step of the kernel's plan, which does not start early. cuBLAS is one step.
Status trial_launch_step(const Trial *trial, int step, Error *error);

// Queues what comes before each measured launch: a fresh C if it is read, and the cache policy.
Status trial_prepare(const Trial *trial, Error *error);

// Launches a kernel of device/instruments with enough blocks to fill the GPU.
Status trial_launch_instrument(const char *cubin, const char *name, void *arguments[],
                               Error *error);

// The threads of such a launch.
int64_t trial_instrument_threads(void);
