// A kernel file: its source, and its `// gemmlab:` directives. See docs/kernel-files.md.
#pragma once

#include "compile/expression.h"
#include "compile/file_options.h"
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
    DIRECTIVE_CALL,
    DIRECTIVE_TYPES,
    DIRECTIVE_LAYOUT,
} DirectiveKind;

typedef struct {
    DirectiveKind kind;
    int line;           // 0 if it is from the command line
    char origin[16];    // "line 5" or "--param"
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
    // With neither of these two, `block` and `grid` give its launch.
    const Planner *planner;
    const char *call;
    bool has_found_call; // nobody gave it: it is the file's only launcher that fits
    Types types;
    Layout layout;

    FileOptions options;
    char *other_sources[FILE_OPTIONS_MOST_WORDS];   // the texts of the files of --with
    char *option_texts[KERNEL_FILE_MAX_DIRECTIVES]; // that directives point into
    size_t option_count;
} KernelFile;

// `options` may be NULL, and its texts must outlive the file. `*file` is to be freed whether or not
// these succeed.
Status kernel_file_read(const char *path, const FileOptions *options, KernelFile **file,
                        Error *error);
Status kernel_file_parse(const char *path, const char *text, const FileOptions *options,
                         KernelFile **file, Error *error);
void kernel_file_free(KernelFile **file);

// The first directive of a kind, or NULL.
const Directive *kernel_file_find(const KernelFile *file, DirectiveKind kind);

bool kernel_file_allows(const Directive *param, int64_t value);

// Whether the kernel can know of `alpha`, `lda` or the like: a call must name it.
bool kernel_file_uses(const KernelFile *file, const char *name);

// The n-th paragraph of the comment that opens the file, on one line.
char *kernel_file_paragraph(const KernelFile *file, int index);
