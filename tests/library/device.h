// What the library's testers need of the driver. Any failure ends the program.
#pragma once

#include "device/library.h"
#include "lib/gemmlab.h"

#include <cuda.h>
#include <stdbool.h>

// clang-format off
#define DEVICE_FUNCTIONS(X) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemcpyHtoD) X(cuMemcpyDtoH) X(cuStreamCreate) \
    X(cuStreamSynchronize) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiate) \
    X(cuGraphLaunch) X(cuGraphClone) X(cuGraphDestroy) X(cuDeviceGetName) \
    X(cuLibraryLoadData) X(cuLibraryGetKernel) X(cuLaunchKernelEx) X(cuMemcpyDtoDAsync) \
    X(cuMemsetD32Async) X(cuEventCreate) X(cuEventRecord) X(cuStreamWaitEvent)
// clang-format on

typedef struct {
    DEVICE_FUNCTIONS(LIBRARY_POINTER)
} DeviceApi;

extern DeviceApi device;

#define REQUIRE(condition) ((condition) ? (void)0 : device_give_up(#condition, __FILE__, __LINE__))
#define SUCCEED(call) REQUIRE((call) == 0)

_Noreturn void device_give_up(const char *condition, const char *file, int line);

gemmlab_handle_t device_create_handle(void);

CUstream device_use_new_stream(gemmlab_handle_t handle);

// The copy on the device has exactly that size, and is complete on return.
float *device_copy_in(const float *values, size_t count);

// Copies it back and frees it.
void device_copy_out(float *values, float *copy, size_t count);

// Four at once. It returns when all have ended.
void device_run_threads(void *(*work)(void *unused));

typedef struct {
    const char *name;
    void (*play)(gemmlab_handle_t handle);
} DeviceScene;

// The scenes end with one that has no name. Returns the program's exit status.
int device_play(const DeviceScene *scenes, const char *name);
