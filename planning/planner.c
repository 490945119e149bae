#include "planning/planner.h"

#include "core/memory.h"
#include "planning/cost.h"

#include <math.h>
#include <stdio.h>

enum {
    SKINNY_SIDE = 128,
    SMALL_C_PER_SM = 2 * 128 * 256, // two waves of large tiles
    SHORT_SUM = 2048,
    TINY_K = 4,
    LEAST_FORCED_SPLITS = 2,
    MOST_FORCED_SPLITS = 8,
    // From this many elements on, wide accesses matter more to add_parts than many threads do.
    WIDE_ADDITION = 1 << 17,
};
const char *const PLANNER_ADD_PARTS[2] = {"add_parts<1>", "add_parts<4>"};

static void name_product(const Planner *planner, const Tile *tile, bool a_k_major, bool b_k_major,
                         bool aligned, char entry[PLAN_ENTRY_SIZE])
{
    if (planner->copies == COPIES_NONE || planner->splits_a_itself) {
        snprintf(entry, PLAN_ENTRY_SIZE, "%s<%s, %d>", planner->name, tile->arguments,
                 planner->splits_a_itself ? a_k_major : aligned);
        return;
    }
    snprintf(entry, PLAN_ENTRY_SIZE,
             planner->copies == COPIES_PREPARED ? "%s<%s>" : "%s<%s, %d, %d, %d>", planner->name,
             tile->arguments, a_k_major, b_k_major, aligned);
}

static void list_row_products(const Planner *planner,
                              void (*visit)(const char *entry, void *context), void *context)
{
    for (int i = 0; i < 2 * planner->tile_count; i++) {
        char entry[PLAN_ENTRY_SIZE];
        name_product(planner, &planner->tiles[i / 2], false, false, i % 2, entry);
        visit(entry, context);
    }
}

void planner_list_entries(const Planner *planner, void (*visit)(const char *entry, void *context),
                          void *context)
{
    const int layouts = planner->splits_a_itself ? 2 : planner->copies == COPIES_PREPARED ? 1 : 8;
    for (const Tile *tile = planner->tiles; tile < planner->tiles + planner->tile_count; tile++) {
        for (int bits = 0; bits < layouts; bits++) {
            const bool aligned = bits < 4;
            char entry[PLAN_ENTRY_SIZE];
            name_product(planner, tile, bits & 1, bits & 2, aligned, entry);
            if (aligned || !stage_ignores_alignment(planner, bits & 1) ||
                !stage_ignores_alignment(planner, bits & 2)) {
                visit(entry, context);
            }
        }
    }
    if (planner->few_rows != NULL) {
        list_row_products(&planner->few_rows[0], visit, context);
        list_row_products(&planner->few_rows[1], visit, context);
    }
    for (size_t i = 0; planner->prepare != NULL && planner->preparing_entries[i] != NULL; i++) {
        visit(planner->preparing_entries[i], context);
    }
    for (size_t i = 0; i < COUNT(PLANNER_ADD_PARTS); i++) {
        visit(PLANNER_ADD_PARTS[i], context);
    }
}

// Most tiles are no higher than wide, so a narrow problem may be computed as its transpose.
static Work swap(Work work)
{
    const Work given = work;
    work.a = given.b;
    work.b = given.a;
    work.c.rows = given.c.cols;
    work.c.cols = given.c.rows;
    work.c.row_stride = given.c.col_stride;
    work.c.col_stride = given.c.row_stride;
    work.stack.step_a = given.stack.step_b;
    work.stack.step_b = given.stack.step_a;
    work.bias.is_for_rows = !given.bias.is_for_rows;
    return work;
}

static int64_t tiles_down(const Work *work, const Tile *tile)
{
    return plan_ceil_div(work->a.lines, tile->rows) * plan_problems(work);
}

// Keeps whole as many tiles as fill all `slots` a number of times, and splits the rest. False if
// that cannot be done, or is the same as another choice.
static bool make_schedule(const Work *work, const Tile *tile, int64_t slots, int64_t splits,
                          int64_t longest_steps, Schedule *schedule)
{
    const int64_t down = tiles_down(work, tile);
    const int64_t across = plan_ceil_div(work->b.lines, tile->cols);
    if (down * tile->rows > INT32_MAX || across * tile->cols * plan_problems(work) > INT32_MAX) {
        return false;
    }
    const int64_t tiles = down * across;
    const int64_t steps = work->k > 0 ? plan_ceil_div(work->k, tile->depth) : 1;
    const int64_t split_tiles = splits == 1 ? 0 : steps > longest_steps ? tiles : tiles % slots;
    const bool is_stream_k = splits == PLANNER_STREAM_K;
    const int64_t share = split_tiles == 0 ? steps
                          : is_stream_k    ? plan_ceil_div(split_tiles * steps, slots)
                                           : plan_ceil_div(steps, splits);
    const int64_t period = is_stream_k ? steps : plan_ceil_div(steps, share) * share;
    if (tiles > INT32_MAX / 4 || (split_tiles + 2) * period > INT32_MAX / 2 || share > steps ||
        share > longest_steps) {
        return false;
    }
    const int64_t jobs = tiles - split_tiles + plan_ceil_div(split_tiles * period, share);
    *schedule = (Schedule){tile->rows,  tile->cols, (int)down,
                           (int)across, (int)steps, (int)(tiles - split_tiles),
                           (int)period, (int)share, (int)jobs};
    return true;
}

