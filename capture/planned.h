// Calls whose launches are known beforehand, from a file's directives or from a planner.
#pragma once

#include "capture/call.h"

extern const CallSource PLANNED_BY_DIRECTIVES, PLANNED_PRODUCT, PLANNED_GROUP;

Status planned_choose(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Plan *plan,
                      Error *error);
Status planned_choose_for_group(const Kernel *kernel, const Gemm *gemm, const Gpu *gpu, Plan *plan,
                                Error *error);
