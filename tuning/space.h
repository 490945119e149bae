// The configurations of a kernel that its rules and the GPU's limits allow, before any is compiled.
#pragma once

#include "compile/kernel.h"

enum {
    SPACE_MOST_CONFIGURATIONS = 1 << 21
};

// The I-th of every N, counted from 1.
typedef struct {
    int64_t index, count;
} Shard;

typedef struct {
    int64_t code;          // its place among all combinations
    bool crowds_registers; // a thread has more elements of C than a thread can have registers
} Candidate;

typedef struct {
    const KernelFile *file;
    const Settings *held; // parameters that keep one value
    Candidate *candidates;
    size_t count;
    // For each candidate: its parameters, its `let` values, and figures of its launch.
    float *features;
    size_t feature_count;
    // configurations, allowed (by the rules), candidates, and removed: each `by` and its `count`.
    json_t *summary;
} SearchSpace;

// The summary is of the whole space, and the candidates are the shard's. `*space` is to be freed
// whether or not this succeeds.
Status space_make(const KernelFile *file, const Settings *held, const Gemm *gemm, const Gpu *gpu,
                  Shard shard, SearchSpace *space, Error *error);
void space_free(SearchSpace *space);

// Every parameter, by name.
json_t *space_parameters(const SearchSpace *space, size_t candidate);

// False if no candidate has those parameters.
bool space_find(const SearchSpace *space, const json_t *parameters, size_t *candidate);

// Gives the kernel those parameters. It is then to be compiled again.
Status space_configure(Kernel *kernel, json_t *parameters, Error *error);
