// Whole commands: bad input, and the failure paths of the driver and CUPTI, through tests/fake.
#include "tests/support.h"

#define QUICK "--shape", "32x32x32", "--time-limit", "0.02"
#define PROFILE(...) \
    GEMMLAB("profile", __VA_ARGS__, QUICK, "--sizes", "8,16", "--out", support_path("out"))

static json_t *record(const char *name)
{
    return support_read_json(support_path(FORMAT("out/records/%s-32x32x32.json", name)));
}

static const char *page(const char *name)
{
    return support_read(support_path(FORMAT("out/%s.md", name)));
}

TEST(list_and_doctor_work_with_no_gpu)
{
    support_hide_gpu();
    const json_t *stages =
        field_get(support_json(assert_status(GEMMLAB("list", "--json"), 0)), "stages");
    for (size_t i = 0; i <= 16; i++) {
        assert_near(field_number(json_array_get(stages, i), "stage"), (double)i, 0);
    }
    assert_string_equal(field_text(json_array_get(stages, 11), "title"), "Double buffering");
    const char *checks = assert_status(GEMMLAB("doctor"), 0)->output;
    assert_contains(checks, "MISSING  GPU");
    assert_contains(checks, "ok       nvdisasm");
    assert_fails(GEMMLAB("bench", "1"), 3, "needs an NVIDIA GPU");
}

TEST(bad_input_is_refused_even_with_no_gpu)
{
    support_hide_gpu();
    assert_fails(GEMMLAB("frobnicate"), 2, "unknown command");
    assert_fails(GEMMLAB("profile"), 2, "takes KERNEL");
    assert_fails(GEMMLAB("profile", "99"), 2, "unknown kernel '99'");
    assert_fails(GEMMLAB("profile", "absent.cu"), 2, "No such file");
    assert_fails(GEMMLAB("profile", "./tests"), 2, "not a regular file");
    assert_fails(GEMMLAB("profile", "build/gemmlab"), 2, "build/gemmlab");
    assert_fails(GEMMLAB("profile", "1", "--shape"), 2, "--shape needs a value");
    assert_fails(GEMMLAB("profile", "1", "--speed"), 2, "unknown option --speed");
    assert_fails(GEMMLAB("list", "--shape", "1x1x1"), 2, "list takes no --shape");
    assert_fails(GEMMLAB("profile", "1", "--shape", "0x1x1"), 2, "M is 0");
    assert_fails(GEMMLAB("profile", "1", "--shape", "200000x200000x200000"), 2,
                 "480 GB of GPU memory");
    assert_fails(GEMMLAB("profile", "1", "--gpu", "voodoo"), 2, "choose one of t4");
    assert_fails(GEMMLAB("profile", "1", "--cache", "tepid"), 2, "cold, warm");
    assert_fails(GEMMLAB("profile", "1", "--set", "BK=8"), 2, "no parameter BK");
    assert_fails(GEMMLAB("profile", "11", "--set", "BK=7"), 2, "allows 8, 16, 32, 64");
    assert_fails(GEMMLAB("profile", "11", "--set", "BM=64"), 2,
                 "11_double_buffer: the rule on line");
    assert_fails(
        GEMMLAB("profile", support_write("k.cu", "// gemmlab: block 1\n// gemmlab: grid 1\n?")), 2,
        "does not compile");
}

TEST(every_command_has_help_with_an_example)
{
    static const char *const COMMANDS[] = {"profile", "bench", "check", "analyze",
                                           "report",  "list",  "doctor"};
    for (size_t i = 0; i < COUNT(COMMANDS); i++) {
        assert_contains(assert_status(GEMMLAB(COMMANDS[i], "--help"), 0)->output,
                        FORMAT("Example: gemmlab %s", COMMANDS[i]));
    }
}

TEST(bench_gives_the_named_kernels_under_the_names_given)
{
    support_use_fake_gpu();
    const json_t *results = field_get(
        support_json(assert_status(GEMMLAB("bench", "coalesced", "01", QUICK, "--json"), 0)),
        "results");
    assert_int_equal(json_array_size(results), 2);
    const json_t *first = json_array_get(results, 0);
    assert_string_equal(field_text(first, "kernel"), "coalesced");
    assert_string_equal(field_text(json_array_get(results, 1), "kernel"), "01");
    assert_near(field_number(first, "m") + field_number(first, "n") + field_number(first, "k"), 96,
                0);
    // The stand-in takes 1 ns for each multiply-add, and 2 us for the events, which must not count.
    assert_near(field_number(first, "gflops"), 2, 1e-3);
    assert_near(field_number(first, "vs_cublas"), 1, 1e-3);
    assert_near(field_number(first, "error"), 1e-7, 9e-8);
    assert_near(field_number(first, "cublas_error"), 1e-7, 9e-8);
}

