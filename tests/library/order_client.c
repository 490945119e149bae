// The library's launches may start early, and must not touch a matrix until its writer has ended.
// Each scene has one kind of writer, and is played in a stream and then in a graph.
#include "tests/library/exact.h"

enum {
    LATE_FLOATS = 32,
    SHAPES = 3,
    MATRICES = 3
};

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

// The first values of a matrix, which are zero until a writer puts them back.
typedef struct {
    CUstream stream;
    float *matrix;
    union {
        float values[LATE_FLOATS];
        unsigned bits[LATE_FLOATS];
    };
    float *values_on_device;
} Repair;

typedef void Writer(const Repair *repair);

static CUkernel late_copy;
static CUstream side_stream;
static CUevent event;
static float *elsewhere;

static void copy_late(CUstream stream, float *to, const float *from)
{
    const CUlaunchConfig config = {1, 1, 1, LATE_FLOATS, 1, 1, 0, stream, NULL, 0};
    SUCCEED(device.cuLaunchKernelEx(&config, (CUfunction)late_copy, (void *[]){&to, &from}, NULL));
}

static void make_wait(CUstream waiting, CUstream awaited)
{
    SUCCEED(device.cuEventRecord(event, awaited));
    SUCCEED(device.cuStreamWaitEvent(waiting, event, 0));
}

static void write_by_kernel(const Repair *repair)
{
    copy_late(repair->stream, repair->matrix, repair->values_on_device);
}

// Here and below, a kernel that writes elsewhere holds the writer back, but not the product.
static void write_by_copy(const Repair *repair)
{
    copy_late(repair->stream, elsewhere, repair->values_on_device);
    SUCCEED(device.cuMemcpyDtoDAsync((CUdeviceptr)repair->matrix,
                                     (CUdeviceptr)repair->values_on_device, sizeof repair->values,
                                     repair->stream));
}

static void write_by_memset(const Repair *repair)
{
    copy_late(repair->stream, elsewhere, repair->values_on_device);
    for (int i = 0; i < LATE_FLOATS; i++) {
        SUCCEED(device.cuMemsetD32Async((CUdeviceptr)(repair->matrix + i), repair->bits[i], 1,
                                        repair->stream));
    }
}

static void write_in_another_stream(const Repair *repair)
{
    make_wait(side_stream, repair->stream);
    copy_late(repair->stream, elsewhere, repair->values_on_device);
    copy_late(side_stream, elsewhere + LATE_FLOATS, repair->values_on_device);
    copy_late(side_stream, repair->matrix, repair->values_on_device);
    make_wait(repair->stream, side_stream);
}

static Repair spoil(CUstream stream, float *matrix)
{
    Repair repair = {.stream = stream, .matrix = matrix};
    SUCCEED(device.cuStreamSynchronize(stream));
    SUCCEED(device.cuMemcpyDtoH(repair.values, (CUdeviceptr)matrix, sizeof repair.values));
    SUCCEED(
        device.cuMemcpyHtoD((CUdeviceptr)matrix, (float[LATE_FLOATS]){0}, sizeof repair.values));
    repair.values_on_device = device_copy_in(repair.values, LATE_FLOATS);
    return repair;
}

static void launch_what_was_captured(CUstream stream)
{
    CUgraph graph = NULL;
    CUgraphExec runnable = NULL;
    SUCCEED(device.cuStreamEndCapture(stream, &graph));
    SUCCEED(device.cuGraphInstantiate(&runnable, graph, 0));
    SUCCEED(device.cuGraphLaunch(runnable, stream));
}

static void multiply_after(gemmlab_handle_t handle, Product sizes, int matrix_idx, Writer *write,
                           bool is_captured)
{
    const Product product = exact_make(sizes, 1, 1);
    SUCCEED(exact_multiply(handle, product, 1, 1)); // so that the next is queued at once
    const Repair repair =
        spoil(sizes.stream, (float *[MATRICES]){product.a, product.b, product.c}[matrix_idx]);
    if (is_captured) {
        SUCCEED(device.cuStreamBeginCapture(sizes.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    }
    write(&repair);
    SUCCEED(exact_multiply(handle, product, 1, 1));
    if (is_captured) {
        launch_what_was_captured(sizes.stream);
    }
    SUCCEED(device.cuStreamSynchronize(sizes.stream));
    exact_require_result(product, 2, 1);
}

static void try_writer(gemmlab_handle_t handle, Writer *write)
{
    static const int STAGES[] = {13, 14, 15, 17};
    static const Product SIZES[SHAPES] = {{.m = 20, .n = 200, .k = 1024},
                                          {.m = 200, .n = 20, .k = 1024},
                                          {.m = 200, .n = 1, .k = 1024}};
    CUlibrary library = NULL;
    SUCCEED(device.cuLibraryLoadData(&library, LATE_COPY, NULL, NULL, 0, NULL, NULL, 0));
    SUCCEED(device.cuLibraryGetKernel(&late_copy, library, "late_copy"));
    SUCCEED(device.cuStreamCreate(&side_stream, CU_STREAM_NON_BLOCKING));
    SUCCEED(device.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    elsewhere = exact_make_matrix(2 * LATE_FLOATS, 0, 0);
    CUstream stream = device_use_new_stream(handle);
    for (size_t i = 0; i < sizeof STAGES / sizeof *STAGES * SHAPES; i++) {
        Product sizes = SIZES[i % SHAPES];
        sizes.stream = stream;
        SUCCEED(gemmlab_force_stage(handle, STAGES[i / SHAPES]));
        for (int matrix_idx = 0; matrix_idx < MATRICES; matrix_idx++) {
            multiply_after(handle, sizes, matrix_idx, write, false);
            multiply_after(handle, sizes, matrix_idx, write, true);
        }
    }
}

static void after_a_kernel(gemmlab_handle_t handle)
{
    try_writer(handle, write_by_kernel);
}

static void after_a_copy(gemmlab_handle_t handle)
{
    try_writer(handle, write_by_copy);
}

static void after_a_memset(gemmlab_handle_t handle)
{
    try_writer(handle, write_by_memset);
}

static void after_another_stream(gemmlab_handle_t handle)
{
    try_writer(handle, write_in_another_stream);
}

int main(int count, char **arguments)
{
    static const DeviceScene SCENES[] = {{"after_a_kernel", after_a_kernel},
                                         {"after_a_copy", after_a_copy},
                                         {"after_a_memset", after_a_memset},
                                         {"after_another_stream", after_another_stream},
                                         {NULL, NULL}};
    return device_play(SCENES, count == 2 ? arguments[1] : "");
}
