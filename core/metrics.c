#include "core/metrics.h"

#include "core/field.h"
#include "core/text.h"

#include <math.h>

#define SASS(name) METRIC_SASS_PREFIX name
#define NO_DIVISOR \
    { \
        { \
            0, NULL \
        } \
    }
#define ACTIVE(name) {{0.01, name ".avg.pct_of_peak_sustained_active"}}, NO_DIVISOR
#define ELAPSED(name) {{0.01, name ".avg.pct_of_peak_sustained_elapsed"}}, NO_DIVISOR
#define SUM(name) {{1, name ".sum"}}, NO_DIVISOR
#define QUOTIENT(over, under) \
    {{1, over ".sum"}}, \
    { \
        { \
            1, under ".sum" \
        } \
    }
#define HIT_RATE(unit) \
    {{1, unit "__t_sectors_lookup_hit.sum"}}, \
    { \
        {1, unit "__t_sectors_lookup_hit.sum"}, \
        { \
            1, unit "__t_sectors_lookup_miss.sum" \
        } \
    }
#define EXCESS(name) {{1, SASS(name)}, {-1, SASS(name "_ideal")}}, NO_DIVISOR
#define TENSOR(types) \
    { \
        1, METRIC_TENSOR_PREFIX types ".sum" \
    }
#define LANES_OF(operation) "smsp__sass_thread_inst_executed_op_" operation "_pred_on.sum"
#define STALL(name, label, meaning) \
    { \
        METRIC_STALL_PREFIX name, label, UNIT_SHARE, \
            QUOTIENT("smsp__warps_issue_stalled_" name, "smsp__warps_active"), meaning \
    }

