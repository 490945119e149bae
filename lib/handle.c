#include "lib/handle.h"

#include "core/memory.h"
#include "device/attributes.h"
#include "lib/arguments.h"
#include "lib/choice.h"
#include "lib/images.h"
#include "lib/workspace.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_DRIVER GEMMLAB_STATUS_NOT_INITIALIZED

static const double TENSOR_CORE_MARGIN = 1.1;

HandleApi handle_api;
static _Thread_local char last_error[256];

// Kernels are loaded once and stay, so that a graph may outlive the handle that captured it.
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static CUkernel *kernels;

gemmlab_status_t handle_fail(gemmlab_status_t status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return status;
}

gemmlab_status_t handle_check(CUresult result, const char *call, gemmlab_status_t status)
{
    const char *name = NULL;
    if (result == CUDA_SUCCESS) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    handle_api.cuGetErrorName(result, &name);
    return handle_fail(status, "%s failed: %s", call, name != NULL ? name : "unknown error");
}

const char *gemmlab_last_error(void)
{
    return last_error;
}

static gemmlab_status_t start_driver(void)
{
    static const char *const NAMES[] = {HANDLE_FUNCTIONS(LIBRARY_NAME) NULL};
    if (kernels != NULL) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (driver == NULL || library_find(driver, NAMES, &handle_api) != NULL) {
        return handle_fail(NO_DRIVER, "no usable NVIDIA driver (%s)", dlerror());
    }
    int version = 0;
    HANDLE_TRY(NO_DRIVER, cuDriverGetVersion, &version);
    if (version / 1000 < CUDA_VERSION / 1000) {
        return handle_fail(NO_DRIVER,
                           "the NVIDIA driver is for CUDA %d.%d, and the library was built with "
                           "CUDA %d: update the driver, or build it with CUDA %d",
                           version / 1000, version % 1000 / 10, CUDA_VERSION / 1000,
                           version / 1000);
    }
    HANDLE_TRY(NO_DRIVER, cuInit, 0);
    kernels = calloc(IMAGE_COUNT, sizeof(CUkernel));
    return kernels != NULL ? GEMMLAB_STATUS_SUCCESS
                           : handle_fail(GEMMLAB_STATUS_ALLOC_FAILED, "out of host memory");
}

gemmlab_status_t handle_start_driver(void)
{
    pthread_mutex_lock(&loading);
    const gemmlab_status_t status = start_driver();
    pthread_mutex_unlock(&loading);
    return status;
}

gemmlab_status_t handle_enter(gemmlab_handle_t handle)
{
    HANDLE_TRY(GEMMLAB_STATUS_EXECUTION_FAILED, cuCtxPushCurrent, handle->context);
    handle->callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    handle_api.cuThreadExchangeStreamCaptureMode(&handle->callers_mode);
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t handle_leave(gemmlab_handle_t handle, gemmlab_status_t status)
{
    handle_api.cuThreadExchangeStreamCaptureMode(&handle->callers_mode);
    handle_api.cuCtxPopCurrent(&(CUcontext){NULL});
    return status;
}

static gemmlab_status_t find_context(gemmlab_handle_t handle)
{
    CUdevice device = 0;
    HANDLE_TRY(NO_DRIVER, cuCtxGetCurrent, &handle->context);
    if (handle->context == NULL) { // as the CUDA runtime does on its first call
        HANDLE_TRY(NO_DRIVER, cuDeviceGet, &device, 0);
        HANDLE_TRY(NO_DRIVER, cuDevicePrimaryCtxRetain, &handle->context, device);
        HANDLE_TRY(NO_DRIVER, cuCtxSetCurrent, handle->context);
    }
    return GEMMLAB_STATUS_SUCCESS;
}

static gemmlab_status_t find_gpu(gemmlab_handle_t handle)
{
    CUdevice device = 0;
    HANDLE_TRY(NO_DRIVER, cuCtxGetId, handle->context, &handle->context_id);
    HANDLE_TRY(NO_DRIVER, cuCtxGetDevice, &device);
    for (size_t i = 0; i < COUNT(handle->given_is_free); i++) {
        HANDLE_TRY(NO_DRIVER, cuEventCreate, &handle->given_is_free[i], CU_EVENT_DISABLE_TIMING);
    }
    // Without a pool, the handle works with no workspace.
    const CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
    if (handle_api.cuMemPoolCreate(&handle->pool, &properties) == CUDA_SUCCESS) {
        HANDLE_TRY(NO_DRIVER, cuMemPoolSetAttribute, handle->pool,
                   CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX});
    } else {
        handle->pool = NULL;
        handle->has_given_workspace = true;
    }
    HANDLE_TRY(NO_DRIVER, cuDeviceGetName, handle->gpu.name, sizeof handle->gpu.name, device);
    return handle_check(attributes_read(handle_api.cuDeviceGetAttribute, device, &handle->gpu),
                        "cuDeviceGetAttribute", NO_DRIVER);
}

