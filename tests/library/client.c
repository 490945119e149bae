// A user's program. It plays the scene that its argument names, and ends with 0 if all held.
#include "tests/library/device.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 4,
    ROUNDS = 3,
    WORKSPACE_FLOATS = 8192
};

// Its inputs are small integers, so that every stage's result is exact.
typedef struct {
    int m, n, k;
    float *a, *b, *c; // on the device
    CUstream stream;
} Product;

// Deep enough for the planner to split K, which takes workspace.
static const Product DEEP = {.m = 20, .n = 12, .k = 6000};

static float value_at(int index, int salt)
{
    return (float)((int)((unsigned)(index + salt) * 2654435761U >> 29) - 4);
}

static float *make_matrix(int count, int salt, float factor)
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

// A factor may be NaN, to spoil what must not be read.
static Product make_product(Product sizes, float of_inputs, float of_c)
{
    sizes.a = make_matrix(sizes.m * sizes.k, 1, of_inputs);
    sizes.b = make_matrix(sizes.k * sizes.n, 2, of_inputs);
    sizes.c = make_matrix(sizes.m * sizes.n, 3, of_c);
    return sizes;
}

static gemmlab_status_t multiply(gemmlab_handle_t handle, Product product, float alpha, float beta)
{
    return gemmlab_sgemm(handle, GEMMLAB_OP_N, GEMMLAB_OP_N, product.m, product.n, product.k,
                         &alpha, product.a, product.m, product.b, product.k, &beta, product.c,
                         product.m);
}

static void require_result(Product product, float alpha, float beta)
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

static void multiply_and_check(gemmlab_handle_t handle, Product sizes)
{
    const Product product = make_product(sizes, 1, 1);
    SUCCEED(multiply(handle, product, 2, -1));
    require_result(product, 2, -1);
}

static void zero_factors(gemmlab_handle_t handle)
{
    Product product = make_product(DEEP, 1, NAN);
    SUCCEED(multiply(handle, product, 1, 0));
    require_result(product, 1, 0);
    product = make_product(DEEP, NAN, 1);
    SUCCEED(multiply(handle, product, 0, 3));
    require_result(product, 0, 3);
    product = make_product(DEEP, NAN, NAN);
    product.a = product.b = NULL;
    SUCCEED(multiply(handle, product, 0, 0));
    require_result(product, 0, 0);
}

