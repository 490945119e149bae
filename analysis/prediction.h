// A launch's time, the bound behind it, and what each remedy would save.
#pragma once

#include "analysis/sampling.h"

double prediction_time_ns(const LaunchModel *plan, const LaunchCounts *counts);

// Adds predicted_time_ns, predicted_gflops, bound and metrics to a record's `static`.
void prediction_describe(const LaunchModel *plan, const LaunchCounts *counts, json_t *analysis);

// A record's `static.findings`.
json_t *prediction_findings(const LaunchModel *plan, const LaunchCounts *counts,
                            const char *own_file);
