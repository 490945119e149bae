// The error bound: every right way of summing passes it, and nothing less accurate does.
#include "check/verdict.h"
#include "tests/support.h"

typedef enum {
    FORWARD,
    BACKWARD,
    FUSED,
    SPLIT,
    ONTO_C,
    TF32,
    DROPPED,
    ZERO,
    BIASED
} Way;

static float to_tf32(float value)
{
    int exponent = 0;
    const float mantissa = frexpf(value, &exponent);
    return ldexpf(roundf(mantissa * 2048) / 2048, exponent);
}

static float rounded(Type type, float value)
{
    return type_decode(type, type_encode(type, value));
}

static float compute(Way way, const Operands *operands, const float *a, const float *b, float old)
{
    const int64_t count = operands->k - (way == DROPPED);
    float sums[2] = {way == ONTO_C ? old / operands->alpha : 0, 0};
    for (int64_t step = 0; step < count; step++) {
        const int64_t k = way == BACKWARD ? count - 1 - step : step;
        float *sum = &sums[way == SPLIT && k % 2 == 1];
        *sum = way == FUSED  ? fmaf(a[k], b[k], *sum)
               : way == TF32 ? *sum + to_tf32(a[k]) * to_tf32(b[k])
                             : *sum + a[k] * b[k];
    }
    return way == ZERO ? 0 : operands->alpha * (sums[0] + sums[1]) + (way == ONTO_C ? 0 : old);
}

// Judges a side x side product that was computed in the given way.
static Status judge(Way way, int64_t side, int64_t k, Fill fill, float beta, Error *error)
{
    const Operands operands = {
        .m = side,
        .n = side,
        .k = k,
        .alpha = -1.5F,
        .beta = beta,
        .c = {.count = side * side, .contents = {operands_scramble(3), fill}}};
    AUTO_FREE float *rows = memory_zeroed((size_t)(2 * side * k), sizeof(float));
    for (int64_t i = 0; i < 2 * side * k; i++) {
        rows[i] = operands_input((Contents){operands_scramble(1), fill}, i);
    }
    Tally total = {0};
    for (int64_t index = side * side - 1; index >= 0; index--) {
        const float *a = rows + index / side * k;
        const float *b = rows + (side + index % side) * k;
        double sum = 0;
        double square_sum = 0;
        for (int64_t i = 0; i < k; i++) {
            sum += (double)a[i] * b[i];
            square_sum += pow((double)a[i] * b[i], 2);
        }
        float got =
            compute(way, &operands, a, b, beta * operands_input(operands.c.contents, index));
        got *= way == BIASED ? 1 + 0x3p-24F * sqrtf((float)k) : 1;
        Tally part = {0};
        accuracy_judge(&part, &operands, index, got, sum, square_sum);
        accuracy_merge(&total, &part);
    }
    return verdict_on_values(&operands, &total, error);
}

TEST(right_sums_pass_in_any_order)
{
    static const int64_t SHAPES[][2] = {{1, 1},   {200, 1},   {200, 2},   {150, 3},
                                        {64, 71}, {16, 4096}, {6, 65536}, {2, 500000}};
    for (size_t i = 0; i < COUNT(SHAPES); i++) {
        for (Fill fill = FILL_UNIFORM; fill <= FILL_POSITIVE; fill++) {
            for (Way way = FORWARD; way <= ONTO_C; way++) {
                Error error;
                assert_ok(
                    judge(way, SHAPES[i][0], SHAPES[i][1], fill, way == ONTO_C ? 300 : 0, &error),
                    error);
            }
        }
    }
}

TEST(tf32_inputs_and_a_dropped_term_fail_at_any_depth)
{
    static const int64_t DEPTHS[] = {71, 4096, 65536};
    for (size_t i = 0; i < COUNT(DEPTHS); i++) {
        for (Fill fill = FILL_UNIFORM; fill <= FILL_NORMAL; fill++) {
            Error error;
            assert_int_equal(judge(TF32, 8, DEPTHS[i], fill, 0, &error), STATUS_WRONG);
            assert_contains(error.message, "TF32");
            assert_int_equal(judge(DROPPED, 8, DEPTHS[i], fill, 0, &error), STATUS_WRONG);
        }
    }
}

TEST(zeros_fail_at_great_depth_and_the_first_is_named)
{
    Error error;
    assert_int_equal(judge(ZERO, 2, 500000, FILL_UNIFORM, 0, &error), STATUS_WRONG);
    assert_contains(error.message, "C[0][0] is 0 and should be");
    assert_contains(error.message, "4 of 4 elements");
}

