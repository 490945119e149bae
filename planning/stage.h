// What the planners and their model of time know about a stage: its tiles, and how it copies them.
#pragma once

#include "core/gpu.h"
#include "planning/plan.h"

// One instance of a stage's kernel. Its speeds are among the GPU's constants.
typedef struct Tile {
    const char *arguments; // of its template, before those for the layout
    int rows, cols, depth; // of a step, for a whole cluster
    int threads, shared_bytes;
    int resident; // blocks on an SM, as far as registers go
    int cluster;
} Tile;

typedef enum {
    COPIES_TURN_K_MAJOR, // in single elements, whatever their alignment
    COPIES_KEEP_ORDER,
    COPIES_PREPARED, // the kernel never sees the matrices
    COPIES_NONE,     // B goes straight to registers, and only its alignment matters
} Copies;

typedef struct Planner {
    const char *name; // of the kernel's template, and in the `planner` directive
    int stage;
    bool takes_groups; // then group_planner.h does the work, and the rest of this is empty
    bool takes_stacks;
    bool uses_tensor_cores;
    const Tile *tiles;
    int tile_count;
    // A bit for each tile that older copies of the stage cannot take. A file's TILE must list it.
    uint32_t later_tiles;
    Copies copies;
    bool is_persistent;
    bool splits_a_itself; // only B is prepared, and C may lie either way at no cost
    bool is_guarded;      // its error is FP32's whatever the inputs. It takes a Bias
    // On a skinny problem, the most of K that one thread sums, or 0 for no limit on any problem.
    int longest_skinny_sum;
    // Adds the launches before the product, and their workspace and time. May be NULL.
    void (*prepare)(Plan *plan, const Gpu *gpu);
    const char *const *preparing_entries; // ends with NULL
    // Two with further tiles for a flat C, by `is_k_major` of the large input. May be NULL.
    const struct Planner *few_rows;
} Planner;

extern const Planner PLANNER_REAL_SHAPES, PLANNER_TF32_SPLIT, PLANNER_FP16_SPLIT, PLANNER_GROUPED,
    PLANNER_REGISTER_SPLIT;

bool stage_ignores_alignment(const Planner *planner, bool is_k_major);

// Whether both inputs allow copies of 16 bytes.
bool stage_is_aligned(const Planner *planner, const Work *work);

// Whether the input's tiles are copied in single elements.
bool stage_copies_narrowly(const Planner *planner, const Work *work, const Input *input);
