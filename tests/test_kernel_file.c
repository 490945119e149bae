// Expressions, directives, and the launches that follow from them.
#include "compile/configuration.h"
#include "tests/support.h"

#define LAUNCH "// gemmlab: block 32\n// gemmlab: grid 1\n"

static const char EXAMPLE[] = "// gemmlab: param TILE 16 in 8 16 32 64\n"
                              "// gemmlab: let THREADS = TILE * TILE\n"
                              "// gemmlab: require THREADS >= 256 \"eight warps // or more\"\n"
                              "// gemmlab: block TILE, TILE\n"
                              "// gemmlab: grid ceil_div(N, TILE), ceil_div(M, TILE)\n"
                              "// gemmlab: shared 4 * THREADS\n";

static const Symbol SYMBOLS[] = {{"M", 100, true}, {"ZERO", 0, false}};

static Status evaluate(const char *text, int64_t *value, Error *error)
{
    return expression_evaluate(&text, (Scope){SYMBOLS, COUNT(SYMBOLS)}, value, error);
}

// The launch as "grid / block / shared", or else the message.
static const char *plan(const char *source, const char *set, Gemm gemm, Resources resources)
{
    AUTO(kernel_file_free) KernelFile *file = NULL;
    AUTO_FREE Settings *settings = memory_zeroed(1, sizeof *settings);
    Configuration configuration;
    Launch launch;
    Gpu gpu;
    Error error;
    if (gpu_by_name("h100", &gpu, &error) != STATUS_OK ||
        kernel_file_parse("k.cu", source, NULL, &file, &error) != STATUS_OK ||
        configuration_parse_settings(set, settings, &error) != STATUS_OK ||
        configuration_make(file, settings, &configuration, &error) != STATUS_OK ||
        configuration_plan(&configuration, &gemm, &gpu, &resources, &launch, &error) != STATUS_OK) {
        return FORMAT("%s", error.message);
    }
    return FORMAT("%ld %ld %ld / %ld %ld %ld / %ld", launch.grid[0], launch.grid[1], launch.grid[2],
                  launch.block[0], launch.block[1], launch.block[2], launch.dynamic_shared_bytes);
}

static const char *plan_small(const char *source, const char *set)
{
    return plan(source, set, GEMM(35, 79, 19, 1, 0), (Resources){.registers = 32});
}

// The C compiler is the reference.
#pragma GCC diagnostic ignored "-Wparentheses"
#define LIKE_C(expression) \
    { \
#expression, (expression) \
    }

TEST(expressions_follow_c)
{
    static const struct {
        const char *text;
        int64_t value;
    } CASES[] = {
        LIKE_C(2 + 3 * 4 - 10 / 3 % 2),
        LIKE_C(100 - 10 - 1),
        LIKE_C(1 << 2 + 1 >> 1),
        LIKE_C(6 & 3 | 8 ^ 1),
        LIKE_C(1 < 2 == 2 >= 3),
        LIKE_C(-7 / 2 + -7 % 2),
        LIKE_C(!0 + ~5 - -3),
        LIKE_C(0   ? 1
               : 0 ? 2
                   : 3),
        LIKE_C(1 || 0 && 0),
        LIKE_C(0x20 + 010),
        {"ceil_div(M, 32)", 4},
        {"ceil_div(-7, 2)", -3},
        {"min(M, max(3, 4))", 4},
        {"M * 1000000000000", 100000000000000},
        {"ZERO != 0 && M / ZERO", 0},
        {"ZERO == 0 || M % ZERO", 1},
        {"ZERO ? M / ZERO : 7", 7},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        int64_t value = 0;
        Error error;
        assert_ok(evaluate(CASES[i].text, &value, &error), error);
        assert_string_equal(FORMAT("%s = %ld", CASES[i].text, value),
                            FORMAT("%s = %ld", CASES[i].text, CASES[i].value));
    }
}

