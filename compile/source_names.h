// Source files as the user knows them. nvcc sees them through links in a scratch folder.
#pragma once

#include "compile/kernel.h"

// The name of the kernel's own file.
char *source_names_own(const Kernel *kernel);

// The name of a file that a line table of that binary has as `seen`.
char *source_names_translate(const Kernel *kernel, const Binary *binary, const char *seen);

// The text of a file so named, or NULL.
char *source_names_read(const Kernel *kernel, const char *name);
