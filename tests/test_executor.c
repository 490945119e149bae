// The CPU executor: the ladder and other people's styles on every target, and each diagnosis.
#include "sass/banks.h"
#include "tests/support.h"

#define STAGES "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", "14"
#define STYLES \
    "tests/styles/atomic_split.cu", "tests/styles/local_arrays.cu", "tests/styles/persistent.cu", \
        "tests/styles/pipeline_api.cu", "tests/styles/odd_arithmetic.cu", \
        "tests/styles/warp_dot.cu", "tests/styles/warp_private.cu"

static const char *const GPUS[] = {"t4", "a100", "rtx3090", "l4", "h100", "b200", "rtx5090"};
static const char HAZARDOUS[] = "tests/kernels/hazardous.cu";

// The sanitized program is ten times slower, and has its turn on the smaller problems.
static const char FAST_PROGRAM[] = "build/gemmlab";

TEST(every_stage_is_right_on_the_edge_cases)
{
    assert_lacks(
        assert_status(RUN(FAST_PROGRAM, "check", STAGES, "16", "--on", "cpu", "--gpu", "h100"), 0)
            ->output,
        "refused");
}

TEST(stages_and_styles_are_right_on_every_target)
{
    for (size_t i = 0; i < COUNT(GPUS); i++) {
        support_need_toolkit_for(GPUS[i]);
        assert_status(RUN(FAST_PROGRAM, "check", STAGES, "--on", "cpu", "--gpu", GPUS[i], "--shape",
                          "130x260x96"),
                      0);
        const char *output =
            assert_status(GEMMLAB("check", STAGES, "16", STYLES, "--on", "cpu", "--gpu", GPUS[i],
                                  "--shape", "35x13x19", "--alpha", "0.5", "--beta", "-2"),
                          0)
                ->output;
        assert_contains(output, "warp_private.cu is right on 1 of 1");
        assert_status(GEMMLAB("check", "tests/styles/grid_constant.cu", "--on", "cpu", "--gpu",
                              GPUS[i], "--shape", "35x13x19"),
                      0);
    }
}

TEST(a_constant_that_reads_as_nan_keeps_its_bits)
{
    assert_status(GEMMLAB("check", "tests/kernels/nan_constants.cu", "--on", "cpu", "--gpu", "h100",
                          "--shape", "3x3x3"),
                  0);
}

TEST(stages_and_styles_are_right_on_a_ragged_problem)
{
    const char *output =
        assert_status(RUN(FAST_PROGRAM, "check", STAGES, "16", STYLES, "--on", "cpu", "--gpu",
                          "h100", "--shape", "35x13x19", "--alpha", "0.5", "--beta", "-2"),
                      0)
            ->output;
    assert_contains(output, "warp_private.cu is right on 1 of 1");
}

