// A call's time, the bound behind it, and what each remedy would save.
#pragma once

#include "analysis/sampling.h"

// Of one launch.
double prediction_time_ns(const LaunchModel *model, const LaunchCounts *counts);

// Adds predicted_time_ns, predicted_gflops, bound and metrics to a record's `static`.
void prediction_describe(const CountedCall *call, json_t *analysis);

// A record's `static.findings`.
json_t *prediction_findings(const CountedCall *call, const char *own_file);
