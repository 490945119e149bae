// The fitted constants of the time model and of the planner. `gemmlab calibrate` fits them, and
// calibration/shipped.txt has those that a GPU gets until it has its own.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Times are in cycles of an SM, unless the name has a unit.
// clang-format off
#define MODEL_CONSTANTS(X) \
    X(launch_ns) \
    X(block_start)            /* from the end of a block to the first instruction of the next */ \
    X(block_interval)         /* the least between two starts on one SM */ \
    X(branch_cycles)          /* that a taken branch adds */ \
    X(fetch_cycles)           /* for an instruction of a loop that its cache cannot hold */ \
    X(tail_crowding)          /* how far the last blocks fill some SMs before others get one */ \
    X(read_window)            /* in which an instruction's registers must be read */ \
    X(load_return_cycles)     /* for which a loaded register takes up the register file */ \
    X(short_latency)          /* of conversions, special functions and special registers */ \
    X(barrier_latency) \
    X(barrier_interval)       /* for each warp that arrives */ \
    X(memory_interval)        /* between two accesses from one scheduler */ \
    X(delivery_cycles)        /* the same for each 128 bytes that an access moves */ \
    X(shared_latency) \
    X(operand_cycles)         /* until an access that has started lets go of its registers */ \
    X(transpose_cycles)       /* of the data path, for a movmatrix */ \
    X(global_cycles)          /* of L1's data path for an access, beyond its lines */ \
    X(line_cycles)            /* of that path for each line */ \
    X(fill_cycles)            /* and for each sector that arrives from L2 */ \
    X(async_wavefront_cycles) \
    X(l1_latency) \
    X(l2_latency) \
    X(follower_share)         /* of a miss's latency, for a warp that asks after another */ \
    X(dram_latency)           /* beyond L2's */ \
    X(line_spread)            /* the share that a miss takes longer for twice the lines */ \
    X(dram_exposure)          /* how many loads wait for each that goes to DRAM */ \
    X(first_wave_exposure)    /* more of them, where all blocks start together */ \
    X(sm_load_bytes)          /* a cycle, from L2 to one SM */ \
    X(sm_store_bytes) \
    X(sm_tma_bytes) \
    X(l2_load_bytes)          /* for each SM and cycle of the highest clock, when all ask */ \
    X(l2_store_bytes) \
    X(request_bytes)          /* that each line costs beside its sectors */ \
    X(store_backlog)          /* cycles of stores that can wait in an SM */ \
    X(dram_share)             /* of its theoretical rate */ \
    X(mma_cycles)             /* of an mma.sync, over those of its multiply-adds at the full rate */ \
    X(mma_clock_share)        /* of the highest clock, for a kernel that has mma.sync */ \
    X(wgmma_clock_share) \
    X(wgmma_latency) \
    X(tma_latency)            /* beyond L2's */ \
    X(tma_write_cycles)       /* of the data path, for 128 bytes */ \
    X(tma_issue_cycles) \
    X(mbarrier_latency)

#define PLANNER_CONSTANTS(X) \
    X(plan_launch_ns) \
    X(plan_dram_share) \
    X(lost_run_bytes)         /* for each run of bytes that a tile reads */ \
    X(narrow_cycles)          /* for each element that is copied singly */ \
    X(scatter_cycles)         /* for each element of C that is written across its rows */ \
    X(odd_stride_cycles)      /* the same for one that is written singly along them */ \
    X(addition_ns) \
    X(part_ns)                /* for each part that one thread adds */ \
    X(part_cycles)            /* for each element of a part */ \
    X(cluster_ns)             /* more to launch, where clusters split the inputs to FP16 */ \
    X(splitting_share)        /* of DRAM's theoretical rate */ \
    X(cluster_slowdown) \
    X(strip_ns)               /* the same two, where a block splits a strip instead of a line */ \
    X(strip_slowdown) \
    X(fp16_part_cycles) \
    X(unpaired_cycles)        /* for each that the FP16 stages write in bands */

// The time model's relative errors on kernels that it was not fitted to.
#define MODEL_ERRORS(X) \
    X(fp32_median_error) X(fp32_worst_error) X(tensor_median_error) X(tensor_worst_error)
// clang-format on

// Of one of a planner's tiles.
typedef struct {
    char arguments[48]; // of its template
    double speed;       // of its main loop on a full SM, over the SM's FFMA peak
    double solo_speed;  // the most that one block reaches
    double job_ns;      // to fill the pipeline and to write the sums
} TileFit;

enum {
    CONSTANTS_MOST_TILES = 96
};

#define CONSTANTS_MEMBER(name) double name;
typedef struct {
    char gpu[128]; // the name of the one that they were fitted on
    MODEL_CONSTANTS(CONSTANTS_MEMBER)
    PLANNER_CONSTANTS(CONSTANTS_MEMBER)
    MODEL_ERRORS(CONSTANTS_MEMBER)
    TileFit tiles[CONSTANTS_MOST_TILES];
    size_t tile_count;
} Constants;

typedef struct {
    const char *name;
    size_t offset;
} ConstantName;

#define CONSTANTS_ONE(name) +1 // NOLINT
enum {
    CONSTANTS_OF_MODEL = 0 MODEL_CONSTANTS(CONSTANTS_ONE),
    CONSTANTS_OF_PLANNER = 0 PLANNER_CONSTANTS(CONSTANTS_ONE),
    CONSTANTS_NAMED = CONSTANTS_OF_MODEL + CONSTANTS_OF_PLANNER MODEL_ERRORS(CONSTANTS_ONE)
};

// In the order of the three lists.
extern const ConstantName CONSTANT_NAMES[CONSTANTS_NAMED];

static inline double *constants_at(Constants *constants, size_t index)
{
    return (double *)((char *)constants + CONSTANT_NAMES[index].offset);
}

void constants_shipped(Constants *constants);

// The shipped ones, and over them those that `gemmlab calibrate` stored for the GPU of that name.
// Returns the number of a line that is damaged, and then keeps to the shipped ones; otherwise 0.
int constants_load(const char *gpu_name, Constants *constants);

// Where they are stored: in $XDG_CONFIG_HOME/gemmlab, by default in ~/.config.
void constants_path(const char *gpu_name, char *path, size_t size);

// Every tile of the planners has one among the shipped.
const TileFit *constants_of_tile(const Constants *constants, const char *arguments);
