// Counts for each instruction, from the SASS Metrics API. Only these have the ideal number of
// wavefronts, without which a wide access cannot be told from a bank conflict.
#include "core/field.h"
#include "core/metrics.h"
#include "core/text.h"
#include "device/worker.h"
#include "profiler/counters.h"
#include "profiler/cupti/api.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    SHARED_LOADS,
    SHARED_STORES,
    GLOBAL_LOADS,
    OF_64_BITS,
    OF_128_BITS,
    WAVEFRONTS,
    IDEAL_WAVEFRONTS,
    SECTORS,
    IDEAL_SECTORS,
    MATRIX_LOADS,
    MATRIX_STORES, // the last, since only Hopper and later have it
    MEASURED_COUNT,
    LANE_BYTES = MEASURED_COUNT, // worked out from the widths
    ANY,
} Quantity;

static const char *const CUPTI_NAMES[MEASURED_COUNT] = {
    [SHARED_LOADS] = "smsp__sass_inst_executed_op_shared_ld",
    [SHARED_STORES] = "smsp__sass_inst_executed_op_shared_st",
    [GLOBAL_LOADS] = "smsp__sass_inst_executed_op_global_ld",
    [OF_64_BITS] = "smsp__sass_inst_executed_op_memory_64b",
    [OF_128_BITS] = "smsp__sass_inst_executed_op_memory_128b",
    [WAVEFRONTS] = "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared",
    [IDEAL_WAVEFRONTS] = "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal",
    [SECTORS] = "smsp__sass_sectors_mem_global",
    [IDEAL_SECTORS] = "smsp__sass_sectors_mem_global_ideal",
    [MATRIX_LOADS] = "smsp__sass_inst_executed_op_ldsm",
    [MATRIX_STORES] = "smsp__sass_inst_executed_op_shared_stsm",
};

// Each counter is the sum of a quantity over the instructions of one kind.
static const struct {
    const char *name;
    Quantity quantity;
    Quantity kind;
} SUMS[] = {
    {"shared_loads", SHARED_LOADS, ANY},
    {"shared_load_lane_bytes", LANE_BYTES, SHARED_LOADS},
    {"shared_load_wavefronts", WAVEFRONTS, SHARED_LOADS},
    {"shared_load_wavefronts_ideal", IDEAL_WAVEFRONTS, SHARED_LOADS},
    {"shared_store_wavefronts", WAVEFRONTS, SHARED_STORES},
    {"shared_store_wavefronts_ideal", IDEAL_WAVEFRONTS, SHARED_STORES},
    {"global_loads", GLOBAL_LOADS, ANY},
    {"global_load_lane_bytes", LANE_BYTES, GLOBAL_LOADS},
    {"global_sectors", SECTORS, ANY},
    {"global_sectors_ideal", IDEAL_SECTORS, ANY},
};

static int measured_count(void)
{
    return driver.gpu.sm >= 90 ? MEASURED_COUNT : MATRIX_STORES;
}

static int compare_places(const void *left_pointer, const void *right_pointer)
{
    const CUpti_SassMetrics_Data *left = left_pointer;
    const CUpti_SassMetrics_Data *right = right_pointer;
    const uint32_t places[2][3] = {{left->cubinCrc, left->functionIndex, left->pcOffset},
                                   {right->cubinCrc, right->functionIndex, right->pcOffset}};
    return memcmp(places[0], places[1], sizeof places[0]);
}

static void add_readings(const CUpti_SassMetrics_Config configs[MEASURED_COUNT],
                         const CUpti_SassMetrics_InstanceValue *readings, size_t count,
                         double values[MEASURED_COUNT])
{
    for (size_t i = 0; i < count; i++) {
        for (int quantity = 0; quantity < measured_count(); quantity++) {
            if (readings[i].metricId == configs[quantity].metricId) {
                values[quantity] += (double)readings[i].value;
            }
        }
    }
}

static void add_instruction(double values[ANY + 1], double sums[COUNT(SUMS)])
{
    // CUPTI does not count ldmatrix and stmatrix among the loads and stores. A lane names 16 bytes.
    values[SHARED_LOADS] = fmax(values[SHARED_LOADS], values[MATRIX_LOADS]);
    values[SHARED_STORES] = fmax(values[SHARED_STORES], values[MATRIX_STORES]);
    const double width = values[OF_128_BITS] + values[MATRIX_LOADS] > 0 ? 16
                         : values[OF_64_BITS] > 0                       ? 8
                                                                        : 4;
    values[LANE_BYTES] = width * (values[SHARED_LOADS] + values[GLOBAL_LOADS]);
    for (size_t i = 0; i < COUNT(SUMS); i++) {
        sums[i] += values[SUMS[i].kind] > 0 ? values[SUMS[i].quantity] : 0;
    }
}

