// What every product asks of its arguments.
#pragma once

#include "lib/handle.h"

// In BLAS's order, so that the first bad one is named.
gemmlab_status_t arguments_check_sizes(int transa, int transb, int m, int n, int k, int lda,
                                       int ldb, int ldc);
gemmlab_status_t arguments_check_pointer(const char *name, const void *pointer);
gemmlab_status_t arguments_check_limits(int m, int n, int k);

// With no product, BLAS reads neither A nor B, whatever they and alpha hold.
Batch arguments_drop_idle_product(Batch batch);

#define REQUIRE(call) \
    do { \
        const gemmlab_status_t required = (call); \
        if (required != GEMMLAB_STATUS_SUCCESS) { \
            return required; \
        } \
    } while (0)
