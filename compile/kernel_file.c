#include "compile/kernel_file.h"

#include "core/files.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char BLANKS[] = " \t";
static const char MARKER[] = "gemmlab";

typedef struct {
    KernelFile *file;
    Directive *directive;
    char *at;
    Error *error;
} Reader;

static void skip_blanks(Reader *reader)
{
    reader->at += strspn(reader->at, BLANKS);
}

static bool accept(Reader *reader, const char *word)
{
    skip_blanks(reader);
    const bool found = text_starts_with(reader->at, word);
    reader->at += found ? strlen(word) : 0;
    return found;
}

static bool read_integer(Reader *reader, int64_t *value)
{
    skip_blanks(reader);
    const int length = (int)strcspn(reader->at, " \t,;");
    AUTO_FREE char *word = text_format("%.*s", length, reader->at);
    if (!text_to_integer(word, INT32_MIN, INT32_MAX, value)) {
        return false;
    }
    reader->at += length;
    return true;
}

static Status read_expression(Reader *reader)
{
    const char *end = reader->at;
    const Scope scope = {reader->file->symbols, reader->file->symbol_count};
    TRY(expression_scan(&end, scope, &reader->directive->needs_shape, reader->error));
    reader->at += end - reader->at;
    return STATUS_OK;
}

// Fills in the next symbol's name. It joins the scope only once its line has been read.
static Status read_new_name(Reader *reader)
{
    KernelFile *file = reader->file;
    skip_blanks(reader);
    const size_t length = expression_name_length(reader->at);
    if (length == 0 || length >= SYMBOL_NAME_SIZE) {
        return FAIL(reader->error, STATUS_REFUSED, "expected a name of 1 to %d characters",
                    SYMBOL_NAME_SIZE - 1);
    }
    char *name = file->symbols[file->symbol_count].name;
    text_copy(name, length + 1, reader->at);
    bool taken = text_equal(name, "ceil_div") || text_equal(name, "min") || text_equal(name, "max");
    for (size_t i = 0; i < file->symbol_count; i++) {
        taken |= text_equal(file->symbols[i].name, name);
    }
    if (taken) {
        return FAIL(reader->error, STATUS_REFUSED, "the name %s is already in use", name);
    }
    reader->at += length;
    reader->directive->symbol = file->symbol_count;
    return STATUS_OK;
}

static Status read_reason(Reader *reader)
{
    char *closing = accept(reader, "\"") ? strrchr(reader->at, '"') : NULL;
    if (closing == NULL) {
        return FAIL(reader->error, STATUS_REFUSED, "expected a reason between straight quotes");
    }
    *closing = '\0';
    reader->directive->reason = reader->at;
    reader->at = closing + 1;
    return STATUS_OK;
}

static Status read_param(Reader *reader)
{
    Directive *param = reader->directive;
    TRY(read_new_name(reader));
    Symbol *symbol = &reader->file->symbols[reader->file->symbol_count++];
    if (!read_integer(reader, &symbol->value) || !accept(reader, "in")) {
        return FAIL(reader->error, STATUS_REFUSED, "expected a whole number and then 'in'");
    }
    for (int64_t choice = 0; read_integer(reader, &choice); accept(reader, ",")) {
        if (param->choice_count == KERNEL_FILE_MAX_CHOICES) {
            return FAIL(reader->error, STATUS_REFUSED, "a param may list at most %d values",
                        KERNEL_FILE_MAX_CHOICES);
        }
        if (kernel_file_allows(param, choice)) {
            return FAIL(reader->error, STATUS_REFUSED, "%" PRId64 " is listed twice", choice);
        }
        param->choices[param->choice_count++] = choice;
    }
    if (!kernel_file_allows(param, symbol->value)) {
        return FAIL(reader->error, STATUS_REFUSED,
                    "the default, %" PRId64 ", is not among the listed values", symbol->value);
    }
    return STATUS_OK;
}

