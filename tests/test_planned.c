// Stages 13 to 15 and 17: their plans, and their results on the CPU executor and on a GPU.
#include "capture/planned.h"
#include "compile/kernel.h"
#include "planning/planner.h"
#include "tests/support.h"

static const char *const HONEST_FILLS[] = {"uniform", "positive", "normal", "lognormal", "scaled"};

static Gpu gpu_named(const char *name)
{
    Gpu gpu;
    Error error;
    assert_ok(gpu_by_name(name, &gpu, &error), error);
    return gpu;
}

static void note_entry(const char *entry, void *entries)
{
    json_object_set_new(entries, entry, json_true());
}

static int64_t random_side(unsigned short seed[3], int most_bits)
{
    return (int64_t)exp2(erand48(seed) * most_bits);
}

// libgemmlab holds only the listed kernels, and has no compiler to make another.
TEST(every_problem_has_a_plan_of_listed_kernels_within_the_gpus_limits)
{
    unsigned short seed[3] = {1, 2, 3};
    for (const Planner *const *planner = PLANNERS; *planner != &PLANNER_GROUPED; planner++) {
        json_t *entries = support_keep_json(json_object());
        planners_list_entries(*planner, note_entry, entries);
        for (int i = 0; i < 3000; i++) {
            const Gpu gpu = gpu_named((*planner)->is_guarded || i % 2 == 0 ? "h100"
                                      : (*planner)->stage == 14            ? "rtx3090"
                                                                           : "t4");
            Gemm gemm =
                GEMM(random_side(seed, 17), random_side(seed, 17), random_side(seed, 19), 1, 0);
            gemm.layout = (Layout){i & 2, i & 4, i / 8 % 5, i / 40 % 2, false};
            Work call = plan_call(&gemm);
            call.stack.further =
                (*planner)->takes_stacks && i % 4 == 0 ? (int)random_side(seed, 6) : 0;
            PlanOptions options = PLAN_OPTIONS_NONE;
            options.most_workspace_bytes = (*planner)->stage == 13 && i % 3 == 0 ? 0 : INT64_MAX;
            Plan plan;
            assert_true(planner_choose(*planner, &call, &gpu, options, &plan));
            assert_true(plan.workspace_bytes <= options.most_workspace_bytes);
            for (const PlanStep *step = plan.steps; step < plan.steps + plan.step_count; step++) {
                assert_non_null(json_object_get(entries, step->entry));
                assert_true(launch_blocks(&step->launch) > 0 && step->launch.grid[0] <= INT32_MAX);
                assert_true(step->launch.grid[1] <= UINT16_MAX);
                assert_true(step->launch.block[0] <= GPU_MAX_BLOCK_THREADS);
                assert_true(step->launch.dynamic_shared_bytes <= gpu.block_shared_bytes);
            }
        }
    }
}

// UBSan sees any overflow on the way.
TEST(a_batch_with_too_many_tiles_has_no_plan)
{
    const Gpu gpu = gpu_named("h100");
    for (const Planner *const *planner = PLANNERS; *planner != &PLANNER_GROUPED; planner++) {
        for (int bits = 0; bits < 8 && (*planner)->takes_stacks; bits++) {
            const int64_t sides[] = {1, 1 << 30};
            const Gemm gemm = GEMM(sides[bits & 1], sides[bits >> 1 & 1], sides[bits >> 2], 1, 0);
            Work call = plan_call(&gemm);
            call.stack.further = INT32_MAX - 1;
            Plan plan;
            assert_false(planner_choose(*planner, &call, &gpu, PLAN_OPTIONS_NONE, &plan));
        }
    }
}

static Plan plan_on_h100(const Planner *planner, Gemm gemm)
{
    const Gpu gpu = gpu_named("h100");
    const Work call = plan_call(&gemm);
    Plan plan;
    assert_true(planner_choose(planner, &call, &gpu, PLAN_OPTIONS_NONE, &plan));
    return plan;
}

