// The launches that turn A and B into FP16 parts. Nothing can be scaled until its whole line has
// been seen, and the planner takes whichever of the two kernels does that sooner.
#pragma once

#include "split_lines.cuh"
#include "split_strips.cuh"
#include "tile_copy.cuh"
