// scripts/setup, with installers that only note their calls, and the test runner's counting.
#include "tests/support.h"

#include <sys/stat.h>

static void break_installers(void)
{
    static const char *const INSTALLERS[] = {"apt-get", "micromamba", "mamba", "conda", "sudo"};
    for (size_t i = 0; i < COUNT(INSTALLERS); i++) {
        support_break_program(INSTALLERS[i]);
    }
}

TEST(with_everything_present_no_installer_runs)
{
    break_installers();
    assert_string_equal(assert_status(RUN("scripts/setup", "build", "test"), 0)->errors, "");
    assert_false(support_exists(support_path("calls")));
}

TEST(what_cannot_be_installed_gets_the_line_to_run)
{
    break_installers();
    support_break_program("no-headers");
    setenv("CC", "no-headers", 1);
    const char *errors = assert_status(RUN("scripts/setup", "build"), 3)->errors;
    assert_contains(errors, "sudo apt-get install libjansson-dev");
    assert_contains(errors, "--channel conda-forge --prefix");
    assert_contains(errors, "'cuda-nvml-dev>=");
    assert_lacks(errors, "cmocka");
    assert_contains(support_read(support_path("calls")), "micromamba create");
    assert_lacks(support_read(support_path("calls")), "sudo");
}

TEST(a_toolkit_that_would_not_be_used_is_refused)
{
    break_installers();
    assert_fails(RUN("scripts/setup", "cuda=11.8"), 2, "from 12.6 on");
    setenv("CUDA_HOME", support_path(""), 1);
    assert_fails(RUN("scripts/setup", "cuda=12.9"), 2, "CUDA_HOME is set");
    assert_false(support_exists(support_path("calls")));
}

// `cases` is what it lists, and `body` the arms of a shell `case` on the name that it is given.
static const char *program(const char *name, const char *cases, const char *body)
{
    const char *path = support_write(
        name,
        FORMAT("#!/bin/sh\n[ -z \"$LIST_CASES\" ] || exec printf '%s'\ncase $CASE in %s esac\n",
               cases, body));
    chmod(path, S_IRWXU);
    return path;
}

#define assert_totals(run, status, totals) \
    assert_true(text_ends_with(assert_status(run, status)->output, "\n" totals "\n"))

TEST(the_runner_counts_skips_and_crashes)
{
    const char *mixed = program("mixed", "a quick\\nb quick\\nc quick\\n",
                                "a) echo 'ok 1 - a';; b) echo 'not ok 1 # SKIP b';; "
                                "c) echo 'ok 1 - c # SKIP';;");
    const char *leaky = program("leaky", "a quick\\n", "a) echo 'ok 1 - a'; exit 99;;");
    const char *failing =
        program("failing", "a quick\\nsilent quick\\n", "a) echo 'not ok 1 - a'; exit 1;;");
    assert_totals(RUN("scripts/run-tests", mixed), 0, "1 passed, 0 failed, 2 skipped");
    assert_totals(RUN("scripts/run-tests", leaky, failing, "false"), 1,
                  "0 passed, 4 failed, 0 skipped");
}

TEST(long_cases_run_only_when_asked_for)
{
    const char *both = program("both", "a quick\\nb long\\n", "*) echo 'ok 1';;");
    assert_totals(RUN("scripts/run-tests", both), 0, "1 passed, 0 failed, 1 skipped");
    assert_totals(RUN("scripts/run-tests", "--all", both), 0, "2 passed, 0 failed, 0 skipped");
    assert_totals(RUN("env", "CASE=b", "scripts/run-tests", "--all", both), 0,
                  "1 passed, 0 failed, 0 skipped");
    assert_status(RUN("env", "CASE=c", "scripts/run-tests", both), 1);
}

TEST(cases_take_turns_on_the_gpu)
{
    const char *gpu =
        program("gpu", "a quick\\nb quick\\nc quick\\n",
                "*) [ -z \"$GPU_IS_TAKEN\" ] || exec echo '# needs: its turn on the GPU'\n"
                "mkdir \"$0.held\" && sleep 0.1 && rmdir \"$0.held\" && echo 'ok 1';;");
    assert_totals(RUN("scripts/run-tests", gpu), 0, "3 passed, 0 failed, 0 skipped");
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(with_everything_present_no_installer_runs),
        CASE(what_cannot_be_installed_gets_the_line_to_run),
        CASE(a_toolkit_that_would_not_be_used_is_refused),
        CASE(the_runner_counts_skips_and_crashes),
        CASE(long_cases_run_only_when_asked_for),
        CASE(cases_take_turns_on_the_gpu),
    };
    return RUN_CASES(cases);
}
