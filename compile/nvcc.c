#include "compile/nvcc.h"

#include "compile/places.h"
#include "core/field.h"
#include "core/files.h"
#include "core/process.h"
#include "core/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_OUTPUT_BYTES = 256 * 1024 * 1024,
    MAX_QUOTED_LINES = 20
};

static Status ask_version(char **version, Error *error)
{
    AUTO(process_free) ProcessResult run = {0};
    if (process_run(&(Process){.arguments = (const char *[]){"nvcc", "--version", NULL}}, &run,
                    error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "%s. %s", error->message, places_remedy());
    }
    const char *found = strstr(run.output, ", V");
    if (found == NULL) {
        return FAIL(error, STATUS_MACHINE, "nvcc --version gave no version: %s", run.errors);
    }
    found += strlen(", V");
    *version = text_format("%.*s", (int)strspn(found, "0123456789."), found);
    return STATUS_OK;
}

Status nvcc_version(const char **version, Error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *known;
    pthread_mutex_lock(&lock);
    const Status status = known == NULL ? ask_version(&known, error) : STATUS_OK;
    *version = known;
    pthread_mutex_unlock(&lock);
    return status;
}

char *nvcc_flags(Target target, bool with_host_code)
{
    return text_format(
        target.is_specific ? "%1$s -lineinfo -std=c++17 -gencode=arch=compute_%2$da,code=sm_%2$da"
        : with_host_code   ? "%1$s -lineinfo -std=c++17 -gencode=arch=compute_%2$d,code=sm_%2$d"
                           : "%1$s -lineinfo -std=c++17 -arch=sm_%2$d",
        with_host_code ? "-O3 --expt-relaxed-constexpr --extended-lambda" : "-cubin", target.sm);
}

// The number that follows `before` in the text up to `end`, or 0.
static long number_after(const char *text, const char *end, const char *before)
{
    const char *found = strstr(text, before);
    return found != NULL && found < end ? strtol(found + strlen(before), NULL, 10) : 0;
}

// The number that leads up to `after` in the text up to `end`, or 0.
static long number_before(const char *text, const char *end, const char *after)
{
    const char *found = strstr(text, after);
    if (found == NULL || found >= end) {
        return 0;
    }
    const char *space = memrchr(text, ' ', (size_t)(found - text));
    return space != NULL ? strtol(space, NULL, 10) : 0;
}

static void read_resources(const char *log, json_t *kernels)
{
    static const char START[] = "Compiling entry function '";
    for (const char *at = strstr(log, START); at != NULL;) {
        const char *name = at + strlen(START);
        at = strstr(name, START);
        const char *end = at != NULL ? at : name + strlen(name);
        json_object_setn_new(kernels, name, strcspn(name, "'"),
                             json_pack("{s:i, s:i, s:i}", "registers",
                                       (int)number_after(name, end, "Used "), "static_shared_bytes",
                                       (int)number_before(name, end, " bytes smem"), "spill_bytes",
                                       (int)number_before(name, end, " bytes spill stores")));
    }
}

static char parameter_letter(const char *type)
{
    static const struct {
        const char *type;
        char letter;
    } TYPES[] = {{".u32", 'i'}, {".s32", 'i'}, {".f32", 'f'}, {".u64", 'p'}, {".b64", 'p'}};
    for (size_t i = 0; i < COUNT(TYPES); i++) {
        if (text_starts_with(type, TYPES[i].type)) {
            return TYPES[i].letter;
        }
    }
    return '?';
}

static void read_declaration(const char *ptx, const char *name, json_t *kernel)
{
    static const char PARAMETER[] = ".param ";
    AUTO_FREE char *opening = text_format(".entry %s(", name);
    const char *start = strstr(ptx, opening);
    if (start == NULL) {
        return;
    }
    AUTO_FREE char *head = text_format("%.*s", (int)strcspn(start, "{"), start);
    AUTO_FREE char *signature = text_format("%s", "");
    for (const char *at = strstr(head, PARAMETER); at != NULL; at = strstr(at + 1, PARAMETER)) {
        text_append(&signature, "%c", parameter_letter(at + strlen(PARAMETER)));
    }
    field_set_text(kernel, "signature", signature);
    field_set_number(kernel, "max_threads",
                     (double)number_after(head, head + strlen(head), ".maxntid "));
}

// Reads the prerequisites of a Make rule, in which a backslash protects the next character.
static json_t *read_includes(char *rule)
{
    json_t *includes = json_array();
    char *colon = strchr(rule, ':');
    for (char *rest = colon != NULL ? colon + 1 : NULL; rest != NULL;) {
        char *line = strsep(&rest, "\n");
        char *out = line;
        for (const char *in = line; *in != '\0'; in++) {
            in += *in == '\\';
            *out++ = *in;
            if (*in == '\0') {
                break;
            }
        }
        *out = '\0';
        const char *path = text_trim(line);
        if (*path != '\0' && !text_equal(path, "main.cu")) {
            json_array_append_new(includes, field_string(path));
        }
    }
    return includes;
}

