#include "profiler/sustained.h"

#include "core/clock.h"
#include "core/field.h"
#include "core/memory.h"
#include "device/worker.h"
#include "profiler/sensors.h"
#include "profiler/stopwatch.h"

// Long enough that the pause between two batches is a small part of the time.
static const double BATCH_NS = 40e6;
// The clock is still falling in the first half.
static const double SETTLING_SHARE = 0.5;
enum {
    LEAST_BATCHES = 3
};

typedef struct {
    Samples call_ns;
    Sensors sensors;
} Load;

static Status time_batch(Trial *trial, OpenCall *call, int64_t calls, Load *load, Error *error)
{
    const Stopwatch stopwatch = {call->stream, call->makes_streams, true};
    double time_ns = 0;
    TRY(trial->task->call.keeps_state ? matrices_renew(&trial->matrices, error) : STATUS_OK);
    TRY(stopwatch_start(&stopwatch, error));
    worker_set_deadline(call->deadline_s);
    for (int64_t i = 0; i < calls; i++) {
        TRY(call_queue(call, error));
    }
    TRY(stopwatch_stop(&stopwatch, error));
    if (load != NULL) {
        sensors_read(&load->sensors);
    }
    worker_set_deadline(call->deadline_s);
    TRY(stopwatch_read(&stopwatch, &time_ns, error));
    worker_set_deadline(0);
    if (load != NULL) {
        samples_add(&load->call_ns, time_ns / (double)calls);
    }
    return STATUS_OK;
}

// Each call has the GPU to itself, since each settles at a clock of its own.
static Status apply_load(Trial *trial, OpenCall *call, double burst_ns, Load *load, Error *error)
{
    const double seconds = trial->task->method.sustain_s;
    const int64_t calls = (int64_t)ceil(fmin(BATCH_NS, seconds * 1e9 / 10) / burst_ns);
    const double start_s = clock_now_s();
    while (clock_now_s() - start_s < seconds || load->call_ns.count < LEAST_BATCHES) {
        const bool has_settled = clock_now_s() - start_s >= SETTLING_SHARE * seconds;
        TRY(time_batch(trial, call, calls, has_settled ? load : NULL, error));
    }
    return STATUS_OK;
}

static json_t *describe(const Load *load)
{
    json_t *json = samples_to_json(&load->call_ns);
    json_object_set_new(json, "sensors", sensors_to_json(&load->sensors));
    return json;
}

Status sustained_run(Trial *trial, Baselines *baselines, json_t *timing, Error *error)
{
    AUTO_FREE Load *cublas = memory_zeroed(1, sizeof *cublas);
    AUTO_FREE Load *own = memory_zeroed(1, sizeof *own);
    const bool is_grouped_faster = field_number(timing, "cublas_grouped.median_ns") <
                                   field_number(timing, "cublas_loop.median_ns");
    const bool is_baseline = call_is_baseline(&trial->task->call);
    TRY(apply_load(trial, &baselines->open[is_grouped_faster],
                   field_number(timing, "cublas.median_ns"), cublas, error));
    trial->call.log = NULL;
    TRY(is_baseline ? STATUS_OK
                    : apply_load(trial, &trial->call, field_number(timing, "kernel.median_ns"), own,
                                 error));
    trial->call.log = &trial->log;
    const Load *kernel = is_baseline ? cublas : own;
    const double time_ns = samples_median(&kernel->call_ns);
    json_object_set_new(timing, "sustained",
                        json_pack("{s:f, s:f, s:f, s:o, s:o}", "seconds",
                                  trial->task->method.sustain_s, "gflops",
                                  gemm_flops(&trial->task->call.gemm) / time_ns, "vs_cublas",
                                  samples_median(&cublas->call_ns) / time_ns, "kernel",
                                  describe(kernel), "cublas", describe(cublas)));
    return STATUS_OK;
}
