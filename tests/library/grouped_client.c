// A user's program of grouped and strided calls. It ends with 0 if all held in the scene named.
#include "tests/library/device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_GROUPS = 700,
    MOST_PROBLEMS = 1500,
    MOST_FLOATS = 1 << 20,
    PADDING = 3
};

// All matrices lie in one array of small integers, so every result is exact.
static float values[MOST_FLOATS];
static float *on_device;

static struct {
    int count, gemms, floats;
    gemmlab_operation_t transa[MOST_GROUPS], transb[MOST_GROUPS];
    int m[MOST_GROUPS], n[MOST_GROUPS], k[MOST_GROUPS], sizes[MOST_GROUPS];
    int lda[MOST_GROUPS], ldb[MOST_GROUPS], ldc[MOST_GROUPS];
    float alpha[MOST_GROUPS], beta[MOST_GROUPS];
    int starts[3][MOST_PROBLEMS];
    float **pointers[3];
} call;

static int add_matrix(int floats, bool is_spoiled)
{
    const int start = call.floats;
    call.floats += floats;
    REQUIRE(call.floats <= MOST_FLOATS);
    for (int at = start; at < call.floats; at++) {
        values[at] = is_spoiled ? NAN : (float)((int)((unsigned)at * 2654435761U >> 29) - 4);
    }
    return start;
}

// What BLAS must not read is NaN.
static void add_group(int transposes, int m, int n, int k, int size, float alpha, float beta)
{
    const int at = call.count++;
    call.transa[at] = transposes / 2;
    call.transb[at] = transposes % 2 * GEMMLAB_OP_C;
    call.m[at] = m, call.n[at] = n, call.k[at] = k, call.sizes[at] = size;
    call.alpha[at] = alpha, call.beta[at] = beta;
    call.lda[at] = (call.transa[at] ? k : m) + (m % 4 == 0 ? 4 : PADDING);
    call.ldb[at] = (call.transb[at] ? n : k) + (m % 4 == 0 ? 4 : PADDING);
    call.ldc[at] = m + 4;
    for (int i = 0; i < size; i++, call.gemms++) {
        call.starts[0][call.gemms] =
            add_matrix(call.lda[at] * (call.transa[at] ? m : k), alpha == 0);
        call.starts[1][call.gemms] =
            add_matrix(call.ldb[at] * (call.transb[at] ? k : n), alpha == 0);
        call.starts[2][call.gemms] = add_matrix(call.ldc[at] * n, beta == 0);
    }
}

static void copy_in(void)
{
    static float *pointers[MOST_PROBLEMS];
    on_device = device_copy_in(values, (size_t)call.floats);
    for (int matrix = 0; matrix < 3; matrix++) {
        for (int i = 0; i < call.gemms; i++) {
            pointers[i] = on_device + call.starts[matrix][i];
        }
        call.pointers[matrix] = (float **)device_copy_in((float *)pointers, 2 * (size_t)call.gemms);
    }
}

static void multiply_on_host(int at, const float *a, const float *b, float *c)
{
    for (int index = 0; index < call.m[at] * call.n[at]; index++) {
        const int row = index % call.m[at];
        const int col = index / call.m[at];
        float sum = 0;
        for (int k = 0; k < call.k[at] && call.alpha[at] != 0; k++) {
            sum += a[call.transa[at] ? row * call.lda[at] + k : k * call.lda[at] + row] *
                   b[call.transb[at] ? k * call.ldb[at] + col : col * call.ldb[at] + k];
        }
        float *to = &c[col * call.ldc[at] + row];
        *to = call.alpha[at] * sum + (call.beta[at] != 0 ? call.beta[at] * *to : 0);
    }
}

// Of every float, so that a stray write shows too.
static void require_result(int calls)
{
    static float got[MOST_FLOATS];
    device_copy_out(got, on_device, (size_t)call.floats);
    for (int round = 0; round < calls; round++) {
        for (int at = 0, gemm = 0; at < call.count; at++) {
            for (int i = 0; i < call.sizes[at]; i++, gemm++) {
                multiply_on_host(at, &values[call.starts[0][gemm]], &values[call.starts[1][gemm]],
                                 &values[call.starts[2][gemm]]);
            }
        }
    }
    for (int at = 0; at < call.floats; at++) {
        REQUIRE(got[at] == values[at] || (isnan(got[at]) && isnan(values[at])));
    }
}