static Status read_let(Reader *reader)
{
    TRY(read_new_name(reader));
    if (!accept(reader, "=")) {
        return FAIL(reader->error, STATUS_REFUSED, "expected '=' after the name");
    }
    reader->directive->text = reader->at;
    TRY(read_expression(reader));
    reader->file->symbols[reader->file->symbol_count++].needs_shape =
        reader->directive->needs_shape;
    return STATUS_OK;
}

static Status read_require(Reader *reader)
{
    TRY(read_expression(reader));
    return read_reason(reader);
}

static Status read_extents(Reader *reader)
{
    int extents = 0;
    do {
        TRY(read_expression(reader));
    } while (++extents < 3 && accept(reader, ","));
    return STATUS_OK;
}

static Status read_entry(Reader *reader)
{
    if (expression_name_length(reader->at) == 0) {
        return FAIL(reader->error, STATUS_REFUSED, "expected the kernel's name");
    }
    reader->at += strlen(reader->at);
    return STATUS_OK;
}

static Status read_needs(Reader *reader)
{
    const size_t digits = accept(reader, "sm_") ? strspn(reader->at, "0123456789") : 0;
    if (digits == 0 || digits > 3) {
        return FAIL(reader->error, STATUS_REFUSED, "expected a target such as sm_80");
    }
    reader->directive->sm = (int)strtol(reader->at, &reader->at, 10);
    reader->directive->is_specific = accept(reader, "a");
    return read_reason(reader);
}

static Status read_planner(Reader *reader)
{
    AUTO_FREE char *names = NULL;
    for (const Planner *const *planner = PLANNERS; *planner != NULL; planner++) {
        if (accept(reader, (*planner)->name)) {
            reader->file->planner = *planner;
            return STATUS_OK;
        }
        text_join(&names, ", ", "%s", (*planner)->name);
    }
    return FAIL(reader->error, STATUS_REFUSED, "expected one of the built-in planners: %s", names);
}

static Status read_distinct(Reader *reader)
{
    const KernelFile *file = reader->file;
    do {
        skip_blanks(reader);
        const size_t length = expression_name_length(reader->at);
        AUTO_FREE char *name = text_format("%.*s", (int)length, reader->at);
        size_t symbol = KERNEL_FILE_SHAPE_SYMBOLS;
        while (symbol < file->symbol_count && !text_equal(file->symbols[symbol].name, name)) {
            symbol++;
        }
        if (symbol == file->symbol_count || file->symbols[symbol].needs_shape) {
            return FAIL(reader->error, STATUS_REFUSED,
                        "expected an earlier param, or a let that needs no shape, at '%.24s'",
                        reader->at);
        }
        reader->directive->names[symbol] = true;
        reader->at += length;
    } while (accept(reader, ",") || *reader->at != '\0');
    return STATUS_OK;
}

static const struct {
    const char *keyword;
    Status (*read)(Reader *reader);
    bool repeats;
    const char *example;
} GRAMMAR[] = {
    [DIRECTIVE_PARAM] = {"param", read_param, true, "TILE 16 in 8 16 32"},
    [DIRECTIVE_LET] = {"let", read_let, true, "THREADS = TILE * TILE"},
    [DIRECTIVE_REQUIRE] = {"require", read_require, true, "TILE <= 32 \"the reason\""},
    [DIRECTIVE_BLOCK] = {"block", read_extents, false, "16, 16"},
    [DIRECTIVE_GRID] = {"grid", read_extents, false, "ceil_div(N, 16), ceil_div(M, 16)"},
    [DIRECTIVE_SHARED] = {"shared", read_expression, false, "2 * TILE * TILE * 4"},
    [DIRECTIVE_ENTRY] = {"entry", read_entry, false, "sgemm<TILE>"},
    [DIRECTIVE_NEEDS] = {"needs", read_needs, false, "sm_80 \"cp.async\""},
    [DIRECTIVE_PLANNER] = {"planner", read_planner, false, "real_shapes"},
    [DIRECTIVE_DISTINCT] = {"distinct", read_distinct, false, "TILE THREADS"},
};

