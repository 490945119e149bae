// A job's share of a Schedule, where its sums go, and the kernel that adds up split tiles.
#pragma once

#include "dependent_launch.cuh"
#include "edges.cuh"
#include "work.h"

// Blocks that run together should cover a patch of C that is about square: they then read the
// fewest lines of A and B between them, and find each other's in L2. So tiles are counted down the
// columns of a band of rows.
__device__ __forceinline__ Position tile_corner(const Schedule &schedule, unsigned tile)
{
    const unsigned band_tiles = WORK_GROUP_ROWS * schedule.tiles_across;
    const int top = tile / band_tiles * WORK_GROUP_ROWS;
    const unsigned height = min(schedule.tiles_down - top, WORK_GROUP_ROWS);
    const unsigned place = tile % band_tiles;
    return {int(top + place % height) * schedule.tile_rows,
            int(place / height) * schedule.tile_cols};
}

// Some steps along K of one tile.
struct Segment {
    Position corner;
    int first_step, steps;
    int part; // its place in the workspace, or -1 if it is the whole tile
};

// A share is no longer than a period, so a job has at most two segments.
constexpr int JOB_SEGMENTS = 2;

// A segment that does not exist has no steps.
__device__ __forceinline__ Segment job_segment(const Schedule &schedule, int job, int which)
{
    const int share_idx = job - schedule.whole_tiles;
    if (share_idx < 0) {
        return {tile_corner(schedule, job), 0, which == 0 ? schedule.steps : 0, -1};
    }
    const int split_tile = unsigned(share_idx * schedule.share) / schedule.period + which;
    const int tile = schedule.whole_tiles + split_tile;
    if (tile >= schedule.tiles_down * schedule.tiles_across) {
        return {};
    }
    const int start = share_idx * schedule.share - split_tile * schedule.period;
    const int steps = min(start + schedule.share, schedule.steps) - max(start, 0);
    // From one segment to the next the share or the tile goes up, so their sum never repeats.
    return {tile_corner(schedule, tile), max(start, 0), max(steps, 0), share_idx + split_tile};
}

// For a product that is its call's first launch. Only add_parts may start early: the next call's
// blocks would crowd onto the SMs that happen to have room.
__device__ __forceinline__ void begin_product(const Schedule &schedule)
{
    wait_for_last_launch();
    if (schedule.jobs > schedule.whole_tiles) {
        let_next_launch_start();
    }
}

__device__ __forceinline__ float *part_data(const Work &work, int part)
{
    const ptrdiff_t elements = work.schedule.tile_rows * work.schedule.tile_cols;
    return reinterpret_cast<float *>(work.workspace) + part * elements;
}

__device__ __forceinline__ float *element(const Result &c, int row, int col)
{
    return c.data + ptrdiff_t(row) * c.row_stride + ptrdiff_t(col) * c.col_stride;
}

// Where a segment's sums go, counted from its tile's corner.
__device__ __forceinline__ Result segment_result(const Work &work, const Segment &segment)
{
    Result c = work.c;
    c.data = element(c, segment.corner.row, segment.corner.col);
    c.rows -= segment.corner.row;
    c.cols -= segment.corner.col;
    if (segment.part >= 0) {
        return {part_data(work, segment.part), c.rows, c.cols, work.schedule.tile_cols, 1, 1, 0};
    }
    return c;
}

__device__ __forceinline__ Result turned(const Result &c)
{
    return {c.data, c.cols, c.rows, c.col_stride, c.row_stride, c.alpha, c.beta};
}

// The problem of a stack that a tile belongs to. Its corner is then counted within that problem.
__device__ __forceinline__ int find_problem(const Work &work, Position &corner)
{
    if (work.stack.further == 0) {
        return 0;
    }
    const int problem = unsigned(corner.row) / work.stack.rows;
    corner.row -= problem * work.stack.rows;
    return problem;
}

// A segment of a stack, as it would be in a call with only its problem.
struct Unstacked {
    Work work;
    Segment segment;

    __device__ __forceinline__ Unstacked(const Work &all, const Segment &stacked)
        : work(all), segment(stacked)
    {
        const int problem = find_problem(all, segment.corner);
        work.a.data += problem * all.stack.step_a;
        work.b.data += problem * all.stack.step_b;
        work.c.data += problem * all.stack.step_c;
    }

    __device__ __forceinline__ Result result() const
    {
        return segment_result(work, segment);
    }
};

__device__ __forceinline__ void write(const Result &c, int row, int col, float sum)
{
    if (contains(c, row, col)) {
        float *to = element(c, row, col);
        *to = c.beta == 0.0f ? c.alpha * sum : c.alpha * sum + c.beta * *to;
    }
}

