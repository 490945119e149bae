// How fast is a call? It alternates with cuBLAS's, so both meet the same clocks.
#pragma once

#include "profiler/trial.h"

// The ways in which cuBLAS computes a trial's problem.
typedef struct {
    Call calls[CALL_MOST_BASELINES];
    OpenCall open[CALL_MOST_BASELINES];
    size_t count;
} Baselines;

// `*baselines` starts as zero, and is to be closed whether or not this succeeds.
Status timer_open_baselines(const Trial *trial, Baselines *baselines, Error *error);
void timer_close_baselines(Baselines *baselines);

// Fills in a record's `timing`. The trial's call must have been made before, so that its log shows
// what the host does in it. Its last result is still in C afterwards.
Status timer_run(Trial *trial, Baselines *baselines, json_t *timing, Error *error);
