// cuBLAS as a program that is linked with it finds it: a preloaded library comes first.
#pragma once

#include "tests/library/device.h"

#include <cublasLt.h>
#include <cublas_v2.h>

// clang-format off
#define BLAS_FUNCTIONS(X) \
    X(cublasCreate) X(cublasSetStream) X(cublasSetMathMode) X(cublasSetPointerMode) X(cublasSgemm) \
    X(cublasGemmEx) X(cublasSgemmStridedBatched) X(cublasGemmStridedBatchedEx) X(cublasLtMatmul) \
    X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescSetAttribute) X(cublasLtMatrixLayoutCreate)
// clang-format on

typedef struct {
    BLAS_FUNCTIONS(LIBRARY_POINTER)
} BlasApi;

// The first call fills `blas`.
cublasHandle_t blas_shared_handle(void);
extern BlasApi blas;