static Status run_words(const char *folder, const char *flags, ProcessResult *run, Error *error)
{
    // Its temporary files stay in the folder too.
    AUTO_FREE char *words = text_format("env TMPDIR=. nvcc %s", flags);
    AUTO_FREE const char **arguments = memory_zeroed(strlen(words), sizeof *arguments);
    size_t count = 0;
    for (char *rest = words; rest != NULL;) {
        arguments[count++] = strsep(&rest, " ");
    }
    return process_run(&(Process){.arguments = arguments, .folder = folder}, run, error);
}

// Quoted source lines are indented, and can say anything.
static bool tells_of_shortage(const char *line)
{
    static const char *const SIGNS[] = {
        "No space left on device", "Disk quota exceeded", "File size limit exceeded",
        "out of memory",           "Out of memory",       "memory exhausted",
        "Cannot allocate memory",  "allocation failure",  "Killed",
        "due to signal 9 ",        "due to signal 15",    "nvcc fatal"};
    bool found = false;
    for (size_t i = 0; i < COUNT(SIGNS); i++) {
        found |= strstr(line, SIGNS[i]) != NULL;
    }
    return found && *line != ' ' && strstr(line, "#error") == NULL;
}

// If nvcc cannot compile an empty kernel either, the source is not to blame.
static bool compiles_anything(const char *folder)
{
    static atomic_bool has_worked;
    AUTO_FREE char *path = text_format("%s/empty.cu", folder);
    AUTO(process_free) ProcessResult run = {0};
    Error ignored;
    has_worked =
        has_worked ||
        (files_write(path, "__global__ void empty() {}\n", &ignored) == STATUS_OK &&
         run_words(folder, "-cubin empty.cu", &run, &ignored) == STATUS_OK && run.exit_status == 0);
    return has_worked;
}

static Status explain_failure(const char *folder, const ProcessResult *run, Error *error)
{
    enum {
        CANNOT_RUN = 126, // and above it, the signals
        PTXAS_REFUSES = 255
    };
    AUTO_FREE char *log = text_format("%s%s", run->errors, run->output);
    bool machine = run->exit_status >= CANNOT_RUN && run->exit_status != PTXAS_REFUSES;
    // Warnings about the rest of a user's file would bury the error.
    const char *first_error = strstr(log, "error");
    AUTO_FREE char *quoted = text_format("%s", "");
    int lines = 0;
    bool is_warning = false;
    for (char *rest = log; rest != NULL;) {
        const char *line = strsep(&rest, "\n");
        machine |= tells_of_shortage(line);
        if (*line != ' ' && *line != '\0') {
            is_warning = first_error != NULL &&
                         (strstr(line, "): warning") != NULL || text_starts_with(line, "Remark:"));
        }
        if (*line != '\0' && !is_warning && !text_starts_with(line, "ptxas info") &&
            strstr(line, "detected in the compilation of") == NULL && lines++ < MAX_QUOTED_LINES) {
            text_append(&quoted, "\n  %s", line);
        }
    }
    machine = machine || !compiles_anything(folder);
    return FAIL(error, machine ? STATUS_MACHINE : STATUS_REFUSED, "%s:%s",
                machine ? "nvcc cannot work here" : "it does not compile", quoted);
}

Status nvcc_run(const char *folder, const char *flags, char **log, Error *error)
{
    AUTO(process_free) ProcessResult run = {0};
    TRY(run_words(folder, flags, &run, error));
    if (log != NULL) {
        *log = text_format("%s", run.errors);
    }
    return run.exit_status == 0 ? STATUS_OK : explain_failure(folder, &run, error);
}

static Status read_output(const char *folder, const char *name, char **text, Error *error)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return files_read(path, MAX_OUTPUT_BYTES, text, NULL, error);
}

Status nvcc_compile(const char *folder, const char *flags, bool with_host_code, json_t **summary,
                    Error *error)
{
    AUTO_FREE char *all_flags = text_format(
        "%s -Xptxas -v --keep -MMD -MF main.d main.cu %s", flags,
        with_host_code ? "-Xcompiler -fPIC,-ffunction-sections,-fdata-sections -c -o main.o"
                       : "-o main.cubin");
    AUTO_FREE char *log = NULL;
    TRY(nvcc_run(folder, all_flags, &log, error));

    AUTO_FREE char *ptx = NULL;
    AUTO_FREE char *rule = NULL;
    TRY(read_output(folder, "main.ptx", &ptx, error));
    TRY(read_output(folder, "main.d", &rule, error));
    json_t *kernels = json_object();
    *summary = json_pack("{s:o, s:o}", "includes", read_includes(rule), "kernels", kernels);
    read_resources(log, kernels);
    const char *name = NULL;
    json_t *kernel = NULL;
    json_object_foreach(kernels, name, kernel) {
        read_declaration(ptx, name, kernel);
        AUTO_FREE char *assignment = text_format(NVCC_ENTRY_VARIABLE " = %s;", name);
        if (strstr(ptx, assignment) != NULL) {
            field_set_text(*summary, "entry", name);
        }
    }
    return STATUS_OK;
}
