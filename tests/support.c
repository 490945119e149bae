#include "tests/support.h"

#include "compile/places.h"
#include "core/files.h"
#include "core/gpu.h"

#include <cuda.h>
#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_KEPT = 8192,
    MAX_FILE_BYTES = 16 * 1024 * 1024
};
static const char REAL_PROGRAM[] = "build/gemmlab";
static const char VISIBLE_DEVICES[] = "CUDA_VISIBLE_DEVICES";

const char *support_program;
static const char *scratch;
static const char *visible_devices;
static json_t *saved_environment;
static json_t *kept_json;
static void *kept[MAX_KEPT];
static size_t kept_count;

static void leave_out(void **state)
{
    (void)state;
    puts("# needs: make test-all");
    skip();
}

int support_run_cases(const struct CMUnitTest *cases, size_t count)
{
    const char *wanted = getenv("CASE");
    const bool is_listing = getenv("LIST_CASES") != NULL;
    AUTO_FREE struct CMUnitTest *chosen = memory_zeroed(count, sizeof *chosen);
    size_t chosen_count = 0;
    for (const struct CMUnitTest *next = cases; next < cases + count; next++) {
        const bool is_long = next->initial_state != NULL;
        if (is_listing) {
            printf("%s %s\n", next->name, is_long ? "long" : "quick");
        } else if (wanted == NULL && is_long) {
            chosen[chosen_count++] =
                (struct CMUnitTest){.name = next->name, .test_func = leave_out};
        } else if (wanted == NULL || text_equal(wanted, next->name)) {
            chosen[chosen_count++] = *next;
        }
    }
    if (is_listing) {
        return 0;
    }
    if (chosen_count == 0) {
        fprintf(stderr, "there is no case named %s\n", wanted);
        return 1;
    }
    unsetenv("CASE");
    signal(SIGINT, SIG_DFL); // a background job ignores it, and so would its children
    return _cmocka_run_group_tests("cases", chosen, chosen_count, NULL, NULL);
}

int support_set_up(void **state)
{
    (void)state;
    if (saved_environment == NULL) {
        AUTO_FREE char *cache = places_own("build/cache");
        setenv("XDG_CACHE_HOME", cache, 1);
        // Not 1, which is gemmlab's own status for a wrong kernel.
        setenv("ASAN_OPTIONS", "exitcode=99", 1);
        setenv("UBSAN_OPTIONS", "exitcode=99", 1);
        places_extend_path();
        saved_environment = json_array();
        for (char **variable = environ; *variable != NULL; variable++) {
            json_array_append_new(saved_environment, json_string_nocheck(*variable));
        }
    }
    support_program = "build/gemmlab-sanitized";
    kept_json = json_array();
    const char *visible = getenv(VISIBLE_DEVICES);
    visible_devices = visible != NULL ? FORMAT("%s", visible) : NULL;
    support_hide_gpu();
    scratch = mkdtemp(FORMAT("/tmp/gemmlab-test-XXXXXX"));
    return scratch == NULL;
}

int support_tear_down(void **state)
{
    (void)state;
    files_remove_tree(scratch);
    json_decref(kept_json);
    while (kept_count > 0) {
        free(kept[--kept_count]);
    }
    clearenv();
    for (size_t i = 0; i < json_array_size(saved_environment); i++) {
        putenv((char *)json_string_value(json_array_get(saved_environment, i)));
    }
    return 0;
}

char *support_keep(char *text)
{
    assert_true(kept_count < MAX_KEPT);
    kept[kept_count++] = text;
    return text;
}

json_t *support_keep_json(json_t *json)
{
    assert_non_null(json);
    json_array_append_new(kept_json, json);
    return json;
}

const ProcessResult *support_run(const char *const arguments[])
{
    ProcessResult *run = (ProcessResult *)support_keep(memory_zeroed(1, sizeof *run));
    Error error;
    assert_ok(process_run(&(Process){.arguments = arguments}, run, &error), error);
    support_keep(run->output);
    support_keep(run->errors);
    return run;
}

json_t *support_json(const ProcessResult *run)
{
    return support_keep_json(json_loads(run->output, 0, NULL));
}

json_t *support_first_result(const ProcessResult *run)
{
    return json_array_get(json_object_get(support_json(run), "results"), 0);
}

const char *support_path(const char *name)
{
    return FORMAT("%s/%s", scratch, name);
}

