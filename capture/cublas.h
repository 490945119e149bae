// The baseline: cublasSgemm in true FP32, on the driver's stream.
#pragma once

#include "capture/cublas_group.h"

// Loads the library and makes its handle, unless that has been done.
Status cublas_start(Error *error);

// Such as "13.1.0". It needs no GPU.
Status cublas_version(char **version, Error *error);

Status cublas_multiply(const Gemm *gemm, Addresses addresses, bool allows_tf32, Error *error);

Status cublas_multiply_group(const CublasGroup *group, Error *error);

// Finds the main launch that cuBLAS would make for the problem, and counts all, without running
// any.
Status cublas_inspect(const Gemm *gemm, Addresses addresses, Launch *launch, Resources *resources,
                      int *launches, Error *error);