// Cuts off a trailing comment or semicolon, and refuses what a word processor puts in.
static Status tidy(char *text, Error *error)
{
    bool quoted = false;
    for (char *at = text; *at != '\0'; at++) {
        quoted ^= *at == '"';
        if (!quoted && (text_starts_with(at, "//") || text_starts_with(at, "/*") ||
                        (*at == ';' && at[1 + strspn(at + 1, BLANKS)] == '\0'))) {
            *at = '\0';
            break;
        }
        if (!quoted && (unsigned char)*at >= 0x80) {
            return FAIL(error, STATUS_REFUSED,
                        "the directive holds a character that is not ASCII, such as a curly quote "
                        "or a no-break space: retype the line");
        }
    }
    return STATUS_OK;
}

static Status read_arguments(Reader *reader)
{
    skip_blanks(reader);
    reader->directive->text = reader->at;
    TRY(GRAMMAR[reader->directive->kind].read(reader));
    skip_blanks(reader);
    if (*reader->at != '\0') {
        return FAIL(reader->error, STATUS_REFUSED, "unexpected '%.24s'", reader->at);
    }
    return STATUS_OK;
}

static Status read_directive(KernelFile *file, char *text, int line, Error *error)
{
    TRY(tidy(text, error));
    text = text_trim(text);
    const size_t length = expression_name_length(text);
    size_t kind = 0;
    while (kind < COUNT(GRAMMAR) && (strlen(GRAMMAR[kind].keyword) != length ||
                                     strncasecmp(text, GRAMMAR[kind].keyword, length) != 0)) {
        kind++;
    }
    if (kind == COUNT(GRAMMAR)) {
        return FAIL(error, STATUS_REFUSED,
                    "unknown directive '%.24s': use param, let, require, block, grid, shared, "
                    "entry, needs, planner or distinct",
                    text);
    }
    const Directive *earlier = kernel_file_find(file, (DirectiveKind)kind);
    if (earlier != NULL && !GRAMMAR[kind].repeats) {
        return FAIL(error, STATUS_REFUSED, "line %d already has a '%s' directive", earlier->line,
                    GRAMMAR[kind].keyword);
    }
    if (file->directive_count == KERNEL_FILE_MAX_DIRECTIVES) {
        return FAIL(error, STATUS_REFUSED, "a file may have at most %d directives",
                    KERNEL_FILE_MAX_DIRECTIVES);
    }
    Directive *directive = &file->directives[file->directive_count++];
    *directive = (Directive){.kind = (DirectiveKind)kind, .line = line};
    if (read_arguments(&(Reader){file, directive, text + length, error}) != STATUS_OK) {
        return FAIL(error, STATUS_REFUSED, "%s\n  example: // gemmlab: %s %s", error->message,
                    GRAMMAR[kind].keyword, GRAMMAR[kind].example);
    }
    return STATUS_OK;
}

// What follows "// gemmlab:" on a line, or NULL. Spacing and letter case are free, and bytes beyond
// ASCII count as spacing, so that a no-break space cannot hide a directive.
static char *directive_text(char *line)
{
    int slashes = 0;
    for (; *line == '/' || *line == ' ' || *line == '\t' || (unsigned char)*line >= 0x80; line++) {
        slashes += *line == '/';
    }
    if (slashes < 2 || slashes > 3 || strncasecmp(line, MARKER, strlen(MARKER)) != 0) {
        return NULL;
    }
    line += strlen(MARKER);
    line += strspn(line, BLANKS);
    return *line == ':' ? line + 1 : NULL;
}

static char *normalize(const char *text)
{
    text += text_byte_order_mark(text);
    char *source = memory_zeroed(strlen(text) + 1, 1);
    for (char *out = source; *text != '\0'; text++) {
        if (!text_starts_with(text, "\r\n")) {
            *out++ = (char)(*text == '\r' ? '\n' : *text);
        }
    }
    return source;
}