const char *support_write(const char *name, const char *text)
{
    const char *path = support_path(name);
    Error error;
    assert_ok(files_make_folder(dirname(FORMAT("%s", path)), &error), error);
    assert_ok(files_write(path, text, &error), error);
    return path;
}

const char *support_read(const char *path)
{
    char *text = NULL;
    Error error;
    assert_ok(files_read(path, MAX_FILE_BYTES, &text, NULL, &error), error);
    return support_keep(text);
}

json_t *support_read_json(const char *path)
{
    return support_keep_json(json_loads(support_read(path), 0, NULL));
}

const char *support_marked_line(const char *path, const char *mark)
{
    const char *source = support_read(path);
    const char *found = strstr(source, FORMAT("// %s\n", mark));
    assert_non_null(found);
    int line = 1;
    for (; source < found; source++) {
        line += *source == '\n';
    }
    return FORMAT("%s:%d", strrchr(path, '/') + 1, line);
}

bool support_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

void support_break_program(const char *name)
{
    const char *script =
        FORMAT("#!/bin/sh\necho \"%s $*\" >>'%s'\nexit 1\n", name, support_path("calls"));
    chmod(support_write(FORMAT("broken/%s", name), script), S_IRWXU);
    setenv("PATH", FORMAT("%s:%s", support_path("broken"), getenv("PATH")), 1);
}

static void show_gpu(void)
{
    if (visible_devices != NULL) {
        setenv(VISIBLE_DEVICES, visible_devices, 1);
    } else {
        unsetenv(VISIBLE_DEVICES);
    }
}

void support_use_fake_gpu(void)
{
    show_gpu();
    setenv("LD_LIBRARY_PATH", support_keep(places_own("build/fake")), 1);
}

void support_hide_gpu(void)
{
    setenv(VISIBLE_DEVICES, "", 1);
}

static void need(const char *name)
{
    static json_t *checks;
    if (checks == NULL) {
        checks = json_incref(
            json_object_get(support_json(RUN(REAL_PROGRAM, "doctor", "--json")), "checks"));
    }
    support_program = REAL_PROGRAM;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        if (text_equal(field_text(check, "name"), name) &&
            !json_is_true(field_get(check, "present"))) {
            printf("# needs: %s\n", name);
            skip();
        }
    }
}

void support_need_gpu(void)
{
    // With no driver the answer is known, and `doctor` takes a second.
    if (dlopen("libcuda.so.1", RTLD_LAZY) == NULL) {
        puts("# needs: GPU");
        skip();
    }
    // The runner starts it again when the GPU is free.
    if (getenv("GPU_IS_TAKEN") != NULL) {
        puts("# needs: its turn on the GPU");
        skip();
    }
    show_gpu();
    need("GPU");
}

void support_need_counters(void)
{
    support_need_gpu();
    need("counters");
}

void support_need_program(const char *name)
{
    if (RUN("sh", "-c", "command -v \"$0\"", name)->exit_status != 0) {
        printf("# needs: %s\n", name);
        skip();
    }
}

void support_need_python_module(const char *name)
{
    support_need_program("python3");
    if (RUN("python3", "-c", FORMAT("import %s", name))->exit_status != 0) {
        printf("# needs: Python's %s\n", name);
        skip();
    }
}

void support_need_toolkit_for(const char *gpu_name)
{
    Gpu gpu;
    Error error;
    assert_ok(gpu_by_name(gpu_name, &gpu, &error), error);
    if (gpu.sm >= 100 && CUDA_VERSION < 12080) {
        printf("# needs: CUDA 12.8 for the %s\n", gpu_name);
        skip();
    }
}

void support_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if ((strstr(text, part) != NULL) != wanted) {
        print_error("%s:%d: %s \"%s\" in:\n%s\n", file, line, wanted ? "missing" : "unexpected",
                    part, text);
        fail();
    }
}

void support_near(double value, double expected, double tolerance, const char *file, int line)
{
    if (!(fabs(value - expected) <= tolerance)) {
        print_error("%s:%d: %.10g is not within %g of %.10g\n", file, line, value, tolerance,
                    expected);
        fail();
    }
}

const ProcessResult *support_status(const ProcessResult *run, int status, const char *file,
                                    int line)
{
    if (run->exit_status != status) {
        print_error("%s:%d: status %d, not %d:\n%s%s\n", file, line, run->exit_status, status,
                    run->output, run->errors);
        fail();
    }
    return run;
}
