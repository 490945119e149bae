// Which group the command line gives to a kernel that takes one.
#pragma once

#include "cli/options.h"
#include "core/shapes.h"

// It is --group, or the file of --shapes, or a group of the one --shape, or the default.
Status groups_assign(const Options *options, Session *session, Error *error);

// Whether the session has kernels, and all take groups.
bool groups_are_all(const Session *session);

// The groups of `--group all`.
void groups_list(const Gemm *base, Shapes *shapes);

// Reads the file of --shapes, and warns of the columns that it ignores.
Status groups_read_shapes(const Options *options, Shapes *shapes, Error *error);
