#include "analysis/prediction.h"

#include "analysis/lines.h"
#include "analysis/replay.h"
#include "core/field.h"
#include "core/parallel.h"
#include "core/text.h"
#include "planning/group_call.h"
#include "sass/banks.h"

#include <math.h>

static const double LAUNCH_NS = 2000;
static const double L2_SHARE_OF_PORTS = 0.45; // that L2 delivers when all SMs ask at once
static const double BUSY = 0.6;
static const double LEAST_STAKE = 0.01;

static double blocks_on_busiest_sm(const LaunchModel *plan)
{
    return ceil((double)launch_blocks(&plan->launch) / plan->gpu->sm_count);
}

static bool multiplies(const LaunchModel *plan)
{
    return plan->step == plan->call->main_step && !plan->call->group.options.only_walks;
}

// The busiest SM's work, over that of as many blocks of the mean length. Only a group's planner
// knows the length of every block.
static double unevenness(const LaunchModel *plan)
{
    const GroupPlan *group = &plan->call->group;
    return plan->call->takes_group && multiplies(plan)
               ? group->load.sm_steps * group->blocks / group->load.all_steps /
                     blocks_on_busiest_sm(plan)
               : 1;
}

// The mean SM's work, over the busiest's.
static double even_share(const LaunchModel *plan)
{
    return (double)launch_blocks(&plan->launch) / plan->gpu->sm_count / blocks_on_busiest_sm(plan) /
           unevenness(plan);
}

static double l2_ns(const LaunchModel *plan, const LaunchCounts *counts)
{
    return counts->total[TALLY_L2_SECTORS] * SECTOR_BYTES /
           (gpu_peak_l2_gbps(plan->gpu) * L2_SHARE_OF_PORTS);
}

// The least possible: each matrix crosses once, in the product, and C twice if it is read.
static double dram_bytes(const LaunchModel *plan)
{
    const Gemm *gemm = &plan->gemm;
    const double again = gemm->beta != 0 ? gemm_elements(gemm, MATRIX_C) * sizeof(float) : 0;
    return multiplies(plan) ? gemm_bytes(gemm) + again : 0;
}

static double fixed_ns(const LaunchModel *plan)
{
    return LAUNCH_NS + plan->other_steps_ns;
}

static double memory_ns(const LaunchModel *plan, const LaunchCounts *counts)
{
    return fmax(l2_ns(plan, counts), dram_bytes(plan) / plan->gpu->dram_gbps);
}

static double sm_ns(const LaunchModel *plan, const LaunchCounts *counts, Remedy remedy)
{
    const double blocks = blocks_on_busiest_sm(plan);
    const double full_rounds = floor(blocks / plan->resident_blocks);
    const int rest = (int)(blocks - full_rounds * plan->resident_blocks);
    const double cycles =
        (full_rounds > 0 ? full_rounds * replay_cycles(plan, counts, plan->resident_blocks, remedy)
                         : 0) +
        (rest > 0 ? replay_cycles(plan, counts, rest, remedy) : 0);
    return unevenness(plan) * cycles * 1000 / plan->gpu->clock_mhz;
}

static double time_ns(const LaunchModel *plan, const LaunchCounts *counts, Remedy remedy)
{
    return fixed_ns(plan) + fmax(sm_ns(plan, counts, remedy), memory_ns(plan, counts));
}

double prediction_time_ns(const LaunchModel *plan, const LaunchCounts *counts)
{
    return time_ns(plan, counts, REMEDY_NONE);
}

// Sums that need to know the opcodes.
typedef struct {
    double pipes[PIPE_COUNT];
    double ffma, flops, async_copies;
    double shared_lane_bytes, plain_global_loads, global_lane_bytes;
} Mix;

