// A user's program that calls every function of the header beside it, which shuts out today's.
#include "gemmlab.h"

#include "tests/library/device.h"

#include <string.h>

// Column-major.
static const float A[] = {1, 2, 3, 4}, B[] = {5, 6, 7, 8}, ONES[] = {1, 1, 1, 1};
static const float ALPHA = 2, BETA = -1, PRODUCT[] = {33, 77, 45, 105}; // of A transposed, and B

static void require_product(float *c)
{
    float result[4];
    device_copy_out(result, c, 4);
    REQUIRE(memcmp(result, PRODUCT, sizeof result) == 0);
}

static void *listed(float *pointer)
{
    return device_copy_in((const float *)&pointer, 2); // as wide as two floats
}

int main(void)
{
    gemmlab_handle_t handle = device_create_handle();
    float *a = device_copy_in(A, 4), *b = device_copy_in(B, 4), *c = device_copy_in(ONES, 4);
    const int two = 2, one = 1, t = GEMMLAB_OP_T, n = GEMMLAB_OP_N;
    SUCCEED(gemmlab_set_stream(handle, NULL));
    SUCCEED(gemmlab_set_math_mode(handle, GEMMLAB_MATH_TENSOR_CORES));
    SUCCEED(gemmlab_force_stage(handle, 13));
    SUCCEED(gemmlab_sgemm(handle, t, n, 2, 2, 2, &ALPHA, a, 2, b, 2, &BETA, c, 2));
    REQUIRE(gemmlab_last_stage(handle) == 13);
    require_product(c);

    c = device_copy_in(ONES, 4);
    SUCCEED(gemmlab_sgemm_strided_batched(handle, GEMMLAB_OP_C, n, 2, 2, 2, &ALPHA, a, 2, 0, b, 2,
                                          0, &BETA, c, 2, 4, 1));
    require_product(c);

    c = device_copy_in(ONES, 4);
    SUCCEED(gemmlab_sgemm_grouped(handle, &t, &n, &two, &two, &two, &ALPHA, listed(a), &two,
                                  listed(b), &two, &BETA, listed(c), &two, 1, &one));
    require_product(c);

    SUCCEED(gemmlab_set_workspace(handle, NULL, 0));
    REQUIRE(gemmlab_sgemm(handle, t, n, 2, 2, 2, &ALPHA, a, 1, b, 2, &BETA, a, 2) ==
            GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(strncmp(gemmlab_last_error(), "lda", 3) == 0);
    REQUIRE(gemmlab_destroy(NULL) == GEMMLAB_STATUS_NOT_INITIALIZED);
    return gemmlab_destroy(handle);
}
