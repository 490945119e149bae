// Blocks that wait for each other, races, and Hopper's asynchronous units on the CPU executor.
#include "tests/kernels/ways.h"
#include "tests/support.h"

#define ON_CPU "--on", "cpu", "--gpu", "h100"
#define TMA_SHAPE "--shape", "100x72x136"

static const char CONCURRENT[] = "tests/kernels/concurrent.cu";
static const char TMA_WGMMA[] = "tests/kernels/tma_wgmma.cu";
static const char FAST_PROGRAM[] = "build/gemmlab";
static const char *const SWIZZLES_AND_REGISTERS[] = {"1", "2", "3", "4", "10"}; // as alpha

static const json_t *first_problem(const ProcessResult *run)
{
    return json_array_get(field_get(support_first_result(run), "problems"), 0);
}

static const ProcessResult *check_way(int way)
{
    // These two poll for long.
    const bool is_long = way == WAY_FLAG_NEVER_SET || way == WAY_WAITS_FOR_BLOCK_THAT_CANNOT_START;
    return RUN(is_long ? FAST_PROGRAM : support_program, "check", CONCURRENT, ON_CPU, "--shape",
               "1x1x8", "--alpha", FORMAT("%d", way), "--json");
}

static void assert_names_lines(const char *text, const char *const marks[2])
{
    for (int i = 0; i < 2 && marks[i] != NULL; i++) {
        assert_contains(text, support_marked_line(CONCURRENT, marks[i]));
    }
}

TEST(right_ways_to_share_work_raise_no_alarm)
{
    static const int WAYS[] = {
        WAY_WAITS_FOR_LATER_BLOCK, WAY_GRID_BARRIER, WAY_CLUSTER, WAY_ASYNC_STORE, WAY_BULK_COPY,
        WAY_NAMED_BARRIER,         WAY_WARP_SYNC};
    for (size_t i = 0; i < COUNT(WAYS); i++) {
        const json_t *problem = first_problem(assert_status(check_way(WAYS[i]), 0));
        assert_int_equal(json_array_size(field_get(problem, "warnings")), 0);
    }
    assert_fails(check_way(WAY_CALLS), 0, "K is 008 -1099511627776 0.50! 100%\n");
}

TEST(what_cuda_does_not_promise_is_right_with_a_warning)
{
    static const struct {
        int way;
        const char *warning, *marks[2];
    } CASES[] = {{WAY_BARRIER_AT_TWO_LINES, "not for __syncthreads()", {"ONE", "OTHER"}},
                 {WAY_READS_BLOCK_THAT_MAY_LEAVE, "may have exited", {"REMOTE"}},
                 {WAY_LOCKSTEP, "put __syncwarp() between them", {"GIVE", "GET"}},
                 {WAY_RACE_WITH_UNUSED_LOAD, "race in shared memory", {"PREFETCH", "REFILL"}}};
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const json_t *warnings =
            field_get(first_problem(assert_status(check_way(CASES[i].way), 0)), "warnings");
        assert_int_equal(json_array_size(warnings), 1);
        assert_contains(json_string_value(json_array_get(warnings, 0)), CASES[i].warning);
        assert_names_lines(json_string_value(json_array_get(warnings, 0)), CASES[i].marks);
    }
}

TEST(wrong_ways_are_reported_with_their_lines)
{
    static const struct {
        int way;
        const char *message, *marks[2];
    } CASES[] = {
        {WAY_FLAG_WITHOUT_FENCE, "race in global memory", {"PART", "TAKE"}},
        {WAY_FLAG_NEVER_SET, "deadlock: thread 0 of block 0 waits here for a change", {"SPIN"}},
        {WAY_WAITS_FOR_BLOCK_THAT_CANNOT_START, "holds 528 of the launch's 1000 blocks", {"SPIN"}},
        {WAY_CLEARS_WHILE_OTHERS_ADD, "C[0][0] (byte 0), which block 0 writes", {"CLEAR", "ADD"}},
        {WAY_CLUSTER_WITHOUT_BARRIER, "race in shared memory", {"OWN", "REMOTE"}},
        {WAY_READS_BLOCK_THAT_LEFT, "block 0, which has exited", {"REMOTE"}},
        {WAY_BARRIER_OF_OTHERS, "race in shared memory", {"GIVE", "GET"}},
        {WAY_UNWRITTEN_THROUGH_MAXIMUM, "shared memory that nothing wrote", {"UNWRITTEN"}},
        {WAY_UNWRITTEN_ADDRESS, "and the value reaches the address", {"INDEX"}},
        {WAY_UNWRITTEN_BRANCH, "and the value reaches the branch", {"CHOICE"}},
        {WAY_SUM_NEVER_ZEROED, "a variable that nothing wrote", {"SUM", "RESULT"}},
        {WAY_FAILS_ASSERTION, "`way != WAY_FAILS_ASSERTION` fails in thread 0", {"ASSERT"}},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const char *message =
            field_text(first_problem(assert_status(check_way(CASES[i].way), 1)), "message");
        assert_contains(message, CASES[i].message);
        assert_names_lines(message, CASES[i].marks);
    }
}

TEST(blocks_that_wait_for_each_other_can_be_counted)
{
    const json_t *record = support_json(assert_status(
        GEMMLAB("analyze", CONCURRENT, "--gpu", "h100", "--shape", "1x1x8", "--json"), 0));
    assert_true(field_number(record, "static.instructions") > 0);
}

TEST(tma_and_wgmma_are_right_in_every_swizzle)
{
    for (size_t i = 0; i < COUNT(SWIZZLES_AND_REGISTERS); i++) {
        assert_status(RUN(i == 3 ? support_program : FAST_PROGRAM, "check", TMA_WGMMA, "--types",
                          "f16,f32", "--layout", "rcr", ON_CPU, TMA_SHAPE, "--alpha",
                          SWIZZLES_AND_REGISTERS[i]),
                      0);
    }
}

