// Speed under sustained load. After seconds of calls back to back a GPU may be at its power limit,
// and run at a lower clock than in the short bursts of timer.h.
#pragma once

#include "profiler/timer.h"

// Adds `sustained` to a `timing` that timer_run has filled in.
Status sustained_run(Trial *trial, Baselines *baselines, json_t *timing, Error *error);
