// The host's part of a check on the CPU, as instruments/check.cu is the GPU's. Regions are in the
// host's memory.
#pragma once

#include "core/accuracy.h"

void cpu_reference_fill(Region region);
int64_t cpu_reference_find_stray(Region region);
void cpu_reference_compare(const Operands *operands, Tally *tally);
