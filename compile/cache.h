// Compiled files by what they were made from: source, included files, target and compiler.
#pragma once

#include "compile/file_options.h"
#include "compile/nvcc.h"
#include "compile/pytorch.h"

// One translation unit.
typedef struct {
    const char *source; // compiled as if it stood in the file at `path`
    const char *path;
    Target target;
    bool with_host_code;
    const FileOptions *options; // for -I and -D. This and the next may be NULL
    const Pytorch *pytorch;
} SourceUnit;

// `*summary` is that of nvcc_compile, with `cubin` and for host code `object` (paths),
// `includes_hash` (of the included files that are not the toolkit's), `toolkit` and `flags` added.
// Safe in several threads and processes.
Status cache_compile(const SourceUnit *unit, json_t **summary, Error *error);

// The same for the kernels of a file as it stands.
Status cache_compile_file(const char *path, Target target, json_t **summary, Error *error);

// Whether an ELF file is there, and has not been cut short.
bool cache_is_whole(const char *path);
