// All that `gemmlab check` finds out about one kernel.
#pragma once

#include "profiler/session.h"

// Checks the problems, and adds `problems`, `warnings` and, where it is wrong, `hints` to `result`.
//
// If it `explores`, a user's file also gets problems that are made to fit its rules, and where it
// fails some, a `domain`. Each wrong problem then has `in_domain`. On a GPU, a user's file is also
// searched for hazards on the CPU.
Status full_check_run(Session *session, const Kernel *kernel, const Gemm *gemms, size_t count,
                      bool explores, json_t *result, Error *error);

size_t full_check_count(const json_t *outcomes, const char *verdict);

// Checks on the CPU one of the problems that were right on the GPU. A fault replaces that outcome,
// which is then returned. If the CPU cannot run it, `warnings` gets the reason.
const json_t *full_check_find_hazards(Session *session, const Kernel *kernel, json_t *outcomes,
                                      json_t *warnings);
