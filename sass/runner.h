// Runs a launch's clusters, which in an ordinary launch are single blocks. Each runs until it ends
// or waits for another. Later ones then start beside it, as many as the GPU holds at once.
#pragma once

#include "sass/counts.h"
#include "sass/global_hazards.h"

typedef struct {
    const Grid *grid;
    Counts *counts;         // or NULL
    GlobalHazards *hazards; // or NULL not to look for any

    int64_t next;          // the first cluster that has not started
    int64_t blocks_run;    // in all
    uint64_t instructions; // of those
    Cluster **clusters;    // those that wait, and then spare ones
    size_t waiting, count;
} Runner;

// Runs the clusters from `first` up to `end`, and those later ones that they wait for. STATUS_WRONG
// is for a fault of the kernel, and STATUS_REFUSED for an instruction that is not known.
Status runner_run(Runner *runner, int64_t first, int64_t end, Error *error);
void runner_free(Runner *runner);
