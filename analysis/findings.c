#include "analysis/findings.h"

#include "analysis/roof.h"
#include "core/field.h"
#include "core/text.h"

#include <math.h>

// Below this, no unit is busy enough to be the limit, and warps must be waiting.
static const double BUSY = 0.6;
static const double LEAST_STAKE = 0.01;

// NaN if it is absent, which fails every comparison and so silences the rules that need it.
static double metric(const json_t *record, const char *key)
{
    return field_number(json_object_get(record, "metrics"), key);
}

static bool is_waiting(const Metric *stall)
{
    return text_starts_with(stall->key, METRIC_STALL_PREFIX) &&
           !text_ends_with(stall->key, "selected");
}

const Metric *findings_worst_stall(const json_t *record)
{
    const Metric *worst = NULL;
    double most = 0;
    for (const Metric *stall = METRICS; stall < METRICS + METRIC_COUNT; stall++) {
        if (is_waiting(stall) && metric(record, stall->key) > most) {
            worst = stall;
            most = metric(record, stall->key);
        }
    }
    return worst;
}

// Records from before the analysis named a ceiling tell of tensor cores only by their counter.
static Multiplier multiplier_of(const json_t *record)
{
    const Multiplier named = roof_of_kernel(record)->multiplier;
    return !field_has(record, "static.ceiling") && metric(record, "tensor_busy") > LEAST_STAKE
               ? MULTIPLIER_NEWEST
               : named;
}

const char *findings_passage(const json_t *record, const char *passage)
{
    enum {
        TENSOR = MULTIPLIER_MMA_SYNC | MULTIPLIER_NEWEST
    };
    static const struct {
        const char *usual, *instead;
        unsigned multipliers;
    } VARIANTS[] = {
        {"limit_fma", "limit_half", MULTIPLIER_HFMA2},
        {"limit_tensor", "limit_half", MULTIPLIER_HFMA2},
        {"limit_issue", "limit_issue_without_ffma", MULTIPLIER_HFMA2 | TENSOR},
        {"limit_l1", "limit_l1_for_tensor_cores", TENSOR},
        {"limit_lsu", "limit_lsu_for_tensor_cores", TENSOR},
        {"limit_predicted", "limit_predicted_for_tensor_cores", TENSOR},
        {"try_load_layout", "try_matrix_layout", MULTIPLIER_MMA_SYNC},
        {"try_thread_tile", "try_warp_tile", MULTIPLIER_MMA_SYNC},
        {"try_busier_tensor_cores", "try_feeding_tensor_cores", TENSOR},
        {"finding_load_conflicts", "try_matrix_layout", MULTIPLIER_MMA_SYNC},
        {"finding_register_banks", "finding_half_register_banks", MULTIPLIER_HFMA2},
        {"finding_shared_loads", "finding_half_shared_loads", MULTIPLIER_HFMA2},
        {"finding_shared_loads", "try_warp_tile", MULTIPLIER_MMA_SYNC},
    };
    for (size_t i = 0; i < COUNT(VARIANTS); i++) {
        if (text_equal(passage, VARIANTS[i].usual) &&
            (roof_of_kernel(record)->multiplier & VARIANTS[i].multipliers) != 0) {
            return VARIANTS[i].instead;
        }
    }
    return passage;
}

const char *findings_limit(const json_t *record)
{
    static const char *const UNITS[][2] = {
        {"fma_busy", "limit_fma"},   {"tensor_busy", "limit_tensor"}, {"issue_busy", "limit_issue"},
        {"l1_busy", "limit_l1"},     {"lsu_busy", "limit_lsu"},       {"l2_busy", "limit_l2"},
        {"dram_busy", "limit_dram"},
    };
    if (findings_worst_stall(record) == NULL) {
        return "limit_unknown";
    }
    if (metric(record, "sm_active") < BUSY) {
        return field_number(record, "resources.blocks") < field_number(record, "gpu.sm_count")
                   ? "limit_few_blocks"
                   : "limit_short_launch";
    }
    const char *limit = "limit_latency";
    double most = BUSY;
    for (size_t i = 0; i < COUNT(UNITS); i++) {
        if (metric(record, UNITS[i][0]) > most) {
            most = metric(record, UNITS[i][0]);
            limit = UNITS[i][1];
        }
    }
    return findings_passage(record, limit);
}

