// Tells the launchers from a file's other host functions, by what they call.
#pragma once

#include "compile/discovery_declarations.h"

// Both arrays have a flag for each routine.

// A launcher launches a kernel, itself or through the file's functions and macros. `main` is none,
// nor is a function that copies its matrices from the host, nor one that calls cuBLAS's product.
bool *launchers_find(const Declarations *declarations);

// Also flags whatever the flagged routines name, and so on.
void launchers_flag_reached(const Declarations *declarations, bool *flags);
