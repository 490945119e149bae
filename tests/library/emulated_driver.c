// A driver that runs libgemmlab's own machine code on the CPU executor, with its checks of bounds
// and races. It has the library's first target, and few SMs.
//
//   EMULATED_FOLDER      where it may write
//   EMULATED_OLD_DRIVER  if it is set, the driver is one major version behind
//   EMULATED_POOL_BYTES  the most that a pool gives
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "core/text.h"
#include "device/cpu_device.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SM_COUNT = 4,
    SM_REGISTERS = 65536
};

typedef struct {
    const Elf64_Ehdr *cubin;
    Binary binary;
} Function;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CpuDevice cpu;
static _Thread_local CUcontext current;

static void require(Status status, const Error *error)
{
    if (status != STATUS_OK) {
        fprintf(stderr, "emulated driver: %s\n", error->message);
        exit(1);
    }
}

static int attribute(CUdevice_attribute which)
{
    const int shared_bytes = (EMULATED_SM == 90 ? 227 : EMULATED_SM < 80 ? 64 : 99) * 1024;
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = EMULATED_SM / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = EMULATED_SM % 10,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1000000,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 1000000,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 1024,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 1 << 22,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = SM_COUNT,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = shared_bytes,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = shared_bytes,
    };
    return values[which];
}

static Device *lock_device(void)
{
    static const Gpu GPU = {.sm = EMULATED_SM, .memory_bytes = 0x1p32};
    pthread_mutex_lock(&lock);
    if (cpu.device.does == NULL) {
        cpu_device_open(&cpu, &GPU, NULL);
        cpu.instruction_limit = INT64_MAX;
    }
    return &cpu.device;
}

static uint8_t *on_host(uint64_t address, size_t bytes)
{
    uint8_t *host = NULL;
    Error error;
    require(cpu_device_locate(cpu_device_of(lock_device()), address, bytes, false, &host, &error),
            &error);
    pthread_mutex_unlock(&lock);
    return host;
}

CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes)
{
    Device *device = lock_device();
    uint64_t address = 0;
    Error error;
    require(device->does->allocate(device, (MemoryRequest){.name = "an allocation", .bytes = bytes},
                                   &address, &error),
            &error);
    pthread_mutex_unlock(&lock);
    memset(on_host(address, bytes), 0xff, bytes); // NaN
    *memory = address;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr memory)
{
    Device *device = lock_device();
    device->does->release(device, memory);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *memory, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    const char *most = getenv("EMULATED_POOL_BYTES");
    if (most != NULL && bytes > strtoull(most, NULL, 10)) {
        fputs("emulated driver: the pool is too small\n", stderr);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return cuMemAlloc(memory, bytes);
}

static void save_cubin(Function *function)
{
    const Elf64_Ehdr *elf = function->cubin;
    const size_t sections_end = elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize;
    const size_t segments_end = elf->e_phoff + (size_t)elf->e_phnum * elf->e_phentsize;
    AUTO_FREE char *path =
        text_format("%s/%d-%p.cubin", getenv("EMULATED_FOLDER"), getpid(), (void *)function);
    TEXT_COPY(function->binary.cubin, path);
    FILE *file = memory_require(fopen(path, "wb"));
    fwrite(elf, 1, sections_end > segments_end ? sections_end : segments_end, file);
    fclose(file);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction handle, void **arguments,
                          void **extra)
{
    Function *function = (Function *)handle;
    Device *device = lock_device();
    if (function->binary.cubin[0] == '\0') {
        save_cubin(function);
    }
    // Only setmaxnreg asks, and the kernels that use it share out all of an SM's registers.
    function->binary.resources.registers = (int)(SM_REGISTERS / config->blockDimX / 8 * 8);
    const KernelLaunch launch = {
        .binary = &function->binary,
        .launch = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                   {config->blockDimX, config->blockDimY, config->blockDimZ},
                   config->sharedMemBytes},
        .arguments = arguments};
    Error error;
    require(device->does->launch(device, &launch, &error), &error);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

#define DRIVER(name, parameters, body) \
    CUresult name parameters \
    { \
        body; \
        return CUDA_SUCCESS; \
    }
#define ABSENT(name, parameters) DRIVER(name, parameters, abort())

// clang-format off
DRIVER(cuInit, (unsigned flags), )
DRIVER(cuGetErrorName, (CUresult result, const char **name), *name = "EMULATED_ERROR")
DRIVER(cuDeviceGet, (CUdevice *device, int index), *device = index)
DRIVER(cuDeviceGetName, (char *name, int size, CUdevice device), snprintf(name, (size_t)size, "Emulated GPU"))
DRIVER(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device), *value = attribute(which))
DRIVER(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), *context = (CUcontext)&lock)
DRIVER(cuCtxGetCurrent, (CUcontext *context), *context = current)
DRIVER(cuCtxSetCurrent, (CUcontext context), current = context)
DRIVER(cuCtxPushCurrent, (CUcontext context), )
DRIVER(cuCtxPopCurrent, (CUcontext *context), )
DRIVER(cuCtxGetDevice, (CUdevice *device), *device = 0)
DRIVER(cuLibraryLoadData, (CUlibrary *library, const void *code, CUjit_option *jit, void **jit_values, unsigned jit_count,
                           CUlibraryOption *options, void **values, unsigned count),
       Function *function = memory_zeroed(1, sizeof *function); function->cubin = code; *library = (CUlibrary)function)