static Plan strict_plan(int64_t m, int64_t n, int64_t k)
{
    return plan_on_h100(&PLANNER_REAL_SHAPES, GEMM(m, n, k, 1, 0));
}

TEST(the_plan_follows_the_shape)
{
    assert_int_equal(strict_plan(8192, 8192, 8192).work.schedule.tile_cols, 256);
    assert_true(strict_plan(2, 8192, 8192).work.schedule.tile_rows <= 16);
    assert_contains(strict_plan(3, 8192, 8192).steps[0].entry, "few_rows");
    assert_contains(strict_plan(1, 8192, 8192).steps[0].entry, "few_rows");
    assert_contains(strict_plan(8192, 1, 8192).steps[0].entry, "few_rows");
    assert_true(strict_plan(8192, 1, 8192).is_swapped);
    assert_true(strict_plan(1, 116, 32768).work.schedule.jobs >= 64);
    assert_true(strict_plan(128, 128, 1 << 20).work.schedule.jobs >= 128);
}

TEST(the_tile_parameter_reaches_every_tile)
{
    for (const Planner *const *planner = PLANNERS; *planner != &PLANNER_GROUPED; planner++) {
        AUTO(kernel_close) Kernel kernel = {0};
        Error error;
        assert_ok(kernel_open(FORMAT("%d", (*planner)->stage), &kernel, &error), error);
        const char *values = "0";
        const Planner *rows = (*planner)->few_rows;
        const int count = (*planner)->tile_count + (rows != NULL ? rows->tile_count : 0);
        for (int tile = 1; tile <= count; tile++) {
            values = FORMAT("%s %d", values, tile);
        }
        assert_contains(kernel.file->source, FORMAT("TILE 0 in %s\n", values));
    }
}

// Ragged on all sides. The first allows 16-byte copies, and the second is computed transposed.
static void check_every_tile(const Planner *planner, const char *back_end, int layouts)
{
    static const char *const TRANSPOSES[] = {"NN", "NT", "TN", "TT"};
    const char *stage = FORMAT("%d", planner->stage);
    for (int tile = 1; tile <= planner->tile_count; tile++) {
        for (int i = tile; i < tile + layouts; i++) {
            assert_status(RUN("build/gemmlab", "check", stage, "--on", back_end, "--set",
                              FORMAT("TILE=%d,SPLITS=3", tile), "--shape", "132x260x300", "--beta",
                              "2", "--trans", TRANSPOSES[i % 4]),
                          0);
            assert_status(RUN("build/gemmlab", "check", stage, "--on", back_end, "--set",
                              FORMAT("TILE=%d,SPLITS=-1", tile), "--shape", "131x37x555", "--pad",
                              "3", "--trans", TRANSPOSES[(i + 1) % 4]),
                          0);
        }
        // The guard rejects these whole. Stage 17 computes the flat C as its transpose.
        for (int i = 0; planner->is_guarded && i < 2; i++) {
            assert_status(RUN("build/gemmlab", "check", stage, "--on", back_end, "--set",
                              FORMAT("TILE=%d", tile), "--shape",
                              i == 0 ? "132x140x100" : "30x300x100", "--fill", "lopsided", "--beta",
                              "2"),
                          0);
        }
    }
}

TEST(every_tile_is_right_on_the_cpu)
{
    support_hide_gpu();
    check_every_tile(&PLANNER_REAL_SHAPES, "cpu", 1);
    check_every_tile(&PLANNER_TF32_SPLIT, "cpu", 2);
    check_every_tile(&PLANNER_FP16_SPLIT, "cpu", 1);
    check_every_tile(&PLANNER_REGISTER_SPLIT, "cpu", 1);
}

