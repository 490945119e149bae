// Planners: pure functions from a call and a GPU to a plan. The profiler, the CPU back end and
// libgemmlab all run what they return.
#pragma once

#include "core/gpu.h"
#include "core/plan.h"

// One instance of a stage's kernel.
typedef struct {
    const char *arguments; // of its template, before those for the layout
    int rows, cols, depth; // of a step, for a whole cluster
    int threads, shared_bytes;
    int resident; // blocks on an SM, as far as registers go
    int cluster;
    // Fitted to times on an H100, like the constants of cost.c.
    double speed;      // of its main loop on a full SM, over the SM's FFMA peak
    double solo_speed; // the most that one block reaches
    double job_ns;     // to fill the pipeline and to write the sums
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
    bool uses_tensor_cores;
    const Tile *tiles;
    int tile_count;
    Copies copies;
    bool is_persistent;
    // On a skinny problem, the most of K that one thread sums, or 0 for no limit on any problem.
    int longest_skinny_sum;
    // Adds the launches before the product, and their workspace and time. May be NULL.
    void (*prepare)(Plan *plan, const Gpu *gpu);
    const char *preparing_entry;
    // Two that take over when C has one row or column, by `is_k_major` of the matrix. May be NULL.
    const struct Planner *single_row;
} Planner;

enum {
    PLANNER_CHOOSES = 0,
    PLANNER_EVEN_SHARES = -1,
    PLANNER_OLDEST_EARLY_START_SM = 90
};

typedef struct {
    int tile;   // counted from 1
    int splits; // of each tile of the last wave
    int64_t most_workspace_bytes;
} Wishes;

#define WISHES_NONE ((Wishes){PLANNER_CHOOSES, PLANNER_CHOOSES, INT64_MAX})

extern const Planner PLANNER_REAL_SHAPES, PLANNER_TF32_SPLIT, PLANNER_FP16_SPLIT, PLANNER_GROUPED;
extern const Planner *const PLANNERS[]; // ends with NULL

// The kernels of segments.cuh that every planned stage has.
extern const char *const PLANNER_ADD_PARTS[2];

// The plan that the model expects to be fastest. False if none fits the GPU and the wishes.
bool planner_choose(const Planner *planner, const Work *call, const Gpu *gpu, Wishes wishes,
                    Plan *plan);

// Whether the input's tiles are copied in single elements.
bool planner_copies_narrowly(const Planner *planner, const Work *work, const Input *input);

// Calls `visit` once for every kernel that a plan may launch.
void planner_list_entries(const Planner *planner, void (*visit)(const char *entry, void *context),
                          void *context);

// For a planner's `prepare`. The second gives the offset of the bytes that it adds.
void planner_add_step(Plan *plan, const char *entry, Launch launch);
int64_t planner_add_workspace(Plan *plan, int64_t bytes);

static inline int64_t planner_ceil_div(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit;
}
