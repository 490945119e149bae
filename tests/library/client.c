// A user's program. It plays the scene that its argument names, and ends with 0 if all held.
#include "tests/library/exact.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 3,
    WORKSPACE_FLOATS = 8192
};

// Deep enough for the planner to split K, which takes workspace.
static const Product DEEP = {.m = 20, .n = 12, .k = 6000};

static void multiply_and_check(gemmlab_handle_t handle, Product sizes)
{
    const Product product = exact_make(sizes, 1, 1);
    SUCCEED(exact_multiply(handle, product, 2, -1));
    exact_require_result(product, 2, -1);
}

static void zero_factors(gemmlab_handle_t handle)
{
    Product product = exact_make(DEEP, 1, NAN);
    SUCCEED(exact_multiply(handle, product, 1, 0));
    exact_require_result(product, 1, 0);
    product = exact_make(DEEP, NAN, 1);
    SUCCEED(exact_multiply(handle, product, 0, 3));
    exact_require_result(product, 0, 3);
    product = exact_make(DEEP, NAN, NAN);
    product.a = product.b = NULL;
    SUCCEED(exact_multiply(handle, product, 0, 0));
    exact_require_result(product, 0, 0);
}

static void bad_arguments(gemmlab_handle_t handle)
{
    const Product product = exact_make(DEEP, 1, 1);
    Product bad = product;
    REQUIRE(exact_multiply(NULL, product, 1, 0) == GEMMLAB_STATUS_NOT_INITIALIZED);
    bad.b = NULL;
    REQUIRE(exact_multiply(handle, bad, 1, 0) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(strcmp(gemmlab_last_error(), "B is NULL") == 0);
    bad.n = -1;
    REQUIRE(exact_multiply(handle, bad, 1, 0) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(strcmp(gemmlab_last_error(), "n is -1, and must be at least 0") == 0);
    bad.n = 0;
    SUCCEED(exact_multiply(handle, bad, 1, 0));
    bad = product;
    bad.k = INT32_MAX;
    REQUIRE(exact_multiply(handle, bad, 1, 0) == GEMMLAB_STATUS_NOT_SUPPORTED);
    REQUIRE(gemmlab_last_stage(handle) == 0);
    REQUIRE(gemmlab_force_stage(handle, 12) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(gemmlab_set_math_mode(handle, (gemmlab_math_t)2) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(gemmlab_set_workspace(handle, product.a + 1, 4) == GEMMLAB_STATUS_INVALID_VALUE);
    exact_require_result(product, 0, 1);
}

static void little_workspace(gemmlab_handle_t handle)
{
    SUCCEED(gemmlab_set_workspace(handle, exact_make_matrix(WORKSPACE_FLOATS, 0, NAN),
                                  WORKSPACE_FLOATS * sizeof(float)));
    multiply_and_check(handle, DEEP);
    SUCCEED(gemmlab_set_workspace(handle, NULL, 0));
    SUCCEED(gemmlab_set_math_mode(handle, GEMMLAB_MATH_TENSOR_CORES));
    multiply_and_check(handle, DEEP);
    if (gemmlab_force_stage(handle, 15) == GEMMLAB_STATUS_SUCCESS) {
        const Product product = exact_make(DEEP, 1, 1);
        REQUIRE(exact_multiply(handle, product, 1, 0) == GEMMLAB_STATUS_ALLOC_FAILED);
        exact_require_result(product, 0, 1);
    }
}

static void one_product(gemmlab_handle_t handle)
{
    multiply_and_check(handle, DEEP);
}

static void *work_alone(void *unused)
{
    gemmlab_handle_t handle = device_create_handle();
    CUstream stream = device_use_new_stream(handle);
    for (int round = 0; round < ROUNDS; round++) {
        const Product product = exact_make(DEEP, 1, 1);
        SUCCEED(exact_multiply(handle, product, 1, 1));
        SUCCEED(exact_multiply(handle, product, 2, 1));
        SUCCEED(device.cuStreamSynchronize(stream));
        exact_require_result(product, 3, 1);
    }
    SUCCEED(gemmlab_destroy(handle));
    return unused;
}

static void handle_per_thread(__attribute__((unused)) gemmlab_handle_t handle)
{
    device_run_threads(work_alone);
}

static void math_modes(gemmlab_handle_t handle)
{
    const Product large = {.m = 2048, .n = 2048, .k = 2048};
    multiply_and_check(handle, large);
    REQUIRE(gemmlab_last_stage(handle) == 13);
    SUCCEED(gemmlab_set_math_mode(handle, GEMMLAB_MATH_TENSOR_CORES));
    multiply_and_check(handle, large);
    const int stage = gemmlab_last_stage(handle);
    const bool has_guarded_stages = gemmlab_force_stage(handle, 15) == GEMMLAB_STATUS_SUCCESS;
    REQUIRE(has_guarded_stages ? stage == 15 || stage == 17 : stage == 13);
    SUCCEED(gemmlab_force_stage(handle, 0));
    multiply_and_check(handle, (Product){.m = 2048, .n = 1, .k = 2048});
    REQUIRE(gemmlab_last_stage(handle) == 13);
}

// A capture in global mode fails if anything in it synchronises. The graph's copies outlive it and
// its handle, and a later handle must not take their workspace for unused.
static void graphs(__attribute__((unused)) gemmlab_handle_t unused)
{
    static const int STAGES[] = {13, 14, 15, 17};
    for (size_t i = 0; i < sizeof STAGES / sizeof *STAGES; i++) {
        gemmlab_handle_t handle = device_create_handle();
        const Product product = exact_make(DEEP, 1, 1);
        CUstream stream = device_use_new_stream(handle);
        CUgraph graph = NULL;
        CUgraph clone = NULL;
        CUgraphExec runnables[ROUNDS];
        const gemmlab_status_t forced = gemmlab_force_stage(handle, STAGES[i]);
        REQUIRE(forced == GEMMLAB_STATUS_SUCCESS || forced == GEMMLAB_STATUS_ARCH_MISMATCH);
        SUCCEED(device.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        SUCCEED(exact_multiply(handle, product, 3, 1));
        SUCCEED(exact_multiply(handle, product, -2, 1));
        SUCCEED(device.cuStreamEndCapture(stream, &graph));
        SUCCEED(device.cuGraphClone(&clone, graph));
        SUCCEED(device.cuGraphDestroy(graph));
        for (int round = 0; round < ROUNDS; round++) {
            SUCCEED(device.cuGraphInstantiate(&runnables[round], clone, 0));
        }
        SUCCEED(device.cuGraphDestroy(clone));
        SUCCEED(gemmlab_destroy(handle));
        for (int round = 0; round < ROUNDS; round++) {
            SUCCEED(device.cuGraphLaunch(runnables[round], stream));
        }
        SUCCEED(device.cuStreamSynchronize(stream));
        exact_require_result(product, ROUNDS, 1);
    }
}

// The two products differ, so parts that got mixed up in the workspace would show.
static void one_workspace_in_two_streams(gemmlab_handle_t handle)
{
    enum {
        TURNS = 50,
        FLOATS = 1 << 23
    };
    const Product sizes = {.m = 256, .n = 256, .k = 16384};
    const Product products[2] = {exact_make(sizes, 1, 1), exact_make(sizes, 2, 1)};
    CUstream streams[2] = {device_use_new_stream(handle), device_use_new_stream(handle)};
    SUCCEED(
        gemmlab_set_workspace(handle, exact_make_matrix(FLOATS, 0, NAN), FLOATS * sizeof(float)));
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        SUCCEED(gemmlab_set_stream(handle, streams[turn % 2]));
        SUCCEED(exact_multiply(handle, products[turn % 2], turn % 2 == 0 ? 1 : 0.25F, 1));
    }
    for (int i = 0; i < 2; i++) {
        SUCCEED(device.cuStreamSynchronize(streams[i]));
        exact_require_result(products[i], TURNS, 1);
    }
}

static void *multiply_twice(void *given)
{
    const Product *product = given;
    const float one = 1;
    gemmlab_handle_t handle = device_create_handle();
    SUCCEED(gemmlab_set_stream(handle, product->stream));
    SUCCEED(exact_multiply(handle, *product, 1, 1));
    SUCCEED(gemmlab_sgemm_strided_batched(
        handle, GEMMLAB_OP_N, GEMMLAB_OP_N, product->m, product->n, product->k, &one, product->a,
        product->m, 0, product->b, product->k, 0, &one, product->c, product->m, 0, 1));
    SUCCEED(gemmlab_destroy(handle));
    return NULL;
}

// Both the other thread's calls and the capture go on.
static void beside_a_capture(gemmlab_handle_t handle)
{
    Product product = exact_make(DEEP, 1, 1);
    product.stream = device_use_new_stream(handle);
    CUstream captured = device_use_new_stream(handle);
    CUgraph graph = NULL;
    pthread_t thread;
    SUCCEED(device.cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SUCCEED(pthread_create(&thread, NULL, multiply_twice, &product));
    SUCCEED(pthread_join(thread, NULL));
    SUCCEED(device.cuStreamEndCapture(captured, &graph));
    SUCCEED(device.cuStreamSynchronize(product.stream));
    exact_require_result(product, 2, 1);
}

// A plan for aligned matrices is remembered, and must not serve those that start one element later.
static void same_shape_elsewhere(gemmlab_handle_t handle)
{
    const Product sizes = {.m = 64, .n = 32, .k = 32};
    multiply_and_check(handle, sizes);
    Product shifted = exact_make(sizes, 1, 1);
    shifted.a = exact_make_matrix(sizes.m * sizes.k + 1, 0, 1) + 1;
    SUCCEED(exact_multiply(handle, shifted, 3, 2));
    exact_require_result(shifted, 3, 2);
}

int main(int count, char **arguments)
{
    static const DeviceScene SCENES[] = {
        {"zero_factors", zero_factors},
        {"bad_arguments", bad_arguments},
        {"little_workspace", little_workspace},
        {"one_product", one_product},
        {"handle_per_thread", handle_per_thread},
        {"math_modes", math_modes},
        {"graphs", graphs},
        {"one_workspace_in_two_streams", one_workspace_in_two_streams},
        {"beside_a_capture", beside_a_capture},
        {"same_shape_elsewhere", same_shape_elsewhere},
        {NULL, NULL},
    };
    return device_play(SCENES, count == 2 ? arguments[1] : "");
}
