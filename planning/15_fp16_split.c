// The tiles of stage 15, and the launch that prepares its inputs.
#include "core/memory.h"
#include "planning/cost.h"
#include "planning/planner.h"

enum {
    BLOCK_ROWS = 128,
    THREADS = 384,
    LINE_BYTES = 4 * WORK_FP16_DEPTH,
    BARRIER_BYTES = 16,
    MOST_CHUNK_STEPS = 32 // three blocks of that size fit on an SM
};

#define TILE(BN, STAGES, CLUSTER) \
#BN ", " #STAGES ", " #CLUSTER, (CLUSTER)*BLOCK_ROWS, BN, WORK_FP16_DEPTH, THREADS, \
        (STAGES) * ((BLOCK_ROWS + (BN)) * LINE_BYTES + BARRIER_BYTES), 1, CLUSTER

static const Tile TILES[] = {
    {TILE(256, 4, 2), 3.87, 3.87, 10000},
    {TILE(128, 6, 1), 3.76, 3.76, 6500},
};

// Lines are padded with zeros to whole tiles, so the product meets no edge.
static Prepared lay_out(Plan *plan, int padded_lines)
{
    const int64_t lines = padded_lines;
    Prepared prepared = {.padded_lines = padded_lines};
    prepared.largest = plan_add_workspace(plan, lines * WORK_LINE_FINDINGS * 4);
    prepared.exponents = plan_add_workspace(plan, lines * 4);
    prepared.halves = plan_add_workspace(plan, lines * plan->work.schedule.steps * LINE_BYTES);
    return prepared;
}

static void prepare(Plan *plan, const Gpu *gpu)
{
    Work *work = &plan->work;
    const Schedule *schedule = &work->schedule;
    work->slab_steps = (int)plan_ceil_div(schedule->steps, WORK_SLABS);
    work->chunk_steps = work->slab_steps < MOST_CHUNK_STEPS ? work->slab_steps : MOST_CHUNK_STEPS;
    work->prepared_a = lay_out(plan, schedule->tiles_down * schedule->tile_rows);
    work->prepared_b = lay_out(plan, schedule->tiles_across * schedule->tile_cols);

    const int64_t lines = (int64_t)work->prepared_a.padded_lines + work->prepared_b.padded_lines;
    const int64_t pitch = work->chunk_steps * WORK_FP16_DEPTH + WORK_STRIP_PAD;
    plan_add_step(plan, PLANNER_FP16_SPLIT.preparing_entry,
                  (Launch){{lines / WORK_STRIP_LINES * WORK_SLABS, 1, 1},
                           {WORK_HELPER_THREADS, 1, 1},
                           WORK_STRIP_LINES * pitch * 4});
    const double given_bytes = 4.0 * ((double)work->a.lines + work->b.lines) * work->k;
    const double readings = 2 - (double)work->chunk_steps / work->slab_steps;
    plan->expected_ns +=
        cost_transfer_ns(readings * given_bytes + 4.0 * (double)lines * work->k, gpu);
}

const Planner PLANNER_FP16_SPLIT = {
    .name = "fp16_split",
    .stage = 15,
    .uses_tensor_cores = true,
    .tiles = TILES,
    .tile_count = COUNT(TILES),
    .copies = COPIES_PREPARED,
    .is_persistent = true,
    .longest_skinny_sum = 4096,
    .prepare = prepare,
    .preparing_entry = "split_fp16<>",
};
