#include "profiler/stopwatch.h"

#include "core/memory.h"
#include "profiler/samples.h"

enum {
    FIRST_SPIN_US = 100,
    LONGEST_SPIN_US = 51200,
    CALIBRATION_READINGS = 25
};

// Drivers before CUDA 12.5 lack these, and only code that makes its own streams needs them.
#define CONTEXT_FUNCTIONS(X) X(cuCtxRecordEvent) X(cuCtxWaitEvent) X(cuStreamWaitEvent)
static struct {
    CONTEXT_FUNCTIONS(LIBRARY_POINTER)
} api;
#define CONTEXT_CALL(error, function, ...) \
    driver_check(api.function(__VA_ARGS__), #function, (error))

static CUevent started, stopped, all_done;
static int64_t spin_us = FIRST_SPIN_US;
static bool had_gap, cannot_hold;

// The default stream and an event of the whole context each have a cost of their own.
static struct {
    bool is_known;
    double ns;
} overheads[3];

static size_t kind_of(const Stopwatch *stopwatch)
{
    return stopwatch->spans_streams ? 2 : stopwatch->stream == NULL;
}

static Status begin(const Stopwatch *stopwatch, Error *error)
{
    int64_t cycles = spin_us * driver.gpu.clock_mhz;
    TRY(stopwatch->counts_host_time
            ? driver_wait(error)
            : driver_launch(gpu_device_instruments()->stress, "spin",
                            &(PlanStep){.launch = {{1, 1, 1}, {1, 1, 1}, 0}}, stopwatch->stream,
                            (void *[]){&cycles}, error));
    TRY(DRIVER_CALL(error, cuEventRecord, started, stopwatch->stream));
    if (stopwatch->counts_host_time) {
        return driver_wait(error); // or the host would have a head start on the event
    }
    return stopwatch->spans_streams ? CONTEXT_CALL(error, cuCtxWaitEvent, driver.context, started)
                                    : STATUS_OK;
}

static Status calibrate(Stopwatch held, Error *error)
{
    static const char *const NAMES[] = {CONTEXT_FUNCTIONS(LIBRARY_NAME) NULL};
    TRY(held.spans_streams ? library_load("libcuda.so.1", NAMES, &api, error) : STATUS_OK);
    if (all_done == NULL) {
        TRY(DRIVER_CALL(error, cuEventCreate, &started, CU_EVENT_DEFAULT));
        TRY(DRIVER_CALL(error, cuEventCreate, &stopped, CU_EVENT_DEFAULT));
        TRY(DRIVER_CALL(error, cuEventCreate, &all_done, CU_EVENT_DISABLE_TIMING));
    }
    held.counts_host_time = false;
    AUTO_FREE Samples *empty = memory_zeroed(1, sizeof *empty);
    while (empty->count < CALIBRATION_READINGS) {
        double time_ns = 0;
        TRY(begin(&held, error));
        TRY(stopwatch_stop(&held, error));
        TRY(stopwatch_read(&held, &time_ns, error));
        if (!isnan(time_ns)) {
            samples_add(empty, time_ns);
        }
    }
    overheads[kind_of(&held)].ns = samples_median(empty);
    overheads[kind_of(&held)].is_known = true;
    return STATUS_OK;
}

Status stopwatch_start(const Stopwatch *stopwatch, Error *error)
{
    cannot_hold = false;
    TRY(overheads[kind_of(stopwatch)].is_known ? STATUS_OK : calibrate(*stopwatch, error));
    return begin(stopwatch, error);
}

Status stopwatch_stop(const Stopwatch *stopwatch, Error *error)
{
    if (stopwatch->spans_streams) {
        TRY(CONTEXT_CALL(error, cuCtxRecordEvent, driver.context, all_done));
        TRY(CONTEXT_CALL(error, cuStreamWaitEvent, stopwatch->stream, all_done, 0));
    }
    TRY(DRIVER_CALL(error, cuEventRecord, stopped, stopwatch->stream));
    had_gap = !stopwatch->counts_host_time && driver.api.cuEventQuery(started) == CUDA_SUCCESS;
    return STATUS_OK;
}

Status stopwatch_read(const Stopwatch *stopwatch, double *time_ns, Error *error)
{
    float time_ms = 0;
    TRY(driver_wait(error));
    TRY(DRIVER_CALL(error, cuEventElapsedTime, &time_ms, started, stopped));
    if (!had_gap) {
        *time_ns = fmax(time_ms * 1e6 - stopwatch_overhead_ns(stopwatch), 1);
        spin_us = spin_us > FIRST_SPIN_US ? spin_us - spin_us / 8 : FIRST_SPIN_US;
        return STATUS_OK;
    }
    cannot_hold = spin_us >= LONGEST_SPIN_US;
    spin_us = cannot_hold ? FIRST_SPIN_US : 2 * spin_us;
    *time_ns = NAN;
    return cannot_hold
               ? FAIL(error, STATUS_MACHINE,
                      "launches cannot be queued ahead of the GPU, so they cannot be timed: "
                      "unset CUDA_LAUNCH_BLOCKING, and run without a profiler or debugger")
               : STATUS_OK;
}

bool stopwatch_cannot_hold(void)
{
    return cannot_hold;
}

double stopwatch_overhead_ns(const Stopwatch *stopwatch)
{
    return overheads[kind_of(stopwatch)].ns;
}
