// Takes a cuBLAS call on gemmlab's kernels, if it is valid and they are expected to win.
#pragma once

#include "lib/handle.h"

typedef struct {
    const char *function;
    int transa, transb;
    Batch sizes;
    long long strides[3]; // of A, B and C
    const float *bias;    // for each row of C, or NULL. Then alpha is 1
    CUstream stream;
} Offer;

// False if the environment turns the library off.
bool offer_is_welcome(void);

// If it is false, nothing was launched, and the call is cuBLAS's.
bool offer_take(const Offer *offer, gemmlab_status_t *status);