TEST(bad_expressions_name_their_fault)
{
    char deep[2 * EXPRESSION_MAX_DEPTH] = {0};
    memset(deep, '(', sizeof deep - 1);
    const char *const cases[][2] = {
        {"M / ZERO", "division by zero"},
        {"ceil_div(M, ZERO)", "division by zero"},
        {"1 << 63", "64 bits"},
        {"9223372036854775807 + 1", "64 bits"},
        {"(-9223372036854775807 - 1) % -1", "64 bits"},
        {"99999999999999999999", "whole number"},
        {"1.5", "whole number"},
        {"BM", "unknown name 'BM'"},
        {"(1", "expected ')'"},
        {"min(1)", "expected ','"},
        {"1 +", "end of the line"},
        {deep, "nested more than 64 deep"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t value = 0;
        Error error;
        assert_int_equal(evaluate(cases[i][0], &value, &error), STATUS_REFUSED);
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(directives_give_the_launch)
{
    assert_string_equal(plan_small(EXAMPLE, ""), "5 3 1 / 16 16 1 / 1024");
    assert_string_equal(plan_small(EXAMPLE, " TILE = 32 ,"), "3 2 1 / 32 32 1 / 4096");
}

TEST(a_file_as_people_save_it_gives_the_same_launch)
{
    static const char *const VARIANTS[] = {
        "\xEF\xBB\xBF// gemmlab: param T 8 in 8 16\r\n// gemmlab: block T, 4\r\n// gemmlab: grid "
        "M\r\n",
        "// gemmlab: param T 8 in 8 16\r// gemmlab: block T, 4\r// gemmlab: grid M",
        "  //gemmlab:param T 8 in 8, 16\n\t/// GemmLab : Block\tT,4 ; \n// gemmlab: grid M // "
        "rows\n",
        "// caf\xE9\n//\xC2\xA0gemmlab: param T 8 in 8 16\n// gemmlab: block T, 4 /* x, y */\n// "
        "gemmlab: grid M\n",
    };
    for (size_t i = 0; i < COUNT(VARIANTS); i++) {
        assert_string_equal(plan_small(VARIANTS[i], ""), "35 1 1 / 8 4 1 / 0");
    }
}

TEST(bad_directives_name_their_line_and_fault)
{
    static const char *const CASES[][2] = {
        {"blok 32", "k.cu:3: unknown directive 'blok 32'"},
        {"block 64", "k.cu:3: line 1 already has a 'block'"},
        {"param T 7 in 8 16", "the default, 7, is not among"},
        {"param T 8 in 8 8", "listed twice"},
        {"param T 8 in 8 1x", "unexpected '1x'"},
        {"param T = 8", "example: // gemmlab: param TILE 16 in 8 16 32"},
        {"param K 8 in 8", "the name K is already in use"},
        {"let T = T + 1", "unknown name 'T'"},
        {"let T = 1 / 0", "line 3: division by zero"},
        {"require 1", "expected a reason"},
        {"require 1 \xE2\x80\x9Cwhy\xE2\x80\x9D", "curly quote"},
        {"needs ampere", "a target such as sm_80"},
        {"distinct", "expected an earlier param"},
        {"distinct K", "a let that needs no shape, at 'K'"},
        {"param T 8 in 8\n// gemmlab: distinct T, TILE", "k.cu:4: expected an earlier param"},
        {"shared 1, 2", "unexpected ', 2'"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        assert_contains(plan_small(FORMAT(LAUNCH "// gemmlab: %s\n", CASES[i][0]), ""),
                        CASES[i][1]);
    }
    assert_contains(plan_small("// gemmlab: block 32\n", ""), "does not say how to launch");
    assert_contains(plan_small(LAUNCH "// gemmlab require M % 2 == 0 \"even\"\n", ""),
                    "k.cu:3: a directive needs a colon");
    assert_string_equal(plan_small(LAUNCH "// gemmlab requires no edits to this file\n", ""),
                        plan_small(LAUNCH, ""));
}

TEST(settings_are_held_to_the_file)
{
    assert_contains(plan_small(EXAMPLE, "TILE=12"),
                    "TILE cannot be 12: line 1 allows 8, 16, 32, 64");
    assert_contains(plan_small(EXAMPLE, "TILE=8"),
                    "line 3 is broken: eight warps // or more (THREADS >= 256)");
    assert_contains(plan_small(EXAMPLE, "TILE=16,TILE=32"), "set twice");
    assert_contains(plan_small(EXAMPLE, "TILE"), "NAME=NUMBER");
}

TEST(a_launch_past_a_limit_is_refused_with_the_limit_named)
{
    const Gemm tall = GEMM(8388609, 1, 1, 1, 0);
    assert_contains(plan(EXAMPLE, "", tall, (Resources){0}),
                    "y extent is 524289, and CUDA allows 1 to 65535");
    assert_contains(plan_small(EXAMPLE, "TILE=64"), "4096 threads, and CUDA allows 1024");
    assert_contains(plan_small(LAUNCH "// gemmlab: shared 256 * 1024", ""), "allows 0 to 232448");
    const char *wide = "// gemmlab: block 512\n// gemmlab: grid 1\n";
    assert_contains(plan(wide, "", tall, (Resources){.registers = 162}), "an SM has 65536");
    assert_contains(plan(wide, "", tall, (Resources){.max_threads = 256}),
                    "__launch_bounds__ allow 256");
}

TEST(warp_tiling_refuses_a_pass_wider_than_a_warp)
{
    const char *set = "THREADS=128,BM=128,BN=256,BK=8,WM=32,WN=256,WNITER=1,TM=8,TN=4";
    assert_contains(plan_small(support_read("kernels/10_warp_tiles.cu"), set),
                    "takes 1 to 32 lanes");
    assert_contains(plan_small(support_read("kernels/11_double_buffer.cu"), set),
                    "takes 1 to 32 lanes");
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(expressions_follow_c),
        CASE(bad_expressions_name_their_fault),
        CASE(directives_give_the_launch),
        CASE(a_file_as_people_save_it_gives_the_same_launch),
        CASE(bad_directives_name_their_line_and_fault),
        CASE(settings_are_held_to_the_file),
        CASE(a_launch_past_a_limit_is_refused_with_the_limit_named),
        CASE(warp_tiling_refuses_a_pass_wider_than_a_warp),
    };
    return RUN_CASES(cases);
}
