// Guesses a candidate's speed before it is compiled, from those that have been tried.
//
// It is a forest of extremely randomized regression trees. Trees follow cliffs, such as where
// registers run out, and need no scale for a parameter.
#pragma once

#include <stddef.h>

typedef struct {
    const float *features;
    double score;
} Observation;

typedef struct Forest Forest;

// There must be at least one observation. This reorders them, and advances the seed.
Forest *forest_grow(Observation *observations, size_t count, size_t feature_count,
                    unsigned short seed[3]);
void forest_free(Forest **forest);

// The trees' mean plus their standard deviation, which is large where little is known.
double forest_hope(const Forest *forest, const float *features);