// clang-format off
const Metric METRICS[] = {
    {"achieved_occupancy", "Achieved occupancy", UNIT_SHARE, ACTIVE("sm__warps_active"),
     "Resident warps, as a share of what an SM can hold, while it has any."},
    {"sm_active", "SMs with work", UNIT_SHARE, ELAPSED("sm__cycles_active"),
     "The share of the launch for which the average SM has a block."},
    {"instructions", "Warp instructions", UNIT_COUNT, SUM("smsp__inst_executed"),
     "Instructions executed, each counted once for a whole warp."},
    {"flops", "FLOPs counted", UNIT_COUNT, {{2, LANES_OF("ffma")}, {1, LANES_OF("fadd")}, {1, LANES_OF("fmul")}}, NO_DIVISOR,
     "FP32 operations of all lanes, an FFMA counting as two. Work on padding is included. A page adds the next two to it."},
    {"half_flops", "FLOPs of half instructions", UNIT_COUNT,
     {{4, LANES_OF("hfma")}, {2, LANES_OF("hadd")}, {2, LANES_OF("hmul")}}, NO_DIVISOR,
     "Operations of HFMA2, HADD2 and HMUL2, on both halves whether or not both are used."},
    {"tensor_flops", "FLOPs of tensor cores", UNIT_COUNT,
     {TENSOR("fp16"), TENSOR("fp16_dst_fp16"), TENSOR("fp16_dst_fp32"), TENSOR("bf16_dst_fp32"),
      TENSOR("tf32_dst_fp32"), TENSOR("fp16_bf16_tf32_dst_fp32")}, NO_DIVISOR,
     "Operations on TF32, FP16 and BF16, a multiply-add counting as two."},
    {"ffma_share", "FFMA share of instructions", UNIT_SHARE,
     {{1, LANES_OF("ffma")}}, {{32, "smsp__inst_executed.sum"}},
     "The share of issued lanes that do a multiply-add."},
    {"issue_busy", "Issue slots used", UNIT_SHARE, ACTIVE("smsp__issue_active"),
     "Cycles in which a scheduler issues an instruction."},
    {"fma_busy", "FMA pipe busy", UNIT_SHARE, ACTIVE("sm__pipe_fma_cycles_active"),
     "Use of the pipe for FP32 arithmetic and integer multiplication."},
    {"tensor_busy", "Tensor cores busy", UNIT_SHARE, ACTIVE("sm__pipe_tensor_cycles_active"),
     "Use of the tensor cores."},
    {"alu_busy", "ALU pipe busy", UNIT_SHARE, ACTIVE("sm__pipe_alu_cycles_active"),
     "Use of the pipe for integer and logic instructions."},
    {"lsu_busy", "Load/store pipe busy", UNIT_SHARE, ACTIVE("sm__inst_executed_pipe_lsu"),
     "Use of the pipe that issues loads and stores."},
    {"l1_busy", "L1 and shared data path busy", UNIT_SHARE, ACTIVE("l1tex__data_pipe_lsu_wavefronts"),
     "Use of the path that L1 and shared memory have in common: one wavefront a cycle."},
    {"l2_busy", "L2 busy", UNIT_SHARE, ELAPSED("lts__throughput"),
     "Use of the busiest part of L2."},
    {"dram_busy", "DRAM busy", UNIT_SHARE, ELAPSED("dram__throughput"),
     "Use of DRAM's bandwidth."},

    {"shared_load_wavefronts", "Shared load wavefronts", UNIT_COUNT,
     {{1, SASS("shared_load_wavefronts")}}, NO_DIVISOR,
     "Passes through shared memory's 32 banks that loads take."},
    {"shared_load_conflicts", "Shared load conflicts", UNIT_COUNT, EXCESS("shared_load_wavefronts"),
     "Load wavefronts beyond the ideal for the width of each access."},
    {"shared_store_wavefronts", "Shared store wavefronts", UNIT_COUNT,
     {{1, SASS("shared_store_wavefronts")}}, NO_DIVISOR,
     "Passes through the banks that stores take."},
    {"shared_store_conflicts", "Shared store conflicts", UNIT_COUNT, EXCESS("shared_store_wavefronts"),
     "Store wavefronts beyond the ideal for the width of each access."},
    {"async_copies", "cp.async instructions", UNIT_COUNT, SUM("smsp__inst_executed_op_ldgsts"),
     "Warp instructions that copy from global straight to shared memory."},
    {"async_copy_wavefronts", "cp.async wavefronts", UNIT_COUNT,
     SUM("smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_ldgsts"),
     "Passes through the banks that those copies take to write."},
    {"raw_load_conflicts", "Raw conflict counter, loads", UNIT_COUNT,
     SUM("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld"),
     "The hardware's counter. It includes cycles lost to other traffic, which no layout removes."},
    {"raw_store_conflicts", "Raw conflict counter, stores", UNIT_COUNT,
     SUM("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st"),
     "The same counter for stores."},
    {"shared_load_width", "Bytes per lane of a shared load", UNIT_RATIO,
     {{1, SASS("shared_load_lane_bytes")}}, {{1, SASS("shared_loads")}},
     "The mean width of the shared loads that ran."},
    {"shared_load_cost", "Ideal wavefronts per shared load", UNIT_RATIO,
     {{1, SASS("shared_load_wavefronts_ideal")}}, {{1, SASS("shared_loads")}},
     "What a load costs with no conflict. A 128-bit load takes 4, or 2 if its lanes read in pairs."},

    {"global_load_width", "Bytes per lane of a global load", UNIT_RATIO,
     {{1, SASS("global_load_lane_bytes")}}, {{1, SASS("global_loads")}},
     "The mean width of the global loads that ran, cp.async apart."},
    {"load_sectors_per_request", "Sectors per global load", UNIT_RATIO,
     QUOTIENT("l1tex__t_sectors_pipe_lsu_mem_global_op_ld", "l1tex__t_requests_pipe_lsu_mem_global_op_ld"),
     "32-byte sectors that a warp's load touches. Coalesced, that is 4 for floats and 16 for float4."},
    {"store_sectors_per_request", "Sectors per global store", UNIT_RATIO,
     QUOTIENT("l1tex__t_sectors_pipe_lsu_mem_global_op_st", "l1tex__t_requests_pipe_lsu_mem_global_op_st"),
     "The same for stores."},
    {"excess_sector_share", "Global sectors beyond the ideal", UNIT_SHARE,
     {{1, SASS("global_sectors")}, {-1, SASS("global_sectors_ideal")}}, {{1, SASS("global_sectors")}},
     "The share of touched sectors that perfectly coalesced accesses would not need."},
    {"l1_bytes", "Bytes at L1", UNIT_BYTES, SUM("l1tex__t_bytes"),
     "Global and local memory requested from L1, in whole sectors."},
    {"l1_path_bytes", "Bytes of the L1 and shared data path", UNIT_BYTES,
     {{128, "l1tex__data_pipe_lsu_wavefronts.sum"}}, NO_DIVISOR,
     "Wavefronts of all kinds at 128 bytes each, full or not. The roofline's first level."},
    {"l2_bytes", "Bytes at L2", UNIT_BYTES, {{32, "lts__t_sectors_srcunit_tex.sum"}}, NO_DIVISOR,
     "Traffic between the SMs and L2."},
    {"dram_bytes", "Bytes at DRAM", UNIT_BYTES, SUM("dram__bytes"),
     "Reads and writes of DRAM during the launch."},
    {"l1_hit_rate", "L1 hit rate", UNIT_SHARE, HIT_RATE("l1tex"), "Sectors found in L1."},
    {"l2_hit_rate", "L2 hit rate", UNIT_SHARE, HIT_RATE("lts"), "Sectors found in L2."},
    {"local_bytes", "Local-memory bytes", UNIT_BYTES,
     {{1, "l1tex__t_bytes_pipe_lsu_mem_local_op_ld.sum"}, {1, "l1tex__t_bytes_pipe_lsu_mem_local_op_st.sum"}}, NO_DIVISOR,
     "Traffic of spilled registers, and of arrays that are indexed at run time."},
    {"profiled_time_ns", "Time under the profiler", UNIT_NANOSECONDS, SUM("gpu__time_duration"),
     "The kernel's duration while counters are read. No speed is taken from it."},

    STALL("selected", "Issuing", "The warp issues an instruction."),
    STALL("not_selected", "Ready", "The warp could issue, and the scheduler picks another."),
    STALL("long_scoreboard", "Global data", "It waits for a global or local load."),
    STALL("lg_throttle", "Global queue", "The queue of global and local accesses is full."),
    STALL("short_scoreboard", "Shared data", "It waits for a shared load or a special function."),
    STALL("mio_throttle", "Shared queue", "The queue of shared accesses is full."),
    STALL("barrier", "Barrier", "It waits for other warps at a barrier."),
    STALL("math_pipe_throttle", "Math pipe", "The pipe that it needs is busy."),
    STALL("dispatch_stall", "Dispatch", "Its operands cannot be delivered, as in a register bank conflict."),
    STALL("wait", "Dependency", "It waits a fixed number of cycles for an earlier result."),
    STALL("no_instruction", "Fetch", "Its next instruction has not arrived."),
};
// clang-format on

