// The baseline: cuBLAS in the problem's own types, and so in true FP32 for FP32.
#pragma once

#include "capture/call.h"

// A product for each member, and one cublasSgemmGroupedBatched for all.
extern const CallSource CUBLAS_EACH, CUBLAS_GROUPED;

// The name of its library's file.
const char *cublas_library(void);

// Such as "13.1.0". It needs no GPU.
Status cublas_version(char **version, Error *error);
