// The GPU as a Device. There is one in a process.
#pragma once

#include "device/device.h"
#include "device/driver.h"

// The cubins of device/instruments.
typedef struct {
    char check[PATH_MAX];
    char stress[PATH_MAX];
} Instruments;

// Starts the driver on that GPU, unless that has been done.
Status gpu_device_open(int index, const Instruments *instruments, Device **device, Error *error);

const Instruments *gpu_device_instruments(void);

// Refuses a problem whose matrices cannot fit in that much memory.
Status gpu_device_check_memory(const Gemm *gemm, int64_t workspace_bytes, double available_bytes,
                               Error *error);

enum {
    GPU_DEVICE_MOST_GUARD_BYTES = 8 * 1024 * 1024 // on each side of a matrix
};

// Launches a kernel of device/instruments with enough blocks to fill the GPU.
Status gpu_device_launch_instrument(const char *cubin, const char *name, void *arguments[],
                                    Error *error);

// The threads of such a launch.
int64_t gpu_device_instrument_threads(void);

// Queues a read that leaves nothing else in L2.
Status gpu_device_evict_l2(Error *error);
