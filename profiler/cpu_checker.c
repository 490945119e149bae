#include "profiler/cpu_checker.h"

#include "check/verdict.h"
#include "core/parallel.h"
#include "core/text.h"
#include "sass/hazards.h"

#include <stdatomic.h>
#include <string.h>

static const double MOST_MULTIPLY_ADDS = 0x1p32;
static const double MOST_BYTES = 0x1p30;
enum {
    MOST_PARTS = 64
}; // fixed, so that no result depends on the number of cores

typedef struct {
    const Grid *grid;
    const Operands *operands;
    size_t parts;
    atomic_size_t first_failed; // part
    Status statuses[MOST_PARTS];
    Error errors[MOST_PARTS];
    Tally tallies[MOST_PARTS];
} Shares;

static int64_t part_start(int64_t count, size_t part, size_t parts)
{
    return (int64_t)((double)count * (double)part / (double)parts);
}

// Stops once an earlier part has failed, so the fault that is reported is always the first.
static void run_blocks(size_t part, void *context)
{
    Shares *shares = context;
    AUTO(machine_free) Machine *machine = machine_new(shares->grid);
    AUTO(hazards_free) Hazards *hazards = hazards_new(machine);
    machine->hazards = hazards;
    const int64_t blocks = launch_blocks(&shares->grid->launch);
    for (int64_t block = part_start(blocks, part, shares->parts);
         block < part_start(blocks, part + 1, shares->parts) && part < shares->first_failed;
         block++) {
        shares->statuses[part] = machine_run_block(machine, block, &shares->errors[part]);
        size_t first = shares->first_failed;
        while (shares->statuses[part] != STATUS_OK && part < first &&
               !atomic_compare_exchange_weak(&shares->first_failed, &first, part)) {
        }
    }
}

static void compare_rows(size_t part, void *context)
{
    Shares *shares = context;
    const Operands *operands = shares->operands;
    const int64_t n = operands->n;
    for (int64_t row = part_start(operands->m, part, MOST_PARTS);
         row < part_start(operands->m, part + 1, MOST_PARTS); row++) {
        AUTO_FREE double *sums = memory_zeroed(2 * (size_t)n, sizeof *sums);
        double *square_sums = sums + n;
        for (int64_t k = 0; k < operands->k; k++) {
            const double a = accuracy_at(&operands->a, row, k);
            for (int64_t col = 0; col < n; col++) {
                const double product = a * accuracy_at(&operands->b, k, col);
                sums[col] += product;
                square_sums[col] += product * product;
            }
        }
        for (int64_t col = 0; col < n; col++) {
            accuracy_judge(&shares->tallies[part], operands, row * n + col,
                           accuracy_at(&operands->c, row, col), sums[col], square_sums[col]);
        }
    }
}

static void fill(const Region *region)
{
    for (int64_t index = 0; index < region->count; index++) {
        region->data[index] = accuracy_initial(region, index);
    }
}

static float *allocate(Region *region)
{
    region->data = memory_zeroed((size_t)region->count, sizeof(float));
    fill(region);
    return region->data;
}

static Status run_step(const Emulator *emulator, const Task *task, int step, float *const data[],
                       Shares *shares, Error *error)
{
    AUTO(emulator_close_grid) Grid grid;
    emulator_open_grid(emulator, &task->gemm, &task->executable.plan, step,
                       task->method.instruction_limit, &grid);
    for (Range range = RANGE_A; range <= RANGE_WORKSPACE; range++) {
        grid.buffers[range].data = (uint8_t *)data[range - RANGE_A];
    }
    const int64_t blocks = launch_blocks(&grid.launch);
    shares->grid = &grid;
    shares->parts = emulator_blocks_interact(emulator) ? 1
                    : blocks < MOST_PARTS              ? (size_t)blocks
                                                       : MOST_PARTS;
    shares->first_failed = MOST_PARTS;
    parallel_for(shares->parts, run_blocks, shares);
    shares->grid = NULL;
    if (shares->first_failed == MOST_PARTS) {
        return STATUS_OK;
    }
    *error = shares->errors[shares->first_failed];
    return shares->statuses[shares->first_failed];
}

static Status judge(const Operands *operands, Shares *shares, Tally *total, Error *error)
{
    shares->operands = operands;
    memset(shares->tallies, 0, sizeof shares->tallies);
    parallel_for(MOST_PARTS, compare_rows, shares);
    Tally tally = {0};
    for (size_t part = 0; part < MOST_PARTS; part++) {
        verdict_merge(&tally, &shares->tallies[part]);
    }
    TRY(verdict_on_values(operands, &tally, error));
    verdict_merge(total, &tally);
    // The executor has held all other writes to their bounds.
    const Region *c = &operands->c;
    for (int64_t index = -c->guard_count; index < c->count + c->guard_count; index++) {
        if (accuracy_is_stray(c, index)) {
            return verdict_on_stray_write(c, index, error);
        }
    }
    return STATUS_OK;
}

Status cpu_checker_run(const Emulator *const emulators[], const Task *task, json_t *result,
                       Error *error)
{
    const Gemm *gemm = &task->gemm;
    Operands operands = task_operands(task);
    Region workspace = task_workspace(task);
    const double floats = (double)(operands.a.count + operands.b.count) +
                          (double)(operands.c.count + workspace.count);
    if (gemm_flops(gemm) / 2 > MOST_MULTIPLY_ADDS || floats * sizeof(float) > MOST_BYTES) {
        return FAIL(
            error, STATUS_REFUSED,
            "a check on the CPU takes at most 2^32 multiply-adds and 1 GiB of matrices: choose a "
            "smaller shape");
    }
    AUTO_FREE float *a = allocate(&operands.a);
    AUTO_FREE float *b = allocate(&operands.b);
    AUTO_FREE float *c = allocate(&operands.c);
    AUTO_FREE float *parts = allocate(&workspace);
    AUTO_FREE Operands *members = task_members(task, &operands);
    for (size_t i = 0; gemm->group != NULL && i < gemm->group->count; i++) {
        fill(&members[i].a);
        fill(&members[i].b);
        fill(&members[i].c);
    }
    AUTO_FREE Shares *shares = memory_zeroed(1, sizeof *shares);
    for (int step = 0; step < task->executable.plan.step_count; step++) {
        const Status status =
            run_step(emulators[step], task, step, (float *[]){a, b, c, parts}, shares, error);
        if (status != STATUS_OK) {
            json_object_set_new(result, "stopped", json_true());
            if (strstr(error->message, MACHINE_ENDLESS) != NULL) {
                json_object_set_new(result, "hung", json_true());
            }
            return status;
        }
    }

    Tally total = {0};
    for (size_t i = 0; i < gemm_count_members(gemm); i++) {
        TRY(verdict_blame_member(gemm, i, judge(&members[i], shares, &total, error), error));
    }
    json_t *check = json_object();
    json_object_set_new(result, "check", check);
    verdict_describe(&total, check);
    return STATUS_OK;
}
