#include "compile/discovery_tokens.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MARGIN = 3,
    TOKEN_BYTES = 200, // longer ones are cut
    RAW_DELIMITER_BYTES = 16
};

typedef struct {
    const char *at;
    int line;
    char *free_text;
    Tokens *tokens;
    bool is_hopeful;
    int skipped_depth; // how many #ifs deep the reader is in text that is left out
    bool wants_branch; // the outermost of those has had no branch kept yet
} Reader;

bool word_is_among(const char *word, const char *words)
{
    const size_t length = strlen(word);
    for (const char *at = words; *at != '\0'; at += *at == ' ') {
        const size_t size = strcspn(at, " ");
        if (size == length && strncmp(at, word, size) == 0) {
            return true;
        }
        at += size;
    }
    return false;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || (character & 0x80) != 0;
}

// The length of a backslash with the line's end after it, or 0.
static size_t continuation(const char *at)
{
    return at[0] != '\\' ? 0 : at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

static const char *past(const char *at, const char *closing)
{
    const size_t length = strlen(closing);
    while (*at != '\0' && (*at != *closing || strncmp(at, closing, length) != 0)) {
        at++;
    }
    return *at == '\0' ? at : at + length;
}

// Past one comment or one piece of space within a line, if there is one.
static const char *past_blank(const char *at)
{
    if (at[0] == '/' && at[1] == '*') {
        return past(at + 2, "*/");
    }
    if (at[0] == '/' && at[1] == '/') {
        while (*at != '\0' && *at != '\n') {
            at += continuation(at) > 0 ? continuation(at) : 1;
        }
        return at;
    }
    const bool is_blank = *at != '\0' && *at != '\n' && (*at == ' ' || iscntrl((unsigned char)*at));
    return at + (is_blank ? 1 : continuation(at));
}

// A quote that is never closed, as in prose under #if 0, ends with its line.
static const char *past_quoted(const char *at)
{
    const char quote = *at++;
    while (*at != '\0' && *at != '\n' && *at != quote) {
        at += continuation(at) > 0 ? continuation(at) : at[0] == '\\' && at[1] != '\0' ? 2 : 1;
    }
    return at + (*at == quote);
}

static const char *past_raw_string(const char *quote)
{
    int length = 0;
    while (length < RAW_DELIMITER_BYTES && strchr("( \n", quote[1 + length]) == NULL) {
        length++;
    }
    AUTO_FREE char *closing = text_format(")%.*s\"", length, quote + 1);
    return quote[1 + length] == '(' ? past(quote + 2 + length, closing) : past_quoted(quote);
}

static const char *past_token(const char *start)
{
    // Some editors write <<< as "<< <".
    static const char *const OPERATORS[] = {
        "<<<", "<< <", "<<=", "<<", "<=", ">=", "==", "!=", "::", "->", "++",
        "--",  "+=",   "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "&&"};
    if (*start == '"' || *start == '\'') {
        return past_quoted(start);
    }
    const bool is_number = isdigit((unsigned char)*start);
    const char *at = start;
    while (is_word_character(*at) || (is_number && (*at == '.' || *at == '\''))) {
        at++;
    }
    if (at > start) {
        return *at == '"' && at[-1] == 'R' && at - start <= 3 ? past_raw_string(at) : at;
    }
    for (size_t i = 0; i < COUNT(OPERATORS); i++) {
        if (*start == *OPERATORS[i] && text_starts_with(start, OPERATORS[i])) {
            return start + strlen(OPERATORS[i]);
        }
    }
    return start + 1;
}

static void advance(Reader *reader, const char *to)
{
    for (; reader->at < to; reader->at++) {
        reader->line += *reader->at == '\n';
    }
}

static void add(TokenList *list, Token token)
{
    list->items = memory_grow(list->items, list->count, sizeof token);
    list->items[list->count++] = token;
}

static void add_margin(TokenList *list)
{
    for (int i = 0; i < MARGIN; i++) {
        add(list, (Token){.text = ""});
    }
}

// Adds the tokens up to the end of the line.
static void read_line(Reader *reader, TokenList *list)
{
    bool follows_space = true;
    while (*reader->at != '\0' && *reader->at != '\n') {
        const char *start = reader->at;
        const char *end = past_blank(start);
        const bool is_blank = end > start;
        if (!is_blank) {
            end = past_token(start);
            const size_t length = end - start < TOKEN_BYTES ? (size_t)(end - start) : TOKEN_BYTES;
            const char *text = memcpy(reader->free_text, start, length);
            reader->free_text += length + 1;
            add(list, (Token){.text = text_equal(text, "<< <") ? "<<<" : text,
                              .line = reader->line,
                              .is_word = is_word_character(*text) &&
                                         !isdigit((unsigned char)*text) && end[-1] != '"',
                              .follows_space = follows_space});
        }
        follows_space = is_blank;
        advance(reader, end);
    }
}

static bool is_defined(const Tokens *tokens, const Token *name)
{
    return json_object_get(tokens->macro_names, name->text) != NULL ||
           word_is_among(name->text, "__cplusplus __CUDACC__ __NVCC__ __GNUC__ __linux__");
}

// Knows 0, NAME and defined(NAME), each also after a `!`. All else counts as true.
static bool holds(const Reader *reader, const Token *keyword, const Token *end)
{
    const Tokens *tokens = reader->tokens;
    if (reader->is_hopeful && keyword[1].is_word && !token_is(keyword, "ifndef")) {
        return true;
    }
    if (token_is(keyword, "ifdef") || token_is(keyword, "ifndef")) {
        return is_defined(tokens, keyword + 1) == token_is(keyword, "ifdef");
    }
    const bool negated = token_is(keyword + 1, "!");
    const Token *first = keyword + 1 + negated;
    if (token_is(first, "defined") && (end - first == 2 || end - first == 4)) {
        return is_defined(tokens, first + (end - first) / 2) != negated;
    }
    if (end - first != 1) {
        return true;
    }
    const json_t *index = json_object_get(tokens->macro_names, first->text);
    const Token *value = index ? &tokens->defines.items[json_integer_value(index) + 1] : first;
    const bool is_zero = token_is(value, "0") ||
                         (first->is_word && !is_defined(tokens, first) && !token_is(first, "true"));
    return is_zero == negated;
}

static void follow_condition(Reader *reader, const Token *keyword, const Token *end)
{
    if (word_is_among(keyword->text, "if ifdef ifndef")) {
        if (reader->skipped_depth > 0) {
            reader->skipped_depth++;
        } else if (!holds(reader, keyword, end)) {
            reader->skipped_depth = 1;
            reader->wants_branch = true;
        }
    } else if (word_is_among(keyword->text, "elif else")) {
        if (reader->skipped_depth == 0) {
            reader->skipped_depth = 1;
            reader->wants_branch = false;
        } else if (reader->skipped_depth == 1 && reader->wants_branch &&
                   holds(reader, keyword, end)) {
            reader->skipped_depth = 0;
        }
    } else if (token_is(keyword, "endif") && reader->skipped_depth > 0) {
        reader->skipped_depth--;
    }
}

static void read_directive(Reader *reader)
{
    TokenList *defines = &reader->tokens->defines;
    const size_t start = defines->count;
    reader->at++;
    read_line(reader, defines);
    const size_t end = defines->count;
    add_margin(defines);
    Token *keyword = &defines->items[start];
    follow_condition(reader, keyword, &defines->items[end]);
    const bool is_kept =
        reader->skipped_depth == 0 && token_is(keyword, "define") && keyword[1].is_word;
    if (is_kept) {
        *keyword = (Token){.text = "#define"};
        json_object_set_new_nocheck(reader->tokens->macro_names, keyword[1].text,
                                    json_integer((json_int_t)start + 1));
    }
    defines->count = is_kept ? end : start;
}

typedef struct {
    Token *token;
    bool is_in_launch; // it is <<<, or only angle brackets lie between one and it
} Opening;

static void pair(Token *opening, Token *closing)
{
    opening->reach = (int)(closing - opening);
    closing->reach = -opening->reach;
}

// A `<` after a name is taken for a bracket until its statement or an outer bracket ends. The
// partner of <<< is the last of the three `>`.
static void pair_brackets(TokenList *list)
{
    AUTO_FREE Opening *stack = memory_zeroed(list->count + 1, sizeof *stack);
    stack[0].token = list->items;
    Opening *top = stack;
    for (Token *at = list->items + MARGIN; at < list->items + list->count - MARGIN; at++) {
        const bool ends_launch = top->is_in_launch && token_is(at, ">") && token_is(at + 1, ">") &&
                                 token_is(at + 2, ">");
        if (ends_launch || (!at->is_word && word_is_among(at->text, ") ] } ; ="))) {
            // Defaults are the one place where `=` stands between angle brackets.
            while (token_is(top->token, "<") &&
                   !(token_is(at, "=") && token_is(top->token - 1, "template"))) {
                top--;
            }
        }
        while (top > stack &&
               (token_is(at, "#define") || (token_is(at, "}") && !token_is(top->token, "{")))) {
            top--;
        }
        const char both[] = {top->token->text[0], at->text[0], at->text[1], '\0'};
        if (ends_launch) {
            at += 2;
            pair((top--)->token, at);
        } else if (word_is_among(both, "() [] {} <>") && !token_is(top->token, "<<<")) {
            pair((top--)->token, at);
        } else if (token_is(at, "<") ? at[-1].is_word : word_is_among(at->text, "( [ { <<<")) {
            top[1] = (Opening){at, token_is(at, "<<<") || (token_is(at, "<") && top->is_in_launch)};
            top++;
        }
    }
}

void tokens_read(const char *source, bool is_hopeful, Tokens *tokens)
{
    *tokens = (Tokens){.macro_names = memory_require(json_object()),
                       .texts = memory_zeroed(strlen(source) + 1, 2)};
    Reader reader = {.at = source + text_byte_order_mark(source),
                     .line = 1,
                     .free_text = tokens->texts,
                     .tokens = tokens,
                     .is_hopeful = is_hopeful};
    add_margin(&tokens->code);
    add_margin(&tokens->defines);
    while (*reader.at != '\0') {
        const char *after_blank = *reader.at == '\n' ? reader.at + 1 : past_blank(reader.at);
        if (after_blank > reader.at) {
            advance(&reader, after_blank);
        } else if (*reader.at == '#') {
            read_directive(&reader);
        } else {
            const size_t count = tokens->code.count;
            read_line(&reader, &tokens->code);
            tokens->code.count = reader.skipped_depth > 0 ? count : tokens->code.count;
        }
    }
    add_margin(&tokens->code);
    add_margin(&tokens->defines);
    pair_brackets(&tokens->code);
    pair_brackets(&tokens->defines);
}

void tokens_free(Tokens *tokens)
{
    free(tokens->code.items);
    free(tokens->defines.items);
    free(tokens->texts);
    json_decref(tokens->macro_names);
}

Span tokens_span(const TokenList *list)
{
    return (Span){list->items + MARGIN, list->items + list->count - MARGIN};
}

Span token_inside(const Token *opening)
{
    const int closing_tokens = token_is(opening, "<<<") ? 3 : 1;
    return (Span){opening + 1, token_skip(opening) - (opening->reach > 0 ? closing_tokens : 0)};
}

const Token *span_find(Span span, const char *text)
{
    for (const Token *at = span.begin; at < span.end; at = token_skip(at)) {
        if (token_is(at, text)) {
            return at;
        }
    }
    return span.end;
}

bool span_take_item(Span *list, Span *item)
{
    if (list->begin >= list->end) {
        return false;
    }
    *item = (Span){list->begin, span_find(*list, ",")};
    list->begin = item->end + 1;
    return true;
}

char *span_text(Span span, const json_t *renames)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = memory_require(open_memstream(&text, &size));
    for (const Token *at = span.begin; at < span.end; at++) {
        const bool is_member = word_is_among(at[-1].text, ". -> ::");
        const char *other = json_string_value(json_object_get(renames, at->text));
        fputs(at > span.begin && at->follows_space && at[-1].reach <= 0 ? " " : "", stream);
        fputs(other != NULL && !is_member ? other : at->text, stream);
    }
    fclose(stream);
    return memory_require(text);
}
