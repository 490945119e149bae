// Cubins and their kernels, loaded for the CPU executor. Each is read once.
#pragma once

#include "compile/kernel.h"
#include "sass/grid.h"

typedef struct {
    Program program; // its files are named as the user knows them
    CubinKernel code;
} LoadedKernel;

typedef struct {
    const Kernel *kernel; // whose binaries these are, or NULL to leave files named as nvcc saw them
    AddressSpace *memory;
    struct Module *first;
} Modules;

// What these give lives as long as the collection.
Status modules_find_cubin(Modules *modules, const char *path, const Cubin **cubin, Error *error);
Status modules_find_kernel(Modules *modules, const Binary *binary, const LoadedKernel **kernel,
                           Error *error);
void modules_free(Modules *modules);

// Removes the disassembly of all that was loaded from the cache, where it takes ten times the room
// of its cubin.
void modules_forget_listings(const Modules *modules);

// Whether blocks can affect each other, through atomics, flags or __device__ variables. They must
// then run on one core.
bool modules_blocks_interact(const LoadedKernel *kernel);

// Whether a short loop polls global memory, so that a block may need others to run.
bool modules_blocks_may_wait(const LoadedKernel *kernel);

// Whether blocks can take their work from a counter, so that none stands for another.
bool modules_blocks_may_claim_work(const LoadedKernel *kernel);
