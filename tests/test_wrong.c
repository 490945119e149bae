// Kernels that are wrong on purpose: none gets a speed, and each gets its cause.
#include "tests/support.h"

#define WRONG(name) ("tests/wrong/" name ".cu")
#define TO(folder) "--sizes", "none", "--out", support_path(folder)

// Whole checks take too long under the sanitizers.
static void use_the_real_program(void)
{
    support_program = "build/gemmlab";
}

static const char *edited(const char *path, const char *from, const char *to)
{
    const char *source = support_read(path);
    const char *at = strstr(source, from);
    assert_non_null(at);
    return support_write("k.cu",
                         FORMAT("%.*s%s%s", (int)(at - source), source, to, at + strlen(from)));
}

TEST(a_kernel_that_is_wrong_only_at_the_asked_problem_gets_no_speed)
{
    static const char *const CASES[][2] = {{WRONG("stops_at_k_2048"), "4096x4096x4096"},
                                           {WRONG("grid_swapped"), "1024x256x256"},
                                           {WRONG("grid_swapped"), "8192x2048x2048"},
                                           {WRONG("negated_under_rule"), "32x32x1024"},
                                           {WRONG("negated_under_rule"), "4096x4096x4096"},
                                           {WRONG("counter_not_reset"), "64x64x64"}};
    use_the_real_program();
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const ProcessResult *run =
            GEMMLAB("profile", CASES[i][0], "--shape", CASES[i][1], TO("out"), "--json");
        const json_t *result = support_first_result(assert_status(run, 1));
        assert_false(field_has(result, "gflops") || field_has(result, "predicted_gflops"));
    }
}

TEST(a_right_kernel_is_sampled_at_the_asked_problem_and_the_page_says_so)
{
    use_the_real_program();
    const char *path = edited(WRONG("negated_under_rule"), "s -= ", "s += ");
    assert_status(GEMMLAB("profile", path, "--shape", "2048x2048x2048", TO("out")), 0);
    const char *page = RUN("sh", "-c", "cat \"$0\"/k-*.md", support_path("out"))->output;
    assert_contains(page, "Checked at the full shape");
    assert_contains(page, "of its 16384 blocks");
}

TEST(a_block_past_the_limit_of_a_check_is_not_sampled)
{
    use_the_real_program();
    const char *path = edited("tests/styles/persistent.cu", "grid BLOCKS", "grid 1");
    const char *errors =
        assert_status(GEMMLAB("profile", path, "--shape", "2048x2048x2048", TO("out")), 0)->errors;
    assert_contains(errors, "each of its blocks does over 2^32 multiply-adds");
    assert_contains(errors, "are right, at 256x256x2048");
}

TEST(an_analysis_counts_the_missing_multiply_adds)
{
    const ProcessResult *run =
        GEMMLAB("analyze", WRONG("stops_at_k_2048"), "--shape", "32x32x4096", "--gpu", "h100");
    assert_contains(assert_status(run, 0)->output, "50% of the M x N x K multiply-adds");
}

TEST(a_wrong_candidate_cannot_win_a_search)
{
    use_the_real_program();
    const json_t *output = support_json(assert_status(
        GEMMLAB("tune", edited(WRONG("wrong_winner"), "//", FORMAT("// %s\n//", support_path(""))),
                "--shape", "64x64x1024", "--out", support_path("out"), "--json"),
        0));
    assert_near(field_number(output, "winner.parameters.STEPS"), 64, 0);
    assert_near(field_number(output, "faults.wrong"), 1, 0);
}

TEST(a_candidate_past_the_static_limit_is_dropped_alone)
{
    use_the_real_program();
    const char *path =
        edited(WRONG("static_shared_over_48k"), "//", FORMAT("// %s\n//", support_path("")));
    const json_t *output = support_json(assert_status(
        GEMMLAB("tune", path, "--shape", "32x32x64", "--out", support_path("out"), "--json"), 0));
    assert_near(field_number(output, "faults.uncompiled"), 1, 0);
    assert_true(field_number(output, "winner.parameters.BK") < 2048);
}

