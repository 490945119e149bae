// Counters of whole launches, from the Range Profiler API.
#include "core/field.h"
#include "core/metrics.h"
#include "core/text.h"
#include "profiler/counters.h"
#include "profiler/cupti/api.h"

#include <stdlib.h>

enum {
    MAX_COUNTERS = 128,
    MAX_LAUNCHES = 16,
    MAX_PASSES = 64
};
static const char DURATION[] = "gpu__time_duration.sum";

// Which counters to read, and in which passes. It is made once: that takes about a second.
typedef struct {
    CUpti_Profiler_Host_Object *host;
    json_t *known;
    const char *names[MAX_COUNTERS];
    size_t count;
    uint8_t *image;
    size_t image_size;
} Passes;

typedef struct {
    CUpti_RangeProfiler_Object *profiler;
    uint8_t *data;
    size_t data_size;
} Collection;

static Status open_host(const char *chip, const uint8_t *availability,
                        CUpti_Profiler_Host_Object **host, Error *error)
{
    CUpti_Profiler_Host_Initialize_Params params = CUPTI_PARAMS(
        CUpti_Profiler_Host_Initialize_Params, .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
        .pChipName = chip, .pCounterAvailabilityImage = availability);
    TRY(CUPTI_CALL(error, cuptiProfilerHostInitialize, &params));
    *host = params.pHostObject;
    return STATUS_OK;
}

// One unknown name would spoil the host object for good, so each is tested first.
static void sort_names(CUpti_Profiler_Host_Object *host, json_t *known, json_t *unknown)
{
    json_auto_t *wanted = metrics_hardware_counters();
    const char *name = NULL;
    const json_t *ignored = NULL;
    json_object_foreach(wanted, name, ignored) {
        const CUptiResult result = cupti.cuptiProfilerHostGetMetricProperties(
            &CUPTI_PARAMS(CUpti_Profiler_Host_GetMetricProperties_Params, .pHostObject = host,
                          .pMetricName = name));
        json_array_append_new(result == CUPTI_SUCCESS ? known : unknown, json_string(name));
    }
}

Status counters_known_on_chip(const char *chip, json_t *known, json_t *unknown, Error *error)
{
    CUpti_Profiler_Host_Object *host = NULL;
    TRY(cupti_load(error));
    TRY(open_host(chip, NULL, &host, error));
    sort_names(host, known, unknown);
    return CUPTI_CALL(error, cuptiProfilerHostDeinitialize,
                      &CUPTI_PARAMS(CUpti_Profiler_Host_Deinitialize_Params, .pHostObject = host));
}

static Status read_availability(uint8_t **image, Error *error)
{
    CUpti_Profiler_GetCounterAvailability_Params params =
        CUPTI_PARAMS(CUpti_Profiler_GetCounterAvailability_Params, .ctx = driver.context);
    TRY(CUPTI_CALL(error, cuptiProfilerGetCounterAvailability, &params));
    params.pCounterAvailabilityImage = *image =
        memory_zeroed(params.counterAvailabilityImageSize, 1);
    return CUPTI_CALL(error, cuptiProfilerGetCounterAvailability, &params);
}

static Status make_passes(Passes *passes, Error *error)
{
    const char *chip = NULL;
    AUTO_FREE uint8_t *availability = NULL;
    TRY(cupti_attach(&chip, error));
    TRY(read_availability(&availability, error));
    TRY(open_host(chip, availability, &passes->host, error));
    json_auto_t *unknown = json_array();
    passes->known = json_array();
    sort_names(passes->host, passes->known, unknown);
    for (; passes->count < json_array_size(passes->known) && passes->count < MAX_COUNTERS;
         passes->count++) {
        passes->names[passes->count] =
            json_string_value(json_array_get(passes->known, passes->count));
    }
    // In one call: counters from separate calls never share a pass.
    TRY(CUPTI_CALL(error, cuptiProfilerHostConfigAddMetrics,
                   &CUPTI_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params,
                                 .pHostObject = passes->host, .ppMetricNames = passes->names,
                                 .numMetrics = passes->count)));
    CUpti_Profiler_Host_GetConfigImageSize_Params size =
        CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = passes->host);
    TRY(CUPTI_CALL(error, cuptiProfilerHostGetConfigImageSize, &size));
    passes->image = memory_zeroed(size.configImageSize, 1);
    TRY(CUPTI_CALL(
        error, cuptiProfilerHostGetConfigImage,
        &CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = passes->host,
                      .configImageSize = size.configImageSize, .pConfigImage = passes->image)));
    passes->image_size = size.configImageSize;
    return STATUS_OK;
}

