#include "core/occupancy.h"

#include "core/field.h"
#include "core/text.h"

#include <cuda_occupancy.h>
#include <math.h>

static const struct {
    unsigned factor;
    const char *name;
} LIMITERS[] = {
    {OCC_LIMIT_REGISTERS, "registers"},
    {OCC_LIMIT_SHARED_MEMORY, "shared memory"},
    {OCC_LIMIT_WARPS, "warp slots"},
    {OCC_LIMIT_BLOCKS, "block slots"},
};

static bool calculate(const Gpu *gpu, const Launch *launch, const Resources *resources,
                      cudaOccResult *result)
{
    const cudaOccDeviceProp device = {
        .computeMajor = gpu->sm / 10,
        .computeMinor = gpu->sm % 10,
        .maxThreadsPerBlock = GPU_MAX_BLOCK_THREADS,
        .maxThreadsPerMultiprocessor = gpu->sm_threads,
        .regsPerBlock = GPU_SM_REGISTERS,
        .regsPerMultiprocessor = GPU_SM_REGISTERS,
        .warpSize = GPU_WARP_LANES,
        .sharedMemPerBlock = GPU_DEFAULT_BLOCK_SHARED_BYTES,
        .sharedMemPerMultiprocessor = (size_t)gpu->sm_shared_bytes,
        .numSms = gpu->sm_count,
        .sharedMemPerBlockOptin = (size_t)gpu->block_shared_bytes,
        .reservedSharedMemPerBlock = (size_t)gpu->reserved_shared_bytes,
    };
    const cudaOccFuncAttributes function = {
        .maxThreadsPerBlock = GPU_MAX_BLOCK_THREADS,
        .numRegs = resources->registers,
        .sharedSizeBytes = (size_t)resources->static_shared_bytes,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = (size_t)launch->dynamic_shared_bytes,
        .numBlockBarriers = 1,
    };
    const cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    return cudaOccMaxActiveBlocksPerMultiprocessor(
               result, &device, &function, &state, (int)launch_threads(launch),
               (size_t)launch->dynamic_shared_bytes) == CUDA_OCC_SUCCESS;
}

json_t *occupancy_describe(const Gpu *gpu, const Launch *launch, const Resources *resources)
{
    const double threads = (double)launch_threads(launch);
    const double blocks = (double)launch_blocks(launch);
    json_t *json = json_object();
    field_set_number(json, "threads", threads);
    field_set_number(json, "blocks", blocks);
    field_set_number(json, "registers", resources->registers);
    field_set_number(json, "shared_bytes",
                     (double)(resources->static_shared_bytes + launch->dynamic_shared_bytes));
    field_set_number(json, "spill_bytes",
                     resources->spill_bytes >= 0 ? (double)resources->spill_bytes : NAN);

    // The calculator knows only the GPUs that are no newer than the toolkit.
    cudaOccResult fit;
    if (calculate(gpu, launch, resources, &fit)) {
        const double resident = fit.activeBlocksPerMultiprocessor;
        AUTO_FREE char *limiter = text_format("%s", "");
        for (size_t i = 0; i < COUNT(LIMITERS); i++) {
            if ((fit.limitingFactors & LIMITERS[i].factor) != 0) {
                text_join(&limiter, " and ", "%s", LIMITERS[i].name);
            }
        }
        field_set_number(json, "blocks_per_sm", resident);
        field_set_number(json, "occupancy",
                         resident * ceil(threads / GPU_WARP_LANES) * GPU_WARP_LANES /
                             gpu->sm_threads);
        field_set_text(json, "occupancy_limiter", limiter);
        field_set_number(json, "waves", blocks / (resident * gpu->sm_count));
    }
    return json;
}

int occupancy_blocks_per_sm(const Gpu *gpu, const Launch *launch, const Resources *resources)
{
    cudaOccResult fit;
    return calculate(gpu, launch, resources, &fit) ? fit.activeBlocksPerMultiprocessor : 0;
}

static int blocks_that_fit(const Gpu *gpu, const Launch *launch, int registers,
                           int64_t shared_bytes)
{
    Launch changed = *launch;
    changed.dynamic_shared_bytes = shared_bytes;
    return occupancy_blocks_per_sm(gpu, &changed, &(Resources){.registers = registers});
}

json_t *occupancy_advise(const Gpu *gpu, const Launch *launch, const Resources *resources)
{
    enum {
        FEWEST_REGISTERS = 16,
        SHARED_STEP_BYTES = 128
    };
    const int64_t own_bytes = resources->static_shared_bytes + launch->dynamic_shared_bytes;
    const int present = blocks_that_fit(gpu, launch, resources->registers, own_bytes);
    const double waves = (double)launch_blocks(launch) / present / gpu->sm_count;
    json_t *advice = json_object();
    field_set_number(advice, "last_wave", waves + 1 - ceil(waves));
    if (blocks_that_fit(gpu, launch, FEWEST_REGISTERS, 0) <= present) {
        return advice;
    }
    int registers = resources->registers;
    while (blocks_that_fit(gpu, launch, registers, 0) <= present) {
        registers--;
    }
    int64_t bytes = own_bytes;
    while (blocks_that_fit(gpu, launch, registers, bytes) <= present) {
        bytes = (bytes - 1) / SHARED_STEP_BYTES * SHARED_STEP_BYTES;
    }
    field_set_number(advice, "registers_for_more",
                     registers < resources->registers ? (double)registers : NAN);
    field_set_number(advice, "shared_bytes_for_more", bytes < own_bytes ? (double)bytes : NAN);
    return advice;
}