TEST(profile_measures_the_stage_before_and_cublas_too)
{
    support_use_fake_gpu();
    assert_contains(assert_status(PROFILE("3", "--cache", "warm", "--seed", "5"), 0)->output,
                    "03_shared_tiles-32x32x32.md");
    assert_near(field_number(record("00_cublas"), "resources.threads"), 256, 0);
    assert_true(field_has(record("02_coalesced"), "timing"));
    const json_t *own = record("03_shared_tiles");
    assert_string_equal(field_text(own, "conditions.cache"), "warm");
    assert_string_equal(field_text(own, "conditions.driver"), "999.0");
    assert_contains(field_text(own, "conditions.flags"), "-arch=sm_90");
    assert_near(field_number(own, "conditions.seed"), 5, 0);
    assert_int_equal(strlen(field_text(own, "kernel.source_hash")), 16);
    assert_int_equal(json_array_size(field_get(own, "sizes")), 2);
    // Two launches: counts add up, and rates are weighted by duration.
    assert_near(field_number(own, "metrics.instructions"), 40, 0);
    assert_near(field_number(own, "metrics.issue_busy"), 0.25, 1e-9);
    assert_near(field_number(own, "metrics.shared_load_conflicts"), 6, 0);
    assert_near(field_number(own, "metrics.shared_store_conflicts"), 0, 0);
    assert_near(field_number(own, "metrics.shared_load_width"), 16, 0);
}

TEST(each_configuration_and_file_keeps_its_own_record)
{
    support_use_fake_gpu();
    const char *source = support_read("kernels/01_naive.cu");
    assert_status(
        PROFILE(support_write("a/README.cu", source), support_write("b/README.cu", source)), 0);
    assert_status(PROFILE("tests/kernels/known_cost.cu"), 0);
    assert_status(PROFILE("tests/kernels/known_cost.cu", "--set", "STRIDE=2"), 0);
    assert_string_equal(RUN("sh", "-c", "ls \"$0\" | wc -l", support_path("out/records"))->output,
                        "5\n");
    assert_contains(page("README"), "known_cost.cu STRIDE=2");
}

TEST(sustained_speed_stands_beside_the_burst)
{
    support_use_fake_gpu();
    const ProcessResult *run = GEMMLAB("bench", "1", QUICK, "--sustain", "0.1");
    assert_contains(assert_status(run, 0)->output, "sustained 1.0");
    assert_status(PROFILE("1", "--sustain", "0.1"), 0);
    assert_near(field_number(record("01_naive"), "timing.sustained.vs_cublas"), 1, 0.05);
    assert_contains(page("01_naive-32x32x32"), "Times cuBLAS, sustained");
}

TEST(without_counters_the_rest_arrives_with_cause_and_remedy)
{
    static const char *const CASES[][2] = {
        {"cuptiProfilerGetCounterAvailability=35", "NVreg_RestrictProfilingToAdminUsers=0"},
        {"cuptiRangeProfilerStart=26", "dcgmi profile --pause"},
        {"cuptiProfilerInitialize=39", "another profiler"},
        {"cuptiRangeProfilerEnable=33", "virtual GPU"},
        {"cuptiRangeProfilerSetConfig=41", "confidential computing"},
        {"cuptiProfilerInitialize=42", "a mining card"},
        {"cuptiProfilerInitialize=43", "this MIG instance"},
        {"cuptiProfilerInitialize=44", "with SLI on"},
        {"cuptiProfilerInitialize=45", "in this WSL"},
        {"cuptiRangeProfilerDecodeData=999", "cuptiRangeProfilerDecodeData failed"},
        {"cuptiRangeProfilerStop=-1", "the process that drives the GPU ended"},
    };
    support_use_fake_gpu();
    for (size_t i = 0; i < COUNT(CASES); i++) {
        setenv("FAKE_FAIL", CASES[i][0], 1);
        assert_fails(PROFILE("1"), 0, CASES[i][1]);
        const json_t *own = record("01_naive");
        assert_true(field_has(own, "timing.gflops") && field_has(own, "resources.occupancy"));
        assert_false(field_has(own, "metrics"));
        assert_contains(page("01_naive-32x32x32"), "Counters are missing, so the figures marked ≈");
        assert_contains(page("README"), "![Hierarchical roofline]");
    }
}

TEST(without_instruction_counts_conflicts_are_absent_not_zero)
{
    support_use_fake_gpu();
    setenv("FAKE_FAIL", "cuptiSassMetricsEnable=27", 1);
    assert_fails(PROFILE("1"), 0, "counters are missing");
    assert_true(field_has(record("01_naive"), "metrics.issue_busy"));
    assert_false(field_has(record("01_naive"), "metrics.shared_load_conflicts"));
}

