#include "planning/group_planner.h"

#include "core/memory.h"
#include "planning/cost.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const Planner PLANNER_GROUPED = {.name = "grouped", .stage = 16, .takes_groups = true};

// Of stage 13, counted from 1. Its smaller ones pay only where K is split among blocks.
static const int TILES[] = {1, 2, 3, 5};
static const int PARCEL_WORDS[] = {GROUP_SMALL_CHUNK_WORDS, GROUP_LARGE_CHUNK_WORDS};
enum {
    MOST_SMALL_PARCELS = 2,
    STATIC_SHARED_BYTES = 64 + GROUP_PREFETCH * sizeof(Visit)
};

// A tile's sides are powers of two. Divisions would take most of a small call's time on the host.
static int64_t tiles_along(int side, int tile_side)
{
    return ((int64_t)side + tile_side - 1) >> __builtin_ctz((unsigned)tile_side);
}

static int64_t count_tiles(const GroupCall *call, const Batch *batch, int rows, int cols)
{
    const bool swaps = call->work.is_transposed;
    const int64_t each = tiles_along(swaps ? batch->n : batch->m, rows) *
                         tiles_along(swaps ? batch->m : batch->n, cols);
    return each > GROUP_MOST_TILES && batch->count > 0 ? each : each * batch->count;
}

// Past the limit, it is only known to be past it.
static int64_t count_all_tiles(const GroupCall *call, const Tile *tile)
{
    int64_t tiles = 0;
    for (int i = 0; i < call->work.batch_count && tiles <= GROUP_MOST_TILES; i++) {
        tiles += count_tiles(call, &call->batches[i], tile->rows, tile->cols);
    }
    return tiles;
}

static int deeper_first(const void *one, const void *other)
{
    const Batch *left = one;
    const Batch *right = other;
    return left->k != right->k ? right->k - left->k : (left->c > right->c) - (left->c < right->c);
}

void group_planner_sort(GroupCall *call)
{
    qsort(call->batches, (size_t)call->work.batch_count, sizeof(Batch), deeper_first);
}

// A batch gives every block the same number of tiles, and one more to a run of blocks. Only the
// ends of that run are noted, so the time does not grow with the number of tiles.
static void count_steps(const GroupCall *call, int rows, int cols, int depth, int blocks,
                        int64_t steps[])
{
    memset(steps, 0, (size_t)blocks * sizeof *steps);
    int next = 0;
    for (const Batch *batch = call->batches; batch < call->batches + call->work.batch_count;
         batch++) {
        const int end = next + (int)count_tiles(call, batch, rows, cols);
        const int64_t each = tiles_along(batch->k, depth);
        steps[0] += end / blocks * each;
        steps[next] += each;
        next = end % blocks;
        steps[next] -= each;
    }
    for (int block = 1; block < blocks; block++) {
        steps[block] += steps[block - 1];
    }
}

void group_planner_count_steps(const GroupCall *call, const Plan *plan, int64_t steps[])
{
    const GroupPlan *group = &plan->group;
    count_steps(call, group->tile_rows, group->tile_cols, group->tile_depth, group->blocks, steps);
}

// Blocks are taken to be dealt to the SMs in turn.
static GroupLoad find_load(const GroupCall *call, const Tile *tile, int blocks, const Gpu *gpu)
{
    int64_t steps[GROUP_MOST_BLOCKS];
    count_steps(call, tile->rows, tile->cols, tile->depth, blocks, steps);
    int64_t all = 0;
    int64_t busiest_block = 0;
    int64_t busiest_sm = 0;
    for (int sm = 0; sm < gpu->sm_count; sm++) {
        int64_t of_sm = 0;
        for (int block = sm; block < blocks; block += gpu->sm_count) {
            of_sm += steps[block];
            busiest_block = steps[block] > busiest_block ? steps[block] : busiest_block;
        }
        busiest_sm = of_sm > busiest_sm ? of_sm : busiest_sm;
        all += of_sm;
    }
    return (GroupLoad){(double)all, (double)busiest_block, (double)busiest_sm};
}

static void name_upload(int words, char entry[PLAN_ENTRY_SIZE])
{
    snprintf(entry, PLAN_ENTRY_SIZE, "upload<%d>", words);
}

static void name_product(const Tile *tile, bool a_k_major, bool b_k_major, int prefetch,
                         char entry[PLAN_ENTRY_SIZE])
{
    snprintf(entry, PLAN_ENTRY_SIZE, "grouped<%s, %d, %d, %d>", tile->arguments, a_k_major,
             b_k_major, prefetch);
}

void group_planner_list_entries(void (*visit)(const char *entry, void *context), void *context)
{
    char entry[PLAN_ENTRY_SIZE];
    for (size_t i = 0; i < COUNT(PARCEL_WORDS); i++) {
        name_upload(PARCEL_WORDS[i], entry);
        visit(entry, context);
    }
    for (size_t i = 0; i < 4 * COUNT(TILES); i++) {
        name_product(&PLANNER_REAL_SHAPES.tiles[TILES[i / 4] - 1], i & 1, i & 2, 0, entry);
        visit(entry, context);
    }
}

static bool is_k_major(const GroupCall *call, bool is_a)
{
    return is_a != call->work.is_transposed ? call->transa == call->work.is_transposed
                                            : call->transb != call->work.is_transposed;
}

static int64_t batches_bytes(const GroupWork *work)
{
    return work->batch_count * (int64_t)sizeof(Batch);
}

