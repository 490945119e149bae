// The part of plan.h that libgemmlab leaves out: it has neither a Gemm nor JSON.
#include "planning/plan.h"

Work plan_call(const Gemm *gemm)
{
    const Layout *layout = &gemm->layout;
    float *start = (float *)(256 + (size_t)layout->offset * sizeof(float));
    return (Work){
        .a = {start, (int)gemm->m, (int)gemm_stride(gemm, MATRIX_A), !layout->transa},
        .b = {start, (int)gemm->n, (int)gemm_stride(gemm, MATRIX_B), layout->transb},
        .c = {start, (int)gemm->m, (int)gemm->n, (int)gemm_stride(gemm, MATRIX_C), 1, gemm->alpha,
              gemm->beta},
        .k = (int)gemm->k,
    };
}

json_t *plan_to_json(const Plan *plan)
{
    if (!plan->takes_work) {
        return NULL;
    }
    const Schedule *schedule = &plan->work.schedule;
    const int tiles = schedule->tiles_down * schedule->tiles_across;
    json_t *launches = json_array();
    for (int i = 0; i < plan->step_count; i++) {
        json_array_append_new(launches, json_string(plan->steps[i].entry));
    }
    return json_pack("{s:o, s:i, s:i, s:b, s:i, s:i, s:i, s:I}", "launches", launches, "tile_rows",
                     schedule->tile_rows, "tile_cols", schedule->tile_cols, "swapped",
                     plan->is_swapped, "tiles", tiles, "split_tiles", tiles - schedule->whole_tiles,
                     "shares", schedule->jobs - schedule->whole_tiles, "workspace_bytes",
                     (json_int_t)plan->workspace_bytes);
}
