#include "analysis/analyze.h"

#include "analysis/lines.h"
#include "analysis/occupancy.h"
#include "analysis/prediction.h"
#include "core/field.h"
#include "core/text.h"
#include "planning/group_planner.h"
#include "sass/banks.h"

#include <math.h>

static const double EXACT_LIMIT = 50e6;
static const double QUICK_LIMIT = 1e6;
enum {
    L1_BEYOND_SHARED_BYTES = 28 * 1024
}; // of the memory that the two divide between them

// Adds the step's resources, even if its machine code cannot be read.
static Status make_plan(const Subject *subject, const Executable *executable, int step,
                        double exact_limit, json_t *resources, LaunchModel *plan, Error *error)
{
    const Gpu *gpu = subject->gpu;
    const Binary *binary = &executable->binaries[step];
    *plan = (LaunchModel){.gpu = gpu,
                          .gemm = subject->gemm,
                          .call = &executable->plan,
                          .step = step,
                          .launch = executable->plan.steps[step].launch,
                          .exact_limit = exact_limit,
                          .instruction_limit = subject->instruction_limit};
    json_object_update_new(resources, occupancy_describe(gpu, &plan->launch, &binary->resources));
    json_object_update_new(resources, occupancy_advise(gpu, &plan->launch, &binary->resources));
    const double offered = ceil(field_number(resources, "blocks") / gpu->sm_count);
    const double resident = fmin(fmax(field_number(resources, "blocks_per_sm"), 1), offered);
    plan->resident_blocks = (int)resident;
    plan->l1_bytes = (size_t)((gpu->sm_shared_bytes + L1_BEYOND_SHARED_BYTES) / resident -
                              field_number(resources, "shared_bytes"));
    return emulator_find(subject->emulators, subject->kernel, binary, gpu->sm, &plan->emulator,
                         error);
}

// The launches beside the product add their time, and to `totals` their counts.
static Status sampling_other_steps(const Subject *subject, const Executable *executable,
                                   LaunchModel *product, Totals totals, Error *error)
{
    for (int step = 0; step < executable->plan.step_count; step++) {
        if (step == product->step) {
            continue;
        }
        json_auto_t *resources = json_object();
        LaunchModel plan;
        AUTO(sampling_free) LaunchCounts counts = {0};
        TRY(make_plan(subject, executable, step, product->exact_limit / 10, resources, &plan,
                      error));
        TRY(sampling_run(&plan, &counts, error));
        const double launches = executable->plan.takes_group
                                    ? (double)group_planner_count_chunks(&executable->plan)
                                    : 1;
        product->other_steps_ns += launches * prediction_time_ns(&plan, &counts);
        for (int kind = 0; kind < TALLY_COUNT; kind++) {
            totals[kind] += launches * counts.total[kind];
        }
    }
    return STATUS_OK;
}

static json_t *describe_worst_access(const Program *program, const LaunchCounts *counts,
                                     const char *own_file)
{
    const Instruction *instruction = &program->instructions[counts->worst_instruction];
    const Access *access = &counts->worst_access;
    const Place *place = lines_own_place(program, instruction, own_file);
    const Cost cost = banks_wavefronts(access);
    json_t *offsets = json_array();
    EACH_LANE(lane) {
        json_array_append_new(offsets, (access->lanes >> lane & 1) != 0
                                           ? json_integer((json_int_t)access->addresses[lane])
                                           : json_null());
    }
    return json_pack("{s:o, s:i, s:s, s:i, s:i, s:i, s:i, s:o}", "file",
                     field_string(place != NULL ? program->files[place->file] : ""), "line",
                     place != NULL ? place->line : 0, "kind",
                     access->kind == ACCESS_LOAD ? "load" : "store", "bytes", access->bytes,
                     "group_lanes", banks_group_lanes(access), "wavefronts", cost.actual, "ideal",
                     cost.ideal, "lane_addresses", offsets);
}

static json_t *describe_intensity(const Gemm *gemm, const json_t *metrics)
{
    static const char *const LEVELS[][2] = {
        {"l1", "l1_path_bytes"}, {"l2", "l2_bytes"}, {"dram", "dram_bytes"}};
    json_t *intensity = json_object();
    for (size_t i = 0; i < COUNT(LEVELS); i++) {
        field_set_number(intensity, LEVELS[i][0],
                         gemm_flops(gemm) / field_number(metrics, LEVELS[i][1]));
    }
    return intensity;
}