// More than a tile along N and K, with B in either order. The flat C allows 16-byte reads and has
// two tiles of rows; the narrow one is padded, and is computed transposed.
static void check_every_row_tile(const char *back_end)
{
    const Planner *rows = PLANNER_REAL_SHAPES.few_rows;
    for (int at = 0; at < 4 * rows->tile_count; at++) {
        const int is_narrow = at % 2, is_k_major = at / 2 % 2, index = at / 4;
        const Tile *tile = &rows[is_k_major].tiles[index];
        const int lines = tile->cols + 24 - tile->cols % 4, k = 2 * tile->depth + 4;
        const char *shape = is_narrow ? FORMAT("%dx%dx%d", lines + 1, tile->rows, k + 1)
                                      : FORMAT("%dx%dx%d", tile->rows + 1, lines, k);
        const char *transposes = is_narrow ? FORMAT("%c%c", "TN"[is_k_major], "NT"[index % 2])
                                           : FORMAT("%c%c", "NT"[index % 2], "NT"[is_k_major]);
        static const int SPLITS[] = {1, 2, PLANNER_STREAM_K};
        for (const int *splits = SPLITS; splits < SPLITS + COUNT(SPLITS); splits++) {
            const int number = PLANNER_REAL_SHAPES.tile_count + 1 + index;
            assert_status(RUN("build/gemmlab", "check", "13", "--on", back_end, "--shape", shape,
                              "--trans", transposes, "--pad", is_narrow ? "1" : "0", "--beta", "2",
                              "--set", FORMAT("TILE=%d,SPLITS=%d", number, *splits)),
                          0);
        }
    }
}

TEST(every_tile_for_a_few_rows_is_right_on_the_cpu)
{
    support_hide_gpu();
    check_every_row_tile("cpu");
}

TEST(every_tile_for_a_few_rows_is_right_on_a_gpu)
{
    support_need_gpu();
    check_every_row_tile("gpu");
}

TEST(stage_14_is_as_accurate_as_fp32_on_the_cpu)
{
    support_hide_gpu();
    for (size_t i = 0; i < COUNT(HONEST_FILLS); i++) {
        const json_t *result = support_first_result(
            assert_status(GEMMLAB("check", "14", "--on", "cpu", "--shape", "32x64x1024", "--set",
                                  "SPLITS=1", "--fill", HONEST_FILLS[i], "--json"),
                          0));
        assert_near(field_number(json_array_get(field_get(result, "problems"), 0), "error"), 0,
                    4e-7);
    }
    assert_status(
        GEMMLAB("check", "13", "14", "--on", "cpu", "--shape", "96x96x20", "--fill", "special"), 0);
    assert_status(
        GEMMLAB("check", "13", "14", "--on", "cpu", "--shape", "32x64x256", "--fill", "lopsided"),
        0);
}

// Its worst elements are single products, and few of them come near the worst.
TEST(no_single_product_of_stage_14_nears_the_checks_limit)
{
    support_hide_gpu();
    const json_t *result = support_first_result(
        assert_status(RUN("build/gemmlab", "profile", "14", "--shape", "511x511x1", "--sizes",
                          "none", "--out", support_path("out"), "--json"),
                      0));
    assert_true(field_has(result, "predicted"));
    assert_near(
        field_number(support_read_json(support_path("out/records/14_tf32_split-511x511x1.json")),
                     "check.worst_element"),
        0, 0.55);
}

TEST(the_tensor_stages_split_a_long_sum_where_c_is_small)
{
    for (const Planner *const *planner = &PLANNERS[1]; *planner != &PLANNER_REGISTER_SPLIT;
         planner++) {
        const Plan plan = plan_on_h100(*planner, GEMM(2048, 2049, 4093, 1, 0));
        assert_int_equal(plan.work.schedule.whole_tiles, 0);
        assert_true(2 * plan.work.schedule.share <= plan.work.schedule.steps);
    }
}

TEST(stage_15_is_analyzed_for_hopper_alone)
{
    support_hide_gpu();
    const char *output = assert_status(GEMMLAB("analyze", "15", "--gpu", "h100", "--shape",
                                               "256x256x1024", "--set", "SPLITS=1"),
                                       0)
                             ->output;
    assert_contains(output, "HGMMA");
    assert_lacks(output, "recompute_tile"); // the guard has nothing to repeat
    assert_contains(output, "FP32-accurate, tensor cores");
    assert_fails(GEMMLAB("analyze", "15", "--gpu", "b200"), 3, "needs sm_90 for wgmma");
}

