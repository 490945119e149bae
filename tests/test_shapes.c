// Files of shapes, and `bench` over them.
#include "core/csv.h"
#include "core/shapes.h"
#include "tests/support.h"

static const char CLEAN_RESULT[] = "a b: 35x79x19, TN; : 1x2x3";

// The shapes in a line, or the message.
static const char *parse(const char *text)
{
    AUTO(shapes_free) Shapes shapes = {0};
    Error error;
    if (shapes_parse("s.csv", text, &GEMM_DEFAULT, &shapes, &error) != STATUS_OK) {
        return FORMAT("%s", error.message);
    }
    char *line = NULL;
    for (const Shape *shape = shapes.shapes; shape < shapes.shapes + shapes.count; shape++) {
        text_join(&line, "; ", "%s: %s", shape->name, support_keep(gemm_describe(&shape->gemm)));
    }
    return support_keep(line);
}

TEST(a_file_as_people_save_it_reads_like_a_clean_one)
{
    static const char *const FILES[] = {
        "name,m,n,k,transa,transb\na b,35,79,19,T,N\n,1,2,3,N,N\n",
        "K,TransA,N,Name,M\n19,t,79,a b,35\n3,n,2,,1",
        "name;m;n;k;transa\r\na b;35;79;19;T\r\n;1;2;3;\r\n",
        "m\tn\tk\ttrans_a\tname\r35\t79\t19\tyes\ta b\r1\t2\t3\r",
        "\xef\xbb\xbf\"name\",m,n,\"k\",transa\n\"a b\",\"35\",79,19,\"T\"\n\"\",1,2,3,0\n",
        " name , m , n , k , transa \n  a b , 35 , 79 , 19 , T \n , 1 , 2 , 3 , N\n",
        "My shapes, 2nd try,,,\n,,,,\n\nname,m,n,k,transa,,\n\na b,35,79,19,T,,\n,,,,\n,1,2,3\n \n",
        "sep=;\nname;m;n;k;transa\na b;35,0;79.00;19;TRUE\n# a remark\n;1;2;3;FALSE\n",
    };
    for (size_t i = 0; i < COUNT(FILES); i++) {
        assert_string_equal(parse(FILES[i]), CLEAN_RESULT);
    }
    assert_string_equal(parse("name,m,n,k\n\"x, \"\"y\"\"\",1,2,3\n"), "x, \"y\": 1x2x3");
}