// Now rather than on first use: loading a kernel may wait for the GPU.
static gemmlab_status_t load_image(gemmlab_handle_t handle, size_t index)
{
    const gemmlab_status_t failed = GEMMLAB_STATUS_ARCH_MISMATCH;
    CUfunction *function = &handle->functions[index];
    if (kernels[index] == NULL) {
        CUlibrary library = NULL;
        HANDLE_TRY(failed, cuLibraryLoadData, &library, IMAGES[index].cubin, NULL, NULL, 0, NULL,
                   NULL, 0);
        HANDLE_TRY(failed, cuLibraryGetKernel, &kernels[index], library, IMAGES[index].function);
    }
    int static_bytes = 0;
    HANDLE_TRY(failed, cuKernelGetFunction, function, kernels[index]);
    HANDLE_TRY(failed, cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
               *function);
    HANDLE_TRY(failed, cuFuncSetAttribute, *function,
               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
               handle->gpu.block_shared_bytes - static_bytes);
    return GEMMLAB_STATUS_SUCCESS;
}

static gemmlab_status_t load_images(gemmlab_handle_t handle)
{
    gemmlab_status_t status = find_gpu(handle);
    const int sm = handle->gpu.sm;
    int target = 0;
    for (const Image *image = IMAGES; image < IMAGES + IMAGE_COUNT; image++) {
        target = image->sm <= sm && sm <= image->newest_sm ? image->sm : target;
    }
    if (status == GEMMLAB_STATUS_SUCCESS && target == 0) {
        return handle_fail(GEMMLAB_STATUS_ARCH_MISMATCH,
                           "the library was not built for this GPU: run `make lib LIB_SM=%d`", sm);
    }
    for (size_t i = 0; i < IMAGE_COUNT && status == GEMMLAB_STATUS_SUCCESS; i++) {
        if (IMAGES[i].sm == target && sm <= IMAGES[i].newest_sm) {
            status = load_image(handle, i);
        }
    }
    return status;
}

static gemmlab_status_t open_handle(gemmlab_handle_t handle)
{
    handle->margin = TENSOR_CORE_MARGIN;
    handle->choices = choice_new_cache();
    if (handle->choices == NULL) {
        return handle_fail(GEMMLAB_STATUS_ALLOC_FAILED, "out of host memory");
    }
    REQUIRE(start_driver());
    REQUIRE(find_context(handle));
    REQUIRE(handle_enter(handle));
    return handle_leave(handle, load_images(handle));
}

gemmlab_status_t gemmlab_create(gemmlab_handle_t *handle)
{
    if (handle == NULL) {
        return handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "handle is NULL");
    }
    *handle = calloc(1, sizeof **handle + IMAGE_COUNT * sizeof(CUfunction));
    if (*handle == NULL) {
        return handle_fail(GEMMLAB_STATUS_ALLOC_FAILED, "out of host memory");
    }
    (*handle)->functions = (CUfunction *)(*handle + 1);
    pthread_mutex_lock(&loading);
    const gemmlab_status_t status = open_handle(*handle);
    pthread_mutex_unlock(&loading);
    if (status != GEMMLAB_STATUS_SUCCESS) {
        gemmlab_destroy(*handle);
        *handle = NULL;
    }
    return status;
}

