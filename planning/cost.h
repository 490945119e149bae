// The planners' model of time. It has only to rank the plans for one call.
#pragma once

#include "planning/stage.h"

// How many blocks of the tile an SM holds. 0 if it has too little shared memory for one.
int cost_resident_blocks(const Tile *tile, const Gpu *gpu);

// The product, and the addition of its parts.
double cost_product_ns(const Planner *planner, const Work *work, const Tile *tile, const Gpu *gpu);

// The launch that prepares the inputs of an FP16 stage.
double cost_splitting_ns(const Work *work, const Gpu *gpu);

// Of a grouped product, whose tiles have that many lines that are copied in single elements.
double cost_group_ns(const Tile *tile, const GroupLoad *load, int narrow_lines,
                     int64_t visits_per_block, const Gpu *gpu);
