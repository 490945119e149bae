// The best configuration that a search has found, kept for each GPU, kernel and problem.
#pragma once

#include "profiler/session.h"

// Names all that a result depends on: the kernel's source, the compiler and its flags, the GPU, the
// problem, and whether it is measured. The kernel must have been compiled.
char *winners_key(const Session *session, const Kernel *kernel, const Gemm *gemm);

Status winners_store(const Session *session, const Kernel *kernel, const Gemm *gemm,
                     json_t *parameters, Error *error);

// Gives each named kernel that has no setting its winner for the problem, or else its defaults, and
// says so where it has one.
Status winners_apply(Session *session, const Gemm *gemm, Error *error);
