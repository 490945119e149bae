// `gemmlab run`: whole programs, and their saved captures.
#include "tests/support.h"

#include <signal.h>

#define PRODUCT "tests/programs/product.cu"
#define TO_A_FOLDER "--out", support_path("out"), "--json"

static const json_t *kernel_named(const json_t *output, const char *start)
{
    const json_t *kernels = json_object_get(output, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        if (text_starts_with(field_text(json_array_get(kernels, i), "name"), start)) {
            return json_array_get(kernels, i);
        }
    }
    fail_msg("no kernel is named %s", start);
    return NULL;
}

static const char *page_of(const json_t *output, const char *name)
{
    return support_read(FORMAT("%s/%s.md", field_text(output, "report"),
                               field_text(kernel_named(output, name), "id")));
}

static const char *faults_of(const json_t *output, const char *name)
{
    return support_keep(field_join(json_object_get(kernel_named(output, name), "faults"), "\n"));
}

static void a_program_runs_with_its_own_check(void)
{
    const ProcessResult *run = assert_status(GEMMLAB("run", PRODUCT, TO_A_FOLDER), 0);
    assert_contains(run->errors, "32 lanes on NVIDIA");
    assert_contains(run->errors, "the product is right");
    const json_t *output = support_json(run);
    const json_t *tiled = kernel_named(output, "tiled<");
    assert_near(field_number(output, "exit_status"), 0, 0);
    assert_near(field_number(tiled, "launches"), 10, 0);
    assert_near(field_number(tiled, "static.flops"), 2 * 64 * 64 * 64, 0);
    assert_string_equal(faults_of(output, "tiled<"), "");
    assert_contains(page_of(output, "tiled<"), "its values were not checked");
    assert_true(field_has(tiled, "timing") != json_is_true(field_get(output, "predicted")));
}
ON_BOTH(a_program_runs_with_its_own_check)

static void a_race_is_found_with_its_line(void)
{
    const json_t *output =
        support_json(assert_status(GEMMLAB("run", PRODUCT, TO_A_FOLDER, "--", "race"), 1));
    assert_contains(faults_of(output, "tiled<"), "race");
    assert_contains(faults_of(output, "tiled<"), support_marked_line(PRODUCT, "overwrites"));
    assert_string_equal(faults_of(output, "fill"), "");
}
ON_BOTH(a_race_is_found_with_its_line)

static void pages_outlast_the_program(void)
{
    static const struct {
        const char *way;
        int exit_status;
    } ENDS[] = {{"fail", 3}, {"crash", 128 + SIGSEGV}, {"interrupt", 128 + SIGINT}, {"fork", 0}};
    for (size_t i = 0; i < COUNT(ENDS); i++) {
        const json_t *output = support_json(assert_status(
            GEMMLAB("run", PRODUCT, TO_A_FOLDER, "--", ENDS[i].way), ENDS[i].exit_status != 0));
        assert_near(field_number(output, "exit_status"), ENDS[i].exit_status, 0);
        assert_near(field_number(kernel_named(output, "tiled<"), "launches"), 10, 0);
        assert_contains(page_of(output, "tiled<"), "product.cu");
    }
}
ON_BOTH(pages_outlast_the_program)

TEST(events_give_the_predicted_time)
{
    const ProcessResult *run = assert_status(GEMMLAB("run", PRODUCT, TO_A_FOLDER), 0);
    assert_contains(run->errors, "from CUDA events are predicted");
    const double total_ns = field_number(kernel_named(support_json(run), "tiled<"), "total_ns");
    assert_near(strtod(strstr(run->errors, "time: ") + strlen("time: "), NULL) * 1e6, total_ns, 2);
}

TEST(a_fault_reaches_the_program_as_an_error_code)
{
    const ProcessResult *run = GEMMLAB("run", PRODUCT, TO_A_FOLDER, "--", "stray");
    assert_fails(run, 1, "failed: cudaErrorLaunchFailure");
    assert_contains(faults_of(support_json(run), "fill"), support_marked_line(PRODUCT, "strays"));
    run = GEMMLAB("run", PRODUCT, TO_A_FOLDER, "--", "refused");
    assert_fails(run, 1, "failed: cudaErrorInvalidConfiguration");
    assert_contains(faults_of(support_json(run), "fill"), "the GPU would refuse its launch");
}

