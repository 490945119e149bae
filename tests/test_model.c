// The time model and the advice, against the times that calibration/shipped.csv has from a GPU.
#include "tests/support.h"

static const char TIMES[] = "calibration/shipped.csv";

// The corpus's first lines, and the rows that this extended regular expression matches.
static const char *some_times(const char *pattern)
{
    return support_write(
        "times.csv",
        assert_status(RUN("sed", "-nE", FORMAT("1,2p; 3,${/%s/p}", pattern), TIMES), 0)->output);
}

static const json_t *group_of(const json_t *accuracy, const char *part, const char *kernels)
{
    const json_t *groups = json_object_get(accuracy, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        if (text_equal(field_text(group, "part"), part) &&
            text_equal(field_text(group, "kernels"), kernels)) {
            return group;
        }
    }
    fail_msg("there is no group of %s kernels in the part %s", kernels, part);
    return NULL;
}

static double shipped(const char *name)
{
    const char *line = strstr(support_read("calibration/shipped.txt"), FORMAT("\n%s ", name));
    assert_non_null(line);
    return strtod(line + strlen(name) + 1, NULL);
}

// A plan that is left to the planner changes with the fit, and then no longer matches its time.
TEST(every_plan_of_the_corpus_names_its_tile_and_split)
{
    const char *plans = support_read(some_times("^planner,"));
    assert_contains(plans, "planner,13,");
    assert_string_equal(support_read(some_times("^planner,[0-9]+,TILE=[1-9][0-9]* SPLITS=-?[1-9]")),
                        plans);
}

// The margins are for other releases of the compiler, whose code was not the one timed.
TEST(held_out_errors_are_those_of_the_manual)
{
    static const char *const KINDS[][2] = {{"fp32", "FP32"}, {"tensor", "Tensor cores"}};
    support_program = "build/gemmlab";
    const json_t *accuracy = support_json(
        assert_status(GEMMLAB("calibrate", some_times("^held_out,"), "--no-fit", "--json"), 0));
    const char *manual = support_read("docs/time-model.md");
    for (size_t i = 0; i < COUNT(KINDS); i++) {
        const json_t *group = group_of(accuracy, "held_out", KINDS[i][0]);
        const double median = shipped(FORMAT("%s_median_error", KINDS[i][0]));
        const double worst = shipped(FORMAT("%s_worst_error", KINDS[i][0]));
        assert_near(field_number(group, "median_error"), median, 0.01);
        assert_near(field_number(group, "worst_error"), worst, 0.05);
        assert_contains(manual, FORMAT("| %s | %.0f | %.1f%% | %.0f%% |", KINDS[i][1],
                                       field_number(group, "cases"), 100 * median, 100 * worst));
    }
    assert_true(field_number(accuracy, "signs.right") >=
                0.86 * field_number(accuracy, "signs.pairs"));
}

TEST(no_held_out_kernel_is_among_the_fitted_ones)
{
    int held_out = 0;
    const char *times = support_read(TIMES);
    for (const char *row = times; (row = strstr(row + 1, "\nheld_out,")) != NULL;) {
        const char *kernel = row + strlen("\nheld_out,");
        assert_lacks(times, FORMAT("\nfit,%.*s,", (int)strcspn(kernel, ","), kernel));
        held_out++;
    }
    assert_true(held_out > 100);
}

static char *with_commas(const char *text, char separator)
{
    char *copy = FORMAT("%s", text);
    for (char *at = copy; (at = strchr(at, separator)) != NULL;) {
        *at = ',';
    }
    return copy;
}

static double measured_ns(const char *kernel, const char *set, const char *shape)
{
    const char *start = FORMAT(",%s,%s,%s,", kernel, set, with_commas(shape, 'x'));
    const char *row = strstr(support_read(TIMES), start);
    assert_non_null(row);
    return strtod(strchr(row + strlen(start), ',') + 1, NULL);
}

static const json_t *findings_of(const char *kernel, const char *shape, const char *set)
{
    const ProcessResult *run =
        *set != '\0' ? GEMMLAB("analyze", kernel, "--gpu", "h100", "--json", "--shape", shape,
                               "--set", with_commas(set, ' '))
                     : GEMMLAB("analyze", kernel, "--gpu", "h100", "--json", "--shape", shape);
    return field_get(support_json(assert_status(run, 0)), "static.findings");
}