// Whether `write_run` may be WHOLE for every run of a tile that is `cols` wide.
template <int WIDTH> __device__ __forceinline__ bool takes_wide_writes(const Result &c, int cols)
{
    return c.cols >= cols && c.col_stride == 1 && c.row_stride % WIDTH == 0 &&
           uintptr_t(c.data) % (4 * WIDTH) == 0;
}

template <int WIDTH> struct __align__(4 * WIDTH) AlignedRun
{
    float values[WIDTH];
};

// WIDTH neighbours in a row of C, in one access.
template <int WIDTH>
__device__ __forceinline__ void update_run(const Result &c, float *to, const float *sums)
{
    using Run = AlignedRun<WIDTH>;
    Run run = {};
    if (c.beta != 0.0f) {
        run = *reinterpret_cast<Run *>(to);
    }
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        run.values[i] = c.alpha * sums[i] + c.beta * run.values[i];
    }
    *reinterpret_cast<Run *>(to) = run;
}

// The same if WHOLE, and else one access for each.
template <int WIDTH, bool WHOLE>
__device__ __forceinline__ void write_run(const Result &c, int row, int col, const float *sums)
{
    if (!WHOLE) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            write(c, row, col + i, sums[i]);
        }
    } else if (row < c.rows) {
        update_run<WIDTH>(c, c.data + ptrdiff_t(row) * c.row_stride + col, sums);
    }
}

// The sums of WIDTH neighbours in memory, on their way to C.
template <int WIDTH> struct PendingRun {
    float *to;
    bool is_inside;
    float sums[WIDTH];
};

// All loads come before the first store. No load can pass a store, so with update_run each run
// would wait for its own.
template <int WIDTH, int COUNT>
__device__ __forceinline__ void update_runs(const Result &c,
                                            const PendingRun<WIDTH> (&pending)[COUNT])
{
    using Run = AlignedRun<WIDTH>;
    Run runs[COUNT];
#pragma unroll
    for (int at = 0; at < COUNT * WIDTH; at++) {
        __builtin_assume(__isGlobal(pending[at / WIDTH].to));
        runs[at / WIDTH].values[at % WIDTH] =
            __fmul_rn(c.alpha, pending[at / WIDTH].sums[at % WIDTH]);
    }
    if (c.beta != 0.0f) {
        Run olds[COUNT] = {};
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            if (pending[i].is_inside) {
                olds[i] = *reinterpret_cast<const Run *>(pending[i].to);
            }
        }
#pragma unroll
        for (int at = 0; at < COUNT * WIDTH; at++) {
            runs[at / WIDTH].values[at % WIDTH] += c.beta * olds[at / WIDTH].values[at % WIDTH];
        }
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        if (pending[i].is_inside) {
            *reinterpret_cast<Run *>(pending[i].to) = runs[i];
        }
    }
}

// Adds each split tile's parts in the order of K, so that C repeats bit for bit. A thread owns
// WIDTH neighbours in a row, and blockIdx.x is the tile.
template <int WIDTH>
__global__ void __launch_bounds__(WORK_HELPER_THREADS) add_parts(const __grid_constant__ Work work)
{
    using Run = AlignedRun<WIDTH>;
    const Schedule &schedule = work.schedule;
    const unsigned start = blockIdx.x * schedule.period;
    const int first = blockIdx.x + start / schedule.share;
    const int last = blockIdx.x + (start + schedule.steps - 1) / schedule.share;
    const unsigned offset = (blockIdx.y * WORK_HELPER_THREADS + threadIdx.x) * WIDTH;
    const int part_cols = work.has_turned_parts ? schedule.tile_rows : schedule.tile_cols;
    const int row = offset / part_cols;
    const int col = offset % part_cols;
    const Position corner = tile_corner(schedule, schedule.whole_tiles + blockIdx.x);
    Result c = Unstacked(work, {corner, 0, 0, -1}).result();
    c = work.has_turned_parts ? turned(c) : c;
    wait_for_last_launch();
    if (offset >= schedule.tile_rows * schedule.tile_cols || !contains(c, row, col)) {
        return;
    }
    // A batch's loads are all in flight together.
    constexpr int BATCH = 16 / WIDTH;
    float sums[WIDTH] = {};
    for (int part = first; part <= last; part += BATCH) {
        Run runs[BATCH] = {};
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            if (part + i <= last) {
                runs[i] = *reinterpret_cast<const Run *>(part_data(work, part + i) + offset);
            }
        }
#pragma unroll
        for (int j = 0; j < WIDTH; j++) {
            float batch_sum = 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                batch_sum += runs[i].values[j];
            }
            sums[j] += batch_sum;
        }
    }
    if (takes_wide_writes<WIDTH>(c, col + WIDTH)) {
        write_run<WIDTH, true>(c, row, col, sums);
    } else {
        write_run<WIDTH, false>(c, row, col, sums);
    }
}
