// A kernel file: its source, and its `// gemmlab:` directives. See docs/kernel-files.md.
#pragma once

#include "compile/expression.h"
#include "planning/planners.h"

enum {
    KERNEL_FILE_MAX_BYTES = 1024 * 1024,
    KERNEL_FILE_MAX_DIRECTIVES = 128,
    KERNEL_FILE_MAX_CHOICES = 64,
    KERNEL_FILE_SHAPE_SYMBOLS = 3, // M, N and K come first
    KERNEL_FILE_MAX_SYMBOLS = KERNEL_FILE_SHAPE_SYMBOLS + KERNEL_FILE_MAX_DIRECTIVES,
};

typedef enum {
    DIRECTIVE_PARAM,
    DIRECTIVE_LET,
    DIRECTIVE_REQUIRE,
    DIRECTIVE_BLOCK,
    DIRECTIVE_GRID,
    DIRECTIVE_SHARED,
    DIRECTIVE_ENTRY,
    DIRECTIVE_NEEDS,
    DIRECTIVE_PLANNER,
    DIRECTIVE_DISTINCT,
} DirectiveKind;

typedef struct {
    DirectiveKind kind;
    int line;
    const char *text;   // its expressions, or the entry's name
    const char *reason; // of require and needs
    bool needs_shape;
    size_t symbol;                       // that a param or let defines
    bool names[KERNEL_FILE_MAX_SYMBOLS]; // the symbols that distinct lists
    int64_t choices[KERNEL_FILE_MAX_CHOICES];
    size_t choice_count;
    int sm;           // that it needs
    bool is_specific; // that very one, for instructions that later GPUs lack
} Directive;

typedef struct {
    char *path;
    char *source; // with no byte-order mark, and every line ended by \n
    char *lines;  // the copy that directives point into
    Directive directives[KERNEL_FILE_MAX_DIRECTIVES];
    size_t directive_count;
    Symbol symbols[KERNEL_FILE_MAX_SYMBOLS]; // parameters hold their defaults
    size_t symbol_count;
    const Planner *planner; // or NULL, if `block` and `grid` give its launch
} KernelFile;

// `*file` is to be freed whether or not these succeed.
Status kernel_file_read(const char *path, KernelFile **file, Error *error);
Status kernel_file_parse(const char *path, const char *text, KernelFile **file, Error *error);
void kernel_file_free(KernelFile **file);

// The first directive of a kind, or NULL.
const Directive *kernel_file_find(const KernelFile *file, DirectiveKind kind);

bool kernel_file_allows(const Directive *param, int64_t value);

// The n-th paragraph of the comment that opens the file, on one line.
char *kernel_file_paragraph(const KernelFile *file, int index);