// Each row has a kernel, its top finding, and the parameters that follow it.
TEST(following_the_top_advice_wins_half_of_its_stake)
{
    support_program = "build/gemmlab";
    char *rest = FORMAT("%s", strchr(support_read("tests/data/advice_pairs.csv"), '\n') + 1);
    int pairs = 0;
    int kept = 0;
    while (rest != NULL && *rest != '\0') {
        const char *kernel = strsep(&rest, ",");
        const char *shape = strsep(&rest, ",");
        const char *set = strsep(&rest, ",");
        const char *kind = strsep(&rest, ",");
        const char *followed = strsep(&rest, "\n");
        const json_t *top = json_array_get(findings_of(kernel, shape, set), 0);
        const double gain =
            1 - measured_ns(kernel, followed, shape) / measured_ns(kernel, set, shape);
        print_message("%s %s: %s, %.2f at stake, %.2f won\n", kernel, kind, field_text(top, "kind"),
                      field_number(top, "time_share"), gain);
        pairs += text_equal(field_text(top, "kind"), kind);
        kept += text_equal(field_text(top, "kind"), kind) &&
                gain >= field_number(top, "time_share") / 2;
    }
    print_message("%d of %d\n", kept, pairs);
    assert_true(pairs >= 16 && 4 * kept >= 3 * pairs);
}

// The manual names the steps that are missing here.
TEST(the_ladders_next_step_is_among_the_top_two_findings)
{
    static const char *const STEPS[][2] = {
        {"1", "uncoalesced"},   {"2", "global_rereads"},  {"3", "shared_loads"},
        {"4", "shared_loads"},  {"5", "narrow_copies"},   {"6", "load_conflicts"},
        {"8", "barriers"},      {"10", "global_latency"}, {"12", "tail"},
        {"13", "tensor_cores"}, {"14", "wgmma"}};
    support_program = "build/gemmlab";
    for (size_t i = 0; i < COUNT(STEPS); i++) {
        const json_t *findings = findings_of(STEPS[i][0], "4096x4096x4096", "");
        assert_contains(FORMAT("stage %s: %s %s", STEPS[i][0],
                               field_text(json_array_get(findings, 0), "kind"),
                               field_text(json_array_get(findings, 1), "kind")),
                        STEPS[i][1]);
    }
}

TEST(a_calibration_serves_later_predictions)
{
    support_program = "build/gemmlab";
    setenv("XDG_CONFIG_HOME", support_path("config"), 1);
    const char *times = some_times("^micro,[^,]*blocks");
    assert_status(RUN("sed", "-i", "1s/H100 80GB HBM3/H200/", times), 0);
#define H200_SAYS \
    assert_status(GEMMLAB("analyze", "2", "--gpu", "h200", "--shape", "64x64x64"), 0)->output
    assert_contains(H200_SAYS, "has not been calibrated");
    const char *path = field_text(
        support_json(assert_status(GEMMLAB("calibrate", times, "--json"), 0)), "constants");
    assert_contains(path, support_path("config"));
    assert_lacks(H200_SAYS, "has not been calibrated");
    assert_status(RUN("sed", "-i", "s/^launch_ns .*/launch_ns fast/", path), 0);
    assert_fails(GEMMLAB("analyze", "2", "--gpu", "h200"), 2, path);
    assert_fails(GEMMLAB("calibrate", support_write("bad.csv", "part,kernel\n")), 2, "bad.csv");
    assert_status(GEMMLAB("calibrate"), 3);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(every_plan_of_the_corpus_names_its_tile_and_split),
        LONG(held_out_errors_are_those_of_the_manual),
        CASE(no_held_out_kernel_is_among_the_fitted_ones),
        LONG(following_the_top_advice_wins_half_of_its_stake),
        LONG(the_ladders_next_step_is_among_the_top_two_findings),
        LONG(a_calibration_serves_later_predictions),
    };
    return RUN_CASES(cases);
}
