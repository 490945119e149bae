// Walks back from the launch, and keeps each statement that sets a name which is still needed.
#include "compile/discovery_grid.h"

#include <string.h>

enum {
    MAX_KEPT_STATEMENTS = 24
};

#define TYPE_WORDS \
    "const constexpr static auto bool int unsigned long short uint size_t int32_t uint32_t " \
    "int64_t uint64_t float double dim3 std ::"

typedef struct {
    const Declarations *declarations;
    const char *kernel_name;
    json_t *sizes;  // the file's name for a size -> "M", "N" or "K"
    json_t *needed; // a set
    char *statements;
    int kept;
    bool follows_sizes;
    bool has_failed;
} Slice;

// The kernel's name in its first launch, or NULL.
static const Token *find_launch(const Declarations *declarations, const Routine *kernel,
                                const Routine **host)
{
    for (size_t i = 0; i < declarations->routine_count; i++) {
        *host = &declarations->routines[i];
        for (const Token *at = (*host)->body.begin;
             at < (*host)->body.end && (*host)->kind == ROUTINE_HOST; at++) {
            if (at->reach > 0 && token_is(at, "<<<")) {
                const Token *name = token_is(at - 1, ">") ? at - 2 + at[-1].reach : at - 1;
                if (token_is(name, kernel->name->text) && token_is(token_skip(at), "(")) {
                    return name;
                }
            }
        }
    }
    return NULL;
}

// False if one value is passed as two different sizes.
static bool name_sizes(Slice *slice, Span arguments, const Match *match)
{
    bool are_distinct = true;
    Span argument;
    for (size_t i = 0; i < COUNT(match->sizes) && span_take_item(&arguments, &argument); i++) {
        if (match->sizes[i] != NULL && argument.end - argument.begin == 1 &&
            argument.begin->is_word) {
            const char *name = argument.begin->text;
            const char *earlier = json_string_value(json_object_get(slice->sizes, name));
            are_distinct &= earlier == NULL || text_equal(earlier, match->sizes[i]);
            json_object_set_new_nocheck(slice->sizes, name, json_string(match->sizes[i]));
        }
    }
    return are_distinct;
}

static void need(Slice *slice, Span span)
{
    for (const Token *at = span.begin; at < span.end; at++) {
        if (!at->is_word || word_is_among(at[-1].text, ". -> ::") ||
            word_is_among(at->text, TYPE_WORDS " true false static_cast half __half") ||
            token_is(at, slice->kernel_name) || text_starts_with(at->text, "cuda") ||
            token_is(at + 1, "::") || token_is(at + 1, "(")) {
            continue;
        }
        if (json_object_get(slice->sizes, at->text) != NULL) {
            slice->follows_sizes = true;
        } else {
            json_object_set_new_nocheck(slice->needed, at->text, json_true());
            // --call has its own meaning for these.
            slice->has_failed |= word_is_among(at->text, "M N K A B C lda ldb ldc alpha beta");
        }
    }
}

static bool is_needed(const Slice *slice, const Token *name)
{
    return json_object_get(slice->needed, name->text) != NULL;
}

static void keep(Slice *slice, Span type, Span rest)
{
    if (++slice->kept > MAX_KEPT_STATEMENTS) {
        slice->has_failed = true;
        return;
    }
    AUTO_FREE char *type_text = span_text(type, NULL);
    AUTO_FREE char *text = span_text(rest, slice->sizes);
    AUTO_FREE char *later = slice->statements;
    slice->statements =
        text_format("%s%s%s; %s", type_text, *type_text != '\0' ? " " : "", text, later);
    need(slice, (Span){rest.begin + 1, rest.end});
}

static void slice_declaration(Slice *slice, Span type, const Token *end)
{
    AUTO_FREE Span *items = NULL;
    size_t count = 0;
    Span list = {type.end, end};
    for (Span item; span_take_item(&list, &item);) {
        items = memory_grow(items, count, sizeof item);
        items[count++] = item;
    }
    while (count-- > 0) {
        const Span item = items[count];
        if (is_needed(slice, item.begin)) {
            slice->has_failed |= item.end - item.begin == 1 && !token_is(type.end - 1, "dim3");
            json_object_del(slice->needed, item.begin->text);
            keep(slice, type, item);
        }
    }
}

static const Token *past_member(const Token *name)
{
    return token_is(name + 1, ".") ? name + 3 : name + 1;
}

