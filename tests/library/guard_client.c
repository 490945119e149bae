// A user's program in tensor-core mode, on inputs that FP16 cannot hold.
#include "tests/library/wide.h"

static const int GUARDED_STAGES[] = {15, 17};
static const double MOST_UNITS = 48;

// Gives the share of the multiply-adds that were repeated in FP32.
static double multiply_and_check(gemmlab_handle_t handle, Wide given)
{
    union {
        unsigned long long count;
        float floats[2];
    } recomputed = {0};
    float *counter = device_copy_in(recomputed.floats, 2);
    const Wide call = wide_make(given);
    SUCCEED(gemmlab_count_recomputed(handle, (unsigned long long *)counter));
    SUCCEED(gemmlab_set_math_mode(handle, GEMMLAB_MATH_TENSOR_CORES));
    SUCCEED(gemmlab_sgemm_strided_batched(handle, call.transa, call.transb, call.m, call.n, call.k,
                                          &call.alpha, call.a, call.lda, call.step_a, call.b,
                                          call.ldb, call.step_b, &call.beta, call.c, call.m,
                                          call.step_c, call.count));
    wide_require_result(&call, MOST_UNITS);
    device_copy_out(recomputed.floats, counter, 2);
    return (double)recomputed.count / ((double)call.step_c * call.k * call.count);
}

static void has_guard(gemmlab_handle_t handle)
{
    SUCCEED(gemmlab_force_stage(handle, GUARDED_STAGES[0]));
}

static void wide_ranges(gemmlab_handle_t handle)
{
    for (int i = 0; i < 2 * WIDE_KINDS * 4; i++) {
        const WideKind kind = (WideKind)(i / 2 % WIDE_KINDS);
        const int layout = i / (2 * WIDE_KINDS);
        const int k = kind == WIDE_FEW_SPOILT ? 32 : 300 + layout / 3; // one step cannot be split
        SUCCEED(gemmlab_force_stage(handle, GUARDED_STAGES[i % 2]));
        const double share = multiply_and_check(handle, (Wide){.kind = kind,
                                                               layout % 2,
                                                               layout / 2,
                                                               layout == 1 ? 131 : 388,
                                                               layout == 2 ? 61 : 260,
                                                               k,
                                                               1 + layout % 2 * 2,
                                                               -1.5F,
                                                               layout >= 2 ? 1 : 0});
        REQUIRE(gemmlab_last_stage(handle) == GUARDED_STAGES[i % 2]);
        REQUIRE(kind == WIDE_ORDINARY     ? share < 1e-4
                : kind == WIDE_FEW_SPOILT ? share > 0 && share < 0.01
                : kind == WIDE_LOPSIDED   ? share == 1
                                          : share > 0 && share <= 1);
    }
}

static void stacks(gemmlab_handle_t handle)
{
    multiply_and_check(handle, (Wide){.m = 512, 512, 512, 20, 1, 0});
    REQUIRE(gemmlab_last_stage(handle) == 15 || gemmlab_last_stage(handle) == 17);
    multiply_and_check(handle, (Wide){.m = 8, 8, 8, 1000, 1, 0});
    REQUIRE(gemmlab_last_stage(handle) == 13);
}

int main(int count, char **arguments)
{
    static const DeviceScene SCENES[] = {
        {"has_guard", has_guard}, {"wide_ranges", wide_ranges}, {"stacks", stacks}, {NULL, NULL}};
    return device_play(SCENES, count == 2 ? arguments[1] : "");
}
