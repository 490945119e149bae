#include "lib/workspace.h"

#include "lib/arguments.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define FAILED GEMMLAB_STATUS_EXECUTION_FAILED

typedef struct {
    cuuint64_t id;
    CUgraph graph; // NULL unless the stream is being captured
} Capture;

// A graph with allocation nodes can be neither cloned nor instantiated twice. So a captured call
// gets plain memory, which the graph and all its copies hold a reference to.
typedef struct GraphMemory {
    struct GraphMemory *next;
    unsigned long long context;
    CUdeviceptr start;
    int64_t bytes;
    cuuint64_t capture;
    CUstream stream;
    pthread_t thread; // CU_STREAM_PER_THREAD is another stream in each
    atomic_bool is_held;
} GraphMemory;

static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
static GraphMemory *graph_memories;

static gemmlab_status_t find_capture(CUstream stream, Capture *capture)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    HANDLE_TRY(FAILED, cuStreamGetCaptureInfo_v3, stream, &status, &capture->id, &capture->graph,
               NULL, NULL, NULL);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        *capture = (Capture){0};
    }
    return GEMMLAB_STATUS_SUCCESS;
}

// The driver calls this, and allows no call back into it.
static void let_go(void *memory)
{
    ((GraphMemory *)memory)->is_held = false;
}

// Calls that follow each other in one stream of one capture can share theirs.
static GraphMemory *find_graph_memory(gemmlab_handle_t handle, Capture capture, int64_t bytes)
{
    GraphMemory *unused = NULL;
    for (GraphMemory *at = graph_memories; at != NULL; at = at->next) {
        if (at->context != handle->context_id || at->bytes < bytes) {
            continue;
        }
        if (!at->is_held) {
            unused = unused == NULL || at->bytes < unused->bytes ? at : unused;
        } else if (at->capture == capture.id && at->stream == handle->stream &&
                   pthread_equal(at->thread, pthread_self())) {
            return at;
        }
    }
    return unused;
}

static gemmlab_status_t take_for_graph(gemmlab_handle_t handle, Capture capture, int64_t bytes,
                                       Workspace *workspace)
{
    GraphMemory *memory = find_graph_memory(handle, capture, bytes);
    if (memory == NULL) {
        HANDLE_TRY(GEMMLAB_STATUS_ALLOC_FAILED, cuMemAlloc, &workspace->start, (size_t)bytes);
        memory = malloc(sizeof *memory);
        if (memory == NULL) {
            handle_api.cuMemFree(workspace->start);
            return handle_fail(GEMMLAB_STATUS_ALLOC_FAILED, "out of host memory");
        }
        *memory =
            (GraphMemory){.next = graph_memories, handle->context_id, workspace->start, bytes};
        graph_memories = memory;
    }
    workspace->start = memory->start;
    if (!memory->is_held) {
        CUuserObject reference = NULL;
        HANDLE_TRY(FAILED, cuUserObjectCreate, &reference, memory, let_go, 1,
                   CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
        memory->capture = capture.id;
        memory->stream = handle->stream;
        memory->thread = pthread_self();
        memory->is_held = true;
        HANDLE_TRY(FAILED, cuGraphRetainUserObject, capture.graph, reference, 1,
                   CU_GRAPH_USER_OBJECT_MOVE);
    }
    return GEMMLAB_STATUS_SUCCESS;
}

// The last call that used it may be in another stream. An event that was recorded in a capture
// means something only there, and one from outside nothing, so each has its own.
static gemmlab_status_t take_given(gemmlab_handle_t handle, Capture capture, int64_t bytes,
                                   Workspace *workspace)
{
    if (bytes > handle->given_bytes) {
        return handle_fail(GEMMLAB_STATUS_ALLOC_FAILED, "this call needs %lld bytes of workspace",
                           (long long)bytes);
    }
    const bool is_captured = capture.graph != NULL;
    workspace->start = handle->given_workspace;
    workspace->when_done = handle->given_is_free[is_captured];
    if (!is_captured || handle->last_capture == capture.id) {
        HANDLE_TRY(FAILED, cuStreamWaitEvent, handle->stream, workspace->when_done, 0);
    }
    handle->last_capture = is_captured ? capture.id : handle->last_capture;
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t workspace_acquire(gemmlab_handle_t handle, int64_t bytes, Workspace *workspace)
{
    *workspace = (Workspace){0};
    if (bytes == 0) {
        return GEMMLAB_STATUS_SUCCESS;
    }
    Capture capture = {0};
    REQUIRE(find_capture(handle->stream, &capture));
    if (handle->has_given_workspace) {
        return take_given(handle, capture, bytes, workspace);
    }
    if (capture.graph != NULL) {
        pthread_mutex_lock(&listing);
        const gemmlab_status_t status = take_for_graph(handle, capture, bytes, workspace);
        pthread_mutex_unlock(&listing);
        return status;
    }
    HANDLE_TRY(GEMMLAB_STATUS_ALLOC_FAILED, cuMemAllocFromPoolAsync, &workspace->start,
               (size_t)bytes, handle->pool, handle->stream);
    workspace->is_pooled = true;
    return GEMMLAB_STATUS_SUCCESS;
}

gemmlab_status_t workspace_release(gemmlab_handle_t handle, const Workspace *workspace,
                                   gemmlab_status_t launched)
{
    const CUresult result = workspace->is_pooled
                                ? handle_api.cuMemFreeAsync(workspace->start, handle->stream)
                            : workspace->when_done != NULL
                                ? handle_api.cuEventRecord(workspace->when_done, handle->stream)
                                : CUDA_SUCCESS;
    return launched != GEMMLAB_STATUS_SUCCESS
               ? launched
               : handle_check(result, "releasing the workspace", FAILED);
}

void workspace_free_unused(unsigned long long context)
{
    pthread_mutex_lock(&listing);
    for (GraphMemory **link = &graph_memories; *link != NULL;) {
        GraphMemory *memory = *link;
        if (memory->context == context && !memory->is_held) {
            *link = memory->next;
            handle_api.cuMemFree(memory->start);
            free(memory);
        } else {
            link = &memory->next;
        }
    }
    pthread_mutex_unlock(&listing);
}