void group_planner_lay_out(const GroupCall *call, const Tile *tile, int blocks,
                           GroupOptions options, Plan *plan)
{
    *plan = (Plan){.takes_group = true, .main_step = GROUP_STEP_PRODUCT};
    GroupPlan *group = &plan->group;
    *group = (GroupPlan){.work = call->work,
                         .options = options,
                         .tile_rows = tile->rows,
                         .tile_cols = tile->cols,
                         .tile_depth = tile->depth,
                         .tiles = (int)count_all_tiles(call, tile),
                         .blocks = blocks};
    group->work.visits_per_block = (int)plan_ceil_div(group->tiles, blocks);
    const int64_t visits = options.precomputes ? (int64_t)blocks * group->work.visits_per_block : 0;
    plan->workspace_bytes = batches_bytes(&call->work) + visits * (int64_t)sizeof(Visit);

    const int64_t words = plan->workspace_bytes / (int64_t)sizeof(uint64_t);
    group->chunk_words = PARCEL_WORDS[words > (int64_t)MOST_SMALL_PARCELS * PARCEL_WORDS[0]];
    char entry[PLAN_ENTRY_SIZE];
    name_upload(group->chunk_words, entry);
    plan_add_step(plan, entry,
                  (Launch){{group->chunk_words / GROUP_UPLOAD_THREADS, 1, 1},
                           {GROUP_UPLOAD_THREADS, 1, 1},
                           0});
    const int prefetch = options.precomputes ? GROUP_PREFETCH : 0;
    if (options.only_walks) {
        snprintf(entry, sizeof entry, "walk<%d, %d, %d, %d>", tile->rows, tile->cols, tile->threads,
                 prefetch);
    } else {
        name_product(tile, is_k_major(call, true), is_k_major(call, false), prefetch, entry);
    }
    plan_add_step(plan, entry, (Launch){{blocks, 1, 1}, {tile->threads, 1, 1}, tile->shared_bytes});
}

bool group_planner_choose(GroupCall *call, const Gpu *gpu, GroupOptions options, Plan *plan)
{
    if (options.sorts) {
        group_planner_sort(call);
    }
    struct {
        const Tile *tile;
        int blocks;
        GroupLoad load;
        double ns;
    } best = {.ns = INFINITY};
    const int narrow_inputs[] = {is_k_major(call, true), is_k_major(call, false)};
    for (size_t i = 0; i < COUNT(TILES); i++) {
        const Tile *tile = &PLANNER_REAL_SHAPES.tiles[TILES[i] - 1];
        Tile with_static = *tile;
        with_static.shared_bytes += STATIC_SHARED_BYTES;
        const int slots = gpu->sm_count * cost_resident_blocks(&with_static, gpu);
        const int64_t tiles = count_all_tiles(call, tile);
        if ((options.tile != PLANNER_CHOOSES && options.tile != TILES[i]) || slots == 0 ||
            tiles > GROUP_MOST_TILES) {
            continue;
        }
        const int blocks = (int)fmin(fmin(slots, GROUP_MOST_BLOCKS), fmax((double)tiles, 1));
        const GroupLoad load = find_load(call, tile, blocks, gpu);
        const double ns = cost_group_ns(
            tile, &load, narrow_inputs[0] * tile->rows + narrow_inputs[1] * tile->cols,
            plan_ceil_div(tiles, blocks), gpu);
        if (ns < best.ns) {
            best = (__typeof__(best)){tile, blocks, load, ns};
        }
    }
    if (best.tile == NULL) {
        return false;
    }
    group_planner_lay_out(call, best.tile, best.blocks, options, plan);
    plan->group.load = best.load;
    plan->expected_ns = best.ns;
    plan->steps[GROUP_STEP_PRODUCT].is_programmatic = gpu->sm >= PLANNER_OLDEST_DEPENDENT_LAUNCH_SM;
    return true;
}

void group_planner_write_tables(const GroupCall *call, const Plan *plan, void *tables)
{
    const GroupPlan *group = &plan->group;
    memcpy(tables, call->batches, (size_t)batches_bytes(&call->work));
    if (!group->options.precomputes) {
        return;
    }
    Visit *visits = (Visit *)((char *)tables + batches_bytes(&call->work));
    const ptrdiff_t length = group->work.visits_per_block;
    int block = 0;
    for (int batch = 0; batch < call->work.batch_count; batch++) {
        const int64_t tiles =
            count_tiles(call, &call->batches[batch], group->tile_rows, group->tile_cols);
        for (int tile = 0; tile < tiles; tile++) {
            visits[block * length] = (Visit){batch, tile};
            block = block + 1 < group->blocks ? block + 1 : 0;
            visits += block == 0;
        }
    }
    for (; block > 0 && block < group->blocks; block++) {
        visits[block * length] = (Visit){GROUP_NO_BATCH, 0};
    }
}

int64_t group_planner_count_chunks(const Plan *plan)
{
    return plan_ceil_div(plan->workspace_bytes,
                         plan->group.chunk_words * (int64_t)sizeof(uint64_t));
}

void group_planner_pack(const Plan *plan, const void *tables, uint64_t workspace, int64_t index,
                        TableChunk *chunk)
{
    const int64_t first = index * plan->group.chunk_words;
    const int64_t left = plan->workspace_bytes / (int64_t)sizeof(uint64_t) - first;
    chunk->to = (uint64_t *)workspace + first;
    chunk->count = left < plan->group.chunk_words ? left : plan->group.chunk_words;
    memcpy(chunk->words, (const uint64_t *)tables + first, (size_t)chunk->count * sizeof(uint64_t));
}

GroupWork group_planner_bind(const Plan *plan, uint64_t workspace)
{
    GroupWork work = plan->group.work;
    work.batches = (const Batch *)workspace;
    work.visits = (const Visit *)(workspace + (uint64_t)batches_bytes(&work));
    return work;
}