TEST(anything_ambiguous_is_refused_with_its_line)
{
    static const char *const CASES[][2] = {
        {"", "line 1: no header names the columns m, n and k"},
        {"title\n1,2,3\n", "line 2: this looks like a shape"},
        {"m,n,k\n", "line 1: no shape follows"},
        {"m,n,k,M\n1,2,3,4\n", "line 1: two columns are named m"},
        {"m,n,k\n\n4,096,1,1\n", "line 3: it has 4 fields, and the header has 3"},
        {"m,n,k,name\n4,096,512,64\n", "line 2: 4,096 could be one number: write 4096"},
        {"m,n,k,name\n8,16,384,64\n", "line 2: 16,384 could be one number"},
        {"m,n,k,name\n64,64,8,192\n", "line 2: 8,192 could be one number"},
        {"m,n,k,notes\n1,024,8,8\n", "line 2: 1,024 could be one number"},
        {"m;n;k\n4.096;1;1\n", "line 2: m is '4.096'"},
        {"m,n,k\n1,2\n", "line 2: it has 2 fields"},
        {"m,n,k\n1,0,3\n", "line 2: n is '0'"},
        {"m,n,k\n1,2,1073741825\n", "line 2: k is '1073741825'"},
        {"m,n,k,transb\n1,2,3,row\n", "line 2: transb is 'row'"},
        {"m,n,k\n1,2,3\nk,n,m\n1,2,3\n", "line 3: this is a second header"},
        {"m,n,k,name\n1,2,3,\"open\n4,5,6,b\n", "line 2: "},
        {"name,m,n,k\na,1,2,3\nTotal,1,2,3\n", "line 3: this looks like a row of totals"},
        {"m,n,k,name\n1,2,3,caf\xe9\n", "line 2: the name is not UTF-8"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        assert_contains(parse(CASES[i][0]), FORMAT("s.csv, %s", CASES[i][1]));
    }
}

TEST(numbers_that_cannot_be_thousands_are_read)
{
    assert_string_equal(
        parse("m,n,k,name\n16,384,512,a\n16, 384, 512, 1\n1024,384,64,2\n8,128,128\n"),
        "a: 16x384x512; 1: 16x384x512; 2: 1024x384x64; : 8x128x128");
    assert_string_equal(parse("m;n;k;name\n16;384;512;1\n"), "1: 16x384x512");
    assert_string_equal(parse("name,m,n,k\n1,16,384,512\n"), "1: 16x384x512");
}

TEST(a_line_that_starts_with_a_hash_is_a_remark)
{
    const char *text = "# columns: name,m,n,k\n# 1,2,3\nname,m,n,k\n#dropped,256,256,256\n"
                       "# widths: 768, 1024, 2048, 4096, 8192\n# sizes, \"as in\na,1,2,3\n"
                       "\"# saved, by a spreadsheet\",,,\n #,7,8,9\n\"#1\",4,5,6\n";
    assert_string_equal(parse(text), "a: 1x2x3; #1: 4x5x6");
    AUTO(shapes_free) Shapes shapes = {0};
    Error error;
    assert_ok(shapes_parse("s.csv", text, &GEMM_DEFAULT, &shapes, &error), error);
    assert_string_equal(shapes.ignored_lines, "4, 9");
    assert_string_equal(parse("#,m,n,k\n1,4,5,6\n"), ": 4x5x6");
    assert_string_equal(parse(FORMAT("name,m,n,k\n%s,1,2,3", support_keep(csv_text_field("#1")))),
                        "#1: 1x2x3");
}

TEST(a_count_keeps_its_digits_however_json_wrote_it)
{
    static const char *const CASES[][2] = {{"65384764544.0", "65384764544"},
                                           {"65384764544", "65384764544"},
                                           {"10.0", "10"},
                                           {"0.12345678", "0.123457"},
                                           {"1e300", "1e+300"}};
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const json_t *value = support_keep_json(json_loads(CASES[i][0], JSON_DECODE_ANY, NULL));
        assert_string_equal(support_keep(csv_value_field(value, 6)), CASES[i][1]);
    }
}

TEST(a_list_past_the_limit_is_refused)
{
    AUTO_FREE char *text = NULL;
    text_append(&text, "m,n,k\n");
    for (int i = 0; i <= SHAPES_MAX_COUNT; i++) {
        text_append(&text, "1,1,1\n");
    }
    assert_contains(parse(text), "line 10002: a file may hold at most 10000 shapes");
}

TEST(the_shipped_list_can_be_listed_with_no_gpu)
{
    support_hide_gpu();
    const ProcessResult *run =
        assert_status(GEMMLAB("bench", "--shapes", "shapes/llm.csv", "--list", "--csv"), 0);
    assert_contains(run->output, "\nLlama 3 8B QKV,32,6144,4096,N,T\n");
    assert_string_equal(run->errors, "");
}

TEST(a_group_is_listed_row_by_row_with_a_warning_of_remarks)
{
    const char *path = support_write("g.csv", "m,n,k\n70,130,40\n#1,2,3\n0,8,8\n");
    const ProcessResult *run = GEMMLAB("bench", "grouped", "--shapes", path, "--list", "--csv");
    assert_fails(run, 0, "start with # and are ignored: 3\n");
    assert_string_equal(strchr(run->output, '\n'), "\n,70,130,40,N,N\n,0,8,8,N,N\n");
    assert_contains(GEMMLAB("bench", "grouped", "--shapes", path, "--list")->output,
                    "\n70x130x40\n0x8x8\n");
}

TEST(shards_divide_a_list)
{
    const char *path = support_write("s.csv", "m,n,k\n1,1,1\n2,2,2\n3,3,3\n");
    const ProcessResult *run =
        GEMMLAB("bench", "--shapes", path, "--list", "--csv", "--shard", "1/2");
    assert_string_equal(strchr(run->output, '\n'), "\n,1,1,1,N,N\n,3,3,3,N,N\n");
    run = GEMMLAB("bench", "--shapes", path, "--list", "--csv", "--shard", "2/2");
    assert_string_equal(strchr(run->output, '\n'), "\n,2,2,2,N,N\n");
    assert_fails(GEMMLAB("bench", "--shapes", path, "--list", "--shard", "4/4"), 2, "has no shape");
    assert_fails(GEMMLAB("bench", "--shapes", path, "--list", "--shard", "0/2"), 2, "from 1 to N");
}