static gemmlab_status_t multiply(gemmlab_handle_t handle)
{
    return gemmlab_sgemm_grouped(handle, call.transa, call.transb, call.m, call.n, call.k,
                                 call.alpha, (const float **)call.pointers[0], call.lda,
                                 (const float **)call.pointers[1], call.ldb, call.beta,
                                 call.pointers[2], call.ldc, call.count, call.sizes);
}

static void add_mixed_groups(void)
{
    for (int transposes = 0; transposes < 4; transposes++) {
        add_group(transposes, 72, 132, 40, 2, 1, 0);
    }
    for (int transposes = 0; transposes < 4; transposes++) {
        add_group(transposes, 0, 5, 5, 2, 1, 0);
        add_group(transposes, 131, 18, 67, 3, 2, -1);
        add_group(transposes, 9, 9, 9, 0, 1, 0);
        add_group(transposes, 7, 6, 0, 1, 1, 3);
        add_group(transposes, 5, 8, 4, 2, 0, 0);
        add_group(transposes, 1, 1, 1, 1, -1, 1);
    }
    copy_in();
}

static void mixed(gemmlab_handle_t handle)
{
    SUCCEED(multiply(handle));
    REQUIRE(gemmlab_last_stage(handle) == 0);
    add_mixed_groups();
    SUCCEED(multiply(handle));
    REQUIRE(gemmlab_last_stage(handle) == 16);
    require_result(1);
}

// Their table takes two of the large chunks.
static void many(gemmlab_handle_t handle)
{
    for (int i = 0; i < 600; i++) {
        add_group(0, 1 + i % 7, 1 + i % 5, 1 + i % 11, 1, 1, 2);
    }
    copy_in();
    SUCCEED(multiply(handle));
    require_result(1);
}

static void multiply_strided(gemmlab_handle_t handle, int stage)
{
    for (int transposes = 0; transposes < 4; transposes++) {
        add_group(transposes, 33 + transposes, 70, 21, 5, transposes == 2 ? 0 : 2, 1);
    }
    add_group(0, 4, 4, 1500, 5, 1, 1);  // K is split
    add_group(1, 3, 70, 40, 5, 1, 1);   // the transpose is computed
    add_group(2, 1, 50, 300, 5, 1, 1);  // C is one row,
    add_group(0, 52, 1, 300, 5, 1, 1);  // or one column
    add_group(3, 300, 3, 200, 5, 1, 1); // or a few rows
    add_group(0, 1501, 21, 3, 5, 1, 1); // their kernel takes more, since K is tiny
    for (int i = 0; i < 5; i++) {       // these share their B
        call.starts[1][i] = call.starts[1][0];
    }
    copy_in();
    for (int at = 0; at < call.count; at++) {
        float *firsts[3];
        long long strides[3];
        for (int matrix = 0; matrix < 3; matrix++) {
            const int *starts = &call.starts[matrix][(size_t)at * 5];
            firsts[matrix] = matrix == 2 || call.alpha[at] != 0 ? on_device + starts[0] : NULL;
            strides[matrix] = starts[1] - starts[0];
        }
        call.beta[at] = (float)at;
        SUCCEED(gemmlab_sgemm_strided_batched(
            handle, call.transa[at], call.transb[at], call.m[at], call.n[at], call.k[at],
            &call.alpha[at], firsts[0], call.lda[at], strides[0], firsts[1], call.ldb[at],
            strides[1], &call.beta[at], firsts[2], call.ldc[at], strides[2], 5));
        REQUIRE(gemmlab_last_stage(handle) == stage);
    }
    require_result(1);
}

static void strided(gemmlab_handle_t handle)
{
    multiply_strided(handle, 13);
}

// The first problem allows wide copies, and the second does not.
static void odd_steps(gemmlab_handle_t handle)
{
    const float one = 1;
    add_group(1, 16, 16, 16, 1, 1, 1);
    add_matrix(1, true);
    add_group(1, 16, 16, 16, 1, 1, 1);
    copy_in();
    const int step = call.starts[0][1];
    SUCCEED(gemmlab_sgemm_strided_batched(handle, GEMMLAB_OP_N, GEMMLAB_OP_T, 16, 16, 16, &one,
                                          on_device, call.lda[0], step,
                                          on_device + call.starts[1][0], call.ldb[0], step, &one,
                                          on_device + call.starts[2][0], call.ldc[0], step, 2));
    require_result(1);
}

