// The most that this GPU does of one thing at a time: the roofs of the roofline.
#pragma once

#include "core/error.h"

#include <jansson.h>

// Adds ffma_gflops, shared_gbps, l2_gbps and dram_gbps, each with `measured` and `theoretical`;
// and mma_tf32_gflops and wgmma_fp16_gflops where the GPU has those instructions.
Status ceilings_measure(json_t *ceilings, Error *error);
