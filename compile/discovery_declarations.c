#include "compile/discovery_declarations.h"

#include <string.h>

enum {
    MAX_NAMESPACE_DEPTH = 16,
    MAX_SCOPE_BYTES = 256
};

typedef struct {
    Declarations *declarations;
    json_t *prototypes; // scope, name and number of parameters -> index of the first token
} Reader;

// The parts of a function's declaration. `name` is NULL if the statement is something else.
typedef struct {
    const Token *name;
    const Token *parenthesis;
    Span template_parameters;
    bool is_kernel;
    bool is_device_only;
} Head;

static bool is_qualifier(const Token *token)
{
    return word_is_among(token->text, "const volatile restrict __restrict __restrict__ register "
                                      "__grid_constant__ struct enum __attribute__");
}

static bool is_attribute(const Token *token)
{
    return (text_starts_with(token->text, "__") && text_ends_with(token->text, "__")) ||
           word_is_among(token->text, "__declspec alignas decltype noexcept requires throw");
}

// With `is_named`, the last word is the name, unless it is the only one.
static Declarator read_declarator(Span span, bool is_named)
{
    const Token *equals = span_find(span, "=");
    Declarator result = {.name = ""};
    if (equals < span.end) {
        result.fallback = (Span){equals + 1, span.end};
    }
    const Token *name = NULL;
    bool is_past_type = false;
    for (const Token *at = span.begin; at < equals; at = token_skip(at)) {
        if (token_is(at, "*") || token_is(at, "&")) {
            result.type = name != NULL && !is_past_type ? name : result.type;
            name = NULL;
            is_past_type = true;
        } else if (at->is_word && !is_qualifier(at)) {
            result.type = is_past_type ? result.type : name;
            name = at;
        }
        result.pointers += token_is(at, "*") || (token_is(at, "[") && !token_is(at + 1, "["));
    }
    if (!is_past_type && (!is_named || result.type == NULL)) {
        result.type = name;
    } else if (name != NULL) {
        result.name = name->text;
    }
    return result;
}

static void add_declarator(Declarators *list, Declarator declarator)
{
    list->items = memory_grow(list->items, list->count, sizeof declarator);
    list->items[list->count++] = declarator;
}

static Declarators read_list(Span span)
{
    Declarators list = {0};
    const bool is_void = span.end - span.begin == 1 && token_is(span.begin, "void");
    for (Span item; !is_void && span_take_item(&span, &item);) {
        add_declarator(&list, read_declarator(item, true));
    }
    return list;
}

static size_t count_items(Span list)
{
    size_t count = 0;
    for (Span item; span_take_item(&list, &item);) {
        count++;
    }
    return count;
}

const Declarator *declarators_find(const Declarators *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].name, name)) {
            return &list->items[i];
        }
    }
    return NULL;
}

// The last name with a parenthesis is the function's: a macro may be called before it.
static Head read_head(Span statement)
{
    Head head = {0};
    bool is_host = false;
    for (const Token *at = statement.begin; at < statement.end && !token_is(at, ":");
         at = token_skip(at)) {
        const Token *after = token_is(at + 1, "<") ? token_skip(at + 1) : at + 1;
        if (token_is(at, "=") || token_is(at, "operator")) {
            return (Head){0};
        }
        if (token_is(at, "template") && token_is(at + 1, "<")) {
            head.template_parameters = token_inside(at + 1);
        } else if (at->is_word && !is_attribute(at) && after < statement.end &&
                   token_is(after, "(")) {
            head.name = at;
            head.parenthesis = after;
        }
        head.is_kernel |= word_is_among(at->text, "__global__ CUTLASS_GLOBAL");
        head.is_device_only |= token_is(at, "__device__");
        is_host |= token_is(at, "__host__");
    }
    head.is_device_only &= !is_host;
    return head;
}

static char *prototype_key(const Head *head, const char *scope)
{
    return text_format("%s%s/%zu", scope, head->name->text,
                       count_items(token_inside(head->parenthesis)));
}

static void inherit_defaults(Declarators *list, Span earlier)
{
    Span item;
    for (size_t i = 0; i < list->count && span_take_item(&earlier, &item); i++) {
        if (list->items[i].fallback.begin == NULL) {
            list->items[i].fallback = read_declarator(item, true).fallback;
        }
    }
}

static void add_routine(Declarations *declarations, Routine routine)
{
    declarations->routines =
        memory_grow(declarations->routines, declarations->routine_count, sizeof routine);
    declarations->routines[declarations->routine_count++] = routine;
}

static void add_function(Reader *reader, const Head *head, Span body, const char *scope)
{
    if (head->is_device_only ||
        count_items(token_inside(head->parenthesis)) > DECLARATIONS_MAX_PARAMETERS ||
        count_items(head->template_parameters) > DECLARATIONS_MAX_PARAMETERS) {
        return;
    }
    const Token *first = head->name;
    while (token_is(first - 1, "::") && first[-2].is_word) {
        first -= 2;
    }
    AUTO_FREE char *name = span_text((Span){first, head->parenthesis}, NULL);
    Routine routine = {.kind = head->is_kernel ? ROUTINE_KERNEL : ROUTINE_HOST,
                       .name = head->name,
                       .scope = text_format("%s", scope),
                       .spelling = text_format("%s%s", scope, name),
                       .template_parameters = read_list(head->template_parameters),
                       .parameters = read_list(token_inside(head->parenthesis)),
                       .body = body};
    AUTO_FREE char *key = prototype_key(head, scope);
    const json_t *index = json_object_get(reader->prototypes, key);
    if (index != NULL) {
        Span rest = tokens_span(&reader->declarations->tokens.code);
        rest.begin += json_integer_value(index);
        const Head prototype = read_head((Span){rest.begin, span_find(rest, ";")});
        if (prototype.name != NULL) {
            inherit_defaults(&routine.template_parameters, prototype.template_parameters);
            inherit_defaults(&routine.parameters, token_inside(prototype.parenthesis));
        }
        json_object_del(reader->prototypes, key);
    }
    add_routine(reader->declarations, routine);
}

