// C++ names as the source has them.
#pragma once

#include <stdbool.h>

// A name that is not mangled comes back as it is.
char *demangle(const char *name, bool with_parameters);