static Status check_launch(const KernelFile *file, Error *error)
{
    for (size_t i = 0; i < file->directive_count && file->planner != NULL; i++) {
        const Directive *directive = &file->directives[i];
        if (directive->kind != DIRECTIVE_PARAM && directive->kind != DIRECTIVE_NEEDS &&
            directive->kind != DIRECTIVE_PLANNER) {
            return FAIL(error, STATUS_REFUSED,
                        "%s:%d: the planner chooses the launches, so '%s' has no place here",
                        file->path, directive->line, GRAMMAR[directive->kind].keyword);
        }
    }
    if (file->planner == NULL && (kernel_file_find(file, DIRECTIVE_BLOCK) == NULL ||
                                  kernel_file_find(file, DIRECTIVE_GRID) == NULL)) {
        return FAIL(error, STATUS_REFUSED,
                    "%s does not say how to launch its kernel. It needs two lines like these:\n"
                    "  // gemmlab: block %s\n  // gemmlab: grid %s",
                    file->path, GRAMMAR[DIRECTIVE_BLOCK].example, GRAMMAR[DIRECTIVE_GRID].example);
    }
    return STATUS_OK;
}

Status kernel_file_parse(const char *path, const char *text, KernelFile **file, Error *error)
{
    KernelFile *parsed = *file = memory_zeroed(1, sizeof(KernelFile));
    parsed->path = text_format("%s", path);
    parsed->source = normalize(text);
    parsed->lines = text_format("%s", parsed->source);
    parsed->symbols[0] = (Symbol){"M", 0, true};
    parsed->symbols[1] = (Symbol){"N", 0, true};
    parsed->symbols[2] = (Symbol){"K", 0, true};
    parsed->symbol_count = KERNEL_FILE_SHAPE_SYMBOLS;

    char *rest = parsed->lines;
    for (int line = 1; rest != NULL; line++) {
        char *words = strsep(&rest, "\n");
        char *directive = directive_text(words);
        if (directive == NULL &&
            (strstr(words, "/* gemmlab:") != NULL || strstr(words, "/*gemmlab:") != NULL)) {
            return FAIL(error, STATUS_REFUSED,
                        "%s:%d: a directive is a line of its own that starts with //", path, line);
        }
        if (directive != NULL && read_directive(parsed, directive, line, error) != STATUS_OK) {
            error_prefix(error, "%s:%d", path, line);
            return STATUS_REFUSED;
        }
    }
    return check_launch(parsed, error);
}

Status kernel_file_read(const char *path, KernelFile **file, Error *error)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    TRY(files_read(path, KERNEL_FILE_MAX_BYTES, &text, &size, error));
    if (strlen(text) != size) {
        return FAIL(error, STATUS_REFUSED,
                    "%s holds zero bytes, so it is UTF-16 or not text at all: save it as UTF-8",
                    path);
    }
    return kernel_file_parse(path, text, file, error);
}

void kernel_file_free(KernelFile **file)
{
    if (*file != NULL) {
        free((*file)->path);
        free((*file)->source);
        free((*file)->lines);
        free(*file);
        *file = NULL;
    }
}

const Directive *kernel_file_find(const KernelFile *file, DirectiveKind kind)
{
    for (size_t i = 0; i < file->directive_count; i++) {
        if (file->directives[i].kind == kind) {
            return &file->directives[i];
        }
    }
    return NULL;
}

bool kernel_file_allows(const Directive *param, int64_t value)
{
    for (size_t i = 0; i < param->choice_count; i++) {
        if (param->choices[i] == value) {
            return true;
        }
    }
    return false;
}

char *kernel_file_paragraph(const KernelFile *file, int index)
{
    AUTO_FREE char *lines = text_format("%s", file->source);
    char *paragraph = text_format("%s", "");
    for (char *rest = lines; rest != NULL && text_starts_with(rest, "//") && index >= 0;) {
        const char *words = text_trim(strsep(&rest, "\n") + 2);
        if (*words == '\0') {
            index--;
        } else if (index == 0) {
            text_join(&paragraph, " ", "%s", words);
        }
    }
    return paragraph;
}
