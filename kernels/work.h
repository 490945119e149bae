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

// What the guard needs to know of a line that was scaled and split into FP16 parts.
typedef struct {
    float scale;   // the power of two that was taken out of it
    float largest; // magnitude, after scaling
    float lost;    // a bound on the sum of what its small values lost, after scaling
    float unused;
} LineFacts;

// Where the FP16 stages keep what they make of one input, in bytes from the start of the workspace.
typedef struct {
    int64_t largest;   // for each line, the largest magnitudes that its slabs have
    int64_t exponents; // for each line, the power of two that was taken out of it
    int64_t halves;    // the FP16 parts
    int64_t facts;     // for each line
    int padded_lines;  // of all problems
} Prepared;

// Problems of one size, whose matrices are these many elements apart. Their tiles are stacked, each
// problem's below the last one's. Stage 14 takes only one.
typedef struct {
    int further; // problems after the first
    int rows;    // of one problem's tiles
    int64_t step_a, step_b, step_c;
} Stack;

// A vector that every sum of a row, or of a column, starts from. Only the FP16 stages take one.
typedef struct {
    const float *data; // or NULL
    int is_for_rows;
} Bias;

typedef struct {
    Input a, b;
    Result c;
    int k;
    Schedule schedule;
    char *workspace; // the parts come first
    Stack stack;     // here, it shares a line of the constant cache with what every kernel reads
    Prepared prepared_a, prepared_b;
    int slab_steps, chunk_steps;
    int strip_lines;
    Bias bias;
    int has_turned_parts; // they lie column by column, as C does
    int64_t
        marks; // in the workspace: a byte for each segment and block, if the guard rejects it whole
    unsigned long long *recomputed; // the guard adds the multiply-adds that it repeats. May be NULL
} Work;

enum {
    WORK_HELPER_THREADS = 256,  // in a block of the kernels before and after the product
    WORK_GROUP_ROWS = 8,        // of tiles, that are visited together
    WORK_FFMA_PAD = 4,          // elements after a row of a tile in shared memory
    WORK_MMA_PAD = 8,           // the same, and half as many where k runs along the row
    WORK_FP16_DEPTH = 32,       // of a step of the FP16 stages
    WORK_FP16_ROWS = 128,       // of one of their blocks
    WORK_MOST_STRIP_LINES = 32, // that a block turns into FP16
    WORK_SLABS = 8,             // of K, where a cluster shares a strip
};