static Mix add_up(const Program *program, const LaunchCounts *counts)
{
    Mix mix = {0};
    for (size_t i = 0; i < program->count; i++) {
        const Instruction *instruction = &program->instructions[i];
        const double *totals = counts->instructions[i];
        if (instruction->opcode == NULL) {
            continue;
        }
        const Role role = instruction->is_uniform ? ROLE_OTHER : instruction->opcode->role;
        const double loads = role == ROLE_ASYNC_COPY ? 0 : totals[TALLY_GLOBAL_LOADS];
        mix.pipes[instruction->is_uniform ? PIPE_UNIFORM : instruction->opcode->pipe] +=
            totals[TALLY_EXECUTED];
        mix.ffma += role == ROLE_FFMA ? totals[TALLY_LANES] : 0;
        mix.flops += totals[TALLY_LANES] * (role == ROLE_FFMA ? 2 : role == ROLE_FLOP);
        mix.async_copies += role == ROLE_ASYNC_COPY ? totals[TALLY_EXECUTED] : 0;
        mix.shared_lane_bytes += totals[TALLY_SHARED_LOADS] * program_access_bytes(instruction);
        mix.plain_global_loads += loads;
        mix.global_lane_bytes += loads * program_access_bytes(instruction);
    }
    return mix;
}

void prediction_describe(const LaunchModel *plan, const LaunchCounts *counts, json_t *analysis)
{
    const Gpu *gpu = plan->gpu;
    const double *total = counts->total;
    const Mix mix = add_up(&plan->emulator->program, counts);
    const double time = prediction_time_ns(plan, counts);
    const double sm_active = even_share(plan);
    const double cycles =
        time * gpu->clock_mhz / 1000 * gpu->sm_count * sm_active; // of SMs with work
    const double slots = 4 * cycles;
    const double shared = lines_shared_wavefronts(total);
    const double sectors = total[TALLY_GLOBAL_LOAD_SECTORS] + total[TALLY_GLOBAL_STORE_SECTORS];
    const struct {
        const char *key;
        double value;
        const char *bound; // that it stands for
    } metrics[] = {
        {"sm_active", sm_active, NULL},
        {"instructions", round(total[TALLY_EXECUTED]), NULL},
        {"flops", round(mix.flops), NULL},
        {"ffma_share", mix.ffma / LANES / total[TALLY_EXECUTED], NULL},
        {"issue_busy", total[TALLY_EXECUTED] / slots, "issue slots"},
        {"fma_busy", mix.pipes[PIPE_FMA] * replay_pipe_cycles(gpu, PIPE_FMA) / slots, "FMA pipe"},
        {"tensor_busy",
         mix.pipes[PIPE_TENSOR] > 0
             ? mix.pipes[PIPE_TENSOR] * replay_pipe_cycles(gpu, PIPE_TENSOR) / slots
             : NAN,
         "tensor cores"},
        {"alu_busy", mix.pipes[PIPE_ALU] * replay_pipe_cycles(gpu, PIPE_ALU) / slots,
         "issue slots"},
        {"lsu_busy", mix.pipes[PIPE_MEMORY] * replay_pipe_cycles(gpu, PIPE_MEMORY) / slots, NULL},
        {"l1_busy", total[TALLY_PATH_WAVEFRONTS] * replay_wavefront_cycles(gpu) / cycles,
         2 * shared > total[TALLY_PATH_WAVEFRONTS] ? "shared memory" : "L1"},
        {"l2_busy", l2_ns(plan, counts) / time, "L2"},
        {"dram_busy", dram_bytes(plan) / gpu->dram_gbps / time, "DRAM"},
        {"shared_load_wavefronts", round(total[TALLY_SHARED_LOAD_WAVEFRONTS]), NULL},
        {"shared_load_conflicts",
         round(total[TALLY_SHARED_LOAD_WAVEFRONTS] - total[TALLY_SHARED_LOAD_IDEAL]), NULL},
        {"shared_store_wavefronts", round(total[TALLY_SHARED_STORE_WAVEFRONTS]), NULL},
        {"shared_store_conflicts",
         round(total[TALLY_SHARED_STORE_WAVEFRONTS] - total[TALLY_SHARED_STORE_IDEAL]), NULL},
        {"async_copies", round(mix.async_copies), NULL},
        {"shared_load_width", mix.shared_lane_bytes / total[TALLY_SHARED_LOADS], NULL},
        {"shared_load_cost", total[TALLY_SHARED_LOAD_IDEAL] / total[TALLY_SHARED_LOADS], NULL},
        {"global_load_width", mix.global_lane_bytes / mix.plain_global_loads, NULL},
        {"load_sectors_per_request", total[TALLY_GLOBAL_LOAD_SECTORS] / total[TALLY_GLOBAL_LOADS],
         NULL},
        {"store_sectors_per_request",
         total[TALLY_GLOBAL_STORE_SECTORS] / total[TALLY_GLOBAL_STORES], NULL},
        {"excess_sector_share", sampling_excess_sectors(total) / sectors, NULL},
        {"l1_bytes", round(sectors * SECTOR_BYTES + total[TALLY_LOCAL_BYTES]), NULL},
        {"l1_path_bytes", round(total[TALLY_PATH_WAVEFRONTS] * WAVEFRONT_BYTES), NULL},
        {"l2_bytes", round(total[TALLY_L2_SECTORS] * SECTOR_BYTES), NULL},
        {"dram_bytes", dram_bytes(plan), NULL},
        {"local_bytes", round(total[TALLY_LOCAL_BYTES]), NULL},
    };
    json_t *values = json_object();
    const char *bound = "latency";
    double busiest = BUSY;
    for (size_t i = 0; i < COUNT(metrics); i++) {
        field_set_number(values, metrics[i].key, metrics[i].value);
        if (metrics[i].bound != NULL && metrics[i].value > busiest) {
            busiest = metrics[i].value;
            bound = metrics[i].bound;
        }
    }
    field_set_number(analysis, "predicted_time_ns", round(time));
    field_set_number(analysis, "predicted_gflops", gemm_flops(&plan->gemm) / time);
    field_set_text(analysis, "bound", bound);
    json_object_set_new(analysis, "metrics", values);
}

