// The cuBLAS that a call was meant for. It may have been loaded privately, as Python's modules do,
// and beside another version, so it is looked for from the caller's own library.
#pragma once

#include "device/library.h"

#include <stdbool.h>

#pragma GCC visibility push(default)
#include <cublasLt.h>
#include <cublas_v2.h>
#pragma GCC visibility pop

// The first of each list is one that this library does not define.
// clang-format off
#define VENDOR_BLAS_FUNCTIONS(X) \
    X(cublasGetStream) X(cublasGetPointerMode) X(cublasGetMathMode) X(cublasSgemm) X(cublasGemmEx) \
    X(cublasSgemmStridedBatched) X(cublasGemmStridedBatchedEx)
#define VENDOR_LT_FUNCTIONS(X) \
    X(cublasLtMatmulDescGetAttribute) X(cublasLtMatrixLayoutGetAttribute) X(cublasLtMatmul)
// clang-format on

typedef struct {
    VENDOR_BLAS_FUNCTIONS(LIBRARY_POINTER)
} VendorBlas;

typedef struct {
    VENDOR_LT_FUNCTIONS(LIBRARY_POINTER)
} VendorLt;

// `caller` is a return address. False if no cuBLAS is loaded.
bool vendor_find_blas(const void *caller, VendorBlas *found);
bool vendor_find_lt(const void *caller, VendorLt *found);
