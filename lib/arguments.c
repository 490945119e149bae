#include "lib/arguments.h"

#include "core/memory.h"

static int at_least_one(int value)
{
    return value > 1 ? value : 1;
}

gemmlab_status_t arguments_check_sizes(int transa, int transb, int m, int n, int k, int lda,
                                       int ldb, int ldc)
{
    const struct {
        const char *name;
        int value, least, most;
    } arguments[] = {
        {"transa", transa, GEMMLAB_OP_N, GEMMLAB_OP_C},
        {"transb", transb, GEMMLAB_OP_N, GEMMLAB_OP_C},
        {"m", m, 0, INT32_MAX},
        {"n", n, 0, INT32_MAX},
        {"k", k, 0, INT32_MAX},
        {"lda", lda, at_least_one(transa == GEMMLAB_OP_N ? m : k), INT32_MAX},
        {"ldb", ldb, at_least_one(transb == GEMMLAB_OP_N ? k : n), INT32_MAX},
        {"ldc", ldc, at_least_one(m), INT32_MAX},
    };
    for (size_t i = 0; i < COUNT(arguments); i++) {
        const bool is_low = arguments[i].value < arguments[i].least;
        if (is_low || arguments[i].value > arguments[i].most) {
            return handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "%s is %d, and must be at %s %d",
                               arguments[i].name, arguments[i].value, is_low ? "least" : "most",
                               is_low ? arguments[i].least : arguments[i].most);
        }
    }
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t arguments_check_pointer(const char *name, const void *pointer)
{
    if (pointer == NULL || (uintptr_t)pointer % sizeof(float) != 0) {
        return handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "%s is %s", name,
                           pointer == NULL ? "NULL" : "not aligned for a float");
    }
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t arguments_check_limits(int m, int n, int k)
{
    return m > GEMM_MAX_SIDE || n > GEMM_MAX_SIDE || k > GEMM_MAX_SIDE
               ? handle_fail(GEMMLAB_STATUS_NOT_SUPPORTED, "m, n and k may each be at most 2^30")
               : GEMMLAB_STATUS_SUCCESS;
}

Batch arguments_drop_idle_product(Batch batch)
{
    if (batch.k == 0 || batch.alpha == 0) {
        batch.k = 0;
        batch.alpha = 0;
        batch.a = batch.b = batch.c;
    }
    return batch;
}