TEST(a_wgmma_kernel_gets_the_ceiling_of_wgmma)
{
    const char *text = assert_status(RUN(FAST_PROGRAM, "analyze", TMA_WGMMA, "--types", "f16,f32",
                                         "--layout", "rcr", "--gpu", "h100", TMA_SHAPE),
                                     0)
                           ->output;
    assert_contains(text, "instructions: wgmma in FP16");
}

#define CHECK_RANKS(set) \
    GEMMLAB("check", "tests/kernels/tensor_ranks.cu", "--on", "cpu", "--gpu", "h100", "--shape", \
            "8x24x32", "--set", set)

TEST(tensor_maps_of_every_rank_are_copied)
{
    for (const char *rank = "1345"; *rank != '\0'; rank++) {
        assert_status(CHECK_RANKS(FORMAT("RANK=%c", *rank)), 0);
    }
}

TEST(asking_for_registers_that_nobody_gives_back_is_a_deadlock)
{
    const char *output = assert_status(CHECK_RANKS("GREEDY=1"), 1)->output;
    assert_contains(output, "deadlock");
    assert_contains(output, "registers that no warp gives up");
}

TEST(faults_of_asynchronous_work_are_named)
{
    static const char *const CASES[][2] = {
        {"5", "has had 1 of 1 arrivals and 16 bytes fewer than it was told to expect"},
        {"6", "Its phase 1, of parity 1, has had 0 of 1 arrivals"},
        {"7", "with no wait for the mbarrier's phase"},
        {"8", "race in shared memory: TMA copies to"},
        {"9", "race in shared memory"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        assert_contains(
            assert_status(RUN(FAST_PROGRAM, "check", TMA_WGMMA, "--types", "f16,f32", "--layout",
                              "rcr", ON_CPU, TMA_SHAPE, "--alpha", CASES[i][0]),
                          1)
                ->output,
            CASES[i][1]);
    }
}

TEST(a_missing_proxy_fence_is_a_warning)
{
    static const char *const CASES[][2] = {{"10", NULL},
                                           {"11", "TMA reads shared memory that a thread writes"},
                                           {"12", NULL},
                                           {"13", "TMA copies to shared memory that a thread"}};
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const char *text =
            assert_status(RUN(FAST_PROGRAM, "check", TMA_WGMMA, "--types", "f16,f32", "--layout",
                              "rcr", ON_CPU, TMA_SHAPE, "--alpha", CASES[i][0]),
                          0)
                ->output;
        if (CASES[i][1] == NULL) {
            assert_lacks(text, "fence.proxy.async");
        } else {
            assert_contains(text, CASES[i][1]);
            assert_contains(text, "put fence.proxy.async after the store");
        }
    }
}

// Runs each type and layout on the CPU, and if asked holds its bits to the GPU's.
static void check_types(bool on_gpu_too)
{
    static const char *const KINDS[][3] = {{"f16,f32", "rcr", "B_BY_ROWS=0"},
                                           {"bf16,f32", "rrr", "B_BY_ROWS=1"},
                                           {"tf32", "rcr", "B_BY_ROWS=0"}};
    for (size_t i = 0; i < COUNT(KINDS) * COUNT(SWIZZLES_AND_REGISTERS); i++) {
        const char *const *kind = KINDS[i % COUNT(KINDS)];
        const char *fingerprints[2] = {0};
        for (int on_gpu = 0; on_gpu <= on_gpu_too; on_gpu++) {
            fingerprints[on_gpu] =
                field_text(first_problem(assert_status(
                               RUN(FAST_PROGRAM, "check", TMA_WGMMA, "--types", kind[0], "--layout",
                                   kind[1], "--set", kind[2], TMA_SHAPE, "--alpha",
                                   SWIZZLES_AND_REGISTERS[i / COUNT(KINDS)], "--json", "--on",
                                   on_gpu ? "gpu" : "cpu", on_gpu ? NULL : "--gpu", "h100"),
                               0)),
                           "fingerprint");
        }
        assert_string_equal(fingerprints[0], fingerprints[on_gpu_too]);
    }
}

TEST(wgmma_is_right_in_every_type_and_layout)
{
    check_types(false);
}

TEST(wgmma_gives_the_bits_of_a_gpu)
{
    support_need_gpu();
    if (GEMMLAB("check", "15", "--shape", "1x1x1")->exit_status == 3) {
        print_message("it needs a Hopper GPU\n");
        skip();
    }
    check_types(true);
}

TEST(stage_15_runs_on_the_cpu)
{
    assert_status(RUN(FAST_PROGRAM, "check", "15", ON_CPU, "--shape", "300x260x100"), 0);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        LONG(tensor_maps_of_every_rank_are_copied),
        LONG(asking_for_registers_that_nobody_gives_back_is_a_deadlock),
        CASE(right_ways_to_share_work_raise_no_alarm),
        LONG(what_cuda_does_not_promise_is_right_with_a_warning),
        CASE(wrong_ways_are_reported_with_their_lines),
        CASE(blocks_that_wait_for_each_other_can_be_counted),
        CASE(tma_and_wgmma_are_right_in_every_swizzle),
        CASE(a_wgmma_kernel_gets_the_ceiling_of_wgmma),
        CASE(faults_of_asynchronous_work_are_named),
        CASE(a_missing_proxy_fence_is_a_warning),
        LONG(wgmma_is_right_in_every_type_and_layout),
        LONG(wgmma_gives_the_bits_of_a_gpu),
        CASE(stage_15_runs_on_the_cpu),
    };
    return RUN_CASES(cases);
}
