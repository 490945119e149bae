// The grammar of one directive.
#pragma once

#include "compile/kernel_file.h"

// Adds the directive in `text`, which starts with its keyword, and must outlive the file. `line` is
// 0 for one that an option gave, and that one replaces the file's own where there can be only one.
Status directives_read(KernelFile *file, char *text, int line, Error *error);

const char *directives_keyword(DirectiveKind kind);

bool directives_start_with_keyword(const char *text);
