// The CPU back end: a compiled kernel made ready for sass/machine.h.
#pragma once

#include "capture/executable.h"
#include "sass/machine.h"

typedef struct {
    Program program; // its files are named as the user knows them
    Cubin cubin;
    int sm;
} Emulator;

void emulator_close(Emulator *emulator);

// Kernels that have been disassembled, each once.
typedef struct Opened *Emulators;

// `binary` is one of the kernel's. The emulator lives as long as the collection.
Status emulator_find(Emulators *emulators, const Kernel *kernel, const Binary *binary, int sm,
                     const Emulator **emulator, Error *error);
void emulator_close_all(Emulators *emulators);

// Removes the disassembly from the cache, where it takes ten times the room of its cubin.
void emulator_forget(const Binary *binary);

// Whether blocks can affect each other, through atomics or __device__ variables. They must then run
// one at a time, and none can stand for another.
bool emulator_blocks_interact(const Emulator *emulator);

// Sets up one of a plan's launches, all but the data of the matrices and the workspace.
// `instruction_limit` is for one block; 0 has it follow from the problem.
void emulator_open_grid(const Emulator *emulator, const Gemm *gemm, const Plan *plan, int step,
                        int64_t instruction_limit, Grid *grid);

// The same for any launch, with no buffers.
void emulator_open_bare_grid(const Emulator *emulator, const Launch *launch, const void *arguments,
                             size_t size, Grid *grid);
void emulator_close_grid(Grid *grid);

// The path from which one of the program's files can be read.
char *emulator_source_path(const Kernel *kernel, const char *file);

// The name of the kernel's file among the program's.
char *emulator_own_file(const Kernel *kernel);
