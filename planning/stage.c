#include "planning/stage.h"

bool stage_ignores_alignment(const Planner *planner, bool is_k_major)
{
    return planner->copies == COPIES_PREPARED ||
           (planner->copies == COPIES_TURN_K_MAJOR && is_k_major);
}

static bool has_whole_runs(const Input *input, int k)
{
    return (uintptr_t)input->data % 16 == 0 && input->stride % 4 == 0 &&
           (input->is_k_major ? k : input->lines) % 4 == 0;
}

static bool allows_wide_copies(const Planner *planner, const Input *input, int k)
{
    return stage_ignores_alignment(planner, input->is_k_major) || has_whole_runs(input, k);
}

bool stage_is_aligned(const Planner *planner, const Work *work)
{
    return (planner->copies == COPIES_NONE || allows_wide_copies(planner, &work->a, work->k)) &&
           allows_wide_copies(planner, &work->b, work->k);
}

bool stage_copies_narrowly(const Planner *planner, const Work *work, const Input *input)
{
    if (planner->splits_a_itself) {
        return input == &work->a && !has_whole_runs(input, work->k);
    }
    return (planner->copies == COPIES_TURN_K_MAJOR && input->is_k_major) ||
           (planner->copies != COPIES_NONE && !stage_is_aligned(planner, work));
}
