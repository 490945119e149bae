// libgemmlab as its users meet it, on the CPU executor and on a GPU.
#include "compile/places.h"
#include "tests/support.h"

#include <glob.h>
#include <stdio.h>

static const char CLIENT[] = "build/library_client";
static const char SIZES_TO_65[] = "tests/library/sizes_to_65.in";
static const char *const SCENES[] = {"zero_factors", "bad_arguments", "little_workspace",
                                     "handle_per_thread", "same_shape_elsewhere"};

static const char GUARD_CLIENT[] = "build/library_guard_client";
static const char BLAS_LIBRARY[] = "build/libgemmlab_blas.so";
static const char GROUPED_CLIENT[] = "build/library_grouped_client";
static const char *const GROUPED_SCENES[] = {
    "mixed", "many", "strided", "odd_steps", "strided_in_spite_of_force", "refusals"};

static void use_emulated_driver(void)
{
    setenv("LD_LIBRARY_PATH", support_keep(places_own("build/emulated")), 1);
    setenv("EMULATED_FOLDER", support_path(""), 1);
}

// A file of Debian's libblas-test.
static const char *netlib_file(const char *name)
{
    const char *folder = getenv("NETLIB_TESTS");
    glob_t found;
    if (glob(FORMAT("%s/%s", folder != NULL ? folder : "/usr/lib/*/blas", name), 0, NULL, &found) !=
        0) {
        puts("# needs: libblas-test");
        skip();
    }
    const char *path = FORMAT("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static const ProcessResult *run_xblat3s(const char *input, const char *also_preloaded)
{
    return RUN("sh", "-c", "exec <\"$1\" && cd \"$2\" && LD_PRELOAD=$3:$4 exec \"$0\"",
               netlib_file("xblat3s"), input, support_path(""),
               support_keep(places_own("build/libsgemm_shim.so")), also_preloaded);
}

static void assert_passed_xblat3s(const ProcessResult *run, int calls)
{
    assert_status(run, 0);
    const char *summary = support_read(support_path("sblat3.out"));
    assert_contains(summary, "SGEMM  PASSED THE TESTS OF ERROR-EXITS");
    assert_contains(summary, FORMAT("SGEMM  PASSED THE COMPUTATIONAL TESTS (%6d CALLS)", calls));
}

// `products` counts the calls that are not empty and have an alpha. Stage 0 forces none.
static void pass_xblat3s(const char *input, int stage, int calls, int products)
{
    setenv("SHIM_STAGE", FORMAT("%d", stage), 1);
    const ProcessResult *run = run_xblat3s(input, "");
    if (strstr(run->errors, FORMAT("stage %d does not run on", stage)) != NULL) {
        printf("# needs: a GPU for stage %d\n", stage);
        skip();
    }
    assert_passed_xblat3s(run, calls);
    assert_contains(run->errors, "stage ");
    assert_string_equal(strstr(run->errors, "stage "),
                        FORMAT("stage %d: %d products\n", stage > 0 ? stage : 13, products));
}

// Six sizes, one of them 0; 9 pairs of operations; 3 alphas, one of them 0; and 3 betas.
static void pass_whole_xblat3s(const char *input, int stage)
{
    pass_xblat3s(input, stage, 6 * 6 * 6 * 9 * 3 * 3, 5 * 5 * 5 * 9 * 2 * 3);
}

// The same file with three sizes, two alphas and two betas.
static void pass_short_xblat3s(int stage)
{
    const char *input = support_write(
        "short.in",
        assert_status(
            RUN("sed", "9s/6/3/; 10s/.*/0 7 65/; 11s/3/2/; 13s/3/2/; s/ 1.0 / /", SIZES_TO_65), 0)
            ->output);
    pass_xblat3s(input, stage, 3 * 3 * 3 * 9 * 2 * 2, 2 * 2 * 2 * 9 * 1 * 2);
}

TEST(stage_13_passes_xblat3s_on_the_cpu)
{
    use_emulated_driver();
    pass_short_xblat3s(13);
}

TEST(stage_14_passes_xblat3s_on_the_cpu)
{
    use_emulated_driver();
    pass_short_xblat3s(14);
}

TEST(stage_15_passes_xblat3s_on_the_cpu)
{
    use_emulated_driver();
    pass_short_xblat3s(15);
}

TEST(stage_17_passes_xblat3s_on_the_cpu)
{
    use_emulated_driver();
    pass_short_xblat3s(17);
}

TEST(it_keeps_its_promises_on_the_cpu)
{
    use_emulated_driver();
    for (size_t i = 0; i < COUNT(SCENES); i++) {
        assert_status(RUN(CLIENT, SCENES[i]), 0);
    }
    setenv("EMULATED_POOL_BYTES", "0", 1);
    assert_fails(RUN(CLIENT, "one_product"), 0, "the pool is too small");
}

TEST(its_grouped_calls_are_right_on_the_cpu)
{
    use_emulated_driver();
    for (size_t i = 0; i < COUNT(GROUPED_SCENES); i++) {
        assert_status(RUN(GROUPED_CLIENT, GROUPED_SCENES[i]), 0);
    }
}

TEST(a_program_built_against_the_header_of_release_0_1_runs)
{
    use_emulated_driver();
    assert_status(RUN("build/released_client"), 0);
}

TEST(its_grouped_calls_are_right_on_a_gpu)
{
    support_need_gpu();
    for (size_t i = 0; i < COUNT(GROUPED_SCENES); i++) {
        assert_status(RUN(GROUPED_CLIENT, GROUPED_SCENES[i]), 0);
    }
    assert_status(RUN(GROUPED_CLIENT, "graph"), 0);
}

TEST(with_no_gpu_there_is_no_handle_and_a_reason)
{
    support_hide_gpu();
    const char *errors = assert_status(RUN(CLIENT, "one_product"), 1)->errors;
    assert_contains(errors, "gemmlab_create");
    assert_true(strstr(errors, "no usable NVIDIA driver") != NULL ||
                strstr(errors, "cuInit failed") != NULL);
}

TEST(it_needs_only_the_c_library_and_exports_only_its_header)
{
    const char *header = support_read("lib/gemmlab.h");
    char *names = text_trim(
        assert_status(RUN("nm", "-D", "--defined-only", "build/libgemmlab.so"), 0)->output);
    assert_contains(names, " gemmlab_sgemm");
    while (names != NULL) {
        assert_contains(header, FORMAT("%s(", strrchr(strsep(&names, "\n"), ' ') + 1));
    }
    const char *needed = assert_status(RUN("ldd", "build/libgemmlab.so"), 0)->output;
    assert_lacks(needed, "libcu");
    assert_lacks(needed, "jansson");
}

TEST(a_program_builds_against_it_through_pkg_config)
{
    support_need_program("pkg-config");
    const char *source = support_write(
        "user.c", "#include <gemmlab.h>\nint main(void) { return gemmlab_destroy(NULL) + 40; }\n");
    setenv("PKG_CONFIG_PATH", "build", 1);
    assert_status(
        RUN("sh", "-c",
            "cc -std=c99 -Wall -Werror \"$0\" $(pkg-config --cflags --libs gemmlab) -o \"$1\"",
            source, support_path("user")),
        0);
    assert_status(RUN(support_path("user")), 41);
}

TEST(it_keeps_its_promises_on_a_gpu)
{
    support_need_gpu();
    for (size_t i = 0; i < COUNT(SCENES); i++) {
        assert_status(RUN(CLIENT, SCENES[i]), 0);
    }
    assert_status(RUN(CLIENT, "graphs"), 0);
    assert_status(RUN(CLIENT, "math_modes"), 0);
    assert_status(RUN(CLIENT, "one_workspace_in_two_streams"), 0);
    assert_status(RUN(CLIENT, "beside_a_capture"), 0);
}

TEST(it_passes_xblat3s_on_a_gpu)
{
    support_need_gpu();
    pass_whole_xblat3s(netlib_file("sblat3.in"), 0);
    pass_whole_xblat3s(SIZES_TO_65, 13);
}

TEST(stage_14_passes_xblat3s_on_a_gpu)
{
    support_need_gpu();
    pass_whole_xblat3s(SIZES_TO_65, 14);
}

TEST(stage_15_passes_xblat3s_on_a_gpu)
{
    support_need_gpu();
    pass_whole_xblat3s(SIZES_TO_65, 15);
}

TEST(stage_17_passes_xblat3s_on_a_gpu)
{
    support_need_gpu();
    pass_whole_xblat3s(SIZES_TO_65, 17);
}

TEST(a_driver_that_is_too_old_is_named)
{
    use_emulated_driver();
    setenv("EMULATED_OLD_DRIVER", "", 1);
    assert_fails(RUN(CLIENT, "one_product"), 1, "update the driver");
}

TEST(the_grouped_call_takes_either_kind_of_operation_from_cpp)
{
    support_need_program("c++");
    const char *source = support_write(
        "user.cc",
        "#include \"lib/gemmlab.h\"\nenum cublasOperation_t { N };\n"
        "int call(const cublasOperation_t *a, const int *b) {\n"
        "return gemmlab_sgemm_grouped(0, a, b, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0); }\n");
    assert_status(RUN("c++", "-Wall", "-Werror", "-I.", "-fsyntax-only", source), 0);
}

static void need_guard(const char *reason)
{
    if (strstr(RUN(GUARD_CLIENT, "has_guard")->errors, "does not run on") != NULL) {
        printf("# needs: %s\n", reason);
        skip();
    }
}

static void need_hopper(void)
{
    support_need_gpu();
    need_guard("an sm_90 GPU");
}

static void emulate_hopper(void)
{
    use_emulated_driver();
    need_guard("LIB_SM to start with 90");
}

static void try_the_guard(void)
{
    assert_status(RUN(GUARD_CLIENT, "wide_ranges"), 0);
    assert_status(RUN(GUARD_CLIENT, "stacks"), 0);
}

TEST(tensor_core_mode_is_as_accurate_as_fp32_on_any_input_on_the_cpu)
{
    emulate_hopper();
    try_the_guard();
}

TEST(tensor_core_mode_is_as_accurate_as_fp32_on_any_input_on_a_gpu)
{
    need_hopper();
    try_the_guard();
}

TEST(a_call_waits_for_the_writer_of_its_inputs_on_a_gpu)
{
    need_hopper();
    static const char *const WRITERS[] = {"a_kernel", "a_copy", "a_memset", "another_stream"};
    for (size_t i = 0; i < COUNT(WRITERS); i++) {
        assert_status(RUN("build/library_order_client", FORMAT("after_%s", WRITERS[i])), 0);
    }
}

static int count_of(const char *text, const char *word)
{
    int count = 0;
    for (const char *at = text; (at = strstr(at, word)) != NULL; at++) {
        count++;
    }
    return count;
}

static const char *log_of(const char *mode, const char *program, const char *argument)
{
    return assert_status(RUN("env", FORMAT("LD_PRELOAD=%s", support_keep(places_own(BLAS_LIBRARY))),
                             "GEMMLAB_BLAS_LOG=1", FORMAT("GEMMLAB_BLAS=%s", mode), program,
                             argument),
                         0)
        ->errors;
}

static const char *run_preloaded(const char *mode, const char *scene)
{
    return log_of(mode, "build/library_blas_client", scene);
}

static void try_the_preloaded_library(void)
{
    const char *log = run_preloaded("", "plain");
    assert_int_equal(count_of(log, " took "), 6);
    assert_int_equal(count_of(log, "with a bias"), 1);
    assert_int_equal(count_of(run_preloaded("always", "wide_with_bias"), "with a bias"), 6);
    assert_lacks(run_preloaded("", "not_for_us"), "gemmlab");
    assert_string_equal(run_preloaded("off", "plain"), "");
    log = run_preloaded("strict", "plain");
    assert_int_equal(count_of(log, "stage 13 took"), 5);
    log = run_preloaded("fast", "plain");
    assert_contains(log, "GEMMLAB_BLAS is 'fast'");
    assert_lacks(log, " took ");
}

TEST(the_preloaded_library_takes_what_it_should_and_no_more_on_the_cpu)
{
    emulate_hopper();
    try_the_preloaded_library();
}

TEST(the_preloaded_library_takes_what_it_should_and_no_more_on_a_gpu)
{
    need_hopper();
    try_the_preloaded_library();
    assert_int_equal(count_of(run_preloaded("", "captured"), " took "), 1);
    assert_int_equal(count_of(run_preloaded("", "threads"), " took "), 12);
}

// Four threads make three calls each, and then three are captured.
TEST(pytorch_runs_on_the_preloaded_library_on_a_gpu)
{
    need_hopper();
    support_need_python_module("torch");
    const char *log = log_of("", "python3", "tests/programs/torch_products.py");
    assert_int_equal(count_of(log, " took "), 15);
    assert_int_equal(count_of(log, "with a bias"), 5);
}

// CuPy itself refuses to call cuBLAS in a capture.
TEST(cupy_runs_on_the_preloaded_library_on_a_gpu)
{
    need_hopper();
    support_need_python_module("cupy");
    assert_int_equal(count_of(log_of("", "python3", "tests/programs/cupy_products.py"), " took "),
                     12);
}

TEST(the_preloaded_library_passes_xblat3s_on_a_gpu)
{
    need_hopper();
    setenv("SHIM_CUBLAS", "", 1);
    setenv("GEMMLAB_BLAS", "always", 1);
    setenv("GEMMLAB_BLAS_LOG", "1", 1);
    const ProcessResult *run = run_xblat3s(SIZES_TO_65, support_keep(places_own(BLAS_LIBRARY)));
    assert_passed_xblat3s(run, 6 * 6 * 6 * 9 * 3 * 3);
    assert_int_equal(count_of(run->errors, "took cublasSgemm"), 5 * 5 * 5 * 9 * 2 * 3);
}

TEST(the_preloaded_library_exports_only_its_five_calls)
{
    const char *names = assert_status(RUN("nm", "-D", "--defined-only", BLAS_LIBRARY), 0)->output;
    assert_int_equal(count_of(names, "\n"), 5);
    assert_int_equal(count_of(names, " T cublas"), 5);
    assert_lacks(assert_status(RUN("ldd", BLAS_LIBRARY), 0)->output, "libcu");
}

// All are long, since they need the library, whose kernels take over a minute to compile.
int main(void)
{
    const struct CMUnitTest cases[] = {
        LONG(stage_13_passes_xblat3s_on_the_cpu),
        LONG(stage_14_passes_xblat3s_on_the_cpu),
        LONG(stage_15_passes_xblat3s_on_the_cpu),
        LONG(stage_17_passes_xblat3s_on_the_cpu),
        LONG(it_keeps_its_promises_on_the_cpu),
        LONG(its_grouped_calls_are_right_on_the_cpu),
        LONG(a_program_built_against_the_header_of_release_0_1_runs),
        LONG(its_grouped_calls_are_right_on_a_gpu),
        LONG(with_no_gpu_there_is_no_handle_and_a_reason),
        LONG(it_needs_only_the_c_library_and_exports_only_its_header),
        LONG(a_program_builds_against_it_through_pkg_config),
        LONG(it_keeps_its_promises_on_a_gpu),
        LONG(it_passes_xblat3s_on_a_gpu),
        LONG(stage_14_passes_xblat3s_on_a_gpu),
        LONG(stage_15_passes_xblat3s_on_a_gpu),
        LONG(stage_17_passes_xblat3s_on_a_gpu),
        LONG(a_driver_that_is_too_old_is_named),
        LONG(the_grouped_call_takes_either_kind_of_operation_from_cpp),
        LONG(tensor_core_mode_is_as_accurate_as_fp32_on_any_input_on_the_cpu),
        LONG(tensor_core_mode_is_as_accurate_as_fp32_on_any_input_on_a_gpu),
        LONG(a_call_waits_for_the_writer_of_its_inputs_on_a_gpu),
        LONG(the_preloaded_library_takes_what_it_should_and_no_more_on_the_cpu),
        LONG(the_preloaded_library_takes_what_it_should_and_no_more_on_a_gpu),
        LONG(pytorch_runs_on_the_preloaded_library_on_a_gpu),
        LONG(cupy_runs_on_the_preloaded_library_on_a_gpu),
        LONG(the_preloaded_library_passes_xblat3s_on_a_gpu),
        LONG(the_preloaded_library_exports_only_its_five_calls),
    };
    return RUN_CASES(cases);
}
