// The installed PyTorch, for files that include its headers.
#pragma once

#include "core/error.h"

#include <limits.h>
#include <stdbool.h>

typedef struct {
    char folder[PATH_MAX]; // of the package
    char python_headers[PATH_MAX];
    char version[64];
} Pytorch;

// Whether a compilation failed for want of one of PyTorch's headers.
bool pytorch_is_wanted(const Error *error);

// Asks the python3 in PATH. If it has no PyTorch, the message says what to do.
Status pytorch_find(Pytorch *pytorch, Error *error);
