// The inputs of tests/kernels/instructions.cu.
#pragma once

#include "tests/kernels/instructions.h"

#include <stdint.h>

enum {
    PROBE_WHOLE_BLOCKS = 2 // the first ones have small whole numbers, so that no sum is rounded
};

// PROBE_INPUT_WORDS for each block. A block's inputs depend only on its number.
uint32_t *probe_inputs(int blocks);