static bool is_changed(const Token *name)
{
    return word_is_among(past_member(name)->text, "= += -= *= /= %= &= |= ^= <<= ++ --") ||
           word_is_among(name[-1].text, "& ++ --");
}

static void slice_statement(Slice *slice, Span statement)
{
    Span type = {statement.begin, statement.begin};
    while (type.end < statement.end && word_is_among(type.end->text, TYPE_WORDS)) {
        type.end++;
    }
    if (type.end > type.begin && !token_is(type.end - 1, "::")) {
        slice_declaration(slice, type, statement.end);
    } else if (is_needed(slice, statement.begin) && is_changed(statement.begin)) {
        keep(slice, type, statement);
    } else { // a branch or a loop may set it; and more shared memory has to be asked for
        for (const Token *at = statement.begin; at < statement.end; at++) {
            slice->has_failed |= is_needed(slice, at) && is_changed(at);
            if (token_is(at, "cudaFuncSetAttribute") && token_is(at + 2, slice->kernel_name)) {
                keep(slice, (Span){at, at}, (Span){at, token_skip(at + 1)});
            }
        }
    }
}

// A block that has ended is one statement. One that holds the launch is opened.
static void slice_body(Slice *slice, Span body, const Token *launch)
{
    AUTO_FREE Span *statements = NULL;
    size_t count = 0;
    const Token *start = body.begin;
    for (const Token *at = body.begin; at < launch;) {
        const Token *next = token_skip(at) > launch ? at + 1 : token_skip(at);
        const bool is_block = token_is(at, "{") && !word_is_among(next->text, "; ,");
        // A macro that is called without a semicolon.
        const bool ends_macro = at == start + 1 && token_is(at, "(") && next->is_word &&
                                !word_is_among(start->text, "if for while");
        if (token_is(at, ";") || is_block || ends_macro) {
            statements = memory_grow(statements, count, sizeof *statements);
            statements[count++] = (Span){start, token_is(at, ";") ? at : next};
            start = next;
        }
        at = next;
    }
    while (count-- > 0 && !slice->has_failed) {
        slice_statement(slice, statements[count]);
    }
}

static bool needs_only_constants(const Slice *slice, const Routine *host)
{
    const Declarations *declarations = slice->declarations;
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(slice->needed, name, unused) {
        if (declarators_find(&host->parameters, name) != NULL ||
            declarators_find(&host->template_parameters, name) != NULL ||
            (json_object_get(declarations->constant_names, name) == NULL &&
             json_object_get(declarations->alias_names, name) == NULL &&
             json_object_get(declarations->tokens.macro_names, name) == NULL)) {
            return false;
        }
    }
    return true;
}

OwnLaunch own_launch_find(const Declarations *declarations, const Routine *kernel,
                          const Match *match)
{
    const Routine *host = NULL;
    const Token *name = find_launch(declarations, kernel, &host);
    if (name == NULL) {
        return (OwnLaunch){0};
    }
    const Token *chevrons = token_is(name + 1, "<") ? token_skip(name + 1) : name + 1;
    json_auto_t *sizes = memory_require(json_object());
    json_auto_t *needed = memory_require(json_object());
    Slice slice = {declarations, name->text, sizes, needed, .statements = text_format("%s", "")};
    const bool is_square = !name_sizes(&slice, token_inside(token_skip(chevrons)), match);

    // The grid, the block and the shared memory. The stream becomes that of --call.
    Span rest = token_inside(chevrons);
    Span shape = {rest.begin, rest.begin};
    Span item;
    for (int i = 0; i < 3 && span_take_item(&rest, &item); i++) {
        shape.end = item.end;
    }
    const Span template_arguments = {name + 1, chevrons};
    need(&slice, template_arguments);
    need(&slice, shape);
    slice_body(&slice, host->body, name);

    AUTO_FREE char *statements = slice.statements;
    if (slice.has_failed || !needs_only_constants(&slice, host)) {
        return (OwnLaunch){.line = name->line};
    }
    char *code = NULL;
    if (*host->scope != '\0') {
        text_append(&code, "using namespace %.*s; ", (int)strlen(host->scope) - 2, host->scope);
    }
    AUTO_FREE char *template_text = span_text(template_arguments, sizes);
    AUTO_FREE char *shape_text = span_text(shape, sizes);
    text_append(&code, "%s%s%s%s<<<%s%s>>>", statements, kernel->scope, name->text, template_text,
                shape_text, rest.begin < rest.end ? ", stream" : "");
    return (OwnLaunch){name->line, code, is_square, slice.follows_sizes};
}
