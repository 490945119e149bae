#include "capture/host_code.h"

#include "capture/cublas.h"
#include "capture/runtime/runtime.h"
#include "compile/link.h"
#include "compile/places.h"
#include "core/field.h"
#include "device/driver.h"

#include <signal.h>
#include <unistd.h>

// compile/glue.c writes it.
typedef void (*HostEntry)(int m, int n, int k, int lda, int ldb, int ldc, float alpha, float beta,
                          void *a, void *b, void *c, void *stream);

typedef struct {
    void *library;
    HostEntry entry;
} Loaded;

// Whether the name of one of the CUDA functions that it refers to holds that text.
static bool imports(const char *part)
{
    const json_t *names = field_get(runtime.manifest, "imports");
    bool found = false;
    for (size_t i = 0; i < json_array_size(names); i++) {
        found |= strstr(json_string_value(json_array_get(names, i)), part) != NULL;
    }
    return found;
}

// Functions that capture/runtime does not have are found in these.
static Status offer_nvidias_libraries(Error *error)
{
    AUTO_FREE char *name = text_format("libcudart.so.%d", CUDA_VERSION / 1000);
    runtime.real = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    if (runtime.real == NULL || dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) == NULL ||
        (imports("cublas") && dlopen(cublas_library(), RTLD_NOW | RTLD_GLOBAL) == NULL)) {
        return FAIL(error, STATUS_MACHINE, "%s. %s", dlerror(), places_remedy());
    }
    driver.is_shared = true;
    return STATUS_OK;
}

// The handlers that `exit` would run next can wait for the GPU, or change the status.
static void end_at_once(int status, void *unused)
{
    (void)unused;
    _exit(status);
}

static void watch(const OpenCall *open)
{
    worker_watch((WorkerWatch){true, open->deadline_s});
}

static void stop_watching(const OpenCall *open)
{
    worker_watch((WorkerWatch){0});
    worker_drain_output(open->shows_output);
}

// It is loaded afresh for each problem, so its static variables hold nothing of an earlier one.
static Status load(OpenCall *open, Error *error)
{
    const char *path = open->call->binaries[0].library;
    Loaded *loaded = open->state = memory_zeroed(1, sizeof *loaded);
    runtime.call = open;
    worker_hold_output();
    TRY(link_read_manifest(path, &runtime.manifest, error));
    TRY(open->device->is_gpu ? offer_nvidias_libraries(error) : STATUS_OK);
    // The default stream waits for all that others have queued, but for the streams that are made
    // not to.
    open->stream = NULL;
    open->makes_streams = imports("StreamCreate") || imports("GetDriverEntryPoint");
    signal(SIGSEGV, SIG_DFL); // a sanitizer's report would stand in the message
    watch(open);
    loaded->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    stop_watching(open);
    void *entry = loaded->library != NULL ? dlsym(loaded->library, LINK_ENTRY) : NULL;
    if (entry == NULL) {
        return FAIL(error, STATUS_MACHINE, "cannot load its host code: %s", dlerror());
    }
    memcpy(&loaded->entry, &entry, sizeof entry);
    on_exit(end_at_once, NULL);
    return STATUS_OK;
}

static void unload(OpenCall *open)
{
    Loaded *loaded = open->state;
    if (loaded == NULL) {
        return;
    }
    // A worker on the CPU has only one job.
    if (loaded->library != NULL && open->device->is_gpu && !driver.faulted) {
        watch(open);
        runtime.is_unloading = true;
        dlclose(loaded->library);
        stop_watching(open);
        // Some libraries cannot be unloaded, and what the code left behind is not known.
        if (dlopen(open->call->binaries[0].library, RTLD_NOW | RTLD_NOLOAD) != NULL ||
            runtime.live_allocations > 0) {
            worker_retire();
        }
    }
    runtime_reset();
    worker_release_output();
    free(loaded);
}

static Status queue(OpenCall *open, Error *error)
{
    (void)error; // a fault ends the worker
    const Gemm *gemm = &open->call->gemm;
    const Addresses *at = &open->binding.addresses;
    watch(open);
    ((const Loaded *)open->state)
        ->entry((int)gemm->m, (int)gemm->n, (int)gemm->k, (int)gemm_stride(gemm, MATRIX_A),
                (int)gemm_stride(gemm, MATRIX_B), (int)gemm_stride(gemm, MATRIX_C), gemm->alpha,
                gemm->beta, (void *)at->a, (void *)at->b, (void *)at->c, open->stream);
    stop_watching(open);
    return STATUS_OK;
}

const CallSource HOST_CODE = {load, unload, queue, NULL};
