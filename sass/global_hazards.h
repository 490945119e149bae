// Races in global memory, within one launch, and with one that it may overlap.
//
// Within a cluster, its clocks decide. Between clusters, one publishes all that it did before its
// latest fence when it signals at an address, and another learns that when it polls there.
#pragma once

#include "sass/memory.h"

enum {
    KNOWN_CLUSTERS = 64
};

// What is known to be over in other clusters. Time is the number of fences in the launch so far.
typedef struct {
    uint32_t everywhere; // takes over when the list is full, which can only hide a race
    uint32_t count;
    struct {
        uint32_t cluster, before;
    } clusters[KNOWN_CLUSTERS];
} Knowledge;

// One cluster's.
typedef struct {
    Knowledge known;
    uint32_t fenced_at;
    bool has_polled, has_awaited_last_launch;
} GlobalView;

typedef struct GlobalHazards GlobalHazards;

// Any number of threads may use it. It takes over `last`, which is of the launch before, or NULL.
GlobalHazards *global_hazards_new(const Grid *grid, GlobalHazards *last);
void global_hazards_free(GlobalHazards **global);

void global_hazards_fence(const Machine *machine);
void global_hazards_dependent_launch(const Machine *machine, bool waits);
void global_hazards_access(Machine *machine, const Instruction *instruction,
                           const Transfer *transfer);