// Each rule estimates the share of the time that its remedy could save. The estimates only put the
// advice in order, and are never shown.

static double idle_share(const json_t *record)
{
    return 1 - metric(record, "issue_busy");
}

// The idle issue slots are shared out among the reasons for waiting.
static double stall_stake(const json_t *record, const char *key)
{
    const double waiting =
        1 - metric(record, "stall_selected") - metric(record, "stall_not_selected");
    return idle_share(record) * metric(record, key) / waiting;
}

// A wavefront that is saved counts for more, the busier the data path is.
static double wavefront_stake(const json_t *record, double wavefronts)
{
    const double busy = metric(record, "l1_busy");
    return busy * busy * wavefronts * 128 / metric(record, "l1_path_bytes");
}

static double only_if(bool condition, double stake)
{
    return condition ? stake : 0;
}

static double uncoalesced(const json_t *record)
{
    const double excess = metric(record, "excess_sector_share");
    return only_if(excess > 0.25, excess * idle_share(record) * 1.25);
}

static double no_shared_tiles(const json_t *record)
{
    return only_if(metric(record, "shared_load_wavefronts") == 0 &&
                       metric(record, "l1_bytes") > 8 * metric(record, "dram_bytes"),
                   (1 - metric(record, "ffma_share")) * 0.75);
}

static double idle_tensor_cores(const json_t *record)
{
    return only_if(metric(record, "tensor_busy") < 0.9, 1 - metric(record, "tensor_busy"));
}

// The gain if the busiest unit's work went at the highest rate for the kernel's types.
static double lower_roof(const json_t *record, const char *busy)
{
    const Gpu gpu = gpu_from_json(json_object_get(record, "gpu"));
    const Roof *own = roof_of_kernel(record);
    const Roof *highest = roof_of_types(record);
    const double lanes = gpu_lanes(&gpu, own->arithmetic) *
                         (own->multiplier == MULTIPLIER_MMA_SYNC ? gpu_mma_sync_share(&gpu) : 1);
    return metric(record, busy) * (1 - lanes / gpu_lanes(&gpu, highest->arithmetic));
}

static double unused_tensor_cores(const json_t *record)
{
    return lower_roof(record, "issue_busy");
}

static double older_tensor_instructions(const json_t *record)
{
    return only_if(roof_of_types(record)->multiplier == MULTIPLIER_NEWEST,
                   lower_roof(record, "tensor_busy"));
}

static double small_tile(const json_t *record)
{
    // The data path serves one wavefront a cycle, in which time an SM's FFMAs can do 256 FLOPs.
    const Arithmetic arithmetic = roof_of_kernel(record)->arithmetic;
    const double enough =
        arithmetic == ARITHMETIC_FFMA
            ? 256
            : ROOF_FLOPS_PER_WAVEFRONT / (arithmetic == ARITHMETIC_TF32 ? 2.0 : 1);
    const double wavefronts =
        metric(record, "shared_load_wavefronts") - metric(record, "shared_load_conflicts");
    return only_if(metric(record, "flops") / wavefronts < enough,
                   wavefront_stake(record, wavefronts));
}

static double load_conflicts(const json_t *record)
{
    return wavefront_stake(record, metric(record, "shared_load_conflicts"));
}

static double store_conflicts(const json_t *record)
{
    return wavefront_stake(record, metric(record, "shared_store_conflicts"));
}

static double unpaired_lanes(const json_t *record)
{
    const double cost = metric(record, "shared_load_cost");
    const double wavefronts =
        metric(record, "shared_load_wavefronts") - metric(record, "shared_load_conflicts");
    return only_if(metric(record, "shared_load_width") > 12 && cost > 2.2,
                   wavefront_stake(record, wavefronts * (1 - 2 / cost)));
}

static double narrow_accesses(const json_t *record)
{
    // The fragments of tensor cores have the width that they have.
    const bool narrow =
        metric(record, "global_load_width") < 8 ||
        (metric(record, "shared_load_width") < 8 && multiplier_of(record) != MULTIPLIER_MMA_SYNC);
    return only_if(narrow && metric(record, "shared_load_wavefronts") > 0,
                   metric(record, "issue_busy") * (1 - metric(record, "ffma_share")));
}

static double spills(const json_t *record)
{
    return wavefront_stake(record, metric(record, "local_bytes") / 128) * 4;
}

