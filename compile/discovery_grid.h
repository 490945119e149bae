// Rewrites a file's own launch of a kernel, so that it stands alone in --call.
#pragma once

#include "compile/discovery_match.h"

typedef struct {
    int line; // of the file's first launch of the kernel; 0 if it has none
    // NULL unless that launch is made of the sizes and the file's constants. It is the statements
    // that the launch needs, then all of it but the arguments.
    char *code;
    bool is_square;     // it passes one value as two of the sizes
    bool follows_sizes; // else its grid suits one shape, or the kernel loops
} OwnLaunch;

OwnLaunch own_launch_find(const Declarations *declarations, const Routine *kernel,
                          const Match *match);
