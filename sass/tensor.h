// The tensor cores' arithmetic, for every instruction that uses them.
#pragma once

#include "sass/format.h"

enum {
    TENSOR_ROWS = 16, // one warp's
    TENSOR_DEPTH = 16 // at most
};

typedef struct {
    int sm;
    Format input; // FP16, BF16 or TF32
    Format sum;   // FP32 or FP16
    int depth, columns;
} TensorProduct;

// sums[column][row] += a[k][row] * b[column][k], as one instruction rounds it. Halves are given as
// floats (format_widen), and FP16 sums come back so. TF32's unused bits are ignored.
void tensor_multiply_add(const TensorProduct *product, float a[][TENSOR_ROWS],
                         float b[][TENSOR_DEPTH], float sums[][TENSOR_ROWS]);
