#include "profiler/timer.h"

#include "core/clock.h"
#include "core/field.h"
#include "core/memory.h"
#include "profiler/sensors.h"
#include "profiler/stopwatch.h"

// Shares of the time limit. The least sampling time lets a slow drift of the clock show.
static const double WARM_UP_SHARE = 0.05;
static const double LEAST_SAMPLING_SHARE = 0.15;
static const double STABLE_UNCERTAINTY = 0.0025;
static const double STABLE_UNCERTAINTY_NS = 64; // two ticks of the events' clock
static const double SENSOR_PERIOD_S = 0.02;
enum {
    LEAST_SAMPLES = 3
};

typedef struct {
    const Trial *trial;
    Samples samples[CONTENDER_COUNT];
    Sensors sensors;
    double sensors_read_s;
} Run;

static Status take_sample(Run *run, Contender contender, Error *error)
{
    const Task *task = run->trial->task;
    double time_ns = NAN;
    while (isnan(time_ns)) {
        TRY(trial_prepare(run->trial, error));
        TRY((task->gemm.group != NULL ? stopwatch_start_idle : stopwatch_start)(&task->instruments,
                                                                                error));
        TRY(trial_launch(run->trial, contender, error));
        TRY(stopwatch_stop(error));
        // Now, while the GPU is busy with the launch.
        if (clock_now_s() - run->sensors_read_s > SENSOR_PERIOD_S) {
            sensors_read(&run->sensors);
            run->sensors_read_s = clock_now_s();
        }
        TRY(stopwatch_read(&time_ns, error));
    }
    samples_add(&run->samples[contender], time_ns);
    return STATUS_OK;
}

static bool is_baseline(const Trial *trial)
{
    return trial->task->is_cublas && !trial->task->allows_tf32;
}

static Status take_round(Run *run, Error *error)
{
    for (Contender rival = CONTENDER_CUBLAS; rival <= trial_last_contender(run->trial); rival++) {
        TRY(take_sample(run, rival, error));
    }
    return is_baseline(run->trial) ? STATUS_OK : take_sample(run, CONTENDER_KERNEL, error);
}

static const Samples *faster_cublas(const Run *run)
{
    const Samples *plain = &run->samples[CONTENDER_CUBLAS];
    const Samples *grouped = &run->samples[CONTENDER_CUBLAS_GROUPED];
    return samples_median(grouped) < samples_median(plain) ? grouped : plain;
}

static bool is_stable(const Samples *samples)
{
    return samples_uncertainty(samples) <=
           fmax(STABLE_UNCERTAINTY, STABLE_UNCERTAINTY_NS / samples_median(samples));
}

Status timer_run(const Trial *trial, json_t *timing, Error *error)
{
    const double limit_s = trial->task->method.time_limit_s;
    AUTO_FREE Run *run = memory_zeroed(1, sizeof *run);
    const Samples *kernel = &run->samples[is_baseline(trial) ? CONTENDER_CUBLAS : CONTENDER_KERNEL];

    run->trial = trial;
    const double warm_s = clock_now_s() + WARM_UP_SHARE * limit_s;
    do {
        TRY(take_round(run, error));
    } while (clock_now_s() < warm_s);

    *run = (Run){.trial = trial};
    const double start_s = clock_now_s();
    bool stable = false;
    bool enough = false;
    while (!enough && kernel->count < SAMPLES_CAPACITY) {
        TRY(take_round(run, error));
        stable = is_stable(kernel) && is_stable(faster_cublas(run));
        const double needed_s = stable ? LEAST_SAMPLING_SHARE * limit_s : limit_s;
        enough = kernel->count >= LEAST_SAMPLES && clock_now_s() - start_s >= needed_s;
    }

    const double flops = gemm_flops(&trial->task->gemm);
    field_set_number(timing, "gflops", flops / samples_median(kernel));
    field_set_number(timing, "vs_cublas",
                     samples_median(faster_cublas(run)) / samples_median(kernel));
    json_object_set_new(timing, "stable", json_boolean(stable));
    json_object_set_new(timing, "kernel", samples_to_json(kernel));
    json_object_set_new(timing, "cublas", samples_to_json(faster_cublas(run)));
    if (trial->task->gemm.group != NULL) {
        json_object_set_new(timing, "cublas_loop",
                            samples_to_json(&run->samples[CONTENDER_CUBLAS]));
        json_object_set_new(timing, "cublas_grouped",
                            samples_to_json(&run->samples[CONTENDER_CUBLAS_GROUPED]));
    }
    field_set_number(timing, "timer_overhead_ns", round(stopwatch_overhead_ns()));
    json_object_set_new(timing, "sensors", sensors_to_json(&run->sensors));
    return STATUS_OK;
}
