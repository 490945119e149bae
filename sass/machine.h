// The state of one block while the CPU executes it, warp by warp.
#pragma once

#include "sass/grid.h"

#define ALL_LANES 0xffffffffU
#define EACH_LANE(lane) \
    for (int lane = 0; (lane) < LANES; (lane)++) // NOLINT(bugprone-macro-parentheses)
#define EACH_LANE_OF(lane, mask) \
    for (uint32_t left = (mask), lane; \
         left != 0 && ((lane) = (uint32_t)__builtin_ctz(left), true); \
         left &= left - 1) // NOLINT(bugprone-macro-parentheses)

enum {
    MACHINE_BARRIERS = 16
};

typedef uint32_t Row[LANES];

typedef enum {
    SPLIT_RUNNING,
    SPLIT_CONVERGING,
    SPLIT_AT_WARP_SYNC,
    SPLIT_AT_BARRIER
} SplitState;

// Lanes of a warp that run together.
typedef struct {
    uint32_t lanes;
    uint32_t next; // instruction
    SplitState state;
    uint32_t
        awaited; // a convergence barrier's number, a mask of lanes, or a block barrier's number
} Split;

typedef struct {
    _Alignas(64) Row registers[REGISTER_COUNT];
    uint32_t predicates[PREDICATE_COUNT]; // a bit for each lane
    uint32_t convergence[CONVERGENCE_BARRIERS];
    uint32_t alive;
    Split splits[LANES]; // the first is the one that runs
    int split_count;
    uint32_t barrier_result;
    uint64_t regrouped_at; // when lanes last parted or met
} Warp;

typedef struct {
    int arrived;  // threads
    int expected; // 0 for all that have not exited
    int true_count;
    const Instruction *first;
} Barrier;

typedef enum {
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_GENERIC
} Space;
typedef enum {
    ACCESS_LOAD,
    ACCESS_STORE,
    ACCESS_ATOMIC,
    ACCESS_ASYNC
} AccessKind;

// What one instruction asks of one space. Shared and local addresses are offsets.
typedef struct {
    Space space;
    AccessKind kind;
    int bytes;
    uint32_t lanes;
    uint64_t addresses[LANES];
    bool is_matrix; // of ldmatrix or stmatrix
} Access;

typedef struct Counts Counts;
typedef struct Hazards Hazards;

struct Machine {
    const Grid *grid;
    Warp *warps;
    int warp_count;
    uint8_t *shared;
    uint32_t shared_start, shared_end;
    uint8_t *local; // allocated on first use
    Barrier barriers[MACHINE_BARRIERS];
    int64_t block;
    uint64_t clock; // warp instructions since the block started

    Warp *warp;
    uint32_t lanes;   // that execute the present instruction
    bool rescheduled; // it changed the warp's splits, or failed
    Status status;
    Error error;

    Counts *counts; // observers, or NULL
    Hazards *hazards;
};

Machine *machine_new(const Grid *grid);
void machine_free(Machine **machine);

// STATUS_WRONG for a fault of the kernel, and STATUS_REFUSED for an instruction that is not known.
Status machine_run_block(Machine *machine, int64_t block, Error *error);

// Ends the block. The message follows the instruction's source line.
__attribute__((format(printf, 4, 5))) void machine_fail(Machine *machine,
                                                        const Instruction *instruction,
                                                        Status status, const char *format, ...);

// "thread (3, 0, 0) of block (1, 2, 0)"
char *machine_describe_thread(const Machine *machine, int thread);

static inline int machine_warp_index(const Machine *machine)
{
    return (int)(machine->warp - machine->warps);
}

// A flat index's x, y or z within a block or a grid.
static inline int64_t machine_coordinate(int64_t index, const int64_t extents[3], int axis)
{
    return index / (axis > 0 ? extents[0] : 1) / (axis > 1 ? extents[1] : 1) % extents[axis];
}
