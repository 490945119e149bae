// A configuration, compiled for one target.
#pragma once

#include "compile/configuration.h"

#include <limits.h>

// Plain data, so that it can be handed to a worker process.
typedef struct {
    char cubin[PATH_MAX];
    char function[8192]; // mangled; those of CuTe are long
    Resources resources;
    int unit;               // 0 for the kernel file, or which file of --with it is from
    char library[PATH_MAX]; // of a file with a call, in place of all the above
    bool has_variables;     // in device memory, which outlast a launch
    char source_hash[17];   // of the file and of what it includes, whatever the parameters
    char toolkit[32];
    char flags[512];
} Binary;

// STATUS_MACHINE if the file's `needs` line rules the target out.
Status binary_check_target(const KernelFile *file, int sm, Error *error);

// Of a kernel in nvcc_compile's summary.
Resources binary_read_resources(const json_t *kernel);

// For a file with a planner, this gives a small one of its kernels, which shows that it compiles.
Status binary_compile(const Configuration *configuration, int sm, Binary *binary, Error *error);

// One of the kernels that a planner names.
Status binary_compile_entry(const KernelFile *file, const char *entry, int sm, Binary *binary,
                            Error *error);
