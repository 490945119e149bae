// The parts of a record that need no GPU.
#pragma once

#include "profiler/profile.h"

// Adds `static`. On failure it holds the facts that need no execution, and `static_missing` says
// why.
Status predict_analysis(Session *session, const Kernel *kernel, json_t *record, Error *error);

// Adds `static` to the measured records. A kernel that cannot be analyzed keeps its measurements.
void predict_beside_measurements(Session *session, json_t *records);

// Makes records of predictions alone, one for each entrant. Each kernel is first checked on the
// CPU; one that is wrong is left with its status and error.
Status predict_records(Session *session, const Gemm *gemm, const Sizes *sizes,
                       const json_t *command, json_t **records, Error *error);