TEST(a_small_error_in_every_element_fails_in_norm)
{
    Error error;
    assert_int_equal(judge(BIASED, 32, 256, FILL_UNIFORM, 0, &error), STATUS_WRONG);
    assert_contains(error.message, "together they are less accurate");
}

TEST(inputs_have_full_mantissas_and_the_stated_distribution)
{
    enum {
        DRAWS = 100000
    };
    static const double MOMENTS[][2] = {
        [FILL_UNIFORM] = {0, 1.0 / 3}, [FILL_NORMAL] = {0, 1}, [FILL_POSITIVE] = {0.5, 1.0 / 3}};
    for (Fill fill = FILL_UNIFORM; fill <= FILL_POSITIVE; fill++) {
        double sum = 0;
        double square_sum = 0;
        double odd = 0;
        for (int i = 0; i < DRAWS; i++) {
            const float value = operands_input((Contents){7, fill}, i);
            sum += value;
            square_sum += value * value;
            odd += type_float_bits(value) & 1;
        }
        assert_near(sum / DRAWS, MOMENTS[fill][0], 0.01);
        assert_near(square_sum / DRAWS, MOMENTS[fill][1], 0.02);
        assert_near(odd / DRAWS, 0.5, 0.01);
    }
}

// Inputs and C are in the declared types; the inputs are really rounded to `used`, and each partial
// sum to `summed`.
static Status judge_typed(Type declared, Type sum_type, Type used, Type summed, int64_t k)
{
    enum {
        ELEMENTS = 256
    };
    const Operands operands = {.m = 1,
                               .n = ELEMENTS,
                               .k = k,
                               .alpha = 1,
                               .a.type = declared,
                               .c.type = sum_type,
                               .sum_type = sum_type};
    Tally total = {0};
    for (int64_t index = 0; index < ELEMENTS; index++) {
        double sum = 0;
        double square_sum = 0;
        float got = 0;
        for (int64_t i = 0; i < k; i++) {
            const float a = rounded(declared, operands_input((Contents){.key = 1}, index * k + i));
            const float b =
                rounded(declared, operands_input((Contents){.key = 1U << 30}, index * k + i));
            sum += (double)a * b;
            square_sum += pow((double)a * b, 2);
            got = rounded(summed, used == TYPE_TF32 ? got + to_tf32(a) * to_tf32(b)
                                                    : got + rounded(used, a) * rounded(used, b));
        }
        accuracy_judge(&total, &operands, index, got, sum, square_sum);
    }
    return verdict_on_values(&operands, &total, &(Error){0});
}

TEST(each_type_passes_its_own_bound_and_fails_the_next_finer_one)
{
    for (int64_t k = 16; k <= 1024; k *= 8) {
        assert_int_equal(judge_typed(TYPE_TF32, TYPE_F32, TYPE_TF32, TYPE_F32, k), STATUS_OK);
        assert_int_equal(judge_typed(TYPE_F16, TYPE_F32, TYPE_F16, TYPE_F32, k), STATUS_OK);
        assert_int_equal(judge_typed(TYPE_F16, TYPE_F16, TYPE_F16, TYPE_F16, k), STATUS_OK);
        assert_int_equal(judge_typed(TYPE_BF16, TYPE_F32, TYPE_BF16, TYPE_F32, k), STATUS_OK);
        assert_int_equal(judge_typed(TYPE_TF32, TYPE_F32, TYPE_BF16, TYPE_F32, k), STATUS_WRONG);
        assert_int_equal(judge_typed(TYPE_F16, TYPE_F32, TYPE_BF16, TYPE_F32, k), STATUS_WRONG);
        assert_int_equal(judge_typed(TYPE_F16, TYPE_F32, TYPE_F16, TYPE_F16, k), STATUS_WRONG);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(right_sums_pass_in_any_order),
        CASE(tf32_inputs_and_a_dropped_term_fail_at_any_depth),
        CASE(zeros_fail_at_great_depth_and_the_first_is_named),
        CASE(a_small_error_in_every_element_fails_in_norm),
        CASE(each_type_passes_its_own_bound_and_fails_the_next_finer_one),
        CASE(inputs_have_full_mantissas_and_the_stated_distribution),
    };
    return RUN_CASES(cases);
}