TEST(instruction_counts_cover_every_launch_or_are_absent)
{
    support_use_fake_gpu();
    setenv("FAKE_SPLIT_K", "1", 1);
    const ProcessResult *run =
        GEMMLAB("profile", "13", "--shape", "32x32x256", "--set", "SPLITS=2", "--time-limit",
                "0.02", "--sizes", "none", "--out", support_path("out"), "--json");
    assert_contains(assert_status(run, 0)->errors, "only 1 of cuBLAS's 2 launches");
    assert_near(field_number(support_first_result(run), "metrics.shared_load_conflicts"), 2 * 6, 0);
    const json_t *cublas = support_read_json(support_path("out/records/00_cublas-32x32x256.json"));
    assert_true(field_has(cublas, "metrics.issue_busy"));
    assert_false(field_has(cublas, "metrics.shared_load_conflicts"));
}

TEST(it_finds_its_files_after_a_rebuild_has_replaced_it)
{
    static const char REPLACED[] =
        "copy=$(mktemp \"$0.XXXXXX\") && cp -p \"$0\" \"$copy\" && exec 3<\"$copy\" && "
        "rm \"$copy\" && exec /proc/self/fd/3 list";
    assert_contains(assert_status(RUN("sh", "-c", REPLACED, "build/gemmlab"), 0)->output,
                    "Double buffering");
}

TEST(failures_of_the_driver_get_one_message_and_write_nothing)
{
    static const struct {
        const char *failure;
        int status;
        const char *message;
    } CASES[] = {
        {"cuDevicePrimaryCtxRetain=2", 3, "cuDevicePrimaryCtxRetain failed"},
        {"cuModuleLoad=209", 3, "cuModuleLoad failed"},
        {"cuMemAlloc=2", 2, "cuMemAlloc"},
        {"cuEventRecord=999", 3, "cuEventRecord failed"},
        {"cublasSgemm=13", 3, "the cuBLAS baseline failed"},
        {"cuLaunchKernelEx=-1", 3, "the process that drives the GPU ended"},
    };
    support_use_fake_gpu();
    for (size_t i = 0; i < COUNT(CASES); i++) {
        setenv("FAKE_FAIL", CASES[i].failure, 1);
        assert_fails(PROFILE("1"), CASES[i].status, CASES[i].message);
        assert_false(support_exists(support_path("out/records")));
    }
}

TEST(what_the_gpu_cannot_do_is_refused)
{
    support_use_fake_gpu();
    setenv("FAKE_FAIL", "cuInit=100", 1);
    assert_fails(GEMMLAB("bench", "1", QUICK), 3, "needs an NVIDIA GPU: cuInit failed");
    unsetenv("FAKE_FAIL");
    assert_fails(GEMMLAB("bench", "1", "--device", "1"), 2, "no GPU number 1");
    assert_fails(GEMMLAB("bench", "1", "--gpu", "t4", QUICK), 3, "this is the Fake GPU");
    assert_fails(GEMMLAB("bench", "1", "--shape", "8000x8000x8000"), 2, "537 MB is available");
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    assert_fails(GEMMLAB("bench", "1", QUICK), 3, "unset CUDA_LAUNCH_BLOCKING");
    setenv("FAKE_SM", "70", 1);
    assert_fails(GEMMLAB("bench", "1", QUICK), 3, "needs sm_75 or later");
}

TEST(a_stage_that_needs_a_newer_gpu_is_skipped)
{
    support_use_fake_gpu();
    setenv("FAKE_SM", "75", 1);
    assert_fails(PROFILE("12"), 3, "needs sm_80");
    assert_fails(PROFILE("1", "12"), 0, "12_async_pipeline is skipped");
    assert_contains(page("README"), "Skipped: it needs sm_80");
    assert_contains(field_text(record("01_naive"), "conditions.flags"), "sm_75");
}

TEST(a_throttling_gpu_ends_with_a_flagged_result)
{
    support_use_fake_gpu();
    setenv("FAKE_THROTTLE", "1", 1);
    assert_contains(assert_status(PROFILE("1"), 0)->output,
                    "median not stable, throttled (power cap)");
    assert_contains(page("README"), "throttled (power cap)");
}

TEST(without_nvml_sensor_readings_are_absent)
{
    support_use_fake_gpu();
    setenv("FAKE_FAIL", "nvmlInit=9", 1);
    const json_t *result =
        support_first_result(assert_status(GEMMLAB("bench", "1", QUICK, "--json"), 0));
    assert_int_equal(json_object_size(field_get(result, "timing.sensors")), 0);
}

TEST(a_wrong_kernel_or_a_full_disk_leaves_earlier_results)
{
    support_use_fake_gpu();
    assert_status(PROFILE("1"), 0);
    assert_status(RUN("cp", "-r", support_path("out"), support_path("before")), 0);
    assert_fails(PROFILE("tests/kernels/faulty.cu", "--set", "FAULT=2"), 1, "gets no speed");
    assert_fails(RUN("prlimit", "--fsize=2048", support_program, "profile", "1", QUICK, "--sizes",
                     "none", "--out", support_path("out")),
                 3, "cannot write");
    assert_status(RUN("diff", "-r", support_path("out"), support_path("before")), 0);
}