#define BENCH(...) \
    GEMMLAB("bench", "--time-limit", "0.01", "--shapes", \
            support_write("s.csv", "name,m,n,k,transb\n=1+1,9,8,7,N\nsecond,20,3,50,T\n"), \
            __VA_ARGS__)

TEST(bench_gives_the_mean_and_the_worst_shape)
{
    support_use_fake_gpu();
    const json_t *output = support_json(assert_status(BENCH("13", "--json"), 0));
    const json_t *summary = json_array_get(field_get(output, "summary"), 0);
    const double first = field_number(json_array_get(field_get(output, "results"), 0), "vs_cublas");
    const double second =
        field_number(json_array_get(field_get(output, "results"), 1), "vs_cublas");
    assert_true(first != second);
    assert_near(field_number(summary, "geometric_mean"), sqrt(first * second), 1e-6);
    assert_near(field_number(summary, "worst.vs_cublas"), fmin(first, second), 0);
}

TEST(bench_skips_what_a_kernel_refuses_and_names_the_arithmetic)
{
    support_use_fake_gpu();
    const char *table = assert_status(BENCH("1", "14"), 0)->output;
    assert_contains(table, "skipped");
    assert_contains(table, "over 1 of 2 shapes");
    assert_contains(table, "14_tf32_split (FP32-accurate, tensor cores): geometric mean");
    assert_contains(assert_status(BENCH("14", "--csv"), 0)->output, "\n\"'=1+1\",9,8,7,N,N,14,");
}

TEST(a_wrong_kernel_gets_no_speed_on_a_list)
{
    support_use_fake_gpu();
    const char *table =
        assert_status(BENCH("tests/kernels/faulty.cu", "--set", "FAULT=2"), 1)->output;
    assert_contains(table, "WRONG");
    assert_contains(table, "no shape was timed");
}

TEST(bench_draws_its_plot)
{
    support_need_program("gnuplot");
    support_use_fake_gpu();
    assert_status(BENCH("13", "--plot", support_path("p.svg")), 0);
    assert_contains(support_read(support_path("p.svg")), "13_real_shapes: geometric mean");
    assert_fails(BENCH("13", "--plot", "/no/folder/p.svg"), 2, "--plot");
}

TEST(a_spreadsheets_error_is_no_remark)
{
    static const char *const ERRORS[] = {"#N/A", "#DIV/0!", "#NAME?", "####"};
    for (size_t i = 0; i < COUNT(ERRORS); i++) {
        const char *file =
            support_write("s.csv", FORMAT("m,n,k\n# a, b, c\n#1,2,3\n4,5,6\n%s,8,8\n", ERRORS[i]));
        assert_fails(GEMMLAB("bench", "--shapes", file, "--list"), 2,
                     FORMAT("line 5: m is '%s'", ERRORS[i]));
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_spreadsheets_error_is_no_remark),
        CASE(a_file_as_people_save_it_reads_like_a_clean_one),
        CASE(anything_ambiguous_is_refused_with_its_line),
        CASE(numbers_that_cannot_be_thousands_are_read),
        CASE(a_line_that_starts_with_a_hash_is_a_remark),
        CASE(a_count_keeps_its_digits_however_json_wrote_it),
        CASE(a_list_past_the_limit_is_refused),
        CASE(the_shipped_list_can_be_listed_with_no_gpu),
        CASE(a_group_is_listed_row_by_row_with_a_warning_of_remarks),
        CASE(shards_divide_a_list),
        CASE(bench_gives_the_mean_and_the_worst_shape),
        CASE(bench_skips_what_a_kernel_refuses_and_names_the_arithmetic),
        CASE(a_wrong_kernel_gets_no_speed_on_a_list),
        CASE(bench_draws_its_plot),
    };
    return RUN_CASES(cases);
}
