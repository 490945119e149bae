// NVIDIA's libraries are opened at run time, so that gemmlab starts on a machine without them.
//
// A module lists the functions that it needs as `X(name)` in one macro. The macros below turn that
// list into a struct of pointers with the headers' own types, and into the table that fills it.
// Headers that rename a function (cuMemAlloc to cuMemAlloc_v2) rename it in both.
#pragma once

#include "core/error.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY_QUOTE(text) #text
#define LIBRARY_STRING(text) LIBRARY_QUOTE(text)
#define LIBRARY_POINTER(name) __typeof__(&(name)) name; // NOLINT(bugprone-macro-parentheses)
#define LIBRARY_NAME(name) LIBRARY_STRING(name),

// Fills `pointers` with the functions in `names`, which ends with NULL. Gives the first name that
// the library lacks, or NULL.
static inline const char *library_find(void *library, const char *const names[], void *pointers)
{
    for (size_t i = 0; names[i] != NULL; i++) {
        void *function = dlsym(library, names[i]);
        if (function == NULL) {
            return names[i];
        }
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return NULL;
}

// Opens the file, and finds them in it.
Status library_load(const char *file, const char *const names[], void *pointers, Error *error);
