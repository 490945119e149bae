// Between gemmlab's descriptions and the driver's. The profiler and libgemmlab both use these.
#pragma once

#include "core/gpu.h"
#include "planning/plan.h"

#include <cuda.h>

// Fills in all of `gpu` but its name and its memory's size.
CUresult attributes_read(__typeof__(&cuDeviceGetAttribute) get, CUdevice device, Gpu *gpu);

CUlaunchConfig attributes_of_launch(const PlanStep *step, CUstream stream);
