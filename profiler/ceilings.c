#include "profiler/ceilings.h"

#include "core/field.h"
#include "core/memory.h"
#include "device/instruments/stress.h"
#include "profiler/stopwatch.h"

enum {
    READINGS = 7,
    LOAD_BYTES = 16,
    FFMA_TURNS = 1024,
    SHARED_TURNS = 256,
    L2_TURNS = 512,
    MMA_TURNS = 128,
    WGMMA_TURNS = 64
};

typedef struct {
    const char *key;
    const char *kernel;
    void **arguments;
    double work; // FLOPs or bytes
    double theoretical;
    bool is_absent; // on this GPU
} Probe;

// A ceiling is the best reading: all that can disturb one makes it slower.
static Status run_probe(const Probe *probe, json_t *ceilings, Error *error)
{
    const Stopwatch stopwatch = {.stream = driver.stream};
    double best_ns = INFINITY;
    for (int readings = 0; readings < READINGS;) {
        double time_ns = 0;
        TRY(stopwatch_start(&stopwatch, error));
        TRY(gpu_device_launch_instrument(gpu_device_instruments()->stress, probe->kernel,
                                         probe->arguments, error));
        TRY(stopwatch_stop(&stopwatch, error));
        TRY(stopwatch_read(&stopwatch, &time_ns, error));
        readings += !isnan(time_ns);
        best_ns = fmin(best_ns, time_ns);
    }
    json_t *ceiling = json_object();
    field_set_number(ceiling, "measured", round(probe->work / best_ns));
    field_set_number(ceiling, "theoretical", round(probe->theoretical));
    json_object_set_new(ceilings, probe->key, ceiling);
    return STATUS_OK;
}

Status ceilings_measure(json_t *ceilings, Error *error)
{
    const Gpu *gpu = &driver.gpu;
    const int64_t threads = gpu_device_instrument_threads();
    // Each thread gets as many loads as the next. A part of L2 is used because large GPUs keep a
    // copy of a line in each half of it.
    const int64_t sweep_bytes = threads * LOAD_BYTES;
    int64_t l2_count = threads * (int64_t)fmax(1, 0.35 * gpu->l2_bytes / (double)sweep_bytes);
    int64_t dram_count = threads * (int64_t)(32 * gpu->l2_bytes / (double)sweep_bytes);

    // Random contents, since zeros take less power to move.
    AUTO(driver_free) CUdeviceptr buffer = 0;
    TRY(DRIVER_CALL(error, cuMemAlloc, &buffer, (size_t)dram_count * LOAD_BYTES));
    const int64_t floats = dram_count * 4;
    Region region = {(float *)buffer, TYPE_F32, 'W',    1, floats,
                     floats,          1,        floats, 0, {1, FILL_UNIFORM}};
    TRY(gpu_device_launch_instrument(gpu_device_instruments()->check, "write_region",
                                     (void *[]){&region}, error));

    int ffma_turns = FFMA_TURNS;
    int shared_turns = SHARED_TURNS;
    int l2_turns = L2_TURNS;
    int dram_turns = 2;
    int mma_turns = MMA_TURNS;
    int wgmma_turns = WGMMA_TURNS;
    float factor = -0.999F;
    const double ffma_flops = 2.0 * (double)threads * ffma_turns * STRESS_FFMAS_PER_TURN;
    const double mma_flops = // in TF32, and twice as many in FP16
        2.0 * 16 * 8 * 8 / GPU_WARP_LANES * (double)threads * mma_turns * STRESS_MMAS_PER_TURN;
    const double wgmma_flops =
        2.0 * 64 * 128 * 16 / 128 * (double)threads * wgmma_turns * STRESS_WGMMAS_PER_TURN;
    const double fp16_peak = gpu_peak_gflops_in(gpu, ARITHMETIC_FP16);
    const double fp16_sums_peak = gpu_peak_gflops_in(gpu, ARITHMETIC_FP16_SUMS);
    const Probe probes[] = {
        {"ffma_gflops", "repeat_ffma", (void *[]){&ffma_turns, &factor, &buffer}, ffma_flops,
         gpu_peak_gflops(gpu), false},
        {"shared_gbps", "repeat_shared_load", (void *[]){&shared_turns, &buffer},
         (double)sweep_bytes * shared_turns * STRESS_LOADS_PER_TURN, gpu_peak_shared_gbps(gpu),
         false},
        {"l2_gbps", "repeat_global_load", (void *[]){&l2_turns, &buffer, &l2_count, &buffer},
         (double)l2_count * LOAD_BYTES * l2_turns, gpu_peak_l2_gbps(gpu), false},
        {"dram_gbps", "repeat_global_load", (void *[]){&dram_turns, &buffer, &dram_count, &buffer},
         (double)dram_count * LOAD_BYTES * dram_turns, gpu->dram_gbps, false},
        {"hfma2_gflops", "repeat_hfma2", (void *[]){&ffma_turns, &buffer}, 2 * ffma_flops,
         gpu_peak_gflops_in(gpu, ARITHMETIC_HFMA2), false},
        {"mma_tf32_gflops", "repeat_mma", (void *[]){&mma_turns, &buffer}, mma_flops,
         gpu_peak_gflops_in(gpu, ARITHMETIC_TF32), gpu->sm < 80},
        {"mma_fp16_gflops", "repeat_mma_fp16", (void *[]){&mma_turns, &buffer}, 2 * mma_flops,
         fp16_peak, false},
        {"mma_fp16_sums_gflops", "repeat_mma_fp16_sums", (void *[]){&mma_turns, &buffer},
         2 * mma_flops, fp16_sums_peak, fp16_sums_peak == fp16_peak},
        {"wgmma_tf32_gflops", "repeat_wgmma_tf32", (void *[]){&wgmma_turns, &buffer},
         wgmma_flops / 4, gpu_peak_gflops_in(gpu, ARITHMETIC_TF32), gpu->sm != 90},
        {"wgmma_fp16_gflops", "repeat_wgmma", (void *[]){&wgmma_turns, &buffer}, wgmma_flops,
         fp16_peak, gpu->sm != 90},
    };
    for (size_t i = 0; i < COUNT(probes); i++) {
        TRY(probes[i].is_absent ? STATUS_OK : run_probe(&probes[i], ceilings, error));
    }
    return STATUS_OK;
}
