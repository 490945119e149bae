// Reading and writing whole files.
#pragma once

#include "core/error.h"

#include <dirent.h>
#include <jansson.h>
#include <stddef.h>

// Reads a regular file of at most `limit` bytes and adds a terminator. `size` may be NULL.
Status files_read(const char *path, size_t limit, char **data, size_t *size, Error *error);

// Replaces the file at once or not at all: a reader never sees a part of it.
Status files_write(const char *path, const char *text, Error *error);
Status files_write_bytes(const char *path, const void *data, size_t size, Error *error);

// Writes each text to the file of its name. If the disk fills up, no file is replaced.
Status files_write_all(const char *folder, json_t *texts, Error *error);

// Waits until no other process has locked the folder. The lock ends with files_unlock, or with the
// process. On a file system that has no locks, it does nothing.
int files_lock_folder(const char *folder);
void files_unlock(const int *lock);

Status files_make_folder(const char *path, Error *error);
void files_remove_tree(const char *path);

// A folder's entries that end in a suffix and are not hidden, in byte order.
typedef struct {
    struct dirent **entries;
    int count;
} Listing;

Status files_list(const char *folder, const char *suffix, Listing *listing, Error *error);
void files_free_listing(Listing *listing);
