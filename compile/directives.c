#include "compile/directives.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char BLANKS[] = " \t";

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
    skip_blanks(reader);
    reader->directive->reason = "the kernel requires it";
    return *reader->at == '\0' && reader->directive->line == 0 ? STATUS_OK : read_reason(reader);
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

static const char *take_rest(Reader *reader)
{
    const char *rest = reader->at;
    reader->at += strlen(rest);
    return rest;
}

static Status read_call(Reader *reader)
{
    reader->file->call = take_rest(reader);
    return *reader->file->call != '\0'
               ? STATUS_OK
               : FAIL(reader->error, STATUS_REFUSED, "expected C++ code that computes the product");
}

static Status read_types(Reader *reader)
{
    return gemm_parse_types(take_rest(reader), &reader->file->types, reader->error);
}

static Status read_layout(Reader *reader)
{
    return gemm_parse_layout(take_rest(reader), &reader->file->layout, reader->error);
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
    [DIRECTIVE_CALL] = {"call", read_call, false, "run_sgemm(A, B, C, M, N, K)"},
    [DIRECTIVE_TYPES] = {"types", read_types, false, "bf16,f32"},
    [DIRECTIVE_LAYOUT] = {"layout", read_layout, false, "rcr"},
};

const char *directives_keyword(DirectiveKind kind)
{
    return GRAMMAR[kind].keyword;
}

// One past the last kind if there is none.
static size_t find_keyword(const char *text)
{
    const size_t length = expression_name_length(text);
    size_t kind = 0;
    while (kind < COUNT(GRAMMAR) && (strlen(GRAMMAR[kind].keyword) != length ||
                                     strncasecmp(text, GRAMMAR[kind].keyword, length) != 0)) {
        kind++;
    }
    return kind;
}

bool directives_start_with_keyword(const char *text)
{
    return find_keyword(text) < COUNT(GRAMMAR);
}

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

Status directives_read(KernelFile *file, char *text, int line, Error *error)
{
    // Code from the command line may have several lines, each with its comment.
    TRY(line == 0 && find_keyword(text) == DIRECTIVE_CALL ? STATUS_OK : tidy(text, error));
    text = text_trim(text);
    const size_t kind = find_keyword(text);
    if (kind == COUNT(GRAMMAR)) {
        AUTO_FREE char *keywords = NULL;
        for (size_t i = 0; i < COUNT(GRAMMAR); i++) {
            text_join(&keywords, i + 1 < COUNT(GRAMMAR) ? ", " : " or ", "%s", GRAMMAR[i].keyword);
        }
        return FAIL(error, STATUS_REFUSED, "unknown directive '%.24s': use %s", text, keywords);
    }
    const char *keyword = GRAMMAR[kind].keyword;
    const Directive *earlier = kernel_file_find(file, (DirectiveKind)kind);
    if (earlier != NULL && !GRAMMAR[kind].repeats && line > 0) {
        return FAIL(error, STATUS_REFUSED, "line %d already has a '%s' directive", earlier->line,
                    keyword);
    }
    if (file->directive_count == KERNEL_FILE_MAX_DIRECTIVES) {
        return FAIL(error, STATUS_REFUSED, "a file may have at most %d directives",
                    KERNEL_FILE_MAX_DIRECTIVES);
    }
    Directive *directive = &file->directives[file->directive_count++];
    *directive = (Directive){.kind = (DirectiveKind)kind, .line = line};
    AUTO_FREE char *origin = line > 0 ? text_format("line %d", line) : text_format("--%s", keyword);
    TEXT_COPY(directive->origin, origin);
    if (read_arguments(&(Reader){file, directive, text + strlen(keyword), error}) != STATUS_OK) {
        return FAIL(error, STATUS_REFUSED,
                    line > 0 ? "%s\n  example: // gemmlab: %s %s" : "%s\n  example: --%s '%s'",
                    error->message, keyword, GRAMMAR[kind].example);
    }
    return STATUS_OK;
}
