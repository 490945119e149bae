// A launch's counts by source line, and by place in the machine code.
#pragma once

#include "analysis/sampling.h"

double lines_shared_wavefronts(const Totals totals);

// A record's `static.lines`, and the call's totals in `analysis`. A line inside an inlined
// function is also credited to each of its callers.
void lines_describe(const Kernel *kernel, const CountedCall *call, json_t *analysis);

// An instruction's innermost line in the kernel's own file, or failing that its outermost.
const Place *lines_own_place(const Program *program, const Instruction *instruction,
                             const char *own_file);

// The line whose instructions have the largest sum of `amounts`, or NULL if all are 0.
const Place *lines_heaviest(const Program *program, const double *amounts, const char *own_file);

// The loop that executes most: its instructions for each turn, by mnemonic. NULL if there is none.
json_t *lines_main_loop(const Program *program, const LaunchCounts *counts);

// The same for a program that cannot be executed: the loop that is densest in multiplications.
json_t *lines_likely_main_loop(const Program *program);
