#include "tests/library/exact.h"

#include <stdlib.h>

static float value_at(int index, int salt)
{
    return (float)((int)((unsigned)(index + salt) * 2654435761U >> 29) - 4);
}

float *exact_make_matrix(int count, int salt, float factor)
{
    float *values = calloc((size_t)count + 1, sizeof(float));
    REQUIRE(values != NULL);
    for (int i = 0; i < count; i++) {
        values[i] = factor * value_at(i, salt);
    }
    float *copy = device_copy_in(values, (size_t)count);
    free(values);
    return copy;
}

Product exact_make(Product sizes, float of_inputs, float of_c)
{
    sizes.a = exact_make_matrix(sizes.m * sizes.k, 1, of_inputs);
    sizes.b = exact_make_matrix(sizes.k * sizes.n, 2, of_inputs);
    sizes.c = exact_make_matrix(sizes.m * sizes.n, 3, of_c);
    return sizes;
}

gemmlab_status_t exact_multiply(gemmlab_handle_t handle, Product product, float alpha, float beta)
{
    return gemmlab_sgemm(handle, GEMMLAB_OP_N, GEMMLAB_OP_N, product.m, product.n, product.k,
                         &alpha, product.a, product.m, product.b, product.k, &beta, product.c,
                         product.m);
}

void exact_require_result(Product product, float alpha, float beta)
{
    const int count = product.m * product.n;
    float *c = calloc((size_t)count, sizeof(float));
    REQUIRE(c != NULL);
    device_copy_out(c, product.c, (size_t)count);
    for (int at = 0; at < count; at += 1 + count / 4096) {
        float sum = 0;
        for (int k = 0; k < product.k; k++) {
            sum += value_at(k * product.m + at % product.m, 1) *
                   value_at(at / product.m * product.k + k, 2);
        }
        REQUIRE(c[at] == alpha * sum + beta * value_at(at, 3));
    }
    free(c);
}
