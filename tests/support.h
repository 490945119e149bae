// What the tests have in common. They run from the checkout's root.
#pragma once

#include "core/field.h"
#include "core/process.h"
#include "core/text.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// Each test gets an empty scratch folder and the environment that the program started with.
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, support_set_up, support_tear_down)
// In place of CASE, for one that takes more than a few seconds: it is left to `make test-all`.
#define LONG(name) \
    cmocka_unit_test_prestate_setup_teardown(name, support_set_up, support_tear_down, "long")
// `CASE=name build/test_x` runs one case, long or not.
#define RUN_CASES(cases) support_run_cases(cases, sizeof(cases) / sizeof *(cases))

// Makes two tests of a function: NAME_with_no_gpu and NAME_on_a_gpu.
#define ON_BOTH(scenario) \
    TEST(scenario##_with_no_gpu) \
    { \
        scenario(); \
    } \
    TEST(scenario##_on_a_gpu) \
    { \
        support_need_gpu(); \
        scenario(); \
    }

// These return memory that lives until the end of the test.
#define RUN(...) support_run((const char *[]){__VA_ARGS__, NULL})
#define GEMMLAB(...) RUN(support_program, __VA_ARGS__)
#define FORMAT(...) support_keep(text_format(__VA_ARGS__))

#define assert_contains(text, part) support_contains((text), (part), true, __FILE__, __LINE__)
#define assert_lacks(text, part) support_contains((text), (part), false, __FILE__, __LINE__)
#define assert_near(value, expected, tolerance) \
    support_near((value), (expected), (tolerance), __FILE__, __LINE__)
#define assert_status(run, status) support_status((run), (status), __FILE__, __LINE__)
#define assert_ok(call, error) assert_string_equal((call) == STATUS_OK ? "" : (error).message, "")

// Fails with this status and a message that holds this text.
#define assert_fails(run, status, part) assert_contains(assert_status(run, status)->errors, part)

// The program under test: the sanitized one, unless support_need_gpu has chosen the real one.
extern const char *support_program;

int support_run_cases(const struct CMUnitTest *cases, size_t count);
int support_set_up(void **state);
int support_tear_down(void **state);

char *support_keep(char *text);
json_t *support_keep_json(json_t *json);
const ProcessResult *support_run(const char *const arguments[]);
json_t *support_json(const ProcessResult *run);
json_t *support_first_result(const ProcessResult *run);

// Paths in the scratch folder.
const char *support_path(const char *name);
const char *support_write(const char *name, const char *text);
const char *support_read(const char *path);
json_t *support_read_json(const char *path);
bool support_exists(const char *path);

// "hazardous.cu:36", for the line of that file that ends with the mark as a comment.
const char *support_marked_line(const char *path, const char *mark);

// Makes a program fail, and note in the file `calls` that it was called.
void support_break_program(const char *name);

// From here on, gemmlab meets the stand-in of tests/fake, or no GPU at all.
void support_use_fake_gpu(void);
void support_hide_gpu(void);

// These skip the test, with the reason, if the machine lacks the thing. A real GPU is hidden from
// every test until it asks for it.
void support_need_gpu(void);
void support_need_counters(void);
void support_need_program(const char *name);
void support_need_python_module(const char *name);
void support_need_toolkit_for(const char *gpu_name);

void support_contains(const char *text, const char *part, bool wanted, const char *file, int line);
void support_near(double value, double expected, double tolerance, const char *file, int line);
const ProcessResult *support_status(const ProcessResult *run, int status, const char *file,
                                    int line);