TEST(past_the_budget_a_launch_is_only_analysed)
{
    const ProcessResult *run = assert_status(
        GEMMLAB("run", PRODUCT, TO_A_FOLDER, "--budget", "0.01", "--", "right", "256"), 0);
    assert_contains(run->errors, "was not computed");
    assert_contains(run->errors, "Raise it with --budget");
    const json_t *output = support_json(run);
    assert_near(field_number(kernel_named(output, "tiled<"), "static.flops"), 2 * pow(256, 3), 0);
    assert_contains(support_read(support_path("out/README.md")), "was not computed");
}

TEST(kernels_that_are_no_products_run_and_get_fitting_advice)
{
    const json_t *output = support_json(
        assert_status(GEMMLAB("run", "tests/programs/odds_and_ends.cu", TO_A_FOLDER), 0));
    assert_near(field_number(output, "exit_status"), 0, 0);
    assert_string_equal(faults_of(output, "store_large_integers"), "");
    assert_contains(page_of(output, "transpose"), "bank conflicts");
    assert_null(strstr(page_of(output, "transpose"), "rows and columns of C"));
    assert_false(field_has(kernel_named(output, "unknown_to"), "total_ns"));
}

TEST(a_pattern_chooses_the_pages)
{
    const json_t *output =
        support_json(assert_status(GEMMLAB("run", PRODUCT, TO_A_FOLDER, "--kernel", "^fi"), 0));
    assert_true(field_has(kernel_named(output, "fill"), "static"));
    assert_true(field_has(kernel_named(output, "tiled<"), "skipped"));
    assert_fails(GEMMLAB("run", PRODUCT, "--kernel", "("), 2, "--kernel");
}

TEST(what_cannot_be_run_is_refused)
{
    assert_fails(GEMMLAB("run"), 2, "run takes a .cu file");
    assert_fails(GEMMLAB("run", "11"), 2, "a stage has no `main`");
    assert_fails(GEMMLAB("run", support_write("bare.cu", "__global__ void k() {}\n")), 2,
                 "it has no `main`");
    assert_status(GEMMLAB("run", "--", "true"), 3);
    assert_fails(GEMMLAB("run", "tests"), 2, "has no capture.json");
    support_write("notes.txt", "mine");
    assert_fails(GEMMLAB("run", PRODUCT, "--save", support_path("")), 2, "neither empty nor");
    assert_string_equal(support_read(support_path("notes.txt")), "mine");
}

static void a_saved_capture_is_analysed_anywhere(void)
{
    const char *source = support_write("moved.cu", support_read(PRODUCT));
    const char *saved = support_path("saved");
    const json_t *first = support_json(
        assert_status(GEMMLAB("run", source, TO_A_FOLDER, "--save", saved, "--", "race"), 1));
    remove(source);
    support_hide_gpu();
    const json_t *again = support_json(
        assert_status(GEMMLAB("run", saved, "--out", support_path("again"), "--json"), 1));
    assert_true(json_equal(kernel_named(first, "fill"), kernel_named(again, "fill")));
    assert_string_equal(faults_of(first, "tiled<"), faults_of(again, "tiled<"));
    assert_contains(page_of(again, "fill"), "to[at] = float(at % period - 2);");
}
ON_BOTH(a_saved_capture_is_analysed_anywhere)

TEST(a_damaged_capture_is_refused)
{
    static const char *const DAMAGES[][2] = {
        {"truncate -s 100 capture.json", "is damaged"},
        {"sed -i 's/\"launches\": 10/\"launches\": 11/' capture.json", "has changed since"},
        {"sed -i 's/\"capture\": 1/\"capture\": 2/' capture.json", "update gemmlab"},
        {"for file in *.launch; do truncate -s -1 $file; done", ".launch has changed since"},
        {"for file in *.cubin; do echo >>$file; done", ".cubin has changed since"},
        {"rm *.cubin", "is damaged"}};
    const char *saved = support_path("saved");
    assert_status(GEMMLAB("run", PRODUCT, TO_A_FOLDER, "--save", saved), 0);
    for (size_t i = 0; i < COUNT(DAMAGES); i++) {
        const char *copy = support_path(FORMAT("copy%zu", i));
        assert_status(RUN("sh", "-c",
                          FORMAT("cp -r \"$0\" \"$1\" && cd \"$1\" && %s", DAMAGES[i][0]), saved,
                          copy),
                      0);
        assert_fails(GEMMLAB("run", copy, TO_A_FOLDER), 2, DAMAGES[i][1]);
    }
}

