// Which candidate to compile next, and when to stop.
#pragma once

#include "tuning/space.h"

typedef enum {
    STRATEGY_GUIDED,
    STRATEGY_EXHAUSTIVE, // in the same order, but to the end
    STRATEGY_RANDOM,
} Strategy;

typedef struct Guide Guide;

Guide *guide_new(const SearchSpace *space, Strategy strategy, int64_t seed);
void guide_free(Guide **guide);

// False when none is left, or the search has long stopped improving.
bool guide_propose(Guide *guide, size_t *candidate);

// For a candidate that is tried without having been proposed.
void guide_take(Guide *guide, size_t candidate);

// The speed is NaN for one that has a fault.
void guide_report(Guide *guide, size_t candidate, double speed);
