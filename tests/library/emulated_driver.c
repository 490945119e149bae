// A driver that runs libgemmlab's own machine code on the CPU executor, with its checks of bounds
// and races. It has the library's first target, and few SMs.
//
//   EMULATED_FOLDER      where it may write
//   EMULATED_POOL_BYTES  the most that a pool gives
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "core/text.h"
#include "device/emulator.h"
#include "sass/hazards.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_ALLOCATIONS = 1024,
    ALIGNMENT = 256,
    SM_COUNT = 4
};

typedef struct {
    const Elf64_Ehdr *cubin;
    Binary binary;
    const Emulator *emulator;
} Function;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// Device addresses are those of one arena in the executor's range of C, so that pointers mean
// something to a kernel that finds them in memory.
static const size_t ARENA_BYTES = (size_t)1 << 32;
static Buffer arena;
static Buffer allocations[MOST_ALLOCATIONS];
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

static uint8_t *on_host(uint64_t address)
{
    return arena.data + (address - RANGE_START(RANGE_C));
}

// The allocation that holds the address, or for 0 an empty slot.
static Buffer *allocation_at(uint64_t address)
{
    for (Buffer *at = allocations; at < allocations + MOST_ALLOCATIONS; at++) {
        if (address == 0 ? at->data == NULL : (uint64_t)(on_host(address) - at->data) < at->size) {
            return at;
        }
    }
    abort();
}

CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes)
{
    pthread_mutex_lock(&lock);
    if (arena.data == NULL) {
        arena.data = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    *memory = RANGE_START(RANGE_C) + arena.size;
    arena.size += (bytes / ALIGNMENT + 2) * ALIGNMENT;
    if (arena.data == MAP_FAILED || arena.size > ARENA_BYTES) {
        abort();
    }
    memset(on_host(*memory), 0xff, (size_t)(arena.data + arena.size - on_host(*memory))); // NaN
    *allocation_at(0) = (Buffer){on_host(*memory), bytes, 0, 0};
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr memory)
{
    pthread_mutex_lock(&lock);
    *allocation_at(memory) = (Buffer){0};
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

static void disassemble(Function *function)
{
    static const Kernel KERNEL = {.name = "library"};
    static Emulators emulators;
    const Elf64_Ehdr *elf = function->cubin;
    const size_t sections_end = elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize;
    const size_t segments_end = elf->e_phoff + (size_t)elf->e_phnum * elf->e_phentsize;
    AUTO_FREE char *path =
        text_format("%s/%d-%p.cubin", getenv("EMULATED_FOLDER"), getpid(), (void *)function);
    TEXT_COPY(function->binary.cubin, path);
    FILE *file = memory_require(fopen(path, "wb"));
    fwrite(elf, 1, sections_end > segments_end ? sections_end : segments_end, file);
    fclose(file);
    Error error;
    require(emulator_find(&emulators, &KERNEL, &function->binary, EMULATED_SM, &function->emulator,
                          &error),
            &error);
}

// Gives the range the allocation that the pointer is in, and the pointer its address there.
static void *place(const void *pointer, Range range, Buffer *buffers)
{
    if (pointer == NULL) {
        return NULL;
    }
    buffers[range] = *allocation_at((uint64_t)pointer);
    return (void *)(RANGE_START(range) +
                    (uint64_t)(on_host((uint64_t)pointer) - buffers[range].data));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction handle, void **arguments,
                          void **extra)
{
    Function *function = (Function *)handle;
    const char *name = function->binary.function;
    Work work;
    const void *argument = arguments[0];
    size_t size =
        strstr(name, "TableChunk") != NULL
            ? offsetof(TableChunk, words) + sizeof(uint64_t) * config->gridDimX * config->blockDimX
            : sizeof(GroupWork);
    Buffer buffers[RANGE_VARIABLES] = {0};
    pthread_mutex_lock(&lock);
    if (function->emulator == NULL) {
        disassemble(function);
    }
    buffers[RANGE_C] = arena;
    if (strstr(name, "4Work") != NULL) { // its pointers are known, so each is held to its bounds
        work = *(const Work *)argument;
        work.a.data = place(work.a.data, RANGE_A, buffers);
        work.b.data = place(work.b.data, RANGE_B, buffers);
        work.c.data = place(work.c.data, RANGE_C, buffers);
        work.workspace = place(work.workspace, RANGE_WORKSPACE, buffers);
        argument = &work;
        size = sizeof work;
    }
    pthread_mutex_unlock(&lock);

    const Launch launch = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                           {config->blockDimX, config->blockDimY, config->blockDimZ},
                           config->sharedMemBytes};
    AUTO(emulator_close_grid) Grid grid;
    emulator_open_bare_grid(function->emulator, &launch, argument, size, &grid);
    memcpy(grid.buffers, buffers, sizeof buffers);
    AUTO(machine_free) Machine *machine = machine_new(&grid);
    AUTO(hazards_free) Hazards *hazards = hazards_new(machine);
    machine->hazards = hazards;
    for (int64_t block = 0; block < launch_blocks(&launch); block++) {
        Error error;
        require(machine_run_block(machine, block, &error), &error);
    }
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
DRIVER(cuMemcpyDtoH, (void *to, CUdeviceptr from, size_t bytes), memcpy(to, on_host(from), bytes))
DRIVER(cuMemcpyHtoD, (CUdeviceptr to, const void *from, size_t bytes), memcpy(on_host(to), from, bytes))
DRIVER(cuStreamCreate, (CUstream *stream, unsigned flags), *stream = (CUstream)&lock)
DRIVER(cuStreamSynchronize, (CUstream stream), )
ABSENT(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode))
ABSENT(cuStreamEndCapture, (CUstream stream, CUgraph *graph))
ABSENT(cuGraphInstantiate, (CUgraphExec *runnable, CUgraph graph, unsigned long long flags))
ABSENT(cuGraphLaunch, (CUgraphExec runnable, CUstream stream))
// clang-format on
