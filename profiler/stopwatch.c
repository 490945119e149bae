#include "profiler/stopwatch.h"

#include "core/memory.h"
#include "device/driver.h"
#include "profiler/samples.h"

enum {
    FIRST_SPIN_US = 100,
    LONGEST_SPIN_US = 51200,
    CALIBRATION_READINGS = 25
};

static CUevent started, stopped;
static int64_t spin_us = FIRST_SPIN_US;
static bool is_held, had_gap;
static double overhead_ns;

static Status hold_and_start(const Instruments *instruments, Error *error)
{
    CUfunction spin = NULL;
    is_held = true;
    int64_t cycles = spin_us * driver.gpu.clock_mhz;
    TRY(driver_function(instruments->stress, "spin", &spin, error));
    TRY(driver_launch(spin, &(Launch){{1, 1, 1}, {1, 1, 1}, 0}, (void *[]){&cycles}, error));
    return DRIVER_CALL(error, cuEventRecord, started, driver.stream);
}

static Status calibrate(const Instruments *instruments, Error *error)
{
    TRY(DRIVER_CALL(error, cuEventCreate, &started, CU_EVENT_DEFAULT));
    TRY(DRIVER_CALL(error, cuEventCreate, &stopped, CU_EVENT_DEFAULT));
    AUTO_FREE Samples *empty = memory_zeroed(1, sizeof *empty);
    while (empty->count < CALIBRATION_READINGS) {
        double time_ns = 0;
        TRY(hold_and_start(instruments, error));
        TRY(stopwatch_stop(error));
        TRY(stopwatch_read(&time_ns, error));
        if (!isnan(time_ns)) {
            samples_add(empty, time_ns);
        }
    }
    overhead_ns = samples_median(empty);
    return STATUS_OK;
}

Status stopwatch_start(const Instruments *instruments, Error *error)
{
    if (stopped == NULL) {
        TRY(calibrate(instruments, error));
    }
    return hold_and_start(instruments, error);
}

Status stopwatch_start_idle(const Instruments *instruments, Error *error)
{
    TRY(stopped == NULL ? calibrate(instruments, error) : STATUS_OK);
    TRY(driver_wait(error));
    is_held = false;
    TRY(DRIVER_CALL(error, cuEventRecord, started, driver.stream));
    return driver_wait(error); // or the host would have a head start on the event
}

Status stopwatch_stop(Error *error)
{
    TRY(DRIVER_CALL(error, cuEventRecord, stopped, driver.stream));
    had_gap = is_held && driver.api.cuEventQuery(started) == CUDA_SUCCESS;
    return STATUS_OK;
}

Status stopwatch_read(double *time_ns, Error *error)
{
    float time_ms = 0;
    TRY(driver_wait(error));
    TRY(DRIVER_CALL(error, cuEventElapsedTime, &time_ms, started, stopped));
    if (!had_gap) {
        *time_ns = fmax(time_ms * 1e6 - overhead_ns, 1);
        spin_us = spin_us > FIRST_SPIN_US ? spin_us - spin_us / 8 : FIRST_SPIN_US;
        return STATUS_OK;
    }
    if (spin_us >= LONGEST_SPIN_US) {
        return FAIL(error, STATUS_MACHINE,
                    "launches cannot be queued ahead of the GPU, so they cannot be timed: unset "
                    "CUDA_LAUNCH_BLOCKING, and run without a profiler or debugger");
    }
    spin_us *= 2;
    *time_ns = NAN;
    return STATUS_OK;
}

double stopwatch_overhead_ns(void)
{
    return overhead_ns;
}
