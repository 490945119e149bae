// Many problems in one launch
//
// A small problem cannot fill the GPU, and a launch for each leaves it idle in between. Here the
// blocks stay, and walk the tiles of a whole list of problems with the main loop of stage 13. A
// scheduler tells each block its next tile.
//
// SCHEDULER is 0 for the device's and 1 for the host's, both in schedulers.cuh. SORT puts the
// problems in descending order of K, so that the blocks' shares are more even.
//
// gemmlab: planner grouped
// gemmlab: param TILE 0 in 0 1 2 3 5
// gemmlab: param SCHEDULER 0 in 0 1
// gemmlab: param SORT 1 in 0 1
#include "13_real_shapes.cu"
#include "schedulers.cuh"

__device__ __forceinline__ float *matrix_of(const GroupWork &work, uint64_t first, int64_t step,
                                            unsigned problem)
{
    const uint64_t at = work.is_indirect ? reinterpret_cast<const uint64_t *>(first)[problem]
                                         : first + sizeof(float) * step * problem;
    return reinterpret_cast<float *>(at);
}

// The visit's problem and tile, as stage 13 takes them.
template <int BM, int BN, int BK>
__device__ __forceinline__ Segment look_up(const GroupWork &group, Visit visit, Work &work)
{
    const Batch batch = group.batches[visit.batch];
    const bool swaps = group.is_transposed;
    const int rows = swaps ? batch.n : batch.m;
    const int cols = swaps ? batch.m : batch.n;
    const Schedule tiles = {BM, BN, int(tiles_along<BM>(rows)), int(tiles_along<BN>(cols))};
    const unsigned each = tiles.tiles_down * tiles.tiles_across;
    const unsigned problem = visit.tile / each;
    const float *a = matrix_of(group, batch.a, group.step_a, problem);
    const float *b = matrix_of(group, batch.b, group.step_b, problem);
    float *c = matrix_of(group, batch.c, group.step_c, problem);
    work.a = {swaps ? b : a, rows, swaps ? batch.ldb : batch.lda};
    work.b = {swaps ? a : b, cols, swaps ? batch.lda : batch.ldb};
    work.c = {c, rows, cols, batch.ldc, 1, batch.alpha, batch.beta};
    work.k = batch.k;
    return {tile_corner(tiles, visit.tile % each), 0, int(tiles_along<BK>(batch.k)), -1};
}

// The host cannot tell: the pointers are in device memory.
template <bool K_MAJOR> __device__ __forceinline__ bool is_aligned(const Input &input)
{
    return K_MAJOR || (uintptr_t(input.data) / sizeof(float) | input.stride | input.lines) % 4 == 0;
}

template <typename Tile, bool A_K_MAJOR, bool B_K_MAJOR> struct Job {
    const Work &work;
    const Segment &segment;
    const Result &parked_c;

    template <bool ALIGNED> __device__ __forceinline__ void compute() const
    {
        Tile thread;
        thread.template multiply<A_K_MAJOR, B_K_MAJOR, ALIGNED>(work, segment);
        const Result c = parked_c;
        thread.write_sums(c);
    }
};

template <int BM, int BN, int BK, int TM, int TN, int SLICES, int STAGES, int RESIDENT,
          bool A_K_MAJOR, bool B_K_MAJOR, int PREFETCH>
__global__ void __launch_bounds__(BM / TM * (BN / TN) * SLICES, RESIDENT)
    grouped(const __grid_constant__ GroupWork group)
{
    using Tile = Thread<BM, BN, BK, TM, TN, SLICES, STAGES>;
    Scheduler<BM, BN, Tile::THREADS, PREFETCH> scheduler;
    // The main loop has no registers to spare for what is needed only after it.
    __shared__ decltype(scheduler) parked_scheduler;
    __shared__ Result parked_c;
    scheduler.start();
    wait_for_last_launch();
#pragma unroll 1
    for (Visit visit; (visit = scheduler.next(group)).batch != GROUP_NO_BATCH;) {
        Work work;
        const Segment segment = look_up<BM, BN, BK>(group, visit, work);
        if (threadIdx.x == 0) {
            parked_scheduler = scheduler;
            parked_c = segment_result(work, segment);
        }
        const Job<Tile, A_K_MAJOR, B_K_MAJOR> job = {work, segment, parked_c};
        const bool is_wide = is_aligned<A_K_MAJOR>(work.a) && is_aligned<B_K_MAJOR>(work.b);
        is_wide ? job.template compute<true>() : job.template compute<false>();
        scheduler = parked_scheduler;
        __syncthreads(); // everyone has it back before the next is parked
    }
}