static void assert_full_page(const json_t *output, const char *name)
{
    const json_t *kernel = kernel_named(output, name);
    assert_string_equal(faults_of(output, name), "");
    assert_true(field_number(kernel, "timing.kernel.median_ns") > 0);
    assert_true(field_has(kernel, "hazard_search"));
    assert_near(field_number(kernel, "static.metrics.instructions") /
                    field_number(kernel, "metrics.instructions"),
                1, 0.01);
}

TEST(a_triton_kernel_gets_its_python_lines)
{
    static const char *const TYPES[] = {"f16", "f32"};
    support_need_counters();
    support_need_python_module("triton");
    for (size_t i = 0; i < COUNT(TYPES); i++) {
        const ProcessResult *run =
            GEMMLAB("run", TO_A_FOLDER, "--kernel", "^matmul", "--", "python3",
                    "course/programs/triton_matmul.py", "--type", TYPES[i]);
        assert_contains(assert_status(run, 0)->errors, "The product is right.");
        const json_t *output = support_json(run);
        assert_full_page(output, "matmul");
        assert_near(field_number(kernel_named(output, "matmul"), "static.flops"), 2 * pow(4096, 3),
                    0);
        assert_contains(page_of(output, "matmul"), "tl.dot(");
    }
}

TEST(a_cupy_kernel_gets_a_page_and_its_race_is_found)
{
    static const char SCRIPT[] = "tests/programs/cupy_reverse.py";
    support_need_counters();
    support_need_python_module("cupy");
    const ProcessResult *run =
        assert_status(GEMMLAB("run", TO_A_FOLDER, "--", "python3", SCRIPT), 0);
    assert_contains(run->errors, "first: 255");
    assert_full_page(support_json(run), "reverse");
    run = assert_status(GEMMLAB("run", TO_A_FOLDER, "--", "python3", SCRIPT, "race"), 1);
    assert_contains(faults_of(support_json(run), "reverse"), "race");
}

TEST(a_statically_linked_program_gets_a_page)
{
    support_need_counters();
    support_need_program("nvcc");
    const char *program = support_path("product");
    assert_status(RUN("nvcc", "-arch=native", "-lineinfo", "-cudart", "static", "-DNO_CUBLAS",
                      PRODUCT, "-o", program),
                  0);
    const ProcessResult *run = assert_status(GEMMLAB("run", TO_A_FOLDER, "--", program), 0);
    assert_contains(run->errors, "the product is right");
    assert_full_page(support_json(run), "tiled<");
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_program_runs_with_its_own_check_with_no_gpu),
        CASE(a_program_runs_with_its_own_check_on_a_gpu),
        CASE(a_race_is_found_with_its_line_with_no_gpu),
        CASE(a_race_is_found_with_its_line_on_a_gpu),
        LONG(pages_outlast_the_program_with_no_gpu),
        LONG(pages_outlast_the_program_on_a_gpu),
        CASE(events_give_the_predicted_time),
        CASE(a_fault_reaches_the_program_as_an_error_code),
        LONG(past_the_budget_a_launch_is_only_analysed),
        LONG(kernels_that_are_no_products_run_and_get_fitting_advice),
        CASE(a_pattern_chooses_the_pages),
        LONG(what_cannot_be_run_is_refused),
        LONG(a_saved_capture_is_analysed_anywhere_with_no_gpu),
        LONG(a_saved_capture_is_analysed_anywhere_on_a_gpu),
        CASE(a_damaged_capture_is_refused),
        LONG(a_triton_kernel_gets_its_python_lines),
        LONG(a_cupy_kernel_gets_a_page_and_its_race_is_found),
        LONG(a_statically_linked_program_gets_a_page),
    };
    return RUN_CASES(cases);
}