static void close_collection(Collection *collection)
{
    if (collection->profiler != NULL) {
        cupti.cuptiRangeProfilerDisable(&CUPTI_PARAMS(
            CUpti_RangeProfiler_Disable_Params, .pRangeProfilerObject = collection->profiler));
    }
    free(collection->data);
}

static Status open_collection(Passes *passes, Collection *collection, Error *error)
{
    if (passes->image_size == 0) {
        *passes = (Passes){0};
        TRY(make_passes(passes, error));
    }
    CUpti_RangeProfiler_Enable_Params enable =
        CUPTI_PARAMS(CUpti_RangeProfiler_Enable_Params, .ctx = driver.context);
    TRY(CUPTI_CALL(error, cuptiRangeProfilerEnable, &enable));
    CUpti_RangeProfiler_Object *profiler = collection->profiler = enable.pRangeProfilerObject;

    CUpti_RangeProfiler_GetCounterDataSize_Params size = CUPTI_PARAMS(
        CUpti_RangeProfiler_GetCounterDataSize_Params, .pRangeProfilerObject = profiler,
        .pMetricNames = passes->names, .numMetrics = passes->count, .maxNumOfRanges = MAX_LAUNCHES,
        .maxNumRangeTreeNodes = MAX_LAUNCHES);
    TRY(CUPTI_CALL(error, cuptiRangeProfilerGetCounterDataSize, &size));
    collection->data_size = size.counterDataSize;
    collection->data = memory_zeroed(size.counterDataSize, 1);
    TRY(CUPTI_CALL(error, cuptiRangeProfilerCounterDataImageInitialize,
                   &CUPTI_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params,
                                 .pRangeProfilerObject = profiler,
                                 .counterDataSize = collection->data_size,
                                 .pCounterData = collection->data)));
    // We replay the launch ourselves, so that each pass starts from the run's cache policy.
    return CUPTI_CALL(
        error, cuptiRangeProfilerSetConfig,
        &CUPTI_PARAMS(CUpti_RangeProfiler_SetConfig_Params, .pRangeProfilerObject = profiler,
                      .configSize = passes->image_size, .pConfig = passes->image,
                      .counterDataImageSize = collection->data_size,
                      .pCounterDataImage = collection->data, .range = CUPTI_AutoRange,
                      .replayMode = CUPTI_UserReplay, .maxRangesPerPass = MAX_LAUNCHES,
                      .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1));
}

static Status too_many_launches(Error *error)
{
    return FAIL(error, STATUS_MACHINE, "the call makes more than %d launches", MAX_LAUNCHES);
}

static Status run_passes(Trial *trial, const Collection *collection, Error *error)
{
    CUpti_RangeProfiler_Stop_Params stop =
        CUPTI_PARAMS(CUpti_RangeProfiler_Stop_Params, .pRangeProfilerObject = collection->profiler);
    for (int pass = 0; !stop.isAllPassSubmitted; pass++) {
        if (pass == MAX_PASSES) {
            return FAIL(error, STATUS_MACHINE, "CUPTI was not done after %d passes", MAX_PASSES);
        }
        TRY(trial_prepare(trial, error));
        TRY(driver_wait(error));
        TRY(CUPTI_CALL(error, cuptiRangeProfilerStart,
                       &CUPTI_PARAMS(CUpti_RangeProfiler_Start_Params,
                                     .pRangeProfilerObject = collection->profiler)));
        TRY(call_queue(&trial->call, error));
        TRY(CUPTI_CALL(error, cuptiRangeProfilerStop, &stop));
        TRY(driver_wait(error));
    }
    CUpti_RangeProfiler_DecodeData_Params decode = CUPTI_PARAMS(
        CUpti_RangeProfiler_DecodeData_Params, .pRangeProfilerObject = collection->profiler);
    TRY(CUPTI_CALL(error, cuptiRangeProfilerDecodeData, &decode));
    if (decode.numOfRangeDropped > 0) {
        return too_many_launches(error);
    }
    return STATUS_OK;
}

