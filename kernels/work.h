// The one argument of every kernel that a planner launches. Both C and CUDA include this.
#pragma once

#include <stdint.h>

// An input is `lines` vectors of K elements: the rows of A, or the columns of B. Seen so, the two
// are alike, and a transpose only changes which index runs along memory.
typedef struct {
    const float *data;
    int lines;
    int stride;
    int is_k_major; // k runs along memory, and lines start `stride` apart; else the other way round
} Input;

// C, or the part of it from one element on. A planner that swaps A and B swaps the two strides.
typedef struct {
    float *data;
    int rows, cols;
    int row_stride, col_stride;
    float alpha, beta;
} Result;

// Who computes what. Each of the first `whole_tiles` jobs is one tile of C. The steps along K of
// the other tiles are laid end to end, a tile every `period`, and each further job takes `share` of
// them. It leaves its sums in the workspace, as one part for each tile that it touches.
typedef struct {
    int tile_rows, tile_cols;
    int tiles_down, tiles_across;
    int steps; // of one tile
    int whole_tiles;
    int period, share;
    int jobs;
} Schedule;

// Where stage 15 keeps what it makes of one input, in bytes from the start of the workspace.
typedef struct {
    int64_t largest;   // for each line, the largest magnitudes that its threads have found
    int64_t exponents; // for each line, the power of two that was taken out of it
    int64_t halves;    // the FP16 parts
    int padded_lines;
} Prepared;

typedef struct {
    Input a, b;
    Result c;
    int k;
    Schedule schedule;
    char *workspace; // the parts come first
    Prepared prepared_a, prepared_b;
    int slab_steps, chunk_steps;
} Work;

enum {
    WORK_HELPER_THREADS = 256, // in a block of the kernels before and after the product
    WORK_GROUP_ROWS = 8,       // of tiles, that are visited together
    WORK_FFMA_PAD = 4,         // elements after a row of a tile in shared memory
    WORK_MMA_PAD = 8,          // the same, and half as many where k runs along the row
    WORK_FP16_DEPTH = 32,      // of a step of stage 15
    WORK_STRIP_LINES = 16,     // that a cluster turns into FP16
    WORK_STRIP_PAD = 4,        // elements after each of them in shared memory
    WORK_SLABS = 8,            // of K, one for each block of that cluster
    WORK_LINE_FINDINGS =
        WORK_SLABS * WORK_HELPER_THREADS / (WORK_FP16_DEPTH / 4 * WORK_STRIP_LINES),
};
