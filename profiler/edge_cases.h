// The problems that break GEMM kernels: ragged edges, unaligned rows, tiny and skinny shapes, and
// alpha and beta.
#pragma once

#include "profiler/session.h"

enum {
    EDGE_CASES_MOST = 19
};

// Those that the kernel takes: with or without layouts, or else groups. They are in its own types,
// or else in `types`. Returns their number.
size_t edge_cases_list(const Kernel *kernel, Types types, Gemm gemms[EDGE_CASES_MOST]);

// Checks a kernel on each problem, and appends to `outcomes` an object for each: m, n, k, alpha,
// beta, `verdict` ("right", "wrong" or "refused"), and `error` and `fingerprint` or `message`, with
// what check/diagnosis.h adds, and `reads_c` or `hung` where those are the fault. With `quick`, it
// stops after a fault or a hang, which costs a new worker. Fails if the machine does, or the CPU
// executor refuses.
Status edge_cases_check(Session *session, const Kernel *kernel, const Gemm *gemms, size_t count,
                        bool quick, json_t *outcomes, Error *error);

// The problem of an outcome, for people.
char *edge_cases_describe(const json_t *outcome);
