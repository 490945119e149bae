#include "analysis/prediction.h"

#include "analysis/lines.h"
#include "analysis/replay.h"
#include "analysis/roof.h"
#include "core/field.h"
#include "core/parallel.h"
#include "core/text.h"
#include "sass/banks.h"

#include <math.h>

static const double LAUNCH_NS = 2000;
static const double L2_SHARE_OF_PORTS = 0.45; // that L2 delivers when all SMs ask at once
static const double BUSY = 0.6;
static const double LEAST_STAKE = 0.01;

static double blocks_on_busiest_sm(const LaunchModel *model)
{
    return ceil((double)launch_blocks(&model->launch) / model->gpu->sm_count);
}

// The busiest SM's work, over that of as many blocks of the mean length. Only a group's planner
// knows the length of every block.
static double unevenness(const LaunchModel *model)
{
    const GroupPlan *group = model->group;
    return group != NULL ? group->load.sm_steps * group->blocks / group->load.all_steps /
                               blocks_on_busiest_sm(model)
                         : 1;
}

// The mean SM's work, over the busiest's.
static double even_share(const LaunchModel *model)
{
    return (double)launch_blocks(&model->launch) / model->gpu->sm_count /
           blocks_on_busiest_sm(model) / unevenness(model);
}

static double l2_ns(const LaunchModel *model, const LaunchCounts *counts)
{
    return counts->total[TALLY_L2_SECTORS] * SECTOR_BYTES /
           (gpu_peak_l2_gbps(model->gpu) * L2_SHARE_OF_PORTS);
}

static double memory_ns(const LaunchModel *model, const LaunchCounts *counts)
{
    return fmax(l2_ns(model, counts), model->dram_bytes / model->gpu->dram_gbps);
}

static double clock_ghz(const LaunchModel *model, const LaunchCounts *counts)
{
    const Program *program = &model->kernel->program;
    bool uses_tensor_cores = false;
    for (size_t i = 0; i < program->count; i++) {
        uses_tensor_cores |= replay_pipe(&program->instructions[i]) == PIPE_TENSOR &&
                             counts->instructions[i][TALLY_EXECUTED] > 0;
    }
    return model->gpu->clock_mhz / 1000.0 *
           (uses_tensor_cores ? gpu_tensor_clock_share(model->gpu) : 1);
}

static double sm_ns(const LaunchModel *model, const LaunchCounts *counts, Remedy remedy)
{
    const double blocks = blocks_on_busiest_sm(model);
    const double full_rounds = floor(blocks / model->resident_blocks);
    const int rest = (int)(blocks - full_rounds * model->resident_blocks);
    const double cycles =
        (full_rounds > 0
             ? full_rounds * replay_cycles(model, counts, model->resident_blocks, remedy)
             : 0) +
        (rest > 0 ? replay_cycles(model, counts, rest, remedy) : 0);
    return unevenness(model) * cycles / clock_ghz(model, counts);
}

static double time_ns(const LaunchModel *model, const LaunchCounts *counts, Remedy remedy)
{
    return LAUNCH_NS + fmax(sm_ns(model, counts, remedy), memory_ns(model, counts));
}

double prediction_time_ns(const LaunchModel *model, const LaunchCounts *counts)
{
    return time_ns(model, counts, REMEDY_NONE);
}

// Sums over all of a call's launches.
typedef struct {
    Totals total;
    double time_ns, active_ns, active_cycles, l2_ns, dram_bytes;
    double pipe_cycles[PIPE_COUNT];
    double flops[ARITHMETIC_COUNT];
    double ffma, wgmma, async_copies;
    double shared_lane_bytes, plain_global_loads, global_lane_bytes;
} Mix;

static void add_launch(Mix *mix, const CountedLaunch *launch)
{
    const Program *program = &launch->model.kernel->program;
    for (size_t i = 0; i < program->count; i++) {
        const Instruction *instruction = &program->instructions[i];
        Totals totals;
        for (int kind = 0; kind < TALLY_COUNT; kind++) {
            totals[kind] = launch->repeats * launch->counts.instructions[i][kind];
            mix->total[kind] += totals[kind];
        }
        if (instruction->opcode == NULL) {
            continue;
        }
        const Role role = instruction->is_uniform ? ROLE_OTHER : instruction->opcode->role;
        const double loads = role == ROLE_ASYNC_COPY ? 0 : totals[TALLY_GLOBAL_LOADS];
        mix->pipe_cycles[replay_pipe(instruction)] +=
            totals[TALLY_EXECUTED] * replay_pipe_cycles(launch->model.gpu, instruction);
        mix->ffma += role == ROLE_FFMA ? totals[TALLY_LANES] : 0;
        mix->wgmma += role == ROLE_WGMMA ? totals[TALLY_EXECUTED] : 0;
        mix->flops[replay_arithmetic(instruction)] +=
            totals[TALLY_LANES] * program_lane_flops(instruction);
        mix->async_copies += role == ROLE_ASYNC_COPY ? totals[TALLY_EXECUTED] : 0;
        mix->shared_lane_bytes += totals[TALLY_SHARED_LOADS] * program_access_bytes(instruction);
        mix->plain_global_loads += loads;
        mix->global_lane_bytes += loads * program_access_bytes(instruction);
    }
    const LaunchModel *model = &launch->model;
    const double time = launch->repeats * launch->time_ns;
    mix->time_ns += time;
    mix->active_ns += time * even_share(model);
    mix->active_cycles += time * even_share(model) * clock_ghz(model, &launch->counts);
    mix->l2_ns += launch->repeats * l2_ns(model, &launch->counts);
    mix->dram_bytes += launch->repeats * model->dram_bytes;
}

