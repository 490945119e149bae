// The real CUPTI, which up to CUDA 13.0 needs no GPU for this. It refuses to load under a
// sanitizer.
#include "core/metrics.h"
#include "profiler/counters.h"
#include "tests/support.h"

TEST(every_chip_has_the_counters_of_the_metric_table)
{
    static const char *const CHIPS[] = {"TU104", "GA100", "GA102", "AD102",
                                        "GH100", "GB100", "GB202"};
    if (CUDA_VERSION >= 13010) {
        support_need_gpu(); // the CUPTI of 13.2 overflows its stack if there is no driver
    }
    for (size_t i = 0; i < COUNT(CHIPS); i++) {
        json_t *known = support_keep_json(json_array());
        json_t *unknown = support_keep_json(json_array());
        Error error;
        assert_ok(counters_known_on_chip(CHIPS[i], known, unknown, &error), error);
        size_t lacking = 0; // each chip has its own share of the tensor cores' counters
        for (size_t at = json_array_size(unknown); at-- > 0;) {
            if (text_starts_with(json_string_value(json_array_get(unknown, at)),
                                 METRIC_TENSOR_PREFIX)) {
                lacking += json_array_remove(unknown, at) == 0;
            }
        }
        assert_int_equal(METRIC_MAX_TERMS - lacking, i == 0                          ? 2
                                                     : text_equal(CHIPS[i], "GH100") ? 3
                                                                                     : 4);
        // Turing has no cp.async.
        assert_string_equal(
            support_keep(field_join(unknown, " ")),
            i > 0 ? ""
                  : "smsp__inst_executed_op_ldgsts.sum "
                    "smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_ldgsts.sum");
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(every_chip_has_the_counters_of_the_metric_table),
    };
    return RUN_CASES(cases);
}