static void add_alias(Declarations *declarations, const char *name, Declarator type)
{
    json_object_set_new_nocheck(declarations->alias_names, name,
                                json_integer((json_int_t)declarations->aliases.count));
    add_declarator(&declarations->aliases, type);
}

// Every word of the statement will do: what a constant is made from is in scope too.
static void add_constants(Declarations *declarations, Span statement)
{
    for (const Token *at = statement.begin; at < statement.end; at++) {
        if (at->is_word) {
            json_object_set_new_nocheck(declarations->constant_names, at->text, json_true());
        }
    }
}

static void read_statement(Reader *reader, Span statement, const char *scope)
{
    Declarations *declarations = reader->declarations;
    const Token *first = statement.begin;
    const Head head = read_head(statement);
    if (token_is(first, "typedef")) {
        const Declarator type = read_declarator((Span){first + 1, statement.end}, true);
        add_alias(declarations, type.name, type);
    } else if (token_is(first, "using") && token_is(first + 2, "=")) {
        add_alias(declarations, first[1].text,
                  read_declarator((Span){first + 3, statement.end}, false));
    } else if (head.name != NULL) {
        AUTO_FREE char *key = prototype_key(&head, scope);
        json_object_set_new_nocheck(
            reader->prototypes, key,
            json_integer(first - tokens_span(&declarations->tokens.code).begin));
    } else if (token_is(first, "enum") || span_find(statement, "const") < statement.end ||
               span_find(statement, "constexpr") < statement.end) {
        add_constants(declarations, statement);
    }
}

static void read_scope(Reader *reader, Span span, const char *scope, int depth)
{
    const Token *start = span.begin;
    bool has_braces = false; // so far in this statement, which is then no function
    for (const Token *at = span.begin; at < span.end; at = token_skip(at)) {
        const Span statement = {start, at};
        if (token_is(at, ";")) {
            read_statement(reader, statement, scope);
        } else if (!token_is(at, "{") || has_braces) {
            continue;
        } else if (span_find(statement, "namespace") < at || at[-1].text[0] == '"') {
            const Token *keyword = span_find(statement, "namespace");
            AUTO_FREE char *name = span_text((Span){keyword + 1, at}, NULL);
            AUTO_FREE char *inner = text_format("%s%s%s", scope, name, *name != '\0' ? "::" : "");
            if (depth < MAX_NAMESPACE_DEPTH && strlen(inner) < MAX_SCOPE_BYTES) {
                read_scope(reader, token_inside(at), inner, depth + 1);
            }
        } else {
            const Head head = read_head(statement);
            if (head.name == NULL) {
                has_braces = span_find(statement, "operator") == at;
                start = has_braces ? start : token_skip(at);
                continue;
            }
            add_function(reader, &head, token_inside(at), scope);
        }
        start = token_skip(at);
        has_braces = false;
    }
}

static void read_macros(Declarations *declarations)
{
    const Span all = tokens_span(&declarations->tokens.defines);
    for (const Token *at = all.begin; at < all.end;) {
        const Span body = {at + 2, span_find((Span){at + 2, all.end}, "#define")};
        add_routine(declarations, (Routine){.kind = ROUTINE_MACRO, .name = at + 1, .body = body});
        if (body.begin < body.end && body.begin->is_word) {
            add_alias(declarations, at[1].text, read_declarator(body, false));
        }
        at = body.end;
    }
}

static void read_instances(Declarations *declarations)
{
    const Span all = tokens_span(&declarations->tokens.code);
    for (const Token *at = all.begin; at < all.end; at++) {
        if (token_is(at, "using") && token_is(at + 2, "=")) {
            const Token *last = at + 3;
            while (token_is(last + 1, "::") && last[2].is_word) {
                last += 2;
            }
            json_object_set_new_nocheck(declarations->local_types, at[1].text,
                                        json_integer(last - declarations->tokens.code.items));
        } else if (token_is(at, "<") && at->reach > 0 && at[1].is_word) {
            if (json_object_get(declarations->instances, at[-1].text) == NULL) {
                json_object_set_new_nocheck(declarations->instances, at[-1].text, json_object());
            }
            json_object_set_new_nocheck(json_object_get(declarations->instances, at[-1].text),
                                        at[1].text, json_true());
        }
    }
}

void declarations_read(const char *source, bool is_hopeful, Declarations *declarations)
{
    *declarations = (Declarations){.alias_names = memory_require(json_object()),
                                   .constant_names = memory_require(json_object()),
                                   .instances = memory_require(json_object()),
                                   .local_types = memory_require(json_object())};
    tokens_read(source, is_hopeful, &declarations->tokens);
    json_auto_t *prototypes = memory_require(json_object());
    read_scope(&(Reader){declarations, prototypes}, tokens_span(&declarations->tokens.code), "", 0);
    read_macros(declarations);
    read_instances(declarations);
}

void declarations_free(Declarations *declarations)
{
    for (size_t i = 0; i < declarations->routine_count; i++) {
        free(declarations->routines[i].scope);
        free(declarations->routines[i].spelling);
        free(declarations->routines[i].template_parameters.items);
        free(declarations->routines[i].parameters.items);
    }
    free(declarations->routines);
    free(declarations->aliases.items);
    json_decref(declarations->alias_names);
    json_decref(declarations->constant_names);
    json_decref(declarations->instances);
    json_decref(declarations->local_types);
    tokens_free(&declarations->tokens);
}