static void bad_arguments(gemmlab_handle_t handle)
{
    const Product product = make_product(DEEP, 1, 1);
    Product bad = product;
    REQUIRE(multiply(NULL, product, 1, 0) == GEMMLAB_STATUS_NOT_INITIALIZED);
    bad.b = NULL;
    REQUIRE(multiply(handle, bad, 1, 0) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(strcmp(gemmlab_last_error(), "B is NULL") == 0);
    bad.n = -1;
    REQUIRE(multiply(handle, bad, 1, 0) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(strcmp(gemmlab_last_error(), "n is -1, and must be at least 0") == 0);
    bad.n = 0;
    SUCCEED(multiply(handle, bad, 1, 0));
    bad = product;
    bad.k = INT32_MAX;
    REQUIRE(multiply(handle, bad, 1, 0) == GEMMLAB_STATUS_NOT_SUPPORTED);
    REQUIRE(gemmlab_last_stage(handle) == 0);
    REQUIRE(gemmlab_force_stage(handle, 12) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(gemmlab_set_math_mode(handle, (gemmlab_math_t)2) == GEMMLAB_STATUS_INVALID_VALUE);
    REQUIRE(gemmlab_set_workspace(handle, product.a + 1, 4) == GEMMLAB_STATUS_INVALID_VALUE);
    require_result(product, 0, 1);
}

static void little_workspace(gemmlab_handle_t handle)
{
    SUCCEED(gemmlab_set_workspace(handle, make_matrix(WORKSPACE_FLOATS, 0, NAN),
                                  WORKSPACE_FLOATS * sizeof(float)));
    multiply_and_check(handle, DEEP);
    SUCCEED(gemmlab_set_workspace(handle, NULL, 0));
    SUCCEED(gemmlab_set_math_mode(handle, GEMMLAB_MATH_TENSOR_CORES));
    multiply_and_check(handle, DEEP);
    if (gemmlab_force_stage(handle, 15) == GEMMLAB_STATUS_SUCCESS) {
        const Product product = make_product(DEEP, 1, 1);
        REQUIRE(multiply(handle, product, 1, 0) == GEMMLAB_STATUS_ALLOC_FAILED);
        require_result(product, 0, 1);
    }
}

static void one_product(gemmlab_handle_t handle)
{
    multiply_and_check(handle, DEEP);
}

static CUstream use_new_stream(gemmlab_handle_t handle)
{
    CUstream stream = NULL;
    SUCCEED(device.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    SUCCEED(gemmlab_set_stream(handle, stream));
    return stream;
}

static void *work_alone(void *unused)
{
    gemmlab_handle_t handle = device_create_handle();
    CUstream stream = use_new_stream(handle);
    for (int round = 0; round < ROUNDS; round++) {
        const Product product = make_product(DEEP, 1, 1);
        SUCCEED(multiply(handle, product, 1, 1));
        SUCCEED(multiply(handle, product, 2, 1));
        SUCCEED(device.cuStreamSynchronize(stream));
        require_result(product, 3, 1);
    }
    SUCCEED(gemmlab_destroy(handle));
    return unused;
}

static void handle_per_thread(__attribute__((unused)) gemmlab_handle_t handle)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        SUCCEED(pthread_create(&threads[i], NULL, work_alone, NULL));
    }
    for (int i = 0; i < THREADS; i++) {
        SUCCEED(pthread_join(threads[i], NULL));
    }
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
        const Product product = make_product(DEEP, 1, 1);
        CUstream stream = use_new_stream(handle);
        CUgraph graph = NULL;
        CUgraph clone = NULL;
        CUgraphExec runnables[ROUNDS];
        const gemmlab_status_t forced = gemmlab_force_stage(handle, STAGES[i]);
        REQUIRE(forced == GEMMLAB_STATUS_SUCCESS || forced == GEMMLAB_STATUS_ARCH_MISMATCH);
        SUCCEED(device.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        SUCCEED(multiply(handle, product, 3, 1));
        SUCCEED(multiply(handle, product, -2, 1));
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
        require_result(product, ROUNDS, 1);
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
    const Product products[2] = {make_product(sizes, 1, 1), make_product(sizes, 2, 1)};
    CUstream streams[2] = {use_new_stream(handle), use_new_stream(handle)};
    SUCCEED(gemmlab_set_workspace(handle, make_matrix(FLOATS, 0, NAN), FLOATS * sizeof(float)));
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        SUCCEED(gemmlab_set_stream(handle, streams[turn % 2]));
        SUCCEED(multiply(handle, products[turn % 2], turn % 2 == 0 ? 1 : 0.25F, 1));
    }
    for (int i = 0; i < 2; i++) {
        SUCCEED(device.cuStreamSynchronize(streams[i]));
        require_result(products[i], TURNS, 1);
    }
}

static void *multiply_twice(void *given)
{
    const Product *product = given;
    const float one = 1;
    gemmlab_handle_t handle = device_create_handle();
    SUCCEED(gemmlab_set_stream(handle, product->stream));
    SUCCEED(multiply(handle, *product, 1, 1));
    SUCCEED(gemmlab_sgemm_strided_batched(
        handle, GEMMLAB_OP_N, GEMMLAB_OP_N, product->m, product->n, product->k, &one, product->a,
        product->m, 0, product->b, product->k, 0, &one, product->c, product->m, 0, 1));
    SUCCEED(gemmlab_destroy(handle));
    return NULL;
}

// Both the other thread's calls and the capture go on.
static void beside_a_capture(gemmlab_handle_t handle)
{
    Product product = make_product(DEEP, 1, 1);
    product.stream = use_new_stream(handle);
    CUstream captured = use_new_stream(handle);
    CUgraph graph = NULL;
    pthread_t thread;
    SUCCEED(device.cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SUCCEED(pthread_create(&thread, NULL, multiply_twice, &product));
    SUCCEED(pthread_join(thread, NULL));
    SUCCEED(device.cuStreamEndCapture(captured, &graph));
    SUCCEED(device.cuStreamSynchronize(product.stream));
    require_result(product, 2, 1);
}

// A plan for aligned matrices is remembered, and must not serve those that start one element later.
static void same_shape_elsewhere(gemmlab_handle_t handle)
{
    const Product sizes = {.m = 64, .n = 32, .k = 32};
    multiply_and_check(handle, sizes);
    Product shifted = make_product(sizes, 1, 1);
    shifted.a = make_matrix(sizes.m * sizes.k + 1, 0, 1) + 1;
    SUCCEED(multiply(handle, shifted, 3, 2));
    require_result(shifted, 3, 2);
}

// It lets the next launch start at once, and copies a float for each thread a millisecond later.
static const char LATE_COPY[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".entry late_copy(.param .u64 to, .param .u64 from) {\n"
    ".reg .u64 at, t, f, now, end; .reg .u32 i, x; .reg .pred p;\n"
    "griddepcontrol.launch_dependents;\n"
    "mov.u64 end, %clock64; add.u64 end, end, 2000000;\n"
    "WAIT: mov.u64 now, %clock64; setp.lt.u64 p, now, end; @p bra WAIT;\n"
    "mov.u32 i, %tid.x; mul.wide.u32 at, i, 4;\n"
    "ld.param.u64 t, [to]; add.u64 t, t, at;\n"
    "ld.param.u64 f, [from]; add.u64 f, f, at;\n"
    "ld.global.u32 x, [f]; st.global.u32 [t], x; }\n";

// The library's launches may start early, and must not read an input until its writer has ended.
static void after_a_late_writer(gemmlab_handle_t handle)
{
    enum {
        LATE_FLOATS = 32,
        SHAPES = 3
    };
    static const int STAGES[] = {13, 14, 15, 17};
    static const Product SIZES[SHAPES] = {{.m = 20, .n = 200, .k = 1024},
                                          {.m = 200, .n = 20, .k = 1024},
                                          {.m = 200, .n = 1, .k = 1024}};
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    SUCCEED(device.cuLibraryLoadData(&library, LATE_COPY, NULL, NULL, 0, NULL, NULL, 0));
    SUCCEED(device.cuLibraryGetKernel(&kernel, library, "late_copy"));
    const CUlaunchConfig config = {1, 1, 1, LATE_FLOATS, 1, 1, 0, use_new_stream(handle), NULL, 0};
    for (size_t i = 0; i < sizeof STAGES / sizeof *STAGES * SHAPES * 2; i++) {
        SUCCEED(gemmlab_force_stage(handle, STAGES[i / 2 / SHAPES]));
        const Product product = make_product(SIZES[i / 2 % SHAPES], 1, 1);
        float *input = i % 2 == 0 ? product.a : product.b;
        float *right = make_matrix(LATE_FLOATS, 1 + (int)(i % 2), 1);
        SUCCEED(multiply(handle, product, 1, 1)); // so that the next is queued at once
        SUCCEED(device.cuStreamSynchronize(config.hStream));
        SUCCEED(device.cuMemcpyHtoD((CUdeviceptr)input, (float[LATE_FLOATS]){0},
                                    LATE_FLOATS * sizeof(float)));
        SUCCEED(device.cuStreamSynchronize(NULL));
        SUCCEED(
            device.cuLaunchKernelEx(&config, (CUfunction)kernel, (void *[]){&input, &right}, NULL));
        SUCCEED(multiply(handle, product, 1, 1));
        SUCCEED(device.cuStreamSynchronize(config.hStream));
        require_result(product, 2, 1);
    }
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
        {"after_a_late_writer", after_a_late_writer},
        {NULL, NULL},
    };
    return device_play(SCENES, count == 2 ? arguments[1] : "");
}