static void strided_in_spite_of_force(gemmlab_handle_t handle)
{
    SUCCEED(gemmlab_force_stage(handle, 14));
    multiply_strided(handle, 16);
    // Stage 14 could take a batch of one, but has no guard.
    const float zero = 0, one = 1;
    float *matrix = device_copy_in((float[]){3, 0}, 2);
    SUCCEED(gemmlab_set_math_mode(handle, GEMMLAB_MATH_TENSOR_CORES));
    SUCCEED(gemmlab_sgemm_strided_batched(handle, 0, 0, 1, 1, 1, &one, matrix, 1, 0, matrix, 1, 0,
                                          &zero, matrix + 1, 1, 0, 1));
    REQUIRE(gemmlab_last_stage(handle) == 16);
}

static void require_refusal(gemmlab_handle_t handle, int *argument, int value,
                            gemmlab_status_t status, const char *message)
{
    const int before = *argument;
    *argument = value;
    REQUIRE(multiply(handle) == status);
    REQUIRE(strcmp(gemmlab_last_error(), message) == 0);
    *argument = before;
}

static void refusals(gemmlab_handle_t handle)
{
    const gemmlab_status_t invalid = GEMMLAB_STATUS_INVALID_VALUE;
    add_mixed_groups();
    REQUIRE(multiply(NULL) == GEMMLAB_STATUS_NOT_INITIALIZED);
    require_refusal(handle, &call.count, -1, invalid, "group_count is -1, and must be at least 0");
    require_refusal(handle, &call.k[27], -2, invalid,
                    "k is -2, and must be at least 0, in group 27");
    require_refusal(handle, &call.ldc[3], 71, invalid,
                    "ldc is 71, and must be at least 72, in group 3");
    require_refusal(handle, &call.sizes[9], -1, invalid,
                    "group_size is -1, and must be at least 0, in group 9");
    require_refusal(handle, &call.sizes[27], INT32_MAX, GEMMLAB_STATUS_NOT_SUPPORTED,
                    "the problems have more than 2^30 tiles: split the call");
    const float one = 1;
    REQUIRE(gemmlab_sgemm_strided_batched(handle, 0, 0, 2, 2, 2, &one, on_device, 2, 4, on_device,
                                          2, 4, &one, on_device, 2, 0, 2) == invalid);
    REQUIRE(gemmlab_force_stage(handle, 16) == invalid);
    SUCCEED(gemmlab_set_workspace(handle, NULL, 0));
    require_refusal(handle, &call.count, 1, GEMMLAB_STATUS_ALLOC_FAILED,
                    "this call needs 64 bytes of workspace");
    call.pointers[1] = NULL;
    require_refusal(handle, &call.count, 1, invalid, "Barray is NULL, in group 0");
    require_result(0);
}

// The graph holds the sizes, so the host's arrays may change.
static void graph(gemmlab_handle_t handle)
{
    CUstream stream = NULL;
    CUgraph captured = NULL;
    CUgraphExec runnable = NULL;
    add_mixed_groups();
    SUCCEED(device.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    SUCCEED(gemmlab_set_stream(handle, stream));
    SUCCEED(device.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SUCCEED(multiply(handle));
    SUCCEED(device.cuStreamEndCapture(stream, &captured));
    call.m[0]--;
    SUCCEED(device.cuGraphInstantiate(&runnable, captured, 0));
    SUCCEED(device.cuGraphLaunch(runnable, stream));
    SUCCEED(device.cuGraphLaunch(runnable, stream));
    SUCCEED(device.cuStreamSynchronize(stream));
    call.m[0]++;
    require_result(2);
}

int main(int count, char **arguments)
{
    static const DeviceScene SCENES[] = {
        {"mixed", mixed},         {"many", many},
        {"strided", strided},     {"refusals", refusals},
        {"odd_steps", odd_steps}, {"strided_in_spite_of_force", strided_in_spite_of_force},
        {"graph", graph},         {NULL, NULL}};
    return device_play(SCENES, count == 2 ? arguments[1] : "");
}
