#include "core/files.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

Status files_read(const char *path, size_t limit, char **data, size_t *size, Error *error)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        return FAIL(error, STATUS_REFUSED, "cannot read %s: %s", path, strerror(errno));
    }
    if (!S_ISREG(info.st_mode)) {
        return FAIL(error, STATUS_REFUSED, "%s is not a regular file", path);
    }
    if ((size_t)info.st_size > limit) {
        return FAIL(error, STATUS_REFUSED, "%s is larger than the limit of %zu KiB", path,
                    limit / 1024);
    }
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        return FAIL(error, STATUS_REFUSED, "cannot read %s: %s", path, strerror(errno));
    }
    *data = memory_zeroed((size_t)info.st_size + 1, 1);
    const size_t length = fread(*data, 1, (size_t)info.st_size, file);
    const bool failed = ferror(file) != 0;
    fclose(file);
    if (size != NULL) {
        *size = length;
    }
    return failed ? FAIL(error, STATUS_MACHINE, "cannot read %s: input/output error", path)
                  : STATUS_OK;
}

Status files_write(const char *path, const char *text, Error *error)
{
    return files_write_bytes(path, text, strlen(text), error);
}

static uint64_t draft_number(void)
{
    uint64_t unique = 0; // processes on different machines may share an id and a folder
    return getentropy(&unique, sizeof unique) == 0 ? unique : (uint64_t)gettid();
}

static char *draft_path(const char *path, uint64_t number)
{
    return text_format("%s.%" PRIx64 ".tmp", path, number);
}

static Status explain_write(const char *path, Error *error)
{
    return FAIL(error, STATUS_MACHINE, "cannot write %s: %s", path, strerror(errno));
}

static Status write_draft(const char *path, uint64_t number, const void *data, size_t size,
                          Error *error)
{
    AUTO_FREE char *draft = draft_path(path, number);
    FILE *file = fopen(draft, "wbe");
    if (file == NULL) {
        return explain_write(path, error);
    }
    const bool written =
        fwrite(data, 1, size, file) == size && fflush(file) == 0 && fsync(fileno(file)) == 0;
    const Status status = written ? STATUS_OK : explain_write(path, error);
    fclose(file);
    return status;
}

// Puts the draft in the file's place if all has gone well so far, and otherwise removes it.
static Status settle_draft(const char *path, uint64_t number, Status status, Error *error)
{
    AUTO_FREE char *draft = draft_path(path, number);
    if (status == STATUS_OK && rename(draft, path) != 0) {
        status = explain_write(path, error);
    }
    if (status != STATUS_OK) {
        unlink(draft);
    }
    return status;
}

Status files_write_bytes(const char *path, const void *data, size_t size, Error *error)
{
    const uint64_t number = draft_number();
    return settle_draft(path, number, write_draft(path, number, data, size, error), error);
}

Status files_write_all(const char *folder, json_t *texts, Error *error)
{
    const uint64_t number = draft_number();
    Status status = STATUS_OK;
    const char *name = NULL;
    const json_t *text = NULL;
    json_object_foreach(texts, name, text) {
        AUTO_FREE char *path = text_format("%s/%s", folder, name);
        if (status == STATUS_OK) {
            status =
                write_draft(path, number, json_string_value(text), json_string_length(text), error);
        }
    }
    json_object_foreach(texts, name, text) {
        AUTO_FREE char *path = text_format("%s/%s", folder, name);
        status = settle_draft(path, number, status, error);
    }
    return status;
}

int files_lock_folder(const char *folder)
{
    const int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (lock >= 0 && flock(lock, LOCK_EX) != 0 && errno == EINTR) {
    }
    return lock;
}

void files_unlock(const int *lock)
{
    if (*lock >= 0) {
        close(*lock);
    }
}

Status files_make_folder(const char *path, Error *error)
{
    AUTO_FREE char *partial = text_format("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST) {
            return FAIL(error, errno == ENOTDIR ? STATUS_REFUSED : STATUS_MACHINE,
                        "cannot create the folder %s: %s", partial, strerror(errno));
        }
        *slash = '/';
    }
    if (access(partial, W_OK) != 0) {
        return FAIL(error, errno == ENOTDIR ? STATUS_REFUSED : STATUS_MACHINE,
                    "cannot write in %s: %s", path, strerror(errno));
    }
    return STATUS_OK;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

void files_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

Status files_list(const char *folder, const char *suffix, Listing *listing, Error *error)
{
    *listing = (Listing){0};
    const int found = scandir(folder, &listing->entries, NULL, alphasort);
    if (found < 0) {
        return FAIL(error, STATUS_REFUSED, "cannot read the folder %s: %s", folder,
                    strerror(errno));
    }
    for (int i = 0; i < found; i++) {
        struct dirent *entry = listing->entries[i];
        if (entry->d_name[0] != '.' && text_ends_with(entry->d_name, suffix)) {
            listing->entries[listing->count++] = entry;
        } else {
            free(entry);
        }
    }
    return STATUS_OK;
}

void files_free_listing(Listing *listing)
{
    for (int i = 0; i < listing->count; i++) {
        free(listing->entries[i]);
    }
    free(listing->entries);
    *listing = (Listing){0};
}