// The driver keeps the pool's memory until the work that uses it has ended.
gemmlab_status_t gemmlab_destroy(gemmlab_handle_t handle)
{
    HANDLE_REQUIRE(handle);
    if (handle->context != NULL && handle_enter(handle) == GEMMLAB_STATUS_SUCCESS) {
        if (handle->pool != NULL) {
            handle_api.cuMemPoolDestroy(handle->pool);
        }
        for (size_t i = 0; i < COUNT(handle->given_is_free); i++) {
            handle_api.cuEventDestroy(handle->given_is_free[i]);
        }
        workspace_free_unused(handle->context_id);
        handle_leave(handle, GEMMLAB_STATUS_SUCCESS);
    }
    free(handle->choices);
    free(handle);
    return GEMMLAB_STATUS_SUCCESS;
}

CUfunction handle_function(gemmlab_handle_t handle, int stage, const char *entry)
{
    for (size_t i = 0; i < IMAGE_COUNT; i++) {
        if (handle->functions[i] != NULL && IMAGES[i].stage == stage &&
            strcmp(IMAGES[i].entry, entry) == 0) {
            return handle->functions[i];
        }
    }
    return NULL;
}

bool handle_has_stage(gemmlab_handle_t handle, int stage)
{
    return handle_function(handle, stage, PLANNER_ADD_PARTS[0]) != NULL;
}

gemmlab_status_t gemmlab_set_stream(gemmlab_handle_t handle, struct CUstream_st *stream)
{
    HANDLE_REQUIRE(handle);
    handle->stream = stream;
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t gemmlab_set_math_mode(gemmlab_handle_t handle, gemmlab_math_t mode)
{
    HANDLE_REQUIRE(handle);
    if (mode != GEMMLAB_MATH_STRICT_FP32 && mode != GEMMLAB_MATH_TENSOR_CORES) {
        return handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "mode is %d, which is no math mode",
                           (int)mode);
    }
    handle->math = mode;
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t gemmlab_set_workspace(gemmlab_handle_t handle, void *workspace, size_t bytes)
{
    HANDLE_REQUIRE(handle);
    if ((uintptr_t)workspace % 256 != 0 || (workspace == NULL && bytes > 0)) {
        return handle_fail(GEMMLAB_STATUS_INVALID_VALUE,
                           "workspace must start on 256 bytes, or be NULL with 0 bytes");
    }
    handle->has_given_workspace = true;
    handle->given_workspace = (CUdeviceptr)workspace;
    handle->given_bytes = bytes < INT64_MAX ? (int64_t)bytes : INT64_MAX;
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t gemmlab_force_stage(gemmlab_handle_t handle, int stage)
{
    HANDLE_REQUIRE(handle);
    const Planner *planner = planners_find(stage);
    if (stage != 0 && (planner == NULL || planner->takes_groups)) {
        return handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "stage is %d, and not 0, 13, 14, 15 or 17",
                           stage);
    }
    if (stage != 0 && !handle_has_stage(handle, stage)) {
        return handle_fail(GEMMLAB_STATUS_ARCH_MISMATCH, "stage %d does not run on sm_%d", stage,
                           handle->gpu.sm);
    }
    handle->forced_stage = stage;
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t gemmlab_count_recomputed(gemmlab_handle_t handle, unsigned long long *counter)
{
    HANDLE_REQUIRE(handle);
    if ((uintptr_t)counter % sizeof *counter != 0) {
        return handle_fail(GEMMLAB_STATUS_INVALID_VALUE, "counter must start on 8 bytes");
    }
    handle->recomputed = counter;
    return GEMMLAB_STATUS_SUCCESS;
}

int gemmlab_last_stage(gemmlab_handle_t handle)
{
    return handle != NULL ? handle->last_stage : 0;
}