TEST(a_wrong_result_gets_its_likely_cause)
{
    static const char *const CASES[][3] = {
        {WRONG("column_major"), "20x24x10", "give --layout ccc"},
        {WRONG("grid_swapped"), "32x64x4", "x and y are probably swapped"},
        {WRONG("grid_swapped"), "32x64x4", "................oooooooooooooooo"},
        {WRONG("stops_at_k_2048"), "4x4x2100", "only the first 2048 of the 2100 values of k"},
        {WRONG("three_tf32_one_accumulator"), "32x32x256", "Tensor cores cut each sum off"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const ProcessResult *run = GEMMLAB("check", CASES[i][0], "--shape", CASES[i][1]);
        assert_contains(assert_status(run, 1)->output, CASES[i][2]);
    }
    const ProcessResult *run = GEMMLAB("check", WRONG("ignores_alpha_beta"), "--shape", "20x24x10",
                                       "--alpha", "2", "--beta", "3");
    assert_contains(assert_status(run, 1)->output, "It ignores alpha.");
    assert_contains(run->output, "It ignores beta");
    assert_status(GEMMLAB("check", WRONG("column_major"), "--shape", "20x24x10", "--layout", "ccc"),
                  0);
}

TEST(pointers_of_another_type_are_refused)
{
    assert_fails(GEMMLAB("check", WRONG("double_pointers")), 2, "its matrices are of double");
}

TEST(a_check_says_where_a_kernel_is_right)
{
    use_the_real_program();
    const json_t *result =
        support_first_result(assert_status(GEMMLAB("check", WRONG("odd_tile_count"), "--json"), 1));
    assert_string_equal(field_text(result, "domain.summary"),
                        "is right when M and N are multiples of 128 and K of 32");
    const ProcessResult *held = GEMMLAB("check", WRONG("odd_tile_count"), "--require",
                                        field_text(result, "domain.require"));
    assert_contains(assert_status(held, 0)->output, "refused 1x1x1 and 12 more");
    assert_contains(assert_status(GEMMLAB("check", WRONG("ignores_alpha_beta")), 1)->output,
                    "It takes any shape; needs alpha = 1; needs beta = 0.");
}

TEST(a_limit_may_be_a_power_of_two_or_a_shortest_k)
{
    use_the_real_program();
    const char *path = WRONG("powers_and_pipeline");
    const json_t *result = support_first_result(assert_status(GEMMLAB("check", path, "--json"), 1));
    assert_string_equal(
        field_text(result, "domain.summary"),
        "is right when K is a multiple of 16, and N is a power of two, and K is at least 48");
    assert_status(GEMMLAB("check", path, "--require", field_text(result, "domain.require")), 0);
}

TEST(rules_with_large_units_still_get_several_problems)
{
    use_the_real_program();
    const char *output =
        assert_status(GEMMLAB("check",
                              support_write("k.cu", support_read("kernels/11_double_buffer.cu")),
                              "--require", "M % 256 == 0 && N % 256 == 0 && K % 256 == 0"),
                      0)
            ->output;
    assert_contains(output, "right   256x768x1280, alpha -1.5, beta 3");
    assert_contains(output, "right   1280x256x768");
}

TEST(a_fault_that_only_a_square_hides_is_named)
{
    use_the_real_program();
    const char *path = edited(WRONG("odd_tile_count"), "N / 16, M / 16", "M / 16, N / 16");
    const char *output = assert_status(GEMMLAB("check", path), 1)->output;
    assert_contains(output, "two sides are probably confused");
    assert_lacks(output, "--require");
}

TEST(a_fault_is_not_passed_off_as_a_limit)
{
    static const char *const PATHS[] = {WRONG("grid_swapped"), WRONG("stops_at_k_2048")};
    use_the_real_program();
    for (size_t i = 0; i < COUNT(PATHS); i++) {
        assert_lacks(assert_status(GEMMLAB("check", PATHS[i]), 1)->output, "--require");
    }
}

TEST(a_kernel_that_has_become_wrong_is_a_regression)
{
    use_the_real_program();
    const char *path = edited(WRONG("negated_under_rule"), "s -= ", "s += ");
    assert_status(GEMMLAB("profile", "1", path, "--shape", "32x32x512", TO("a")), 0);
    edited(WRONG("negated_under_rule"), "s -= ", "s -= ");
    assert_status(GEMMLAB("profile", "1", path, "--shape", "32x32x512", TO("b")), 1);
    assert_contains(
        assert_status(GEMMLAB("compare", support_path("a"), support_path("b")), 1)->output,
        "now wrong");
}

TEST(a_long_check_shows_its_progress)
{
    use_the_real_program();
    // The broken pipe ends it after the first such line.
    const ProcessResult *run =
        RUN("sh", "-c", "\"$0\" check 11 --on cpu --shape 8388609x1x1 2>&1 | grep -m1 blocks",
            support_program);
    assert_contains(run->output, " of 65537 blocks have run on the CPU");
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        LONG(a_kernel_that_is_wrong_only_at_the_asked_problem_gets_no_speed),
        LONG(a_right_kernel_is_sampled_at_the_asked_problem_and_the_page_says_so),
        LONG(a_block_past_the_limit_of_a_check_is_not_sampled),
        CASE(an_analysis_counts_the_missing_multiply_adds),
        LONG(a_wrong_candidate_cannot_win_a_search),
        LONG(a_candidate_past_the_static_limit_is_dropped_alone),
        LONG(a_wrong_result_gets_its_likely_cause),
        CASE(pointers_of_another_type_are_refused),
        LONG(a_check_says_where_a_kernel_is_right),
        LONG(a_limit_may_be_a_power_of_two_or_a_shortest_k),
        LONG(rules_with_large_units_still_get_several_problems),
        LONG(a_fault_that_only_a_square_hides_is_named),
        LONG(a_fault_is_not_passed_off_as_a_limit),
        LONG(a_kernel_that_has_become_wrong_is_a_regression),
        LONG(a_long_check_shows_its_progress),
    };
    return RUN_CASES(cases);
}
