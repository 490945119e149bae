#include "planning/cost.h"

#include <math.h>

// Of what a smaller tile at an edge leaves out, the part that it saves.
static const double SHRINKING_GAIN = 0.75;

int cost_resident_blocks(const Tile *tile, const Gpu *gpu)
{
    const int bytes = tile->shared_bytes + gpu->reserved_shared_bytes;
    const int fitting = bytes > 0 ? gpu->sm_shared_bytes / bytes : tile->resident;
    return tile->shared_bytes > gpu->block_shared_bytes ? 0
           : fitting < tile->resident                   ? fitting
                                                        : tile->resident;
}

static const TileFit *fit_of(const Tile *tile, const Gpu *gpu)
{
    return constants_of_tile(&gpu->constants, tile->arguments);
}

double cost_splitting_ns(const Work *work, const Gpu *gpu)
{
    const double lines = (double)work->prepared_a.padded_lines + work->prepared_b.padded_lines;
    const double bytes = 8 * lines * work->schedule.steps * WORK_FP16_DEPTH;
    const double ns = bytes / (gpu->constants.splitting_share * gpu->dram_gbps);
    const Constants *fit = &gpu->constants;
    if (work->slab_steps < work->schedule.steps) {
        return fit->plan_launch_ns + fit->cluster_ns + fit->cluster_slowdown * ns;
    }
    return fit->plan_launch_ns +
           (work->strip_lines > 1 ? fit->strip_ns + fit->strip_slowdown * ns : ns);
}

// Two limits that are near each other cost more than either alone.
static double overlap(double one, double other)
{
    return sqrt(hypot(one * one, other * other));
}

static double input_bytes(const Input *input, int k, int tile_lines, int depth, const Gpu *gpu)
{
    const double run_bytes = 4.0 * (input->is_k_major ? depth : tile_lines);
    return 4.0 * input->lines * k * (1 + gpu->constants.lost_run_bytes / run_bytes);
}

// The cycles of the busiest SM's main loops: held back by its throughput, or by a block's own pace.
static double busiest_cycles(const Tile *tile, double sm_steps, double block_steps,
                             int narrow_lines, const Gpu *gpu)
{
    const double peak = (double)tile->rows * tile->cols / tile->cluster / gpu_fp32_lanes(gpu);
    const double copying = gpu->constants.narrow_cycles * narrow_lines;
    return tile->depth * fmax(sm_steps * (peak / fit_of(tile, gpu)->speed + copying),
                              block_steps * (peak / fit_of(tile, gpu)->solo_speed + copying));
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
    // A tile for one row does so little with a byte that it can wait for its SM's own path to L2.
    const Input strip = {.lines = tile->cols, .is_k_major = work->b.is_k_major};
    const double step_bytes = input_bytes(&strip, tile->depth, tile->cols, tile->depth, gpu);
    return fmax(busiest_cycles(tile, sm_steps, slot_steps, narrow_lines, gpu),
                slot_steps * step_bytes / gpu->constants.sm_load_bytes);
}

double cost_group_ns(const Tile *tile, const GroupLoad *load, int narrow_lines,
                     int64_t visits_per_block, const Gpu *gpu)
{
    const double share = 1 - SHRINKING_GAIN * (1 - load->kept_share);
    return gpu->constants.plan_launch_ns + (double)visits_per_block * fit_of(tile, gpu)->job_ns +
           busiest_cycles(tile, share * load->sm_steps, share * load->block_steps, narrow_lines,
                          gpu) *
               1000 / gpu->clock_mhz;
}

// What an element of C costs more where it cannot be written in runs.
static double awkward_write_cycles(const Planner *planner, const Result *c, const Constants *fit)
{
    if (!planner->is_guarded) {
        return c->col_stride != 1       ? fit->scatter_cycles
               : c->row_stride % 4 != 0 ? fit->odd_stride_cycles
                                        : 0;
    }
    const bool has_pairs = c->col_stride == 1 ? c->row_stride % 4 == 0
                                              : c->col_stride % 2 == 0 && planner->splits_a_itself;
    return has_pairs ? 0 : fit->unpaired_cycles;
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
    const double bytes = problems * (input_bytes(&work->a, work->k, tile->rows, tile->depth, gpu) +
                                     input_bytes(&work->b, work->k, tile->cols, tile->depth, gpu)) +
                         4 * elements;
    const double straddles = shares > 0 && schedule->period % schedule->share != 0;
    double ns = gpu->constants.plan_launch_ns +
                (ceil(schedule->jobs / slots) + straddles) * fit_of(tile, gpu)->job_ns +
                overlap(loop_cycles(planner, work, tile, gpu) * cycle_ns,
                        bytes / (gpu->constants.plan_dram_share * gpu->dram_gbps));
    ns += awkward_write_cycles(planner, &work->c, &gpu->constants) * cycle_ns * elements /
          gpu->sm_count;
    if (shares > 0) {
        const double part_cycles =
            planner->is_guarded ? gpu->constants.fp16_part_cycles : gpu->constants.part_cycles;
        const double part_elements = fmin(tile->rows, work->c.rows) * tile->cols;
        ns += gpu->constants.addition_ns + gpu->constants.part_ns * shares / split_tiles +
              part_cycles * cycle_ns * (shares + split_tiles) * part_elements / gpu->sm_count;
    }
    return ns;
}