static const char *const REMEDY_NAMES[REMEDY_COUNT] = {
    [REMEDY_UNCOALESCED] = "uncoalesced",
    [REMEDY_GLOBAL_REREADS] = "global_rereads",
    [REMEDY_LOAD_CONFLICTS] = "load_conflicts",
    [REMEDY_STORE_CONFLICTS] = "store_conflicts",
    [REMEDY_SHARED_LOADS] = "shared_loads",
    [REMEDY_LOCAL_MEMORY] = "local_memory",
    [REMEDY_GLOBAL_LATENCY] = "global_latency",
    [REMEDY_SHARED_LATENCY] = "shared_latency",
    [REMEDY_BARRIERS] = "barriers",
    [REMEDY_REGISTER_BANKS] = "register_banks",
    [REMEDY_INTEGER_WORK] = "integer_work",
};

// How much of the cost that a remedy removes is this instruction's.
static double blame(Remedy remedy, const Instruction *instruction, const double *totals,
                    int register_conflicts)
{
    const Opcode *opcode = instruction->opcode;
    const bool is_integer =
        opcode->role == ROLE_OTHER && opcode->pipe != PIPE_MEMORY && opcode->pipe != PIPE_CONTROL;
    const double amounts[REMEDY_COUNT] = {
        [REMEDY_UNCOALESCED] = sampling_excess_sectors(totals),
        [REMEDY_GLOBAL_REREADS] = totals[TALLY_GLOBAL_LOAD_SECTORS],
        [REMEDY_LOAD_CONFLICTS] =
            totals[TALLY_SHARED_LOAD_WAVEFRONTS] - totals[TALLY_SHARED_LOAD_IDEAL],
        [REMEDY_STORE_CONFLICTS] =
            totals[TALLY_SHARED_STORE_WAVEFRONTS] - totals[TALLY_SHARED_STORE_IDEAL],
        [REMEDY_SHARED_LOADS] = totals[TALLY_SHARED_LOAD_WAVEFRONTS],
        [REMEDY_LOCAL_MEMORY] = totals[TALLY_LOCAL_BYTES],
        [REMEDY_GLOBAL_LATENCY] = totals[TALLY_GLOBAL_LOADS] > 0 ? totals[TALLY_L2_SECTORS] : 0,
        [REMEDY_SHARED_LATENCY] = totals[TALLY_SHARED_LOADS],
        [REMEDY_BARRIERS] = opcode->role == ROLE_BARRIER ? totals[TALLY_EXECUTED] : 0,
        [REMEDY_REGISTER_BANKS] = register_conflicts * totals[TALLY_EXECUTED],
        [REMEDY_INTEGER_WORK] = is_integer ? totals[TALLY_EXECUTED] : 0,
    };
    return amounts[remedy];
}