static int64_t split_tiles(const Schedule *schedule)
{
    return (int64_t)schedule->tiles_down * schedule->tiles_across - schedule->whole_tiles;
}

static int64_t parts_bytes(const Schedule *schedule)
{
    return (schedule->jobs - schedule->whole_tiles + split_tiles(schedule)) * schedule->tile_rows *
           schedule->tile_cols * (int64_t)sizeof(float);
}

typedef struct {
    const Planner *planner;
    const Gpu *gpu;
    PlanOptions options;
    Plan best; // with no product yet
} Search;

// The FP16 stages run at the power limit, where an idle SM's power goes to the others. So filling
// the last of several waves gains less than the model expects.
static double handicapped_ns(const Search *search, const Plan *plan)
{
    static const double LEAST_GAIN = 1.03;
    const Schedule *schedule = &plan->work.schedule;
    const bool fills_last_wave =
        schedule->whole_tiles > 0 && schedule->jobs > schedule->whole_tiles;
    return plan->expected_ns * (search->planner->is_guarded && fills_last_wave ? LEAST_GAIN : 1);
}

static void consider(Search *search, const Work *call, bool is_swapped, const Tile *tile,
                     int64_t splits, int64_t longest_steps)
{
    const int resident = cost_resident_blocks(tile, search->gpu);
    const int64_t slots = (int64_t)search->gpu->sm_count / tile->cluster * resident;
    Plan plan = {.planner = search->planner,
                 .tile = tile,
                 .takes_work = true,
                 .is_swapped = is_swapped,
                 .work = *call};
    if (slots == 0 ||
        !make_schedule(call, tile, slots, splits, longest_steps, &plan.work.schedule)) {
        return;
    }
    plan.work.stack.rows = (int)plan_ceil_div(call->a.lines, tile->rows) * tile->rows;
    plan.work.has_turned_parts = search->planner->splits_a_itself && is_swapped;
    plan.expected_ns = cost_product_ns(search->planner, &plan.work, tile, search->gpu);
    plan_add_workspace(&plan, parts_bytes(&plan.work.schedule));
    if (search->planner->prepare != NULL) {
        search->planner->prepare(&plan, search->gpu);
    }
    if (plan.workspace_bytes <= search->options.most_workspace_bytes &&
        (search->best.tile == NULL ||
         handicapped_ns(search, &plan) < handicapped_ns(search, &search->best))) {
        search->best = plan;
    }
}

// The most steps that one thread may sum. Where C is too small to fill the GPU, cuBLAS splits K,
// which makes its error small. A stage that promises no more error has to split there too.
static int64_t longest_sum(const Search *search, const Work *call, const Tile *tile)
{
    const int limit = search->planner->longest_skinny_sum;
    const bool is_skinny = call->a.lines < SKINNY_SIDE || call->b.lines < SKINNY_SIDE;
    const bool is_small = (int64_t)call->a.lines * call->b.lines <
                          (int64_t)search->gpu->sm_count * SMALL_C_PER_SM / plan_problems(call);
    const double of_skinny = limit > 0 && is_skinny ? limit : INT32_MAX;
    const double part = fmin(SHORT_SUM, (double)call->k / LEAST_FORCED_SPLITS);
    const double of_small = limit > 0 && is_small && call->k > SHORT_SUM
                                ? fmax(part, (double)call->k / MOST_FORCED_SPLITS)
                                : INT32_MAX;
    return (int64_t)ceil(fmin(of_skinny, of_small) / tile->depth);
}

static void try_splits(Search *search, const Work *call, bool is_swapped, const Tile *tile)
{
    if (search->options.splits != PLANNER_CHOOSES) {
        consider(search, call, is_swapped, tile, search->options.splits, INT32_MAX);
        return;
    }
    const int64_t longest = longest_sum(search, call, tile);
    const int64_t least = call->k > 0 ? plan_ceil_div(call->k, longest * tile->depth) : 1;
    consider(search, call, is_swapped, tile, least, longest);
    consider(search, call, is_swapped, tile, PLANNER_STREAM_K, longest);
    // The splits that just fill the SMs with one block each, with two, and so on.
    const int64_t clusters = search->gpu->sm_count / tile->cluster;
    const int resident = cost_resident_blocks(tile, search->gpu);
    const int64_t down = tiles_down(call, tile);
    const int64_t tiles = down <= INT32_MAX ? down * plan_ceil_div(call->b.lines, tile->cols) : 0;
    const int64_t last_wave = clusters * resident > 0 ? tiles % (clusters * resident) : 0;
    for (int blocks = 1; blocks <= resident && last_wave > 0; blocks++) {
        if (clusters * blocks / last_wave > least) {
            consider(search, call, is_swapped, tile, clusters * blocks / last_wave, longest);
        }
    }
}

