#include "analysis/sampling.h"

#include "core/parallel.h"
#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The number of workers is fixed, so that the sample does not depend on the machine.
enum {
    WORKERS = 4,
    MOST_GROWTH = 16,
    PATTERN_FLOATS = 1 << 14,
    TRACED_INSTRUCTIONS = 1200000,
    REMEMBERED_BLOCKS = 64
};
static const double MOST_INTERACTING_INSTRUCTIONS = 3e9;

typedef struct {
    Machine *machine;
    Counts *counts;
    double instructions, instruction_squares;
    Status status;
    Error error;
} Runner;

typedef struct {
    Runner runners[WORKERS];
    size_t runner_count;
    int64_t blocks;
    int64_t begin, end; // of the present round, in the order of visits
    double lengths[REMEMBERED_BLOCKS];
} Rounds;

// A shuffle of 0 to count - 1, so that a sample assumes nothing about how blocks map to tiles. Each
// step is one to one on `bits` bits, and is repeated until it lands in range.
static int64_t visit(int64_t turn, int64_t count)
{
    const int bits = 64 - __builtin_clzll((uint64_t)count);
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    uint64_t block = (uint64_t)turn;
    do {
        for (int round = 0; round < 4; round++) {
            block = (block * UINT64_C(0x9e3779b97f4a7c15) + UINT64_C(0x632be59bd9b4e019)) & mask;
            block ^= block >> (bits + 1) / 2;
        }
    } while (block >= (uint64_t)count);
    return (int64_t)block;
}

static void run_share(size_t index, void *context)
{
    Rounds *rounds = context;
    Runner *runner = &rounds->runners[index];
    for (int64_t turn = rounds->begin + (int64_t)index;
         turn < rounds->end && runner->status == STATUS_OK; turn += (int64_t)rounds->runner_count) {
        runner->status =
            machine_run_block(runner->machine, visit(turn, rounds->blocks), &runner->error);
        const double length = (double)runner->machine->clock;
        runner->instructions += length;
        runner->instruction_squares += length * length;
        if (turn < REMEMBERED_BLOCKS) {
            rounds->lengths[turn] = length;
        }
    }
}

static void free_rounds(Rounds *rounds)
{
    for (size_t i = 0; i < WORKERS; i++) {
        machine_free(&rounds->runners[i].machine);
        counts_free(&rounds->runners[i].counts);
    }
}

// Counts depend on addresses, and hardly on values, so a short pattern stands for each matrix.
static void open_grid(const LaunchModel *plan, float *pattern, Grid *grid)
{
    emulator_open_grid(plan->emulator, &plan->gemm, plan->call, plan->step, plan->instruction_limit,
                       grid);
    for (Range range = RANGE_A; range <= RANGE_WORKSPACE; range++) {
        grid->buffers[range].data = (uint8_t *)pattern;
        grid->buffers[range].pattern_bytes = PATTERN_FLOATS * sizeof(float);
    }
}

static Status run_rounds(const LaunchModel *plan, const Grid *grid, Rounds *rounds, Error *error)
{
    const Bytes *initial = &plan->emulator->cubin.variables;
    rounds->end = WORKERS;
    while (rounds->begin < rounds->blocks) {
        rounds->end = rounds->end < rounds->blocks ? rounds->end : rounds->blocks;
        parallel_for(rounds->runner_count, run_share, rounds);
        double executed = 0;
        for (size_t i = 0; i < rounds->runner_count; i++) {
            if (rounds->runners[i].status != STATUS_OK) {
                *error = rounds->runners[i].error;
                return rounds->runners[i].status;
            }
            executed += rounds->runners[i].instructions;
        }
        // A block that changed a variable, such as a counter of tiles, cannot stand for the others.
        const bool needs_all =
            initial->size > 0 &&
            memcmp(initial->data, grid->buffers[RANGE_VARIABLES].data, initial->size) != 0;
        const double limit = needs_all ? MOST_INTERACTING_INSTRUCTIONS : plan->exact_limit;
        rounds->begin = rounds->end;
        if (executed > limit && rounds->end < rounds->blocks) {
            return !needs_all ? STATUS_OK
                              : FAIL(error, STATUS_REFUSED,
                                     "its blocks share a __device__ variable, so all must run, and "
                                     "they take "
                                     "over %.0f warp instructions: choose a smaller shape",
                                     limit);
        }
        const double more = fmin((limit - executed) / executed, MOST_GROWTH) * (double)rounds->end;
        rounds->end += ((int64_t)more / WORKERS + 1) * WORKERS;
    }
    return STATUS_OK;
}