TEST(wrong_numbers_fail_as_on_a_gpu)
{
    static const char *const CASES[][2] = {
        {"FAULT=1", "rounded to TF32"},
        {"FAULT=2", "C[0][0] is"},
        {"FAULT=7", "it reads C"},
        {"FAULT=8", "writes 4 bytes at C[16][0] (byte 1024), where the matrix has 1024"},
        {"FAULT=9", "an input is changed"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        assert_contains(assert_status(GEMMLAB("check", "tests/kernels/faulty.cu", "--set",
                                              CASES[i][0], "--on", "cpu", "--shape", "16x16x71"),
                                      1)
                            ->output,
                        CASES[i][1]);
    }
}

static const ProcessResult *check_hazard(const char *program, int hazard, const char *shape)
{
    return RUN(program, "check", HAZARDOUS, "--set", FORMAT("HAZARD=%d", hazard), "--on", "cpu",
               "--gpu", "h100", "--shape", shape);
}

TEST(each_hazard_is_reported_with_its_lines)
{
    static const struct {
        const char *shape, *message, *marks[2];
    } CASES[] = {
        {"16x16x32", "is right", {NULL}},
        {"16x16x16",
         "out of bounds: thread (15, 15) of block 0 reads 4 bytes at A[16][0] (byte 1024)",
         {"WRITE"}},
        {"32x16x16", "of shared memory, which has 2048", {"OTHER"}},
        {"16x16x16",
         "misaligned: thread (1, 0) of block 0 reads 8 bytes at A[0][1] (byte 4)",
         {"PAIR"}},
        {"16x16x16", "race in shared memory", {"OTHER", "USE"}},
        {"16x16x32", "race in shared memory", {"OTHER", "USE"}},
        {"16x16x16", "with no wait for that copy", {"COPY", "READ"}},
        {"16x16x16", "race in shared memory", {"COPY", "READ"}},
        {"16x16x16", "shared memory that nothing wrote", {"READ", "STORE"}},
        {"16x16x16", "race in shared memory", {"OTHER", "USE"}},
        {"16x16x16", "a barrier can never complete", {"NAMED"}},
    };
    for (size_t hazard = 0; hazard < COUNT(CASES); hazard++) {
        const char *output =
            assert_status(check_hazard(support_program, (int)hazard, CASES[hazard].shape),
                          hazard > 0)
                ->output;
        assert_contains(output, CASES[hazard].message);
        for (int i = 0; i < 2 && CASES[hazard].marks[i] != NULL; i++) {
            assert_contains(output, support_marked_line(HAZARDOUS, CASES[hazard].marks[i]));
        }
    }
    assert_contains(assert_status(check_hazard(FAST_PROGRAM, 11, "16x16x16"), 1)->output,
                    "it does not end");
}

TEST(a_race_names_its_array)
{
    // Each is the first byte of the element in which 0 and 32 differ.
    static const char *const PLACES[] = {
        "byte 4 of `flags`", "byte 11 of `tile`", "byte 22 of `E2ab`",
        "byte 19 of the dynamic shared memory", "byte 267 of shared memory"};
    for (size_t i = 0; i < 2 * COUNT(PLACES); i++) {
        assert_contains(assert_status(GEMMLAB("check", "tests/kernels/shared_arrays.cu", "--set",
                                              FORMAT("RACE=%zu", i / 2), "--on", "cpu", "--gpu",
                                              i % 2 ? "a100" : "h100", "--shape", "1x1x1"),
                                      1)
                            ->output,
                        PLACES[i / 2]);
    }
}

TEST(an_unknown_instruction_is_refused_and_the_other_facts_are_given)
{
    assert_fails(check_hazard(support_program, 12, "16x16x16"), 2,
                 "the CPU executor does not know `IDP");
    const ProcessResult *run = GEMMLAB("analyze", HAZARDOUS, "--set", "HAZARD=12", "--json");
    assert_fails(run, 2, support_marked_line(HAZARDOUS, "DOT"));
    assert_near(field_number(support_json(run), "static.shared_bytes"), 2048, 0);
    assert_false(field_has(support_json(run), "static.instructions"));
}

TEST(a_check_past_the_limit_is_refused)
{
    assert_fails(GEMMLAB("check", "1", "--on", "cpu", "--shape", "4096x4096x4096"), 2,
                 "at most 2^32 multiply-adds");
}

static long next_number(char **row)
{
    return strtol(strsep(row, ", "), NULL, 0);
}

static void read_addresses(char **row, Access *access)
{
    EACH_LANE(lane) {
        access->addresses[lane] = (uint64_t)next_number(row);
    }
}

// The rows of a table in tests/data, after its header.
static char *rows_of(const char *name)
{
    char *rows = text_trim(FORMAT("%s", support_read(FORMAT("tests/data/%s", name))));
    strsep(&rows, "\n");
    return rows;
}

TEST(the_bank_rule_matches_every_measured_pattern)
{
    int count = 0;
    for (char *rows = rows_of("shared_wavefronts.csv"); rows != NULL; count++) {
        char *row = strsep(&rows, "\n");
        Access access = {.kind =
                             text_equal(strsep(&row, ","), "load") ? ACCESS_LOAD : ACCESS_STORE};
        access.bytes = (int)next_number(&row);
        access.lanes = (uint32_t)next_number(&row);
        const long wavefronts = next_number(&row);
        read_addresses(&row, &access);
        assert_int_equal(banks_wavefronts(&access).actual, wavefronts);
    }
    assert_int_equal(count, 258);
}

TEST(the_rule_for_async_copies_matches_every_measured_pattern)
{
    int count = 0;
    for (char *rows = rows_of("async_wavefronts.csv"); rows != NULL; count++) {
        char *row = strsep(&rows, "\n");
        Access to = {.kind = ACCESS_ASYNC, .bytes = (int)next_number(&row)};
        to.lanes = (uint32_t)next_number(&row);
        Access from = to;
        from.lanes &= (uint32_t)next_number(&row);
        const long wavefronts = next_number(&row);
        const long ideal = next_number(&row);
        read_addresses(&row, &to);
        read_addresses(&row, &from);
        assert_int_equal(banks_async_wavefronts(&from, &to).actual, wavefronts);
        assert_int_equal(banks_async_wavefronts(&from, &to).ideal, ideal);
    }
    assert_int_equal(count, 330);
}

TEST(the_rule_for_matrices_matches_every_measured_pattern)
{
    int count = 0;
    for (char *rows = rows_of("matrix_wavefronts.csv"); rows != NULL; count++) {
        char *row = strsep(&rows, "\n");
        const bool loads = text_equal(strsep(&row, ","), "ldmatrix");
        Access access = {
            .kind = loads ? ACCESS_LOAD : ACCESS_STORE, .bytes = 16, .is_matrix = true};
        access.lanes = ALL_LANES >> (LANES - 8 * next_number(&row));
        const long wavefronts = next_number(&row);
        const long ideal = next_number(&row);
        read_addresses(&row, &access);
        assert_int_equal(banks_wavefronts(&access).actual, wavefronts);
        assert_int_equal(banks_wavefronts(&access).ideal, ideal);
    }
    assert_int_equal(count, 50);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        LONG(every_stage_is_right_on_the_edge_cases),
        LONG(stages_and_styles_are_right_on_every_target),
        CASE(a_constant_that_reads_as_nan_keeps_its_bits),
        LONG(stages_and_styles_are_right_on_a_ragged_problem),
        CASE(wrong_numbers_fail_as_on_a_gpu),
        CASE(each_hazard_is_reported_with_its_lines),
        CASE(a_race_names_its_array),
        CASE(an_unknown_instruction_is_refused_and_the_other_facts_are_given),
        CASE(a_check_past_the_limit_is_refused),
        CASE(the_bank_rule_matches_every_measured_pattern),
        CASE(the_rule_for_async_copies_matches_every_measured_pattern),
        CASE(the_rule_for_matrices_matches_every_measured_pattern),
    };
    return RUN_CASES(cases);
}