// Launches are taken to run one after the other, whatever their streams.
static Mix add_up(const CountedCall *call)
{
    Mix mix = {.dram_bytes = call->copied_bytes,
               .time_ns = (double)call->copies * LAUNCH_NS +
                          call->copied_bytes / call->main->model.gpu->dram_gbps};
    for (size_t i = 0; i < call->count; i++) {
        add_launch(&mix, &call->launches[i]);
    }
    return mix;
}

// That of the instructions which do most of the FLOPs.
static const Roof *main_roof(const Gpu *gpu, const Mix *mix)
{
    Arithmetic most = ARITHMETIC_FFMA;
    for (Arithmetic other = 0; other < ARITHMETIC_COUNT; other++) {
        most = mix->flops[other] > mix->flops[most] ? other : most;
    }
    return roof_find(gpu, most, mix->wgmma > 0);
}

void prediction_describe(const CountedCall *call, json_t *analysis)
{
    const Gpu *gpu = call->main->model.gpu;
    const Mix mix = add_up(call);
    const double *total = mix.total;
    const double time = mix.time_ns;
    const double sm_active = mix.active_ns / time;
    const double cycles = mix.active_cycles * gpu->sm_count; // of SMs with work
    const double slots = 4 * cycles;
    const double *busy = mix.pipe_cycles;
    const double shared = lines_shared_wavefronts(total);
    const double sectors = total[TALLY_GLOBAL_LOAD_SECTORS] + total[TALLY_GLOBAL_STORE_SECTORS];
    const struct {
        const char *key;
        double value;
        const char *bound; // that it stands for
    } metrics[] = {
        {"sm_active", sm_active, NULL},
        {"instructions", round(total[TALLY_EXECUTED]), NULL},
        {"flops", round(mix.flops[ARITHMETIC_FFMA]), NULL},
        {"half_flops", round(mix.flops[ARITHMETIC_HFMA2]), NULL},
        {"tensor_flops",
         round(mix.flops[ARITHMETIC_TF32] + mix.flops[ARITHMETIC_FP16] +
               mix.flops[ARITHMETIC_FP16_SUMS]),
         NULL},
        {"ffma_share", mix.ffma / LANES / total[TALLY_EXECUTED], NULL},
        {"issue_busy", total[TALLY_EXECUTED] / slots, "issue slots"},
        {"fma_busy", fmax(busy[PIPE_FMA], busy[PIPE_HALF]) / slots, "FMA pipe"},
        {"tensor_busy", busy[PIPE_TENSOR] > 0 ? busy[PIPE_TENSOR] / slots : NAN, "tensor cores"},
        {"alu_busy", busy[PIPE_ALU] / slots, "issue slots"},
        {"lsu_busy", busy[PIPE_MEMORY] / slots, NULL},
        {"l1_busy", total[TALLY_PATH_WAVEFRONTS] * replay_wavefront_cycles(gpu) / cycles,
         2 * shared > total[TALLY_PATH_WAVEFRONTS] ? "shared memory" : "L1"},
        {"l2_busy", mix.l2_ns / time, "L2"},
        {"dram_busy", mix.dram_bytes / gpu->dram_gbps / time, "DRAM"},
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
        {"dram_bytes", round(mix.dram_bytes), NULL},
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
    field_set_number(analysis, "predicted_gflops", call->flops / time);
    field_set_text(analysis, "bound", bound);
    field_set_text(analysis, "ceiling", main_roof(gpu, &mix)->key);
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
static bool applies(Remedy remedy, const Mix *mix)
{
    const double *total = mix->total;
    // A thread tile of 8 x 8 needs one shared wavefront for about five instructions.
    const double tensor_flops = 2 * mix->flops[ARITHMETIC_TF32] + mix->flops[ARITHMETIC_FP16] +
                                mix->flops[ARITHMETIC_FP16_SUMS];
    const bool has_small_tile =
        tensor_flops > 0 ? tensor_flops < total[TALLY_SHARED_LOAD_IDEAL] * ROOF_FLOPS_PER_WAVEFRONT
                         : total[TALLY_SHARED_LOAD_IDEAL] * 4 > total[TALLY_EXECUTED];
    // The replay has every barrier hold the whole block, while warpgroups have their own.
    return remedy == REMEDY_BARRIERS         ? mix->wgmma == 0
           : remedy == REMEDY_GLOBAL_REREADS ? total[TALLY_SHARED_LOADS] == 0
           : remedy == REMEDY_SHARED_LOADS   ? has_small_tile
           : remedy == REMEDY_GLOBAL_LATENCY ? total[TALLY_SHARED_LOADS] > 0
                                             : true;
}

typedef struct {
    const LaunchModel *model;
    const LaunchCounts *counts;
    const char *own_file;
    const uint8_t *register_conflicts;
    Mix mix;
    double times[REMEDY_COUNT];
    const Place *places[REMEDY_COUNT];
} Trials;

static void try_remedy(size_t index, void *context)
{
    Trials *trials = context;
    const Remedy remedy = (Remedy)index;
    const Program *program = &trials->model->kernel->program;
    AUTO_FREE double *amounts = memory_zeroed(program->count, sizeof *amounts);
    for (size_t i = 0; i < program->count; i++) {
        if (program->instructions[i].opcode != NULL) {
            amounts[i] = blame(remedy, &program->instructions[i], trials->counts->instructions[i],
                               trials->register_conflicts[i]);
        }
    }
    trials->places[remedy] = lines_heaviest(program, amounts, trials->own_file);
    const bool wanted =
        remedy == REMEDY_NONE || (trials->places[remedy] != NULL && applies(remedy, &trials->mix));
    trials->times[remedy] = wanted ? time_ns(trials->model, trials->counts, remedy) : NAN;
}

// Several launches can have the same finding.
static void add_finding(json_t *findings, const char *kind, double stake, const Program *program,
                        const Place *place)
{
    if (!(stake > 0)) {
        return;
    }
    AUTO_FREE char *key =
        text_format("%s %s:%d", kind, place != NULL ? program->files[place->file] : "",
                    place != NULL ? place->line : 0);
    if (json_object_get(findings, key) == NULL) {
        json_t *finding = json_pack("{s:s, s:f}", "kind", kind, "time_share", 0.0);
        if (place != NULL) {
            field_set_text(finding, "file", program->files[place->file]);
            field_set_number(finding, "line", place->line);
        }
        json_object_set_new_nocheck(findings, key, finding);
    }
    json_t *share = json_object_get(json_object_get(findings, key), "time_share");
    json_real_set(share, json_real_value(share) + stake);
}

// `weight` turns time that one launch saves into a share of the call's.
static void find_in_launch(const CountedLaunch *launch, double weight, const char *own_file,
                           json_t *findings)
{
    const LaunchModel *model = &launch->model;
    const LaunchCounts *counts = &launch->counts;
    const Program *program = &model->kernel->program;
    AUTO_FREE uint8_t *register_conflicts = replay_register_conflicts(program);
    Trials trials = {.model = model,
                     .counts = counts,
                     .own_file = own_file,
                     .register_conflicts = register_conflicts};
    add_launch(&trials.mix, launch);
    parallel_for(REMEDY_COUNT, try_remedy, &trials);
    const double time = trials.times[REMEDY_NONE];
    for (Remedy remedy = REMEDY_NONE + 1; remedy < REMEDY_COUNT; remedy++) {
        add_finding(findings, REMEDY_NAMES[remedy], weight * (time - trials.times[remedy]), program,
                    trials.places[remedy]);
    }
    const double busy = time - LAUNCH_NS;
    const double on_sms = sm_ns(model, counts, REMEDY_NONE);
    add_finding(findings, model->group != NULL ? "imbalance" : "tail",
                weight * (busy - fmax(on_sms * even_share(model), memory_ns(model, counts))),
                program, NULL);
    if (model->group != NULL) {
        add_finding(findings, "padding",
                    weight * (busy - fmax(on_sms * model->useful_share, memory_ns(model, counts))),
                    program, NULL);
    }
    add_finding(findings, "traffic",
                weight * (busy - fmax(on_sms, model->dram_bytes / model->gpu->dram_gbps)), program,
                trials.places[REMEDY_GLOBAL_LATENCY]);
}

json_t *prediction_findings(const CountedCall *call, const char *own_file)
{
    const double call_ns = add_up(call).time_ns;
    json_auto_t *found = json_object();
    for (const CountedLaunch *launch = call->launches; launch < call->launches + call->count;
         launch++) {
        const double weight = launch->repeats / call_ns;
        if (weight * launch->time_ns >= LEAST_STAKE) {
            find_in_launch(launch, weight, own_file, found);
        }
    }
    json_t *findings = json_array();
    const char *key = NULL;
    json_t *finding = NULL;
    json_object_foreach(found, key, finding) {
        const double stake = field_number(finding, "time_share");
        size_t rank = 0;
        while (field_number(json_array_get(findings, rank), "time_share") >= stake) {
            rank++;
        }
        json_real_set(json_object_get(finding, "time_share"), round(stake * 1000) / 1000);
        if (stake >= LEAST_STAKE) {
            json_array_insert(findings, rank, finding);
        }
    }
    return findings;
}
