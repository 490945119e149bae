// Memory for the launches of one call: the caller's, the handle's pool's, or a graph's own.
#pragma once

#include "lib/handle.h"

typedef struct {
    CUdeviceptr start;
    bool is_pooled;
    CUevent when_done; // or NULL
} Workspace;

// GEMMLAB_STATUS_ALLOC_FAILED if that much cannot be had. Otherwise the stream may use it, until
// workspace_release.
gemmlab_status_t workspace_acquire(gemmlab_handle_t handle, int64_t bytes, Workspace *workspace);

// Gives `launched` back, unless that is a success and this fails.
gemmlab_status_t workspace_release(gemmlab_handle_t handle, const Workspace *workspace,
                                   gemmlab_status_t launched);

// Frees the context's memory of graphs that no longer exist. It may synchronise.
void workspace_free_unused(unsigned long long context);
