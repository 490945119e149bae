// One launch, as the executor sees it. Its machines may share it, unless its blocks talk to each
// other through memory.
#pragma once

#include "core/launch.h"
#include "sass/cubin.h"
#include "sass/program.h"

#include <jansson.h>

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
    int registers;         // of a thread
    int sm_count;
    int64_t resident_blocks; // that the GPU holds at once
    uint64_t sync_workspace; // the address of what a cooperative launch counts its blocks in
    json_t *warnings;        // takes a sentence for each source line; may be NULL

    Bytes parameters; // constant bank 0
    bool *is_known;   // for each of its words
    Allocation parameters_in_memory;
} Grid;

// Fills in the last three from the others. `arguments` has a pointer to each, as in CUDA's
// launches.
void grid_bind(Grid *grid, void *const arguments[]);
void grid_free(Grid *grid);

// Where the kernel's part of a block's shared memory starts and ends.
uint32_t grid_shared_start(const Grid *grid);
uint32_t grid_shared_end(const Grid *grid);

// The blocks of a cluster: 1 in an ordinary launch.
int grid_cluster_size(const Grid *grid);

static inline int64_t grid_clusters(const Grid *grid)
{
    return launch_blocks(&grid->launch) / grid_cluster_size(grid);
}

// The flat index of the block with that rank in that cluster.
int64_t grid_block_of(const Grid *grid, int64_t cluster, int rank);
