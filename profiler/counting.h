// The counters of a whole call, which may take several jobs.
#pragma once

#include "profiler/session.h"

// Adds `counters` and `metrics` to the record. On failure they hold only what was
// read for every launch of the call.
typedef Status (*Counting)(Session *session, const Kernel *kernel, const Gemm *gemm, json_t *record,
                           Error *error);

Status counting_hardware(Session *session, const Kernel *kernel, const Gemm *gemm, json_t *record,
                         Error *error);

Status counting_instructions(Session *session, const Kernel *kernel, const Gemm *gemm,
                             json_t *record, Error *error);