DRIVER(cuLibraryGetKernel, (CUkernel *kernel, CUlibrary library, const char *name),
       TEXT_COPY(((Function *)library)->binary.function, name); *kernel = (CUkernel)library)
DRIVER(cuKernelGetFunction, (CUfunction *function, CUkernel kernel), *function = (CUfunction)kernel)
DRIVER(cuFuncGetAttribute, (int *value, CUfunction_attribute which, CUfunction function), *value = 0)
DRIVER(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute which, int value), )
DRIVER(cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties), *pool = (CUmemoryPool)&lock)
DRIVER(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute which, void *value), )
DRIVER(cuMemPoolDestroy, (CUmemoryPool pool), )
DRIVER(cuMemFreeAsync, (CUdeviceptr memory, CUstream stream), cuMemFree(memory))
DRIVER(cuMemcpyDtoH, (void *to, CUdeviceptr from, size_t bytes), memcpy(to, on_host(from, bytes), bytes))
DRIVER(cuMemcpyHtoD, (CUdeviceptr to, const void *from, size_t bytes), memcpy(on_host(to, bytes), from, bytes))
DRIVER(cuStreamCreate, (CUstream *stream, unsigned flags), *stream = (CUstream)&lock)
DRIVER(cuStreamSynchronize, (CUstream stream), )
DRIVER(cuDriverGetVersion, (int *version), *version = CUDA_VERSION - (getenv("EMULATED_OLD_DRIVER") != NULL ? 1000 : 0))
DRIVER(cuCtxGetId, (CUcontext context, unsigned long long *id), *id = 1)
DRIVER(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), )
DRIVER(cuStreamGetCaptureInfo_v3, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **nodes, const CUgraphEdgeData **edges, size_t *count),
       *status = CU_STREAM_CAPTURE_STATUS_NONE)
DRIVER(cuEventCreate, (CUevent *event, unsigned flags), *event = (CUevent)&lock)
DRIVER(cuEventDestroy, (CUevent event), )
DRIVER(cuEventRecord, (CUevent event, CUstream stream), )
DRIVER(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), )
ABSENT(cuUserObjectCreate, (CUuserObject *object, void *data, CUhostFn destroy, unsigned count, unsigned flags))
ABSENT(cuGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned count, unsigned flags))
ABSENT(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream))
ABSENT(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream))
ABSENT(cuGraphClone, (CUgraph *clone, CUgraph graph))
ABSENT(cuGraphDestroy, (CUgraph graph))
ABSENT(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode))
ABSENT(cuStreamEndCapture, (CUstream stream, CUgraph *graph))
ABSENT(cuGraphInstantiate, (CUgraphExec *runnable, CUgraph graph, unsigned long long flags))
ABSENT(cuGraphLaunch, (CUgraphExec runnable, CUstream stream))
// clang-format on
