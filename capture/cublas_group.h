// The arguments of cublasSgemmGroupedBatched for a problem that is a group.
#pragma once

#include "device/driver.h"
#include "planning/plan.h"

#include <cublas_v2.h>

// They are column-major, and have only the members with a product: the manual does not say what
// the call does with a side of 0.
typedef struct {
    int count;
    cublasOperation_t *transa, *transb;
    int *m, *n, *k, *lda, *ldb, *ldc, *sizes;
    float *alpha, *beta;
    CUdeviceptr a, b, c; // arrays of pointers
} CublasGroup;

// `pointers` are those of group_call.h, in the host's memory.
Status cublas_group_open(const Gemm *gemm, const uint64_t *pointers, CublasGroup *group,
                         Error *error);
void cublas_group_close(CublasGroup *group);
