// Cubins by what they were made from: source, included files, target and compiler.
#pragma once

#include "compile/nvcc.h"

// Compiles `source` as if it stood in the file at `path`, unless the cache has the result.
// `*summary` is that of nvcc_compile, with `cubin` (a path), `includes_hash` (of the included files
// that are not the toolkit's), `toolkit` and `flags` added. Safe in several threads and processes.
Status cache_compile(const char *source, const char *path, Target target, json_t **summary,
                     Error *error);

// The same for a file as it stands.
Status cache_compile_file(const char *path, Target target, json_t **summary, Error *error);

// Whether a scratch folder is in use. A signal handler may ask.
bool cache_is_compiling(void);

// From now on, Ctrl-C ends the process only when its scratch folders are gone. A second one ends it
// at once.
void cache_tidy_on_interrupt(void);
