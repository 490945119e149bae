// A problem that is a group, as the grouped stage takes it. As for cuBLAS, its matrices are reached
// through arrays of pointers in device memory: those of all A, then of all B, then of all C.
#pragma once

#include "planning/group_planner.h"

// `pointers` is the address of those arrays.
GroupCall group_call_make(const Gemm *gemm, uint64_t pointers);
void group_call_free(GroupCall *call);

// The arrays, for a problem whose three allocations start at those addresses.
uint64_t *group_call_pointers(const Gemm *gemm, Addresses addresses);
size_t group_call_pointer_bytes(const Gemm *gemm);

// Of the multiply-adds of all tiles, those that lie inside a problem.
double group_call_useful_share(const Gemm *gemm, const Plan *plan);

// A record's `plan`.
json_t *group_call_describe(const Gemm *gemm, const Plan *plan);
