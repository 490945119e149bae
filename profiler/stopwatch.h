// Times work on the GPU with a pair of events.
#pragma once

#include "device/gpu_device.h"

typedef struct {
    CUstream stream;
    bool spans_streams; // the work may be on any stream of the context
    // The GPU is idle at the start, so the host's time counts. Otherwise a short spin holds the GPU
    // back while the work is queued, and the work follows the first event without a gap.
    bool counts_host_time;
} Stopwatch;

// Queue the work between these two.
Status stopwatch_start(const Stopwatch *stopwatch, Error *error);
Status stopwatch_stop(const Stopwatch *stopwatch, Error *error);

// Waits for the work. `*time_ns` is NaN if the spin ran out before all was queued. The next spin is
// then longer, and the caller tries again. STATUS_MACHINE if even the longest is too short.
Status stopwatch_read(const Stopwatch *stopwatch, double *time_ns, Error *error);

// Whether that is why the last reading failed.
bool stopwatch_cannot_hold(void);

// What the pair of events reads with nothing between them. It is taken off every reading.
double stopwatch_overhead_ns(const Stopwatch *stopwatch);