// Advice that would not be the next step is left out, however much the model would gain from it.
static bool applies(Remedy remedy, const LaunchCounts *counts)
{
    const double *total = counts->total;
    // A thread tile of 8 x 8 needs one shared wavefront for about five instructions.
    const bool has_small_tile = total[TALLY_SHARED_LOAD_IDEAL] * 4 > total[TALLY_EXECUTED];
    return remedy == REMEDY_GLOBAL_REREADS   ? total[TALLY_SHARED_LOADS] == 0
           : remedy == REMEDY_SHARED_LOADS   ? has_small_tile
           : remedy == REMEDY_GLOBAL_LATENCY ? total[TALLY_SHARED_LOADS] > 0
                                             : true;
}

typedef struct {
    const LaunchModel *plan;
    const LaunchCounts *counts;
    const char *own_file;
    const uint8_t *register_conflicts;
    double times[REMEDY_COUNT];
    const Place *places[REMEDY_COUNT];
} Trials;

static void try_remedy(size_t index, void *context)
{
    Trials *trials = context;
    const Remedy remedy = (Remedy)index;
    const Program *program = &trials->plan->emulator->program;
    AUTO_FREE double *amounts = memory_zeroed(program->count, sizeof *amounts);
    for (size_t i = 0; i < program->count; i++) {
        if (program->instructions[i].opcode != NULL) {
            amounts[i] = blame(remedy, &program->instructions[i], trials->counts->instructions[i],
                               trials->register_conflicts[i]);
        }
    }
    trials->places[remedy] = lines_heaviest(program, amounts, trials->own_file);
    const bool wanted = remedy == REMEDY_NONE ||
                        (trials->places[remedy] != NULL && applies(remedy, trials->counts));
    trials->times[remedy] = wanted ? time_ns(trials->plan, trials->counts, remedy) : NAN;
}

static void add_finding(json_t *findings, const char *kind, double stake, const Program *program,
                        const Place *place)
{
    if (!(stake >= LEAST_STAKE)) {
        return;
    }
    json_t *finding =
        json_pack("{s:s, s:f}", "kind", kind, "time_share", round(stake * 1000) / 1000);
    if (place != NULL) {
        field_set_text(finding, "file", program->files[place->file]);
        field_set_number(finding, "line", place->line);
    }
    size_t rank = 0;
    while (field_number(json_array_get(findings, rank), "time_share") >= stake) {
        rank++;
    }
    json_array_insert_new(findings, rank, finding);
}

json_t *prediction_findings(const LaunchModel *plan, const LaunchCounts *counts,
                            const char *own_file)
{
    const Program *program = &plan->emulator->program;
    AUTO_FREE uint8_t *register_conflicts = replay_register_conflicts(program);
    Trials trials = {plan, counts, own_file, register_conflicts, {0}, {0}};
    parallel_for(REMEDY_COUNT, try_remedy, &trials);
    json_t *findings = json_array();
    const double time = trials.times[REMEDY_NONE];
    for (Remedy remedy = REMEDY_NONE + 1; remedy < REMEDY_COUNT; remedy++) {
        add_finding(findings, REMEDY_NAMES[remedy], 1 - trials.times[remedy] / time, program,
                    trials.places[remedy]);
    }
    const double on_sms = sm_ns(plan, counts, REMEDY_NONE);
    add_finding(findings, plan->call->takes_group ? "imbalance" : "tail",
                1 - (fixed_ns(plan) + fmax(on_sms * even_share(plan), memory_ns(plan, counts))) /
                        time,
                program, NULL);
    if (plan->call->takes_group) {
        const double useful = group_call_useful_share(&plan->gemm, plan->call);
        add_finding(findings, "padding",
                    1 - (fixed_ns(plan) + fmax(on_sms * useful, memory_ns(plan, counts))) / time,
                    program, NULL);
    }
    add_finding(findings, "traffic",
                1 - (fixed_ns(plan) + fmax(on_sms, dram_bytes(plan) / plan->gpu->dram_gbps)) / time,
                program, trials.places[REMEDY_GLOBAL_LATENCY]);
    return findings;
}
