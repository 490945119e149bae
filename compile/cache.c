#include "compile/cache.h"

#include "compile/places.h"
#include "core/field.h"
#include "core/files.h"
#include "core/text.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 64 * 1024 * 1024
};

typedef struct {
    const char *source;
    const char *source_folder;
    const char *kernels_folder;
    const char *stem; // the entry's path without an ending
    Target target;
} Entry;

static uint64_t hash_file(uint64_t hash, const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s%s", folder, name);
    AUTO_FREE char *text = NULL;
    Error ignored;
    const bool present = files_read(path, MAX_FILE_BYTES, &text, NULL, &ignored) == STATUS_OK;
    return text_hash(hash, present ? text : "(absent)");
}

// Hashes the included files as they are now. `*own` leaves out those with an absolute path.
static uint64_t hash_includes(const Entry *entry, const json_t *summary, uint64_t *own)
{
    uint64_t others = TEXT_HASH_START;
    *own = TEXT_HASH_START;
    size_t index = 0;
    const json_t *include = NULL;
    json_array_foreach(json_object_get(summary, "includes"), index, include) {
        const char *path = json_is_string(include) ? json_string_value(include) : "";
        if (text_starts_with(path, NVCC_SOURCE_LINK "/")) {
            *own = hash_file(*own, entry->source_folder, path + strlen(NVCC_SOURCE_LINK));
        } else if (text_starts_with(path, NVCC_KERNELS_LINK "/")) {
            *own = hash_file(*own, entry->kernels_folder, path + strlen(NVCC_KERNELS_LINK));
            // A header of that name beside the source would be found first.
            others = hash_file(others, entry->source_folder, path + strlen(NVCC_KERNELS_LINK));
        } else {
            others = hash_file(others, "", path);
        }
    }
    return *own ^ others;
}

// A cubin's name holds the hash of its includes, so editing one makes the lookup miss.
static char *cubin_path(const Entry *entry, json_t *summary)
{
    uint64_t own = 0;
    const uint64_t all = hash_includes(entry, summary, &own);
    AUTO_FREE char *own_text = text_format("%016" PRIx64, own);
    field_set_text(summary, "includes_hash", own_text);
    return text_format("%s-%016" PRIx64 ".cubin", entry->stem, all);
}

static bool look_up(const Entry *entry, json_t **summary)
{
    AUTO_FREE char *summary_path = text_format("%s.json", entry->stem);
    json_auto_t *stored = json_load_file(summary_path, 0, NULL);
    if (strchr(field_text(stored, "cubin"), '/') == NULL) {
        return false;
    }
    AUTO_FREE char *cubin = cubin_path(entry, stored);
    if (!text_equal(basename(cubin), strrchr(field_text(stored, "cubin"), '/') + 1) ||
        access(cubin, R_OK) != 0) {
        return false;
    }
    field_set_text(stored, "cubin", cubin);
    *summary = json_incref(stored);
    return true;
}

static Status link_folder(const char *target, const char *scratch, const char *name, Error *error)
{
    AUTO_FREE char *path = text_format("%s/%s", scratch, name);
    if (symlink(target, path) != 0) {
        return FAIL(error, STATUS_MACHINE, "cannot create %s: %s", path, strerror(errno));
    }
    return STATUS_OK;
}

static Status build(const Entry *entry, const char *scratch, json_t **summary, Error *error)
{
    AUTO_FREE char *main_path = text_format("%s/main.cu", scratch);
    AUTO_FREE char *library_headers = places_own("build/cublas-include");
    TRY(files_write(main_path, entry->source, error));
    TRY(link_folder(entry->source_folder, scratch, NVCC_SOURCE_LINK, error));
    TRY(link_folder(entry->kernels_folder, scratch, NVCC_KERNELS_LINK, error));
    TRY(link_folder(library_headers, scratch, NVCC_CUBLAS_LINK, error));
    TRY(nvcc_compile(scratch, entry->target, summary, error));

    AUTO_FREE char *built = text_format("%s/main.cubin", scratch);
    AUTO_FREE char *cubin = cubin_path(entry, *summary);
    AUTO_FREE char *code = NULL;
    size_t size = 0;
    TRY(files_read(built, MAX_FILE_BYTES, &code, &size, error));
    TRY(files_write_bytes(cubin, code, size, error));
    field_set_text(*summary, "cubin", cubin);
    AUTO_FREE char *summary_path = text_format("%s.json", entry->stem);
    AUTO_FREE char *text = field_dump(*summary);
    return files_write(summary_path, text, error);
}

