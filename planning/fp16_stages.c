// The tiles of stages 15 and 17, and the launch that prepares their inputs.
#include "core/memory.h"
#include "planning/cost.h"
#include "planning/planner.h"

enum {
    THREADS = 384,
    LINE_BYTES = 4 * WORK_FP16_DEPTH,
    BARRIER_BYTES = 16,
    JOB_SEGMENTS = 2,
    LEAST_STRIP_THREADS = 128,
    SLAB_THREADS = 256,
    LEAST_LINE_STEPS = GPU_WARP_LANES / 2 // or most of a line's one warp would be idle
};

static const char *const PREPARING_ENTRIES[] = {"split_fp16<1>", "split_fp16<8>",
                                                "split_line_fp16<4>", NULL};

#define SIZES(BN, STAGES, CLUSTER) \
    (CLUSTER) * WORK_FP16_ROWS, BN, WORK_FP16_DEPTH, THREADS, \
        (STAGES) * ((WORK_FP16_ROWS + (BN)) * LINE_BYTES + BARRIER_BYTES), 1, CLUSTER
#define TILE_15(BN, STAGES, CLUSTER) #BN ", " #STAGES ", " #CLUSTER, SIZES(BN, STAGES, CLUSTER)
#define TILE_17(BN, COLS, STAGES, CLUSTER) \
#BN ", " #COLS ", " #STAGES ", " #CLUSTER, SIZES(BN, STAGES, CLUSTER)

static const Tile TILES_15[] = {
    {TILE_15(256, 4, 2)},
    {TILE_15(128, 6, 1)},
    {TILE_15(64, 8, 1)},
};

static const Tile TILES_17[] = {
    {TILE_17(256, 128, 4, 2)}, {TILE_17(192, 96, 5, 1)}, {TILE_17(128, 128, 6, 1)},
    {TILE_17(64, 64, 8, 1)},   {TILE_17(32, 32, 8, 1)},
};

// Lines are padded with zeros to whole tiles, so the product meets no edge.
static Prepared lay_out(Plan *plan, int64_t lines)
{
    Prepared prepared = {.padded_lines = (int)lines};
    prepared.largest = plan_add_workspace(plan, lines * WORK_SLABS * 4);
    prepared.exponents = plan_add_workspace(plan, lines * 4);
    prepared.facts = plan_add_workspace(plan, lines * (int64_t)sizeof(LineFacts));
    prepared.halves = plan_add_workspace(plan, lines * plan->work.schedule.steps * LINE_BYTES);
    return prepared;
}

static int whole_warps(int64_t threads)
{
    return (int)plan_ceil_div(threads, GPU_WARP_LANES) * GPU_WARP_LANES;
}

// Narrow strips make for many small blocks, but are read in short runs unless k runs along memory.
// A cluster shares a strip that one block cannot hold, or when there are too few for the SMs.
static void add_splitting(Plan *plan, const Gpu *gpu)
{
    Work *work = &plan->work;
    const int steps = work->schedule.steps;
    const int64_t lines = (int64_t)work->prepared_a.padded_lines + work->prepared_b.padded_lines;
    const bool is_k_major =
        work->b.is_k_major && (work->a.is_k_major || work->prepared_a.padded_lines == 0);
    if (is_k_major && steps >= LEAST_LINE_STEPS && steps <= GPU_MAX_BLOCK_THREADS) {
        work->strip_lines = 1;
        work->slab_steps = steps;
        plan_add_step(plan, PREPARING_ENTRIES[2],
                      (Launch){{lines, 1, 1}, {whole_warps(steps), 1, 1}, 0});
        return;
    }
    int strip = is_k_major ? 4 : 8;
    const bool is_shared = strip * steps > GPU_MAX_BLOCK_THREADS ||
                           (lines / strip < gpu->sm_count / 2 && strip * steps > SLAB_THREADS);
    const int slabs = is_shared ? WORK_SLABS : 1;
    work->slab_steps = (int)plan_ceil_div(steps, slabs);
    while (strip < WORK_MOST_STRIP_LINES && strip * work->slab_steps < LEAST_STRIP_THREADS) {
        strip *= 2;
    }
    const int wanted = whole_warps((int64_t)strip * work->slab_steps);
    const int threads = is_shared && wanted > SLAB_THREADS ? SLAB_THREADS : wanted;
    work->strip_lines = strip;
    work->chunk_steps = threads / strip;
    plan_add_step(plan, PREPARING_ENTRIES[is_shared],
                  (Launch){{lines / strip * slabs, 1, 1}, {threads, 1, 1}, 0});
}

static void prepare(Plan *plan, bool takes_a, const Gpu *gpu)
{
    Work *work = &plan->work;
    const Schedule *schedule = &work->schedule;
    work->prepared_a = lay_out(plan, takes_a ? schedule->tiles_down * schedule->tile_rows : 0);
    work->prepared_b =
        lay_out(plan, plan_problems(work) * schedule->tiles_across * schedule->tile_cols);
    work->marks = plan_add_workspace(plan, (int64_t)schedule->jobs * JOB_SEGMENTS *
                                               (schedule->tile_rows / WORK_FP16_ROWS));
    add_splitting(plan, gpu);
    plan->expected_ns += cost_splitting_ns(work, gpu);
}

static void prepare_both(Plan *plan, const Gpu *gpu)
{
    prepare(plan, true, gpu);
}

static void prepare_b(Plan *plan, const Gpu *gpu)
{
    prepare(plan, false, gpu);
}

const Planner PLANNER_FP16_SPLIT = {
    .name = "fp16_split",
    .stage = 15,
    .takes_stacks = true,
    .uses_tensor_cores = true,
    .tiles = TILES_15,
    .tile_count = COUNT(TILES_15),
    .later_tiles = 1U << 2,
    .copies = COPIES_PREPARED,
    .is_persistent = true,
    .is_guarded = true,
    .longest_skinny_sum = 4096,
    .prepare = prepare_both,
    .preparing_entries = PREPARING_ENTRIES,
};

const Planner PLANNER_REGISTER_SPLIT = {
    .name = "register_split",
    .stage = 17,
    .takes_stacks = true,
    .uses_tensor_cores = true,
    .tiles = TILES_17,
    .tile_count = COUNT(TILES_17),
    .copies = COPIES_PREPARED,
    .is_persistent = true,
    .splits_a_itself = true,
    .is_guarded = true,
    .prepare = prepare_b,
    .preparing_entries = PREPARING_ENTRIES,
};
