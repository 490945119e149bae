#include "tests/library/wide.h"

#include "core/operands.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    A,
    B,
    C,
    BIAS,
    SPOILT_LINE = 3,
    IGNORING_LINE = 5,
    MOST_CHECKED = 3000
};

static float value_of(const Wide *product, int matrix, int problem, int line, int k)
{
    const uint64_t key = operands_scramble((uint64_t)problem * 4 + (uint64_t)matrix + 1);
    const float value = operands_input((Contents){key, FILL_UNIFORM}, (int64_t)line << 24 | k);
    const float specials[] = {INFINITY, -INFINITY, NAN, 0};
    switch (matrix <= B ? product->kind : WIDE_ORDINARY) {
    case WIDE_FEW_SPOILT:
        return k == matrix && line == SPOILT_LINE         ? 1e7F
               : k == 1 - matrix && line == IGNORING_LINE ? 0
               : k == 1 - matrix                          ? 1
                                                          : value;
    case WIDE_GAUSSIAN:
        return (float)exp(-(double)(line - k) * (line - k) / 200);
    case WIDE_LOPSIDED:
        return ldexpf(value, (matrix == A ? 1 : -1) * (k % 31 - 15));
    case WIDE_EXTREME:
        return ldexpf(value, line * 37 % 200 - 140);
    case WIDE_SPECIAL:
        return line % 50 < 4 && k == line / 50 ? specials[line % 50] : value;
    default:
        return value;
    }
}

static float *make_matrix(const Wide *product, int matrix, int lines, int depth, bool is_k_major)
{
    const size_t each = (size_t)lines * (size_t)depth;
    const size_t count = each * (size_t)product->count;
    float *values = calloc(count, sizeof(float));
    REQUIRE(values != NULL);
    for (size_t at = 0; at < count; at++) {
        const int place = (int)(at % each);
        values[at] =
            value_of(product, matrix, (int)(at / each), is_k_major ? place / depth : place % lines,
                     is_k_major ? place % depth : place / lines);
    }
    float *copy = device_copy_in(values, count);
    free(values);
    return copy;
}

Wide wide_make(Wide product)
{
    product.a = make_matrix(&product, A, product.m, product.k, product.transa);
    product.b = make_matrix(&product, B, product.n, product.k, !product.transb);
    product.c = make_matrix(&product, C, product.m, product.n, false);
    product.bias = product.has_bias ? make_matrix(&product, BIAS, product.m, 1, false) : NULL;
    product.lda = product.transa ? product.k : product.m;
    product.ldb = product.transb ? product.n : product.k;
    product.step_a = (long long)product.m * product.k;
    product.step_b = (long long)product.n * product.k;
    product.step_c = (long long)product.m * product.n;
    return product;
}

static void require_element(const Wide *product, const float *c, long long at, double most)
{
    const int problem = (int)(at / product->step_c);
    const int row = (int)(at % product->m);
    const int col = (int)(at % product->step_c / product->m);
    const double bias = product->has_bias ? value_of(product, BIAS, 0, row, 0) : 0;
    const double old = (double)product->beta * value_of(product, C, problem, row, col);
    double exact = old + bias;
    double magnitudes = fabs(old) + fabs(bias) + (double)product->k * FLT_MIN;
    for (int k = 0; k < product->k; k++) {
        const double term = (double)product->alpha * value_of(product, A, problem, row, k) *
                            value_of(product, B, problem, col, k);
        exact += term;
        magnitudes += fabs(term);
    }
    const bool is_right = isnan(exact)   ? isnan(c[at])
                          : isinf(exact) ? c[at] == exact
                                         : fabs(c[at] - exact) <= most * 0x1p-24 * magnitudes;
    if (!is_right) {
        fprintf(stderr, "kind %d: C[%d][%d] of problem %d is %.9g, not %.9g\n", (int)product->kind,
                row, col, problem, c[at], exact);
    }
    REQUIRE(is_right);
}

void wide_require_result(const Wide *product, double most)
{
    const long long count = product->step_c * product->count;
    float *c = calloc((size_t)count, sizeof(float));
    REQUIRE(c != NULL);
    device_copy_out(c, product->c, (size_t)count);
    for (long long at = 0; at < count; at += (count / MOST_CHECKED) | 1) {
        require_element(product, c, at, most);
    }
    require_element(product, c, (long long)IGNORING_LINE * product->m + SPOILT_LINE, most);
    require_element(product, c, (long long)SPOILT_LINE * product->m + IGNORING_LINE, most);
    free(c);
}