static atomic_int scratch_folders;
static atomic_bool is_interrupted;

bool cache_is_compiling(void)
{
    return scratch_folders > 0;
}

static void end_if_interrupted(void)
{
    if (is_interrupted && !cache_is_compiling()) {
        raise(SIGINT);
    }
}

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
    end_if_interrupted();
}

void cache_tidy_on_interrupt(void)
{
    // A shell makes its background jobs ignore Ctrl-C.
    if (signal(SIGINT, SIG_IGN) != SIG_IGN) {
        const struct sigaction once = {.sa_handler = note_interrupt,
                                       .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
        sigaction(SIGINT, &once, NULL);
    }
}

static Status build_and_tidy(const Entry *entry, json_t **summary, Error *error)
{
    char scratch[] = NVCC_FOLDER_PREFIX "XXXXXX";
    if (mkdtemp(scratch) == NULL) {
        return FAIL(error, STATUS_MACHINE, "cannot create %s: %s", scratch, strerror(errno));
    }
    const Status status = build(entry, scratch, summary, error);
    files_remove_tree(scratch);
    return status;
}

static Status build_in_scratch_folder(const Entry *entry, json_t **summary, Error *error)
{
    scratch_folders++;
    const Status status = is_interrupted ? FAIL(error, STATUS_MACHINE, "it was interrupted")
                                         : build_and_tidy(entry, summary, error);
    scratch_folders--;
    end_if_interrupted();
    return status;
}

Status cache_compile(const char *source, const char *path, Target target, json_t **summary,
                     Error *error)
{
    AUTO_FREE char *path_copy = text_format("%s", path);
    AUTO_FREE char *source_folder = realpath(dirname(path_copy), NULL);
    if (source_folder == NULL) {
        return FAIL(error, STATUS_REFUSED, "cannot find the folder of %s", path);
    }
    const char *toolkit = NULL;
    TRY(nvcc_version(&toolkit, error));
    AUTO_FREE char *cache = places_cache();
    if (files_make_folder(cache, error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE,
                    "%s. Set XDG_CACHE_HOME to a folder that you can write in", error->message);
    }

    // nvcc takes more flags from these two variables.
    const char *prepended = getenv("NVCC_PREPEND_FLAGS");
    const char *appended = getenv("NVCC_APPEND_FLAGS");
    AUTO_FREE char *own_flags = nvcc_flags(target);
    AUTO_FREE char *all_flags = text_format("%s %s %s", prepended != NULL ? prepended : "",
                                            own_flags, appended != NULL ? appended : "");
    const char *flags = text_trim(all_flags);
    const uint64_t key = text_hash(text_hash(text_hash(TEXT_HASH_START, source), toolkit), flags);
    AUTO_FREE char *stem = text_format("%s/%016" PRIx64, cache, key);
    AUTO_FREE char *kernels_folder = places_own("kernels");
    const Entry entry = {source, source_folder, kernels_folder, stem, target};
    if (!look_up(&entry, summary)) {
        TRY(build_in_scratch_folder(&entry, summary, error));
    }
    field_set_text(*summary, "toolkit", toolkit);
    field_set_text(*summary, "flags", flags);
    return STATUS_OK;
}

Status cache_compile_file(const char *path, Target target, json_t **summary, Error *error)
{
    AUTO_FREE char *source = NULL;
    TRY(files_read(path, MAX_FILE_BYTES, &source, NULL, error));
    return cache_compile(source, path, target, summary, error);
}
