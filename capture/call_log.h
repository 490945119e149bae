// What a call did: its launches, and the host's work between them.
#pragma once

#include "device/device.h"

enum {
    CALL_LOG_MOST_ROWS = 64,
    CALL_LOG_ORDERED_LAUNCHES = 64
};

// The launches of one kernel with one geometry.
typedef struct {
    char *function;
    Launch launch;
    Resources resources;
    int64_t count;
} LaunchRow;

typedef struct {
    LaunchRow rows[CALL_LOG_MOST_ROWS]; // by first launch; any further ones are only counted
    size_t row_count;
    int64_t launches;
    uint8_t order[CALL_LOG_ORDERED_LAUNCHES]; // the rows of the first launches
    json_t *host_calls; // the names of CUDA's functions that allocate or wait, each once; or NULL
    // cudaMemset and copies within the device, which are logged only on the CPU.
    int64_t copies;
    double copied_bytes; // read and written
} CallLog;

// Frees it too.
void call_log_clear(CallLog *log);

void call_log_launch(CallLog *log, const KernelLaunch *launch);
void call_log_host_call(CallLog *log, const char *name);

// The index of the launch's row, or `row_count` if it has none.
size_t call_log_find(const CallLog *log, const KernelLaunch *launch);

// As in the source, without its parameters, and without its template's arguments if they are long.
char *call_log_kernel_name(const char *mangled);

// A record's `launches`.
json_t *call_log_describe(const CallLog *log, const Gpu *gpu);
