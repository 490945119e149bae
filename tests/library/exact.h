// Products of small integers, for which every stage's result is exact.
#pragma once

#include "tests/library/device.h"

typedef struct {
    int m, n, k;
    float *a, *b, *c; // on the device
    CUstream stream;
} Product;

// The salts of A, B and C are 1, 2 and 3.
float *exact_make_matrix(int count, int salt, float factor);

// A factor may be NaN, to spoil what must not be read.
Product exact_make(Product sizes, float of_inputs, float of_c);

gemmlab_status_t exact_multiply(gemmlab_handle_t handle, Product product, float alpha, float beta);

// It frees C.
void exact_require_result(Product product, float alpha, float beta);
