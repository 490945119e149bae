// A task set up on its device: the matrices, and the call that is open on them.
#pragma once

#include "device/cpu_device.h"
#include "profiler/task.h"

typedef struct {
    const Task *task;
    CpuDevice cpu;
    Device *device;
    Matrices matrices;
    OpenCall call;
    CallLog log;
} Trial;

// `*trial` starts as zero, and is to be closed whether or not this succeeds.
Status trial_open(const Task *task, Trial *trial, Error *error);
void trial_close(Trial *trial);

// Opens another call on the same matrices.
Status trial_open_call(const Trial *trial, const Call *call, OpenCall *open, Error *error);

// Queues what comes before each measured call: the cache policy, a fresh C if it is read, and other
// inputs if the call could otherwise keep its result.
Status trial_prepare(Trial *trial, Error *error);