const size_t METRIC_COUNT = COUNT(METRICS);

const Metric *metrics_find(const char *key)
{
    for (const Metric *metric = METRICS; metric < METRICS + METRIC_COUNT; metric++) {
        if (text_equal(metric->key, key)) {
            return metric;
        }
    }
    return NULL;
}

static double sum_terms(const Term terms[METRIC_MAX_TERMS], const json_t *counters)
{
    double sum = 0;
    bool any = false;
    for (int i = 0; i < METRIC_MAX_TERMS && terms[i].counter != NULL; i++) {
        const json_t *value = json_object_get(counters, terms[i].counter);
        if (json_is_number(value)) {
            sum += terms[i].weight * json_number_value(value);
            any = true;
        } else if (!text_starts_with(terms[i].counter, METRIC_TENSOR_PREFIX)) {
            return NAN;
        }
    }
    return any ? sum : NAN;
}

json_t *metrics_derive(const json_t *counters)
{
    json_t *values = json_object();
    for (const Metric *metric = METRICS; metric < METRICS + METRIC_COUNT; metric++) {
        const double under =
            metric->under[0].counter != NULL ? sum_terms(metric->under, counters) : 1;
        if (under > 0) {
            field_set_number(values, metric->key, sum_terms(metric->over, counters) / under);
        }
    }
    return values;
}

static void add_names(const Term terms[METRIC_MAX_TERMS], json_t *set)
{
    for (int i = 0; i < METRIC_MAX_TERMS && terms[i].counter != NULL; i++) {
        if (!text_starts_with(terms[i].counter, METRIC_SASS_PREFIX)) {
            json_object_set_new(set, terms[i].counter, json_true());
        }
    }
}

json_t *metrics_hardware_counters(void)
{
    json_t *set = json_object();
    for (const Metric *metric = METRICS; metric < METRICS + METRIC_COUNT; metric++) {
        add_names(metric->over, set);
        add_names(metric->under, set);
    }
    return set;
}

// Three significant digits, with the largest suffix that leaves at least 1.
static char *scaled(double value, const char *const suffixes[], size_t count)
{
    size_t step = 0;
    for (; fabs(value) >= 999.5 && step + 1 < count; step++) {
        value /= 1000;
    }
    const int decimals = step == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    return text_format("%.*f%s", decimals, value, suffixes[step]);
}

char *metrics_format(double value, Unit unit)
{
    static const char *const COUNTS[] = {"", " k", " M", " G", " T", " P"};
    static const char *const BYTES[] = {" B", " kB", " MB", " GB", " TB", " PB"};
    static const char *const TIMES[] = {" ns", " µs", " ms", " s"};
    switch (unit) {
    case UNIT_COUNT:
        return scaled(value, COUNTS, COUNT(COUNTS));
    case UNIT_BYTES:
        return scaled(value, BYTES, COUNT(BYTES));
    case UNIT_NANOSECONDS:
        return scaled(value, TIMES, COUNT(TIMES));
    case UNIT_SHARE:
        return text_format("%.1f%%", value * 100);
    default:
        return text_format("%.1f", value);
    }
}
