// One product or a stack of them, from BLAS's arguments to launches.
#pragma once

#include "lib/handle.h"

// The kernels are row-major, and a column-major A * B is a row-major B * A.
Work sgemm_call(int transa, int transb, const Batch *sizes, const long long strides[3]);

// If no stage can take the call, or it `wants_tensor_cores` and they are not chosen, it launches
// nothing, and `last_stage` is 0.
gemmlab_status_t sgemm_run(gemmlab_handle_t handle, const Work *call, bool wants_tensor_cores);
