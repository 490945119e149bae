// The source that nvcc sees: a user's file, never edited, with what gemmlab puts before and after.
#pragma once

#include "compile/configuration.h"

// What the code of a call is named in messages and line tables.
#define GLUE_CALL_NAME "--call"

// The parameters, the file, and then the choice of its kernel or the function that makes its call.
char *glue_main_source(const Configuration *configuration);

// The parameters, and then one of the files of --with.
char *glue_other_source(const Configuration *configuration, const char *path, const char *source);

// The file, and an instance of one of its templates.
char *glue_planned_source(const KernelFile *file, const char *entry);
