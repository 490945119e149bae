#include "profiler/sensors.h"

#include "core/field.h"
#include "core/memory.h"
#include "device/driver.h"

#include <math.h>
#include <nvml.h>

// The successor of nvmlDeviceGetTemperature is missing from the drivers of CUDA 12.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// clang-format off
#define NVML_FUNCTIONS(X) \
    X(nvmlInit) X(nvmlErrorString) X(nvmlSystemGetDriverVersion) X(nvmlDeviceGetHandleByPciBusId) \
    X(nvmlDeviceGetClockInfo) X(nvmlDeviceGetFieldValues) X(nvmlDeviceGetEnforcedPowerLimit) \
    X(nvmlDeviceGetTemperature) X(nvmlDeviceGetCurrentClocksEventReasons)
// clang-format on

static const struct {
    uint64_t bit;
    const char *name;
} THROTTLE_REASONS[] = {
    {nvmlClocksEventReasonSwPowerCap, "power cap"},
    {nvmlClocksEventReasonSwThermalSlowdown, "temperature"},
    {nvmlClocksThrottleReasonHwSlowdown, "hardware slowdown"},
    {nvmlClocksThrottleReasonHwThermalSlowdown, "hardware thermal slowdown"},
    {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power brake"},
    {nvmlClocksEventReasonApplicationsClocksSetting, "application clocks"},
    {nvmlClocksEventReasonSyncBoost, "sync boost"},
};

static struct {
    NVML_FUNCTIONS(LIBRARY_POINTER)
} api;
static nvmlDevice_t device;

Status sensors_start(Error *error)
{
    static const char *const NAMES[] = {NVML_FUNCTIONS(LIBRARY_NAME) NULL};
    if (device != NULL) {
        return STATUS_OK;
    }
    TRY(library_load("libnvidia-ml.so.1", NAMES, &api, error));
    // CUDA and NVML number GPUs differently.
    char bus[NVML_DEVICE_PCI_BUS_ID_BUFFER_SIZE];
    TRY(DRIVER_CALL(error, cuDeviceGetPCIBusId, bus, sizeof bus, driver.device));
    nvmlReturn_t result = api.nvmlInit();
    if (result == NVML_SUCCESS) {
        result = api.nvmlDeviceGetHandleByPciBusId(bus, &device);
    }
    if (result != NVML_SUCCESS) {
        device = NULL;
        return FAIL(error, STATUS_MACHINE, "NVML: %s", api.nvmlErrorString(result));
    }
    return STATUS_OK;
}

const char *sensors_driver_version(void)
{
    static char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    return device != NULL && api.nvmlSystemGetDriverVersion(version, sizeof version) == NVML_SUCCESS
               ? version
               : "";
}

void sensors_read(Sensors *sensors)
{
    if (device == NULL) {
        return;
    }
    unsigned value = 0;
    if (api.nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, &value) == NVML_SUCCESS) {
        samples_add(&sensors->clock_mhz, value);
    }
    // nvmlDeviceGetPowerUsage gives the mean of the last second, and many runs are shorter.
    nvmlFieldValue_t power = {.fieldId = NVML_FI_DEV_POWER_INSTANT};
    if (api.nvmlDeviceGetFieldValues(device, 1, &power) == NVML_SUCCESS &&
        power.nvmlReturn == NVML_SUCCESS) {
        samples_add(&sensors->power_w, power.value.uiVal / 1000.0);
    }
    if (api.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &value) == NVML_SUCCESS) {
        samples_add(&sensors->temperature_c, value);
    }
    unsigned long long reasons = 0;
    if (api.nvmlDeviceGetCurrentClocksEventReasons(device, &reasons) == NVML_SUCCESS) {
        uint64_t throttling = 0;
        for (size_t i = 0; i < COUNT(THROTTLE_REASONS); i++) {
            throttling |= reasons & THROTTLE_REASONS[i].bit;
        }
        sensors->readings++;
        sensors->throttled_readings += throttling != 0;
        sensors->throttle_reasons |= throttling;
    }
}

json_t *sensors_to_json(const Sensors *sensors)
{
    json_t *json = json_object();
    field_set_number(json, "clock_mhz", round(samples_median(&sensors->clock_mhz)));
    field_set_number(json, "lowest_clock_mhz", samples_quantile(&sensors->clock_mhz, 0));
    field_set_number(json, "highest_power_w", round(samples_quantile(&sensors->power_w, 1)));
    field_set_number(json, "highest_temperature_c", samples_quantile(&sensors->temperature_c, 1));
    unsigned limit_mw = 0;
    if (device != NULL && api.nvmlDeviceGetEnforcedPowerLimit(device, &limit_mw) == NVML_SUCCESS) {
        field_set_number(json, "power_limit_w", limit_mw / 1000.0);
    }
    if (sensors->readings > 0) {
        field_set_number(json, "throttled_share",
                         (double)sensors->throttled_readings / (double)sensors->readings);
        json_t *reasons = json_array();
        for (size_t i = 0; i < COUNT(THROTTLE_REASONS); i++) {
            if ((sensors->throttle_reasons & THROTTLE_REASONS[i].bit) != 0) {
                json_array_append_new(reasons, json_string(THROTTLE_REASONS[i].name));
            }
        }
        json_object_set_new(json, "throttle_reasons", reasons);
    }
    return json;
}
