// A file of shapes: CSV with the columns m, n and k, as people type it or spreadsheets save it.
#pragma once

#include "core/gemm.h"

enum {
    SHAPES_MAX_BYTES = 1024 * 1024,
    SHAPES_MAX_COUNT = 10000
};

typedef struct {
    char *name; // "" if it has none
    int line;
    Gemm gemm;
} Shape;

typedef struct {
    Shape *shapes;
    size_t count;
    char *ignored_columns; // their names, or NULL
    char *ignored_lines;   // the numbers of the remarks that could be shapes, or NULL
    bool allows_empty;     // sides of 0; the caller sets this
} Shapes;

// Each problem takes from `base` what the file does not give. `*shapes` is to be freed whether or
// not these succeed.
Status shapes_read(const char *path, const Gemm *base, Shapes *shapes, Error *error);
Status shapes_parse(const char *path, const char *text, const Gemm *base, Shapes *shapes,
                    Error *error);
void shapes_free(Shapes *shapes);