TEST(the_earlier_record_of_a_file_that_is_now_wrong_is_flagged)
{
    support_use_fake_gpu();
    const char *launch = "// gemmlab: block 1\n// gemmlab: grid 1\ntemplate <int> __global__ void "
                         "faulty(int, int, int, float, float *, float *, float, float *) {}";
    assert_status(PROFILE(support_write("k.cu", FORMAT("// gemmlab: entry faulty<0>\n%s", launch))),
                  0);
    assert_status(PROFILE(support_write("k.cu", FORMAT("// gemmlab: entry faulty<3>\n%s", launch))),
                  1);
    assert_contains(page("README"), "of an earlier version, and the file is now wrong");
}

TEST(predictions_never_join_or_replace_measurements)
{
    support_use_fake_gpu();
    assert_status(PROFILE("1"), 0);
    assert_contains(page("01_naive-32x32x32"), "| Predicted | Measured |");
    setenv("FAKE_FAIL", "cuInit=100", 1);
    assert_fails(PROFILE("1"), 2, "holds measured records");
    assert_true(field_has(record("01_naive"), "timing"));
}

TEST(another_gpus_records_are_never_replaced)
{
    assert_status(PROFILE("1", "--gpu", "h100"), 0);
    assert_fails(PROFILE("1", "--gpu", "t4"), 2, "holds records of the NVIDIA H100");
    assert_string_equal(field_text(record("01_naive"), "gpu.name"), "NVIDIA H100");
}

TEST(the_highest_power_is_the_instant_reading)
{
    support_use_fake_gpu();
    const json_t *result =
        support_first_result(assert_status(GEMMLAB("bench", "0", QUICK, "--json"), 0));
    assert_near(field_number(result, "timing.sensors.highest_power_w"), 250, 0);
}

TEST(doctor_finds_a_toolkit_that_cannot_compile)
{
    const char *header = support_write("system.h", "#error too new a C library\n");
    setenv("NVCC_APPEND_FLAGS", FORMAT("-include %s", header), 1);
    const char *output = assert_status(GEMMLAB("doctor"), 0)->output;
    assert_contains(output, "MISSING  nvcc      nvcc cannot work here");
    assert_contains(output, "too new a C library");
    assert_fails(GEMMLAB("check", "1", "--on", "cpu"), 3, "too new a C library");
}

TEST(make_passes_its_variables_as_text)
{
    support_use_fake_gpu();
    unsetenv("MAKEFLAGS");
    const char *path =
        support_write("it's \"$(x)\" `y`.cu", support_read("tests/kernels/known_cost.cu"));
    const char *output = assert_status(RUN("make", "check", FORMAT("KERNEL=%s", path),
                                           "SHAPE=3x32x5", "SET=STRIDE=2", "DEVICE=0"),
                                       0)
                             ->output;
    assert_contains(output, "it's \"$(x)\" `y`.cu STRIDE=2 is right");
    assert_contains(output, "3x32x5");
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(list_and_doctor_work_with_no_gpu),
        CASE(bad_input_is_refused_even_with_no_gpu),
        CASE(every_command_has_help_with_an_example),
        CASE(bench_gives_the_named_kernels_under_the_names_given),
        CASE(profile_measures_the_stage_before_and_cublas_too),
        LONG(each_configuration_and_file_keeps_its_own_record),
        CASE(sustained_speed_stands_beside_the_burst),
        LONG(without_counters_the_rest_arrives_with_cause_and_remedy),
        CASE(without_instruction_counts_conflicts_are_absent_not_zero),
        LONG(instruction_counts_cover_every_launch_or_are_absent),
        CASE(it_finds_its_files_after_a_rebuild_has_replaced_it),
        CASE(failures_of_the_driver_get_one_message_and_write_nothing),
        CASE(what_the_gpu_cannot_do_is_refused),
        LONG(a_stage_that_needs_a_newer_gpu_is_skipped),
        CASE(a_throttling_gpu_ends_with_a_flagged_result),
        CASE(without_nvml_sensor_readings_are_absent),
        CASE(a_wrong_kernel_or_a_full_disk_leaves_earlier_results),
        CASE(the_earlier_record_of_a_file_that_is_now_wrong_is_flagged),
        CASE(predictions_never_join_or_replace_measurements),
        CASE(another_gpus_records_are_never_replaced),
        CASE(the_highest_power_is_the_instant_reading),
        CASE(doctor_finds_a_toolkit_that_cannot_compile),
        CASE(make_passes_its_variables_as_text),
    };
    return RUN_CASES(cases);
}
