#include "planning/cost.h"

#include <math.h>

// Fitted by least squares to the times of many tiles and splits on an H100.
static const double LAUNCH_NS = 2200;
static const double DRAM_SHARE = 0.94;     // of the theoretical rate
static const double LOST_RUN_BYTES = 13;   // for each run of bytes that a tile reads
static const double NARROW_CYCLES = 0.057; // for each element that is copied singly
static const double SCATTER_CYCLES = 4.6;  // for each element of C that is written across its rows
static const double ADDITION_NS = 2500;
static const double PART_NS = 20;       // for each part that one thread adds
static const double PART_CYCLES = 0.71; // of an SM, for each element of a part

// For the FP16 stages, fitted in the same way on an H200.
static const double CLUSTER_NS = 1800;      // more to launch, where clusters split the inputs
static const double SPLITTING_SHARE = 0.85; // of DRAM's theoretical rate
static const double CLUSTER_SLOWDOWN = 1.5;
static const double FP16_PART_CYCLES = 0.2; // their parts are large, and added with wide accesses
static const double UNPAIRED_CYCLES = 0.91; // for each element of a C whose stride is odd

int cost_resident_blocks(const Tile *tile, const Gpu *gpu)
{
    const int fitting = gpu->sm_shared_bytes / (tile->shared_bytes + gpu->reserved_shared_bytes);
    return tile->shared_bytes > gpu->block_shared_bytes ? 0
           : fitting < tile->resident                   ? fitting
                                                        : tile->resident;
}

double cost_splitting_ns(const Work *work, const Gpu *gpu)
{
    const double lines = (double)work->prepared_a.padded_lines + work->prepared_b.padded_lines;
    const double bytes = 8 * lines * work->schedule.steps * WORK_FP16_DEPTH;
    const double ns = bytes / (SPLITTING_SHARE * gpu->dram_gbps);
    return LAUNCH_NS +
           (work->slab_steps < work->schedule.steps ? CLUSTER_NS + CLUSTER_SLOWDOWN * ns : ns);
}

// Two limits that are near each other cost more than either alone.
static double overlap(double one, double other)
{
    return sqrt(hypot(one * one, other * other));
}

static double input_bytes(const Input *input, int k, int tile_lines, int depth)
{
    const double run_bytes = 4.0 * (input->is_k_major ? depth : tile_lines);
    return 4.0 * input->lines * k * (1 + LOST_RUN_BYTES / run_bytes);
}

// The cycles of the busiest SM's main loops: held back by its throughput, or by a block's own pace.
static double busiest_cycles(const Tile *tile, double sm_steps, double block_steps,
                             int narrow_lines, const Gpu *gpu)
{
    const double peak = (double)tile->rows * tile->cols / tile->cluster / gpu_fp32_lanes(gpu);
    const double copying = NARROW_CYCLES * narrow_lines;
    return tile->depth * fmax(sm_steps * (peak / tile->speed + copying),
                              block_steps * (peak / tile->solo_speed + copying));
}

static double loop_cycles(const Planner *planner, const Work *work, const Tile *tile,
                          const Gpu *gpu)
{
    const Schedule *schedule = &work->schedule;
    const double sms = floor((double)gpu->sm_count / tile->cluster);
    const double slots = sms * cost_resident_blocks(tile, gpu);
    const double whole = schedule->whole_tiles;
    const double shares = schedule->jobs - whole;
    const int narrow_lines =
        stage_copies_narrowly(planner, work, &work->a) * tile->rows / tile->cluster +
        stage_copies_narrowly(planner, work, &work->b) * tile->cols;
    const double sm_steps =
        ceil(whole / sms) * schedule->steps + ceil(shares / sms) * schedule->share;
    const double slot_steps =
        ceil(whole / slots) * schedule->steps + ceil(shares / slots) * schedule->share;
    return busiest_cycles(tile, sm_steps, slot_steps, narrow_lines, gpu);
}

double cost_group_ns(const Tile *tile, const GroupLoad *load, int narrow_lines,
                     int64_t visits_per_block, const Gpu *gpu)
{
    return LAUNCH_NS + (double)visits_per_block * tile->job_ns +
           busiest_cycles(tile, load->sm_steps, load->block_steps, narrow_lines, gpu) * 1000 /
               gpu->clock_mhz;
}

double cost_product_ns(const Planner *planner, const Work *work, const Tile *tile, const Gpu *gpu)
{
    const Schedule *schedule = &work->schedule;
    const double cycle_ns = 1000.0 / gpu->clock_mhz;
    const double slots =
        floor((double)gpu->sm_count / tile->cluster) * cost_resident_blocks(tile, gpu);
    const double shares = schedule->jobs - schedule->whole_tiles;
    const double split_tiles =
        (double)schedule->tiles_down * schedule->tiles_across - schedule->whole_tiles;
    const double problems = (double)plan_problems(work);
    const double elements = problems * work->c.rows * work->c.cols;
    const double bytes = problems * (input_bytes(&work->a, work->k, tile->rows, tile->depth) +
                                     input_bytes(&work->b, work->k, tile->cols, tile->depth)) +
                         4 * elements;
    const double straddles = shares > 0 && schedule->period % schedule->share != 0;
    double ns = LAUNCH_NS + (ceil(schedule->jobs / slots) + straddles) * tile->job_ns +
                overlap(loop_cycles(planner, work, tile, gpu) * cycle_ns,
                        bytes / (DRAM_SHARE * gpu->dram_gbps));
    if (work->c.col_stride != 1 && !planner->splits_a_itself) {
        ns += SCATTER_CYCLES * cycle_ns * elements / gpu->sm_count;
    }
    if (planner->is_guarded && (work->c.row_stride & work->c.col_stride & 1) != 0) {
        ns += UNPAIRED_CYCLES * cycle_ns * elements / gpu->sm_count;
    }
    if (shares > 0) {
        const double part_cycles = planner->is_guarded ? FP16_PART_CYCLES : PART_CYCLES;
        const double part_elements = fmin(tile->rows, work->c.rows) * tile->cols;
        ns += ADDITION_NS + PART_NS * shares / split_tiles +
              part_cycles * cycle_ns * (shares + split_tiles) * part_elements / gpu->sm_count;
    }
    return ns;
}
