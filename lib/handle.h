// What a handle holds, and the library's way to the driver.
#pragma once

#include "device/library.h"
#include "planning/planners.h"

#include <cuda.h>

#pragma GCC visibility push(default)
#include "lib/gemmlab.h"
#pragma GCC visibility pop

// clang-format off
#define HANDLE_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorName) X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) \
    X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxGetDevice) \
    X(cuLibraryLoadData) X(cuLibraryGetKernel) X(cuKernelGetFunction) X(cuFuncGetAttribute) \
    X(cuFuncSetAttribute) X(cuLaunchKernelEx) X(cuMemPoolCreate) X(cuMemPoolSetAttribute) \
    X(cuMemPoolDestroy) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync)
// clang-format on

typedef struct {
    HANDLE_FUNCTIONS(LIBRARY_POINTER)
} HandleApi;

extern HandleApi handle_api;

struct gemmlab_handle {
    CUcontext context;
    CUstream stream;
    Gpu gpu;
    CUfunction *functions; // for each image; NULL if it is not for this GPU
    gemmlab_math_t math;
    int forced_stage;
    int last_stage;
    // Workspace comes from the pool, in the stream's order, unless the caller has given some.
    CUmemoryPool pool;
    bool has_given_workspace;
    CUdeviceptr given_workspace;
    int64_t given_bytes;
};

// NULL if the library holds no such kernel for the handle's GPU.
CUfunction handle_function(gemmlab_handle_t handle, int stage, const char *entry);
bool handle_has_stage(gemmlab_handle_t handle, int stage);

// Sets the text of gemmlab_last_error, and gives the status back.
__attribute__((format(printf, 2, 3))) gemmlab_status_t handle_fail(gemmlab_status_t status,
                                                                   const char *format, ...);

// `status` if the driver's call failed.
gemmlab_status_t handle_check(CUresult result, const char *call, gemmlab_status_t status);

#define HANDLE_TRY(status, function, ...) \
    do { \
        if (handle_check(handle_api.function(__VA_ARGS__), #function, (status)) != \
            GEMMLAB_STATUS_SUCCESS) { \
            return (status); \
        } \
    } while (0)

#define HANDLE_REQUIRE(handle) \
    do { \
        if ((handle) == NULL) { \
            return handle_fail(GEMMLAB_STATUS_NOT_INITIALIZED, "handle is NULL"); \
        } \
    } while (0)
