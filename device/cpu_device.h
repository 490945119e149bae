// The CPU executor as a Device. A launch has ended when it returns.
#pragma once

#include "device/device.h"
#include "device/modules.h"

static const double CPU_DEVICE_MOST_MULTIPLY_ADDS = 0x1p32; // of one check

typedef struct CpuDevice CpuDevice;

// What is done with a launch. The grid is ready to run.
typedef Status (*GridRunner)(CpuDevice *cpu, const KernelLaunch *launch, const LoadedKernel *kernel,
                             Grid *grid, Error *error);

struct CpuDevice {
    Device device;
    AddressSpace memory;
    Modules modules;
    struct HostBlock *blocks; // that back its allocations
    size_t block_count;
    struct GlobalHazards *hazards; // of the latest launch
    uint64_t sync_workspace;       // of cooperative launches, or 0

    // The rest may be set after opening.
    GridRunner run; // at first cpu_device_run_grid
    void *context;  // for that
    // Counts depend on addresses, and hardly on values. So a short pattern can stand for each
    // matrix.
    bool only_counts;
    bool ignores_hazards;
    bool runs_a_sample; // of blocks, so only the matrices' size is limited
    // A block counts as endless after this many warp instructions. With 0, that follows from the
    // next two: the FLOPs that all blocks share, and the most of K that one block walks along.
    int64_t instruction_limit;
    double flops, depth;
};

// `kernel` is as in Modules.
void cpu_device_open(CpuDevice *cpu, const Gpu *gpu, const Kernel *kernel);
void cpu_device_close(CpuDevice *cpu);

static inline CpuDevice *cpu_device_of(Device *device)
{
    return (CpuDevice *)device;
}

// Runs every block, on all cores if they are independent, and looks for hazards.
Status cpu_device_run_grid(CpuDevice *cpu, const KernelLaunch *launch, const LoadedKernel *kernel,
                           Grid *grid, Error *error);

// Runs one cluster alone, which in an ordinary launch is one block.
Status cpu_device_run_cluster(const Grid *grid, int64_t cluster, Error *error);

// The region as it lies in the host's memory.
Region cpu_device_on_host(const CpuDevice *cpu, const Region *region);

// Finds where the host has those bytes. They must lie in one allocation. `*host` is NULL where that
// is only a pattern.
Status cpu_device_locate(const CpuDevice *cpu, uint64_t address, uint64_t bytes, bool to_write,
                         uint8_t **host, Error *error);