// A compare-and-swap loop turns as often as the timing of other warps has it.
static bool may_retry(const Program *program)
{
    for (size_t i = 0; i < program->count; i++) {
        if (program_compares_and_swaps(&program->instructions[i])) {
            return true;
        }
    }
    return false;
}

// What each scheduler costs where it multiplies nothing.
static Status describe_scheduling(Subject subject, json_t *analysis, Error *error)
{
    AUTO_FREE Kernel *walker = memory_zeroed(1, sizeof *walker);
    *walker = *subject.kernel;
    walker->only_walks = true;
    subject.kernel = walker;
    json_t *rows = json_array();
    json_object_set_new(analysis, "scheduling", rows);
    for (walker->scheduler = SCHEDULER_DEVICE; walker->scheduler <= SCHEDULER_HOST;
         walker->scheduler++) {
        json_auto_t *walk = json_object();
        TRY(analyze_quickly(&subject, walk, error));
        json_array_append_new(rows, json_pack("{s:O, s:O, s:O, s:O, s:O}", "scheduler",
                                              field_get(walk, "plan.scheduler"), "table_bytes",
                                              field_get(walk, "plan.workspace_bytes"), "uploads",
                                              field_get(walk, "plan.uploads"), "instructions",
                                              field_get(walk, "metrics.instructions"), "walk_ns",
                                              field_get(walk, "predicted_time_ns")));
    }
    return STATUS_OK;
}

Status analyze_kernel(const Subject *subject, json_t *analysis, Error *error)
{
    AUTO_FREE Executable *executable = memory_zeroed(1, sizeof *executable);
    TRY(executable_make(subject->kernel, &subject->gemm, subject->gpu, executable, error));
    json_object_set_new(analysis, "plan", executable_describe(executable, &subject->gemm));
    LaunchModel plan;
    TRY(make_plan(subject, executable, executable->plan.main_step, EXACT_LIMIT, analysis, &plan,
                  error));
    const Program *program = &plan.emulator->program;
    json_object_set_new(analysis, "main_loop", lines_likely_main_loop(program));
    TRY(kernel_check_on_cpu(subject->kernel, error));

    AUTO_FREE char *own_file = emulator_own_file(subject->kernel);
    AUTO(sampling_free) LaunchCounts counts = {0};
    Totals of_other_steps = {0};
    TRY(sampling_run(&plan, &counts, error));
    TRY(sampling_other_steps(subject, executable, &plan, of_other_steps, error));
    json_object_set_new(analysis, "exact",
                        json_boolean(counts.blocks_run == launch_blocks(&plan.launch)));
    if (may_retry(program)) {
        json_object_set_new(analysis, "may_retry", json_true());
    }
    field_set_number(analysis, "blocks_run", (double)counts.blocks_run);
    field_set_number(analysis, "uncertainty", counts.uncertainty);
    prediction_describe(&plan, &counts, analysis);
    json_object_set_new(analysis, "intensity",
                        describe_intensity(&subject->gemm, json_object_get(analysis, "metrics")));
    json_object_del(analysis, "main_loop");
    json_object_set_new(analysis, "main_loop", lines_main_loop(program, &counts));
    json_object_set_new(analysis, "findings", prediction_findings(&plan, &counts, own_file));
    if (counts.worst_instruction >= 0) {
        json_object_set_new(analysis, "worst_access",
                            describe_worst_access(program, &counts, own_file));
    }
    for (int kind = 0; kind < TALLY_COUNT; kind++) {
        counts.total[kind] += of_other_steps[kind];
    }
    lines_describe(subject->kernel, program, &counts, analysis);
    return executable->plan.takes_group ? describe_scheduling(*subject, analysis, error)
                                        : STATUS_OK;
}

Status analyze_quickly(const Subject *subject, json_t *analysis, Error *error)
{
    LaunchModel plan;
    AUTO(sampling_free) LaunchCounts counts = {0};
    AUTO_FREE Executable *executable = memory_zeroed(1, sizeof *executable);
    TRY(executable_make(subject->kernel, &subject->gemm, subject->gpu, executable, error));
    json_object_set_new(analysis, "plan", executable_describe(executable, &subject->gemm));
    TRY(make_plan(subject, executable, executable->plan.main_step, QUICK_LIMIT, analysis, &plan,
                  error));
    TRY(kernel_check_on_cpu(subject->kernel, error));
    TRY(sampling_run(&plan, &counts, error));
    TRY(sampling_other_steps(subject, executable, &plan, (Totals){0}, error));
    prediction_describe(&plan, &counts, analysis);
    return STATUS_OK;
}
