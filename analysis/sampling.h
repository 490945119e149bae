// Runs a launch's blocks on the CPU and counts what they do: all of them, or a random sample.
#pragma once

#include "core/gpu.h"
#include "device/emulator.h"
#include "sass/counts.h"

typedef double Totals[TALLY_COUNT];

typedef struct {
    const Emulator *emulator;
    const Gpu *gpu;
    Gemm gemm;
    const Plan *call; // of which this launch is a step
    int step;
    Launch launch;
    double other_steps_ns;
    int resident_blocks; // on one SM
    size_t l1_bytes;     // that each of those has
    double exact_limit;  // of warp instructions, up to which every block runs
    int64_t instruction_limit;
} LaunchModel;

typedef struct {
    Totals *instructions; // for each, scaled to the whole launch
    Totals total;
    int64_t blocks_run;
    double uncertainty;    // of the sampled totals, relative, at 95%
    Access worst_access;   // the shared access with the most conflicts in all
    int worst_instruction; // or -1
    Counts *typical;       // has the trace of a block of about the mean length
} LaunchCounts;

Status sampling_run(const LaunchModel *plan, LaunchCounts *counts, Error *error);
void sampling_free(LaunchCounts *counts);

// Wavefronts beyond the ideal, of loads and stores.
double sampling_conflicts(const Totals totals);

// Sectors beyond the ideal, of loads and stores.
double sampling_excess_sectors(const Totals totals);
