#include "core/gemm.h"
#include "core/metrics.h"
#include "core/occupancy.h"
#include "profiler/samples.h"
#include "tests/support.h"

TEST(shapes_are_read_as_people_type_them)
{
    static const char *const SPELLINGS[] = {"35x79x19", "35X79X19", " 35 x 79 x 019 "};
    for (size_t i = 0; i < COUNT(SPELLINGS); i++) {
        Gemm gemm = GEMM_DEFAULT;
        Error error;
        assert_ok(gemm_parse_shape(SPELLINGS[i], &gemm, &error), error);
        assert_string_equal(support_keep(gemm_describe(&gemm)), "35x79x19");
    }
}

TEST(malformed_and_absurd_shapes_are_refused)
{
    static const char *const CASES[][2] = {
        {"", "not MxNxK"},
        {"4096", "not MxNxK"},
        {"1x2", "not MxNxK"},
        {"1x2x3x4", "not MxNxK"},
        {"1x2x3x", "not MxNxK"},
        {"-1x2x3", "not MxNxK"},
        {"1.5x2x3", "not MxNxK"},
        {"4kx4kx4k", "not MxNxK"},
        {"1x0x3", "N is 0"},
        {"1073741825x1x1", "M is"},
        {"1x1x99999999999999999999", "from 1 to 1073741824"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        Gemm gemm;
        Error error;
        assert_int_equal(gemm_parse_shape(CASES[i][0], &gemm, &error), STATUS_REFUSED);
        assert_contains(error.message, CASES[i][1]);
    }
}

TEST(factors_must_be_finite_and_moderate)
{
    static const char *const BAD[] = {"", "nan", "inf", "1e30", "1e-30", "1e-999", "0,5", "2x"};
    float factor = 0;
    Error error;
    for (size_t i = 0; i < COUNT(BAD); i++) {
        assert_int_equal(gemm_parse_factor(BAD[i], &factor, &error), STATUS_REFUSED);
    }
    assert_ok(gemm_parse_factor("-0.5", &factor, &error), error);
    assert_near(factor, -0.5, 0);
}

TEST(only_the_default_problem_has_no_suffix)
{
    assert_string_equal(support_keep(gemm_suffix(&GEMM_DEFAULT)), "");
    assert_string_equal(support_keep(gemm_suffix(&GEMM(4096, 4096, 4096, 1, -0.5F))),
                        "-4096x4096x4096-beta-0.5");
}

TEST(gpus_get_their_short_names)
{
    static const char *const CASES[][2] = {
        {"NVIDIA H100 80GB HBM3", "h100"},
        {"NVIDIA H100 PCIe", "h100-pcie"},
        {"NVIDIA A100-SXM4-40GB", "a100"},
        {"Tesla T4", "t4"},
        {"NVIDIA GeForce RTX 4090", "rtx4090"},
        {"NVIDIA GeForce RTX 3080 Ti", "rtx3080-ti"},
        {"../..", "sm0"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        Gpu gpu = {0};
        TEXT_COPY(gpu.name, CASES[i][0]);
        assert_string_equal(support_keep(gpu_short_name(&gpu)), CASES[i][1]);
    }
}

TEST(peaks_match_the_data_sheets)
{
    static const struct {
        const char *name;
        double tflops;
    } CASES[] = {{"t4", 8.1},       {"a100", 19.5}, {"rtx3090", 35.6}, {"l4", 30.3},
                 {"rtx4090", 82.6}, {"H100", 66.9}, {"rtx5090", 104.8}};
    for (size_t i = 0; i < COUNT(CASES); i++) {
        Gpu gpu;
        Error error;
        assert_ok(gpu_by_name(CASES[i].name, &gpu, &error), error);
        assert_near(gpu_peak_gflops(&gpu) / 1000, CASES[i].tflops, 0.1);
    }
}

TEST(occupancy_names_its_limiter)
{
    static const struct {
        int threads, registers, shared_bytes;
        double occupancy;
        const char *limiter;
    } CASES[] = {
        {256, 254, 0, 0.125, "registers"},
        {256, 32, 100 * 1024, 0.25, "shared memory"},
        {32, 16, 0, 0.5, "block slots"},
        {1024, 16, 0, 1, "warp slots"},
    };
    Gpu gpu;
    Error error;
    assert_ok(gpu_by_name("h100", &gpu, &error), error);
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const Launch launch = {{264, 1, 1}, {CASES[i].threads, 1, 1}, CASES[i].shared_bytes};
        const json_t *found = support_keep_json(
            occupancy_describe(&gpu, &launch, &(Resources){.registers = CASES[i].registers}));
        assert_near(field_number(found, "occupancy"), CASES[i].occupancy, 0);
        assert_string_equal(field_text(found, "occupancy_limiter"), CASES[i].limiter);
    }
}

TEST(an_outlier_moves_neither_median_nor_spread)
{
    static const double TIMES[] = {104, 100, 9000, 98, 102, 96, 99, 101, 97};
    AUTO_FREE Samples *samples = memory_zeroed(1, sizeof *samples);
    for (size_t i = 0; i < COUNT(TIMES); i++) {
        assert_int_equal(isinf(samples_uncertainty(samples)) != 0, i < 6);
        samples_add(samples, TIMES[i]);
    }
    const json_t *json = support_keep_json(samples_to_json(samples));
    assert_near(field_number(json, "median_ns"), 100, 0);
    assert_near(field_number(json, "spread"), 0.04, 1e-12);
    assert_near(field_number(json, "uncertainty"), 0.035, 1e-12);
}

TEST(a_metric_without_its_counters_is_absent)
{
    const json_t *metrics = support_keep_json(metrics_derive(support_keep_json(
        json_pack("{s:i, s:i, s:i, s:i, s:i}", "sass:shared_load_wavefronts", 10,
                  "sass:shared_load_wavefronts_ideal", 4, "sass:shared_store_wavefronts", 5,
                  "l1tex__t_sectors_lookup_hit.sum", 0, "l1tex__t_sectors_lookup_miss.sum", 0))));
    assert_near(field_number(metrics, "shared_load_conflicts"), 6, 0);
    assert_false(field_has(metrics, "shared_store_conflicts"));
    assert_false(field_has(metrics, "l1_hit_rate"));
    assert_false(field_has(metrics, "dram_bytes"));
}

TEST(quantities_are_rounded_to_three_digits)
{
    assert_string_equal(support_keep(metrics_format(0, UNIT_COUNT)), "0");
    assert_string_equal(support_keep(metrics_format(999.7e3, UNIT_COUNT)), "1.00 M");
    assert_string_equal(support_keep(metrics_format(34567e3, UNIT_BYTES)), "34.6 MB");
    assert_string_equal(support_keep(metrics_format(2705808, UNIT_NANOSECONDS)), "2.71 ms");
}

TEST(the_manual_explains_every_metric)
{
    const char *manual = support_read("docs/metrics.md");
    for (const Metric *metric = METRICS; metric < METRICS + METRIC_COUNT; metric++) {
        assert_contains(manual,
                        FORMAT("| `%s` | %s | %s |", metric->key, metric->label, metric->meaning));
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(shapes_are_read_as_people_type_them),
        CASE(malformed_and_absurd_shapes_are_refused),
        CASE(factors_must_be_finite_and_moderate),
        CASE(only_the_default_problem_has_no_suffix),
        CASE(gpus_get_their_short_names),
        CASE(peaks_match_the_data_sheets),
        CASE(occupancy_names_its_limiter),
        CASE(an_outlier_moves_neither_median_nor_spread),
        CASE(a_metric_without_its_counters_is_absent),
        CASE(quantities_are_rounded_to_three_digits),
        CASE(the_manual_explains_every_metric),
    };
    return RUN_CASES(cases);
}