static double exposed_loads(const json_t *record)
{
    return only_if(metric(record, "shared_load_wavefronts") > 0,
                   stall_stake(record, "stall_long_scoreboard"));
}

static double barriers(const json_t *record)
{
    return stall_stake(record, "stall_barrier");
}

static double exposed_shared_loads(const json_t *record)
{
    return only_if(metric(record, "l1_busy") < BUSY, stall_stake(record, "stall_short_scoreboard"));
}

static double register_banks(const json_t *record)
{
    return stall_stake(record, "stall_dispatch_stall");
}

static double other_instructions(const json_t *record)
{
    // Every kernel needs some: a 16 x 8 thread tile spends 4.5% on its shared loads.
    return only_if(metric(record, "issue_busy") > BUSY && narrow_accesses(record) == 0,
                   metric(record, "issue_busy") * (0.955 - metric(record, "ffma_share")));
}

static double memory_traffic(const json_t *record)
{
    const double busy = fmax(metric(record, "l2_busy"), metric(record, "dram_busy"));
    return only_if(busy > BUSY, busy / 2);
}

// SMs that the last wave leaves idle. This needs no counters.
static double tail(const json_t *record)
{
    const double rounds =
        field_number(record, "resources.blocks") / field_number(record, "gpu.sm_count");
    return 1 - rounds / ceil(rounds);
}

static double compiler_spills(const json_t *record)
{
    return only_if(isnan(metric(record, "local_bytes")) &&
                       field_number(record, "resources.spill_bytes") > 0,
                   LEAST_STAKE);
}

enum {
    WITHOUT_TENSOR_CORES = MULTIPLIER_FFMA | MULTIPLIER_HFMA2,
    WITH_OWN_LOADS = WITHOUT_TENSOR_CORES | MULTIPLIER_MMA_SYNC, // of operands, into registers
    ALL = WITH_OWN_LOADS | MULTIPLIER_NEWEST,
};

static const struct {
    const char *passage;
    double (*stake)(const json_t *record);
    unsigned multipliers; // of the kernels that it is for
} RULES[] = {
    {"try_coalescing", uncoalesced, ALL},
    {"try_shared_tiles", no_shared_tiles, WITH_OWN_LOADS},
    {"try_thread_tile", small_tile, MULTIPLIER_FFMA | MULTIPLIER_MMA_SYNC},
    {"try_load_layout", load_conflicts, ALL},
    {"try_store_padding", store_conflicts, ALL},
    {"try_paired_lanes", unpaired_lanes, MULTIPLIER_FFMA},
    {"try_wide_accesses", narrow_accesses, WITH_OWN_LOADS},
    {"try_no_local_memory", spills, ALL},
    {"try_no_spills", compiler_spills, ALL},
    {"try_prefetch", exposed_loads, WITH_OWN_LOADS},
    {"try_fewer_barriers", barriers, WITH_OWN_LOADS},
    {"try_early_fragments", exposed_shared_loads, WITH_OWN_LOADS},
    {"try_operand_reuse", register_banks, MULTIPLIER_FFMA},
    {"try_fewer_instructions", other_instructions, MULTIPLIER_FFMA},
    {"try_less_traffic", memory_traffic, ALL},
    {"try_full_waves", tail, ALL},
    {"try_busier_tensor_cores", idle_tensor_cores, MULTIPLIER_NEWEST},
    {"try_tensor_cores", unused_tensor_cores, WITHOUT_TENSOR_CORES},
    {"try_newest_tensor_instructions", older_tensor_instructions, MULTIPLIER_MMA_SYNC},
};

size_t findings_advice(const json_t *record, const char *advice[FINDINGS_MOST_ADVICE])
{
    double stakes[COUNT(RULES)];
    for (size_t i = 0; i < COUNT(RULES); i++) {
        const bool applies = (RULES[i].multipliers & multiplier_of(record)) != 0;
        stakes[i] = applies ? fmax(RULES[i].stake(record), 0) : 0; // fmax drops a NaN
    }
    size_t count = 0;
    for (; count < FINDINGS_MOST_ADVICE; count++) {
        size_t best = 0;
        for (size_t i = 1; i < COUNT(RULES); i++) {
            best = stakes[i] > stakes[best] ? i : best;
        }
        if (stakes[best] < LEAST_STAKE) {
            break;
        }
        advice[count] = findings_passage(record, RULES[best].passage);
        stakes[best] = 0;
    }
    return count;
}
