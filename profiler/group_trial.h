// The launches of a task whose problem is a group. Each does all the host's work anew.
#pragma once

#include "capture/cublas_group.h"
#include "profiler/task.h"

typedef struct {
    uint64_t *pointers; // those of group_call.h
    CUdeviceptr pointers_on_device;
    CublasGroup cublas;
} GroupTrial;

Status group_trial_open(const Task *task, Addresses addresses, GroupTrial *group, Error *error);
void group_trial_close(GroupTrial *group);

Status group_trial_launch(const Task *task, const GroupTrial *group, const CUfunction functions[],
                          uint64_t workspace, int only_step, Error *error);

// One cublasSgemmGroupedBatched, or else a cublasSgemm for each member.
Status group_trial_launch_cublas(const Task *task, const GroupTrial *group, bool in_one_call,
                                 Error *error);