static void need_hopper(void)
{
    support_need_gpu();
    if (GEMMLAB("check", "15", "--shape", "1x1x1")->exit_status == 3) {
        print_message("# needs: an sm_90 GPU\n");
        skip();
    }
}

TEST(every_tile_of_the_fp16_stages_is_right_on_a_gpu)
{
    need_hopper();
    check_every_tile(&PLANNER_FP16_SPLIT, "gpu", 1);
    check_every_tile(&PLANNER_REGISTER_SPLIT, "gpu", 2);
    assert_status(
        GEMMLAB("check", "13", "14", "15", "17", "--shape", "1024x1024x64", "--fill", "special"),
        0);
}

// Release 0.1's stage 15 has no guard, and shows that the inputs need one.
TEST(the_guard_makes_the_fp16_stages_right_on_a_wide_range_on_a_gpu)
{
    need_hopper();
    static const char UNGUARDED[] = "tests/data/release_0.1/15_fp16_split.cu";
    assert_status(GEMMLAB("check", "15", "17", "--shape", "256x256x256", "--fill", "lopsided"), 0);
    assert_status(GEMMLAB("check", UNGUARDED, "--shape", "256x256x256", "--fill", "lopsided"), 1);
    assert_status(GEMMLAB("check", UNGUARDED, "--shape", "300x500x9000", "--fill", "scaled"), 0);
}

// Lines of one warp, of several and of the largest block, with and without 16-byte loads.
static void check_split_by_lines(const char *back_end)
{
    static const char *const PROBLEMS[][2] = {{"70x40x516", "scaled"},
                                              {"70x40x1101", "lopsided"},
                                              {"70x40x600", "special"},
                                              {"3x2x32768", "uniform"}};
    for (size_t i = 0; i < COUNT(PROBLEMS); i++) {
        assert_status(RUN("build/gemmlab", "check", "15", "17", "--on", back_end, "--trans", "NT",
                          "--shape", PROBLEMS[i][0], "--fill", PROBLEMS[i][1]),
                      0);
    }
}

TEST(inputs_split_by_lines_are_right_on_the_cpu)
{
    support_hide_gpu();
    check_split_by_lines("cpu");
}

TEST(inputs_split_by_lines_are_right_on_a_gpu)
{
    need_hopper();
    check_split_by_lines("gpu");
}

static const char *splitting_kernel(int64_t k, bool transb)
{
    Gemm gemm = GEMM(70, 40, k, 1, 0);
    gemm.layout.transb = transb;
    const Plan plan = plan_on_h100(&PLANNER_FP16_SPLIT, gemm);
    return FORMAT("%s", plan.steps[0].entry);
}

TEST(a_block_splits_a_line_if_it_can_read_and_hold_it)
{
    assert_contains(splitting_kernel(516, true), "split_line_fp16");
    assert_contains(splitting_kernel(32768, true), "split_line_fp16");
    assert_contains(splitting_kernel(32769, true), "split_fp16");
    assert_contains(splitting_kernel(516, false), "split_fp16");
}

TEST(a_copy_of_stage_15_gets_no_tile_that_it_does_not_list)
{
    static const Settings NO_SETTINGS;
    const Gpu gpu = gpu_named("h100");
    for (int is_copy = 0; is_copy < 2; is_copy++) {
        AUTO(kernel_close) Kernel kernel = {0};
        Error error;
        Plan plan;
        assert_ok(kernel_open(is_copy ? "tests/data/release_0.1/15_fp16_split.cu" : "15", &kernel,
                              &error),
                  error);
        assert_ok(configuration_make(kernel.file, &NO_SETTINGS, &kernel.configuration, &error),
                  error);
        assert_ok(planned_choose(&kernel, &GEMM(1024, 1024, 1024, 1, 0), &gpu, &plan, &error),
                  error);
        assert_int_equal(plan.work.schedule.tile_cols, is_copy ? 128 : 64);
    }
}

