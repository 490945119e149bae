// The tiles of stage 13.
#include "core/memory.h"
#include "planning/planner.h"

#define LARGER(left, right) ((left) > (right) ? (left) : (right))

// Shared memory holds the stages, and afterwards a band of every slice's sums.
#define TILE(BM, BN, BK, TM, TN, SLICES, STAGES, RESIDENT) \
#BM ", " #BN ", " #BK ", " #TM ", " #TN ", " #SLICES ", " #STAGES ", " #RESIDENT, BM, BN, BK, \
        (BM) / (TM) * ((BN) / (TN)) * (SLICES), \
        4 * LARGER((STAGES) * (BK) * ((BM) + (BN) + 2 * WORK_FFMA_PAD), \
                   (SLICES)*4 * ((BM) / (TM)) * (BN)), \
        RESIDENT, 1

static const Tile TILES[] = {
    {TILE(128, 256, 8, 16, 8, 1, 4, 1)}, {TILE(64, 128, 32, 8, 8, 2, 3, 2)},
    {TILE(64, 64, 32, 8, 8, 4, 3, 2)},   {TILE(32, 128, 16, 8, 8, 2, 4, 3)},
    {TILE(16, 128, 32, 8, 4, 4, 3, 2)},  {TILE(16, 32, 64, 8, 4, 16, 4, 2)},
    {TILE(16, 16, 128, 4, 4, 16, 3, 3)}, {TILE(4, 32, 64, 4, 4, 16, 4, 5)},
    {TILE(4, 16, 128, 4, 4, 32, 4, 4)},  {TILE(128, 128, 8, 8, 8, 1, 4, 2)},
    {TILE(64, 128, 8, 8, 8, 1, 4, 4)},   {TILE(64, 64, 8, 8, 4, 1, 4, 6)},
    {TILE(64, 256, 16, 8, 8, 1, 3, 2)},  {TILE(256, 32, 8, 8, 8, 1, 4, 4)},
    {TILE(256, 16, 8, 8, 4, 1, 4, 5)},   {TILE(128, 8, 16, 4, 4, 2, 3, 7)},
    {TILE(128, 64, 8, 8, 8, 1, 4, 4)},   {TILE(16, 128, 16, 4, 4, 1, 3, 7)},
    {TILE(32, 32, 16, 4, 4, 1, 3, 12)},  {TILE(16, 16, 16, 4, 4, 2, 3, 16)},
    {TILE(32, 128, 8, 8, 4, 1, 4, 6)},   {TILE(128, 32, 8, 8, 4, 1, 4, 6)},
};

#define ROW_TILE(BM, BN, BK, THREADS, RESIDENT, K_MAJOR) \
#BM ", " #BN ", " #BK ", " #THREADS ", " #RESIDENT ", " #K_MAJOR, BM, BN, BK, THREADS, 0, \
        RESIDENT, 1

static const Tile ROW_TILES[] = {
    {ROW_TILE(1, 128, 64, 256, 3, 0)}, {ROW_TILE(1, 32, 256, 512, 2, 0)},
    {ROW_TILE(1, 32, 512, 512, 1, 0)}, {ROW_TILE(1, 8, 2048, 512, 1, 0)},
    {ROW_TILE(1, 128, 16, 128, 8, 0)}, {ROW_TILE(1, 512, 4, 128, 10, 0)},
    {ROW_TILE(2, 128, 16, 128, 8, 0)}, {ROW_TILE(2, 32, 64, 128, 8, 0)},
    {ROW_TILE(2, 128, 64, 256, 3, 0)}, {ROW_TILE(4, 128, 32, 128, 6, 0)},
    {ROW_TILE(4, 512, 4, 128, 8, 0)},  {ROW_TILE(4, 8, 512, 256, 4, 0)},
    {ROW_TILE(4, 32, 128, 256, 4, 0)}, {ROW_TILE(8, 512, 4, 128, 6, 0)},
    {ROW_TILE(8, 32, 128, 128, 5, 0)}, {ROW_TILE(8, 128, 64, 256, 2, 0)},
};

static const Tile K_MAJOR_ROW_TILES[] = {
    {ROW_TILE(1, 32, 256, 256, 3, 1)}, {ROW_TILE(1, 4, 512, 128, 8, 1)},
    {ROW_TILE(1, 2, 2048, 256, 4, 1)}, {ROW_TILE(1, 32, 128, 128, 6, 1)},
    {ROW_TILE(1, 128, 32, 128, 6, 1)}, {ROW_TILE(1, 512, 4, 128, 10, 1)},
    {ROW_TILE(2, 32, 128, 128, 6, 1)}, {ROW_TILE(2, 512, 4, 128, 8, 1)},
    {ROW_TILE(2, 4, 512, 128, 8, 1)},  {ROW_TILE(2, 128, 32, 128, 6, 1)},
    {ROW_TILE(4, 256, 8, 128, 7, 1)},  {ROW_TILE(4, 16, 128, 128, 7, 1)},
    {ROW_TILE(4, 32, 128, 128, 5, 1)}, {ROW_TILE(8, 64, 32, 128, 5, 1)},
    {ROW_TILE(8, 16, 128, 128, 5, 1)}, {ROW_TILE(8, 512, 4, 128, 5, 1)},
};
_Static_assert(COUNT(ROW_TILES) == COUNT(K_MAJOR_ROW_TILES), "every TILE suits every layout");

static const Planner FEW_ROWS[2] = {
    {"few_rows", .tiles = ROW_TILES, .tile_count = COUNT(ROW_TILES), .copies = COPIES_NONE},
    {"few_rows", .tiles = K_MAJOR_ROW_TILES, .tile_count = COUNT(K_MAJOR_ROW_TILES),
     .copies = COPIES_NONE},
};

const Planner PLANNER_REAL_SHAPES = {
    .name = "real_shapes",
    .stage = 13,
    .takes_stacks = true,
    .tiles = TILES,
    .tile_count = COUNT(TILES),
    .later_tiles = ~0U << 13,
    .copies = COPIES_TURN_K_MAJOR,
    .few_rows = FEW_ROWS,
};