// A call may make several launches. Their sums add up, and their rates are weighted by duration.
static Status evaluate(Passes *passes, const Collection *collection, const CallLog *log,
                       json_t *counters, json_t *row_times_ns, Error *error)
{
    CUpti_RangeProfiler_GetCounterDataInfo_Params info = CUPTI_PARAMS(
        CUpti_RangeProfiler_GetCounterDataInfo_Params, .pCounterDataImage = collection->data,
        .counterDataImageSize = collection->data_size);
    TRY(CUPTI_CALL(error, cuptiRangeProfilerGetCounterDataInfo, &info));
    if (info.numTotalRanges == 0) {
        return FAIL(error, STATUS_MACHINE, "CUPTI saw no launch");
    }
    double totals[MAX_COUNTERS] = {0};
    double total_ns = 0;
    double rows_ns[MAX_LAUNCHES] = {0};
    const bool is_as_logged = (int64_t)info.numTotalRanges == log->launches;
    for (size_t launch = 0; launch < info.numTotalRanges; launch++) {
        double values[MAX_COUNTERS] = {0};
        TRY(CUPTI_CALL(error, cuptiProfilerHostEvaluateToGpuValues,
                       &CUPTI_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params,
                                     .pHostObject = passes->host,
                                     .pCounterDataImage = collection->data,
                                     .counterDataImageSize = collection->data_size,
                                     .rangeIndex = launch, .ppMetricNames = passes->names,
                                     .numMetrics = passes->count, .pMetricValues = values)));
        double launch_ns = NAN;
        for (size_t i = 0; i < passes->count; i++) {
            launch_ns = text_equal(passes->names[i], DURATION) ? values[i] : launch_ns;
        }
        total_ns += launch_ns;
        rows_ns[is_as_logged ? log->order[launch] : 0] += launch_ns;
        for (size_t i = 0; i < passes->count; i++) {
            totals[i] += values[i] * (text_ends_with(passes->names[i], ".sum") ? 1 : launch_ns);
        }
    }
    for (size_t row = 0; is_as_logged && row < log->row_count; row++) {
        json_array_append_new(row_times_ns, json_integer((json_int_t)rows_ns[row]));
    }
    for (size_t i = 0; i < passes->count; i++) {
        const char *name = passes->names[i];
        field_set_number(counters, name,
                         text_ends_with(name, ".sum") ? round(totals[i]) : totals[i] / total_ns);
    }
    return STATUS_OK;
}

static Passes passes;

Status counters_probe(Error *error)
{
    AUTO(close_collection) Collection collection = {0};
    return open_collection(&passes, &collection, error);
}

Status counters_read_hardware(Trial *trial, json_t *counters, json_t *row_times_ns, Error *error)
{
    // Whatever is loaded on first use is loaded now, and a warm cache is warmed.
    TRY(call_inspect(&trial->call, error));
    TRY(trial_prepare(trial, error));
    trial->call.log = NULL; // which keeps what it has
    TRY(call_run(&trial->call, error));
    if (trial->log.launches > MAX_LAUNCHES) {
        return too_many_launches(error);
    }
    AUTO(close_collection) Collection collection = {0};
    TRY(open_collection(&passes, &collection, error));
    TRY(run_passes(trial, &collection, error));
    return evaluate(&passes, &collection, &trial->log, counters, row_times_ns, error);
}
