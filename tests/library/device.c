#include "tests/library/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

DeviceApi device;

void device_give_up(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not so: %s (last error: %s)\n", file, line, condition,
            gemmlab_last_error());
    exit(1);
}

static void load_driver(void)
{
    static const char *const NAMES[] = {DEVICE_FUNCTIONS(LIBRARY_NAME) NULL};
    REQUIRE(library_find(dlopen("libcuda.so.1", RTLD_NOW), NAMES, &device) == NULL);
    // While one allocation lives, the driver keeps the block that it cuts small ones from.
    static CUdeviceptr kept;
    SUCCEED(device.cuMemAlloc(&kept, 1));
}

gemmlab_handle_t device_create_handle(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    gemmlab_handle_t handle = NULL;
    SUCCEED(gemmlab_create(&handle));
    pthread_once(&once, load_driver);
    return handle;
}

CUstream device_use_new_stream(gemmlab_handle_t handle)
{
    CUstream stream = NULL;
    SUCCEED(device.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    SUCCEED(gemmlab_set_stream(handle, stream));
    return stream;
}

float *device_copy_in(const float *values, size_t count)
{
    CUdeviceptr copy = 0;
    if (count > 0) {
        SUCCEED(device.cuMemAlloc(&copy, count * sizeof(float)));
        SUCCEED(device.cuMemcpyHtoD(copy, values, count * sizeof(float)));
        SUCCEED(device.cuStreamSynchronize(NULL));
    }
    return (float *)copy;
}

void device_copy_out(float *values, float *copy, size_t count)
{
    if (count > 0) {
        SUCCEED(device.cuMemcpyDtoH(values, (CUdeviceptr)copy, count * sizeof(float)));
        SUCCEED(device.cuMemFree((CUdeviceptr)copy));
    }
}

void device_run_threads(void *(*work)(void *unused))
{
    enum {
        THREADS = 4
    };
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        SUCCEED(pthread_create(&threads[i], NULL, work, NULL));
    }
    for (int i = 0; i < THREADS; i++) {
        SUCCEED(pthread_join(threads[i], NULL));
    }
}

int device_play(const DeviceScene *scenes, const char *name)
{
    gemmlab_handle_t handle = device_create_handle();
    for (const DeviceScene *scene = scenes; scene->name != NULL; scene++) {
        if (strcmp(name, scene->name) == 0) {
            scene->play(handle);
            SUCCEED(gemmlab_destroy(handle));
            return 0;
        }
    }
    fputs("no such scene\n", stderr);
    return 2;
}