double sampling_conflicts(const Totals totals)
{
    return totals[TALLY_SHARED_LOAD_WAVEFRONTS] - totals[TALLY_SHARED_LOAD_IDEAL] +
           totals[TALLY_SHARED_STORE_WAVEFRONTS] - totals[TALLY_SHARED_STORE_IDEAL];
}

double sampling_excess_sectors(const Totals totals)
{
    return totals[TALLY_GLOBAL_LOAD_SECTORS] - totals[TALLY_GLOBAL_LOAD_IDEAL] +
           totals[TALLY_GLOBAL_STORE_SECTORS] - totals[TALLY_GLOBAL_STORE_IDEAL];
}

static void add_up(const Program *program, const Rounds *rounds, LaunchCounts *result)
{
    const double run = (double)rounds->begin;
    const double scale = (double)rounds->blocks / run;
    double sum = 0;
    double squares = 0;
    result->instructions = memory_zeroed(program->count, sizeof(Totals));
    for (const Runner *runner = rounds->runners; runner < rounds->runners + rounds->runner_count;
         runner++) {
        sum += runner->instructions;
        squares += runner->instruction_squares;
        for (size_t i = 0; i < program->count; i++) {
            for (int kind = 0; kind < TALLY_COUNT; kind++) {
                result->instructions[i][kind] += (double)runner->counts->tallies[i][kind] * scale;
                result->total[kind] += (double)runner->counts->tallies[i][kind] * scale;
            }
        }
    }
    result->blocks_run = rounds->begin;
    if (run < (double)rounds->blocks) {
        // The standard error of a mean, for a sample drawn without replacement.
        const double variance = fmax(squares - sum * sum / run, 0) / (run - 1);
        result->uncertainty = 1.96 * sqrt(variance / run * (1 - 1 / scale)) / (sum / run);
    }
}

static void find_worst_access(const Program *program, const Rounds *rounds, LaunchCounts *result)
{
    double most = 0;
    result->worst_instruction = -1;
    for (size_t i = 0; i < program->count; i++) {
        if (sampling_conflicts(result->instructions[i]) > most) {
            most = sampling_conflicts(result->instructions[i]);
            result->worst_instruction = (int)i;
        }
    }
    int excess = 0;
    for (size_t i = 0; i < rounds->runner_count && result->worst_instruction >= 0; i++) {
        const Counts *counts = rounds->runners[i].counts;
        if (counts->worst_excess[result->worst_instruction] > excess) {
            excess = counts->worst_excess[result->worst_instruction];
            result->worst_access = counts->worst[result->worst_instruction];
        }
    }
}

static void trace_typical_block(const LaunchModel *plan, const Rounds *rounds, float *pattern,
                                LaunchCounts *result)
{
    const double mean = result->total[TALLY_EXECUTED] / (double)rounds->blocks;
    int64_t best = 0;
    for (int64_t turn = 1; turn < rounds->begin && turn < REMEMBERED_BLOCKS; turn++) {
        best = fabs(log(rounds->lengths[turn] / mean)) < fabs(log(rounds->lengths[best] / mean))
                   ? turn
                   : best;
    }
    AUTO(emulator_close_grid) Grid grid;
    open_grid(plan, pattern, &grid);
    AUTO(machine_free) Machine *machine = machine_new(&grid);
    machine->counts = result->typical = counts_new(grid.program, plan->l1_bytes);
    grid.block_budget = result->typical->trace_limit =
        TRACED_INSTRUCTIONS / (uint64_t)plan->resident_blocks;
    Error cut_short;
    machine_run_block(machine, visit(best, rounds->blocks), &cut_short);
}

Status sampling_run(const LaunchModel *plan, LaunchCounts *result, Error *error)
{
    AUTO_FREE float *pattern = memory_zeroed(PATTERN_FLOATS, sizeof *pattern);
    for (int i = 0; i < PATTERN_FLOATS; i++) {
        pattern[i] = sinf((float)i + 1);
    }
    AUTO(emulator_close_grid) Grid grid;
    open_grid(plan, pattern, &grid);
    AUTO(free_rounds) Rounds rounds = {.blocks = launch_blocks(&plan->launch)};
    rounds.runner_count = plan->emulator->cubin.variables.size > 0 ? 1 : WORKERS;
    for (size_t i = 0; i < rounds.runner_count; i++) {
        rounds.runners[i].machine = machine_new(&grid);
        rounds.runners[i].machine->counts = rounds.runners[i].counts =
            counts_new(grid.program, plan->l1_bytes);
    }
    TRY(run_rounds(plan, &grid, &rounds, error));
    add_up(grid.program, &rounds, result);
    find_worst_access(grid.program, &rounds, result);
    trace_typical_block(plan, &rounds, pattern, result);
    return STATUS_OK;
}

void sampling_free(LaunchCounts *result)
{
    free(result->instructions);
    counts_free(&result->typical);
}
