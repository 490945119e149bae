#include "planning/stage.h"

bool stage_ignores_alignment(const Planner *planner, bool is_k_major)
{
    return planner->copies == COPIES_PREPARED ||
           (planner->copies == COPIES_TURN_K_MAJOR && is_k_major);
}

static bool has_whole_runs(const Work *work, const Input *input)
{
    const int64_t step = input == &work->a ? work->stack.step_a : work->stack.step_b;
    return (uintptr_t)input->data % 16 == 0 && input->stride % 4 == 0 &&
           (input->is_k_major ? work->k : input->lines) % 4 == 0 &&
           (work->stack.further == 0 || step % 4 == 0);
}

static bool allows_wide_copies(const Planner *planner, const Work *work, const Input *input)
{
    return stage_ignores_alignment(planner, input->is_k_major) || has_whole_runs(work, input);
}

bool stage_is_aligned(const Planner *planner, const Work *work)
{
    return (planner->copies == COPIES_NONE || allows_wide_copies(planner, work, &work->a)) &&
           allows_wide_copies(planner, work, &work->b);
}

bool stage_copies_narrowly(const Planner *planner, const Work *work, const Input *input)
{
    if (planner->splits_a_itself) {
        return input == &work->a && !has_whole_runs(work, input);
    }
    return (planner->copies == COPIES_TURN_K_MAJOR && input->is_k_major) ||
           (planner->copies != COPIES_NONE && !stage_is_aligned(planner, work));
}
