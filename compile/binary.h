// A configuration, compiled for one target.
#pragma once

#include "compile/configuration.h"

#include <limits.h>

// Plain data, so that it can be handed to a worker process.
typedef struct {
    char cubin[PATH_MAX];
    char function[1024]; // mangled
    Resources resources;
    char source_hash[17]; // of the file and of what it includes, whatever the parameters
    char toolkit[32];
    char flags[512];
} Binary;

// STATUS_MACHINE if the file's `needs` line rules the target out.
Status binary_check_target(const KernelFile *file, int sm, Error *error);

// For a file with a planner, this gives a small one of its kernels, which shows that it compiles.
Status binary_compile(const Configuration *configuration, int sm, Binary *binary, Error *error);

// One of the kernels that a planner names.
Status binary_compile_entry(const KernelFile *file, const char *entry, int sm, Binary *binary,
                            Error *error);