TEST(stage_17_prepares_only_the_smaller_input)
{
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        const Plan plan =
            plan_on_h100(&PLANNER_REGISTER_SPLIT,
                         GEMM(is_wide ? 128 : 16384, is_wide ? 16384 : 128, 4096, 1, 0));
        assert_int_equal(plan.is_swapped, is_wide);
        assert_int_equal(plan.work.prepared_a.padded_lines, 0);
        assert_int_equal(plan.work.prepared_b.padded_lines, 128);
    }
}

TEST(the_tensor_stages_have_no_more_error_than_cublas_on_a_gpu)
{
    need_hopper();
    const char *shapes = support_write("s.csv", "m,n,k\n1024,1024,1024\n1024,1024,32768\n"
                                                "2048,2049,4093\n300,300,300\n16,1024,4096\n"
                                                "256,256,65536\n1,512,100000\n1500,1024,2816\n");
    for (size_t fill = 0; fill < COUNT(HONEST_FILLS); fill++) {
        const json_t *results =
            field_get(support_json(assert_status(GEMMLAB("bench", "14", "15", "--shapes", shapes,
                                                         "--fill", HONEST_FILLS[fill],
                                                         "--time-limit", "0.01", "--json"),
                                                 0)),
                      "results");
        assert_int_equal(json_array_size(results), 2 * 8);
        for (size_t i = 0; i < json_array_size(results); i++) {
            const json_t *result = json_array_get(results, i);
            const double of_cublas = field_number(result, "cublas_error");
            assert_near(field_number(result, "error"), 0,
                        field_number(result, "m") >= 1024 ? of_cublas : fmax(2 * of_cublas, 4e-7));
        }
    }
}

TEST(split_sums_repeat_bit_for_bit_on_a_gpu)
{
    need_hopper();
    const char *outputs[2];
    for (size_t i = 0; i < COUNT(outputs); i++) {
        outputs[i] = assert_status(GEMMLAB("check", "13", "14", "15", "17", "--shape",
                                           "300x500x20000", "--set", "SPLITS=-1", "--json"),
                                   0)
                         ->output;
    }
    assert_contains(outputs[0], "fingerprint");
    assert_string_equal(outputs[0], outputs[1]);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(every_problem_has_a_plan_of_listed_kernels_within_the_gpus_limits),
        CASE(a_batch_with_too_many_tiles_has_no_plan),
        CASE(the_plan_follows_the_shape),
        CASE(the_tile_parameter_reaches_every_tile),
        LONG(every_tile_is_right_on_the_cpu),
        LONG(every_tile_for_a_few_rows_is_right_on_the_cpu),
        LONG(every_tile_for_a_few_rows_is_right_on_a_gpu),
        LONG(stage_14_is_as_accurate_as_fp32_on_the_cpu),
        CASE(no_single_product_of_stage_14_nears_the_checks_limit),
        CASE(the_tensor_stages_split_a_long_sum_where_c_is_small),
        LONG(stage_15_is_analyzed_for_hopper_alone),
        LONG(every_tile_of_the_fp16_stages_is_right_on_a_gpu),
        LONG(the_guard_makes_the_fp16_stages_right_on_a_wide_range_on_a_gpu),
        LONG(inputs_split_by_lines_are_right_on_the_cpu),
        LONG(inputs_split_by_lines_are_right_on_a_gpu),
        CASE(a_block_splits_a_line_if_it_can_read_and_hold_it),
        CASE(a_copy_of_stage_15_gets_no_tile_that_it_does_not_list),
        CASE(stage_17_prepares_only_the_smaller_input),
        LONG(the_tensor_stages_have_no_more_error_than_cublas_on_a_gpu),
        CASE(split_sums_repeat_bit_for_bit_on_a_gpu),
    };
    return RUN_CASES(cases);
}
