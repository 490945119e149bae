// One run of nvcc, and what its outputs say about the kernels in a file.
#pragma once

#include "core/error.h"

#include <jansson.h>
#include <stdbool.h>

// A source may name its kernel by storing the kernel's address in a variable of this name.
#define NVCC_ENTRY_VARIABLE "gemmlab_entry"

// Its working folder is this, with six more characters. It is not in the cache or in TMPDIR, since
// ptxas fails if the path holds a quote.
#define NVCC_FOLDER_PREFIX "/tmp/gemmlab-"

// The links, in nvcc's working folder, through which it finds included files.
#define NVCC_SOURCE_LINK "source"
#define NVCC_KERNELS_LINK "kernels"
#define NVCC_INCLUDE_LINK "include" // followed by the number of a -I option

// Such as "13.0.88". nvcc is asked once.
Status nvcc_version(const char **version, Error *error);

typedef struct {
    int sm;
    bool is_specific; // as sm_90a is
} Target;

char *nvcc_flags(Target target, bool with_host_code);

// Runs nvcc in the folder. `flags` is split at spaces. nvcc hands paths to a shell, so each path in
// it must be one of ours.
//
// STATUS_REFUSED if the source is at fault, and STATUS_MACHINE if the machine is. `log` may be
// NULL.
Status nvcc_run(const char *folder, const char *flags, char **log, Error *error);

// Compiles `folder`/main.cu to main.cubin, and with host code also to main.o. `*summary` gets:
//   includes  the headers that it read, other than the system's
//   kernels   by mangled name: registers, static_shared_bytes, spill_bytes, max_threads, signature
//   entry     the mangled name in NVCC_ENTRY_VARIABLE, if there is one
// A signature has a letter for each parameter: i (32-bit integer), f (float), p (pointer) or ?.
Status nvcc_compile(const char *folder, const char *flags, bool with_host_code, json_t **summary,
                    Error *error);
