// How many warps of a launch fit on an SM, and what keeps more from fitting.
#pragma once

#include "core/gpu.h"
#include "core/launch.h"

// 0 if not even one fits.
int occupancy_blocks_per_sm(const Gpu *gpu, const Launch *launch, const Resources *resources);

// A record's `resources`.
json_t *occupancy_describe(const Gpu *gpu, const Launch *launch, const Resources *resources);

// What would let one more block fit: `registers_for_more` and `shared_bytes_for_more`, each only if
// it is in the way. And `last_wave`, the share of the GPU that the last blocks fill.
json_t *occupancy_advise(const Gpu *gpu, const Launch *launch, const Resources *resources);
