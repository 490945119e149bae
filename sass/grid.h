// One launch, as the executor sees it. Its machines may share it, unless its blocks talk to each
// other through memory.
#pragma once

#include "core/launch.h"
#include "sass/cubin.h"
#include "sass/program.h"

enum {
    GRID_LOCAL_BYTES = 64 * 1024 // of each thread
};

typedef struct {
    const Program *program;
    const CubinKernel *kernel;
    const AddressSpace *memory;
    int sm;
    Launch launch;
    LaunchAttributes attributes;
    uint64_t block_budget; // of warp instructions
    bool only_counts;      // so values that no address can depend on need not be computed

    Bytes parameters; // constant bank 0
    bool *is_known;   // for each of its words
} Grid;

// Fills in the last two from the others. `arguments` has a pointer to each, as in CUDA's launches.
void grid_bind(Grid *grid, void *const arguments[]);
void grid_free(Grid *grid);