static void add_product(const Gpu *gpu, Plan *plan)
{
    const Planner *planner = plan->planner;
    const Tile *tile = plan->tile;
    const Work *work = &plan->work;
    const Schedule *schedule = &work->schedule;
    char entry[PLAN_ENTRY_SIZE];
    name_product(planner, tile, work->a.is_k_major, work->b.is_k_major,
                 stage_is_aligned(planner, work), entry);
    const int64_t resident = gpu->sm_count / tile->cluster;
    const int64_t clusters =
        planner->is_persistent && resident < schedule->jobs ? resident : schedule->jobs;
    plan->main_step = plan->step_count;
    plan_add_step(
        plan, entry,
        (Launch){{clusters * tile->cluster, 1, 1}, {tile->threads, 1, 1}, tile->shared_bytes});
    if (split_tiles(schedule) > 0) {
        const int64_t elements = work->has_turned_parts
                                     ? tile->rows * (int64_t)fmin(tile->cols, work->c.cols)
                                     : tile->cols * (int64_t)fmin(tile->rows, work->c.rows);
        const bool is_wide = split_tiles(schedule) * elements >= WIDE_ADDITION;
        const int64_t each = (int64_t)WORK_HELPER_THREADS * (is_wide ? 4 : 1);
        plan_add_step(plan, PLANNER_ADD_PARTS[is_wide],
                      (Launch){{split_tiles(schedule), plan_ceil_div(elements, each), 1},
                               {WORK_HELPER_THREADS, 1, 1},
                               0});
    }
}

static void try_tiles(Search *search, const Work *call, bool is_swapped)
{
    const int wanted = search->options.tile;
    const uint32_t unknown = search->planner->later_tiles & search->options.unlisted_tiles;
    for (int i = 0; i < search->planner->tile_count; i++) {
        if (wanted == PLANNER_CHOOSES ? (unknown >> i & 1) == 0 : wanted == i + 1) {
            try_splits(search, call, is_swapped, &search->planner->tiles[i]);
        }
    }
}

// A tile for a few rows should hold all of A's, and be more than a quarter full. But where K is
// tiny, writing C is all the work, and these tiles write the longest runs of any number of rows.
static bool suits_row_tile(const Work *call, bool is_swapped, const Tile *tile)
{
    return (call->a.lines <= tile->rows && call->a.lines > tile->rows / 4) ||
           (!is_swapped && call->k <= TINY_K && tile->depth == TINY_K);
}

// Their numbers follow those of the stage's other tiles.
static void try_row_tiles(Search *search, const Work *call, bool is_swapped)
{
    const int wanted = search->options.tile;
    const int first = search->planner->tile_count + 1;
    search->planner = &search->planner->few_rows[call->b.is_k_major != 0];
    for (int i = 0; i < search->planner->tile_count; i++) {
        const Tile *tile = &search->planner->tiles[i];
        if (wanted == PLANNER_CHOOSES ? suits_row_tile(call, is_swapped, tile)
                                      : wanted == first + i) {
            try_splits(search, call, is_swapped, tile);
        }
    }
}

bool planner_choose(const Planner *planner, const Work *call, const Gpu *gpu, PlanOptions options,
                    Plan *plan)
{
    Search search = {.planner = planner, .gpu = gpu, .options = options};
    const Work swapped = swap(*call);
    const bool is_narrow = call->b.lines < SKINNY_SIDE && call->b.lines < call->a.lines;
    try_tiles(&search, call, false);
    if (is_narrow || planner->splits_a_itself) {
        try_tiles(&search, &swapped, true);
    }
    if (planner->few_rows != NULL) {
        try_row_tiles(&search, is_narrow ? &swapped : call, is_narrow);
    }
    if (search.best.tile == NULL) {
        return false;
    }
    *plan = search.best;
    add_product(gpu, plan);
    for (int step = 1; step < plan->step_count; step++) {
        plan->steps[step].is_programmatic = gpu->sm >= PLANNER_OLDEST_DEPENDENT_LAUNCH_SM;
    }
    return true;
}

double planner_expect_ns(const Plan *plan, const Gpu *gpu)
{
    const Work *work = &plan->work;
    return cost_product_ns(plan->planner, work, plan->tile, gpu) +
           (plan->planner->prepare != NULL ? cost_splitting_ns(work, gpu) : 0);
}
