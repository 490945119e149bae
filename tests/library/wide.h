// Stacks of products whose inputs may have a wide range, and a check of their elements in FP64.
#pragma once

#include "tests/library/device.h"

typedef enum {
    WIDE_ORDINARY,
    WIDE_FEW_SPOILT, // a huge value in one line of each input, which only one other line ignores
    WIDE_GAUSSIAN,   // exp(-(line - k)^2 / 200)
    WIDE_LOPSIDED,   // A times 2^(k % 31 - 15), and B times the inverse
    WIDE_EXTREME,    // lines from the subnormal numbers to 2^60
    WIDE_SPECIAL,    // some lines hold Inf or NaN
    WIDE_KINDS
} WideKind;

typedef struct {
    WideKind kind;
    int transa, transb, m, n, k, count;
    float alpha, beta;
    bool has_bias;
    // On the device, with no padding. wide_make fills in the rest.
    float *a, *b, *c, *bias;
    int lda, ldb;
    long long step_a, step_b, step_c;
} Wide;

Wide wide_make(Wide product);

// Each checked element is within `most` units of 2^-24 of its sum of |a * b|, or is the same Inf or
// a NaN as in FP64. It frees C.
void wide_require_result(const Wide *product, double most);
