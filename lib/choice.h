// Which stage and plan a call gets. A handle remembers its choices, since planning takes longer
// than a small product.
#pragma once

#include "lib/handle.h"

typedef struct {
    int stage; // or 0
    bool uses_tensor_cores;
    Plan plan;
    CUfunction functions[PLAN_MAX_STEPS];
} Choice;

// There is no stage if none gets by with the workspace. A Bias gets only those that take one, and
// only if they are faster than strict FP32. The choice holds until the next.
const Choice *choice_make(gemmlab_handle_t handle, const Work *call, int64_t most_workspace_bytes);

// The memory of a handle's choices, for free(). NULL if there is none to be had.
struct ChoiceCache *choice_new_cache(void);
