#include "device/driver.h"

#include "core/text.h"
#include "device/attributes.h"

#include <stdlib.h>

Driver driver;

typedef struct Module {
    char *cubin;
    CUmodule module;
    struct Module *next;
} Module;

static Module *loaded_modules;

static bool is_kernel_fault(CUresult result)
{
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_MISALIGNED_ADDRESS ||
           result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_ILLEGAL_INSTRUCTION ||
           result == CUDA_ERROR_INVALID_ADDRESS_SPACE || result == CUDA_ERROR_INVALID_PC ||
           result == CUDA_ERROR_HARDWARE_STACK_ERROR || result == CUDA_ERROR_LAUNCH_FAILED ||
           result == CUDA_ERROR_LAUNCH_TIMEOUT;
}

Status driver_check(CUresult result, const char *call, Error *error)
{
    if (result == CUDA_SUCCESS) {
        return STATUS_OK;
    }
    const char *name = NULL;
    const char *meaning = NULL;
    if (driver.api.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        driver.api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
        return FAIL(error, STATUS_MACHINE, "%s failed with CUDA error %d", call, (int)result);
    }
    if (is_kernel_fault(result)) {
        driver.faulted = true;
        return FAIL(error, STATUS_WRONG, "it faulted on the GPU: %s (%s)", meaning, name);
    }
    return FAIL(error, result == CUDA_ERROR_OUT_OF_MEMORY ? STATUS_REFUSED : STATUS_MACHINE,
                "%s failed: %s (%s)", call, meaning, name);
}

static Status describe(Gpu *gpu, Error *error)
{
    TRY(driver_check(attributes_read(driver.api.cuDeviceGetAttribute, driver.device, gpu),
                     "cuDeviceGetAttribute", error));
    size_t memory_bytes = 0;
    TRY(DRIVER_CALL(error, cuDeviceTotalMem, &memory_bytes, driver.device));
    TRY(DRIVER_CALL(error, cuDeviceGetName, gpu->name, sizeof gpu->name, driver.device));
    gpu->memory_bytes = (double)memory_bytes;
    return STATUS_OK;
}

Status driver_identify(int index, Error *error)
{
    static const char *const NAMES[] = {DRIVER_FUNCTIONS(LIBRARY_NAME) NULL};
    if (library_load("libcuda.so.1", NAMES, &driver.api, error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "no usable NVIDIA driver (%s)", error->message);
    }
    TRY(DRIVER_CALL(error, cuInit, 0));
    TRY(DRIVER_CALL(error, cuDriverGetVersion, &driver.cuda_version));
    if (driver.cuda_version / 1000 < CUDA_VERSION / 1000) {
        return FAIL(error, STATUS_MACHINE,
                    "the driver runs CUDA %d, and gemmlab was built with CUDA %d: update the "
                    "driver, or build with CUDA_HOME set to an older toolkit",
                    driver.cuda_version / 1000, CUDA_VERSION / 1000);
    }
    int count = 0;
    TRY(DRIVER_CALL(error, cuDeviceGetCount, &count));
    if (index >= count) {
        return FAIL(error, count > 0 ? STATUS_REFUSED : STATUS_MACHINE,
                    "there is no GPU number %d: the driver sees %d, counted from 0", index, count);
    }
    driver.index = index;
    TRY(DRIVER_CALL(error, cuDeviceGet, &driver.device, index));
    TRY(describe(&driver.gpu, error));
    if (driver.gpu.sm < GPU_OLDEST_SM) {
        return FAIL(error, STATUS_MACHINE, "the %s is sm_%d, and gemmlab needs sm_%d or later",
                    driver.gpu.name, driver.gpu.sm, GPU_OLDEST_SM);
    }
    return STATUS_OK;
}

Status driver_start(Error *error)
{
    if (DRIVER_CALL(error, cuDevicePrimaryCtxRetain, &driver.context, driver.device) != STATUS_OK) {
        return STATUS_MACHINE;
    }
    TRY(DRIVER_CALL(error, cuCtxSetCurrent, driver.context));
    return DRIVER_CALL(error, cuStreamCreate, &driver.stream, CU_STREAM_DEFAULT);
}

Status driver_function(const char *cubin, const char *name, CUfunction *function, Error *error)
{
    Module *found = loaded_modules;
    while (found != NULL && !text_equal(found->cubin, cubin)) {
        found = found->next;
    }
    if (found == NULL) {
        CUmodule module = NULL;
        TRY(DRIVER_CALL(error, cuModuleLoad, &module, cubin));
        found = memory_zeroed(1, sizeof *found);
        *found = (Module){text_format("%s", cubin), module, loaded_modules};
        loaded_modules = found;
    }
    return DRIVER_CALL(error, cuModuleGetFunction, function, found->module, name);
}

static Status launch_step(CUfunction function, const PlanStep *step, void *arguments[],
                          Error *error)
{
    const CUlaunchConfig config = attributes_of_launch(step, driver.stream);
    return DRIVER_CALL(error, cuLaunchKernelEx, &config, function, arguments, NULL);
}

Status driver_launch(CUfunction function, const Launch *launch, void *arguments[], Error *error)
{
    return launch_step(function, &(PlanStep){.launch = *launch}, arguments, error);
}

Status driver_launch_step(const CUfunction functions[], const Plan *plan, int step, int only_step,
                          void *arguments[], Error *error)
{
    if (only_step == DRIVER_EVERY_STEP) {
        return launch_step(functions[step], &plan->steps[step], arguments, error);
    }
    return step == only_step
               ? driver_launch(functions[step], &plan->steps[step].launch, arguments, error)
               : STATUS_OK;
}

Status driver_wait(Error *error)
{
    return DRIVER_CALL(error, cuStreamSynchronize, driver.stream);
}

void driver_free(CUdeviceptr *memory)
{
    if (*memory != 0) {
        driver.api.cuMemFree(*memory);
        *memory = 0;
    }
}