static Status collect(const CUpti_SassMetrics_Config *configs, json_t *counters, int *functions,
                      Error *error)
{
    CUpti_SassMetricsGetDataProperties_Params size =
        CUPTI_PARAMS(CUpti_SassMetricsGetDataProperties_Params, .ctx = driver.context);
    TRY(CUPTI_CALL(error, cuptiSassMetricsGetDataProperties, &size));
    const size_t count = size.numOfPatchedInstructionRecords;
    const size_t each = size.numOfInstances;
    if (count == 0 || each == 0) {
        return FAIL(error, STATUS_MACHINE, "CUPTI counted no instruction");
    }
    AUTO_FREE CUpti_SassMetrics_Data *entries = memory_zeroed(count, sizeof *entries);
    AUTO_FREE CUpti_SassMetrics_InstanceValue *readings =
        memory_zeroed(count * each, sizeof *readings);
    for (size_t i = 0; i < count; i++) {
        entries[i].structSize = sizeof entries[i];
        entries[i].pInstanceValues = &readings[i * each];
    }
    TRY(CUPTI_CALL(error, cuptiSassMetricsFlushData,
                   &CUPTI_PARAMS(CUpti_SassMetricsFlushData_Params, .ctx = driver.context,
                                 .numOfPatchedInstructionRecords = count, .numOfInstances = each,
                                 .pMetricsData = entries)));
    double sums[COUNT(SUMS)] = {0};
    // CUPTI gives an entry for each instruction and metric. Sorting brings an instruction's
    // together.
    qsort(entries, count, sizeof *entries, compare_places);
    *functions = 0;
    for (size_t i = 0; i < count;) {
        *functions += i == 0 || entries[i].cubinCrc != entries[i - 1].cubinCrc ||
                      entries[i].functionIndex != entries[i - 1].functionIndex;
        double values[ANY + 1] = {[ANY] = 1};
        for (const size_t first = i; i < count && compare_places(&entries[first], &entries[i]) == 0;
             i++) {
            add_readings(configs, entries[i].pInstanceValues, each, values);
        }
        add_instruction(values, sums);
    }
    for (size_t i = 0; i < COUNT(SUMS); i++) {
        AUTO_FREE char *name = text_format(METRIC_SASS_PREFIX "%s", SUMS[i].name);
        field_set_number(counters, name, sums[i]);
    }
    return STATUS_OK;
}

static Status enable(CUpti_SassMetrics_Config configs[MEASURED_COUNT], Error *error)
{
    const char *chip = NULL;
    TRY(cupti_attach(&chip, error));
    for (int quantity = 0; quantity < measured_count(); quantity++) {
        CUpti_SassMetrics_GetProperties_Params metric =
            CUPTI_PARAMS(CUpti_SassMetrics_GetProperties_Params, .pChipName = chip,
                         .pMetricName = CUPTI_NAMES[quantity]);
        TRY(cupti_check(cupti.cuptiSassMetricsGetProperties(&metric), CUPTI_NAMES[quantity],
                        error));
        configs[quantity] = (CUpti_SassMetrics_Config){metric.metric.metricId,
                                                       CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU};
    }
    const uint32_t device = (uint32_t)driver.index;
    TRY(CUPTI_CALL(error, cuptiSassMetricsSetConfig,
                   &CUPTI_PARAMS(CUpti_SassMetricsSetConfig_Params, .deviceIndex = device,
                                 .numOfMetricConfig = (size_t)measured_count(),
                                 .pConfigs = configs)));
    // Lazily, or every kernel of cuBLAS would be instrumented.
    TRY(CUPTI_CALL(error, cuptiSassMetricsEnable,
                   &CUPTI_PARAMS(CUpti_SassMetricsEnable_Params, .ctx = driver.context,
                                 .enableLazyPatching = 1)));
    return STATUS_OK;
}

typedef struct {
    int64_t launch;
    CUpti_SassMetrics_Config configs[MEASURED_COUNT];
    json_t *counters;
    int functions;
} Counted;

static Status count_one_launch(OpenCall *call, bool is_queued, Error *error)
{
    AUTO(worker_resume) const WorkerWatch paused = worker_pause();
    Counted *counted = call->context;
    if (call->launches != counted->launch) {
        return STATUS_OK;
    }
    TRY(driver_wait(error));
    return is_queued ? collect(counted->configs, counted->counters, &counted->functions, error)
                     : enable(counted->configs, error);
}

Status counters_read_instructions(Trial *trial, json_t *counters, int *functions, Error *error)
{
    // A second cuptiSassMetricsSetConfig fails in CUDA 13.0, even after the first is undone.
    worker_retire();
    TRY(trial->task->call.keeps_state ? call_run(&trial->call, error) : STATUS_OK);
    Counted counted = {.launch = trial->task->method.counted_launch, .counters = counters};
    trial->call.observer = count_one_launch;
    trial->call.context = &counted;
    trial->call.deadline_s = 0; // instrumented code is far slower
    const Status status = call_run(&trial->call, error);
    trial->call.observer = NULL;
    trial->call.context = NULL;
    *functions = counted.functions;
    return status == STATUS_OK && counted.functions == 0
               ? FAIL(error, STATUS_MACHINE,
                      "it launches none of its kernels through CUDA's runtime")
               : status;
}
