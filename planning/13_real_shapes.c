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
    {TILE(128, 256, 8, 16, 8, 1, 4, 1), 0.838, 0.838, 2100},
    {TILE(64, 128, 32, 8, 8, 2, 3, 2), 0.823, 0.763, 3100},
    {TILE(64, 64, 32, 8, 8, 4, 3, 2), 0.83, 0.783, 3100},
    {TILE(32, 128, 16, 8, 8, 2, 4, 3), 0.802, 0.681, 2100},
    {TILE(16, 128, 32, 8, 4, 4, 3, 2), 0.611, 0.529, 2200},
    {TILE(16, 32, 64, 8, 4, 16, 4, 2), 0.541, 0.497, 2000},
    {TILE(16, 16, 128, 4, 4, 16, 3, 3), 0.422, 0.346, 2000},
    {TILE(4, 32, 64, 4, 4, 16, 4, 5), 0.148, 0.133, 1300},
    {TILE(4, 16, 128, 4, 4, 32, 4, 4), 0.124, 0.124, 1600},
};

// Shared memory holds every warp's sums.
#define ROW_TILE(BN, BK, THREADS, RESIDENT, K_MAJOR) \
#BN ", " #BK ", " #THREADS ", " #RESIDENT ", " #K_MAJOR, 1, BN, BK, THREADS, \
        4 * (THREADS) / 32 * (BN), RESIDENT, 1

static const Tile ROW_TILES[] = {
    {ROW_TILE(128, 64, 256, 3, 0), 0.0453, 0.127, 0},
    {ROW_TILE(32, 256, 512, 2, 0), 0.0689, 0.0598, 450},
    {ROW_TILE(32, 512, 512, 1, 0), 0.0822, 0.105, 390},
    {ROW_TILE(8, 2048, 512, 1, 0), 0.1, 0.0545, 300},
};

static const Tile K_MAJOR_ROW_TILES[] = {
    {ROW_TILE(32, 256, 256, 3, 1), 0.0824, 0.0479, 310},
    {ROW_TILE(4, 512, 128, 8, 1), 0.0527, 0.013, 220},
    {ROW_TILE(2, 2048, 256, 4, 1), 0.0606, 0.0191, 160},
};

static const Planner SINGLE_ROW[2] = {
    {"single_row", .tiles = ROW_TILES, .tile_count = COUNT(ROW_TILES), .copies = COPIES_NONE},
    {"single_row", .tiles = K_MAJOR_ROW_TILES, .tile_count = COUNT(K_MAJOR_ROW_TILES),
     .copies = COPIES_NONE},
};

const Planner PLANNER_REAL_SHAPES = {
    .name = "real_shapes",
    .stage = 13,
    .tiles = TILES,
    .tile_count = COUNT(TILES),
    .copies = COPIES_TURN_K_MAJOR,
    .single_row = SINGLE_ROW,
};
