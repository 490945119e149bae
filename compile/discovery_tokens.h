// C++ text as tokens, with its brackets paired. Any text gives some tokens.
#pragma once

#include "core/text.h"

#include <jansson.h>

typedef struct {
    const char *text;
    int line;
    int reach; // from a bracket to its partner, in tokens; else 0
    bool is_word;
    bool follows_space;
} Token;

// Up to but not including `end`. Three tokens on either side of any span may be read too.
typedef struct {
    const Token *begin;
    const Token *end;
} Span;

typedef struct {
    Token *items;
    size_t count;
} TokenList;

typedef struct {
    TokenList code;
    TokenList defines;   // each #define, as "#define", its name and its body
    json_t *macro_names; // name -> its index in `defines`
    char *texts;
} Tokens;

// Of each #if, one branch is kept: the one that nvcc would take without -D, or else the first.
// With `is_hopeful`, every #ifdef holds, since a header or -D may define its name.
void tokens_read(const char *source, bool is_hopeful, Tokens *tokens);
void tokens_free(Tokens *tokens);
Span tokens_span(const TokenList *list);

static inline bool token_is(const Token *token, const char *text)
{
    return text_equal(token->text, text);
}

// `words` has one space between words.
bool word_is_among(const char *word, const char *words);

// The next token, or the one after the partner of an opening bracket.
static inline const Token *token_skip(const Token *token)
{
    return token + (token->reach > 0 ? token->reach : 0) + 1;
}

// What stands between an opening bracket and its partner.
Span token_inside(const Token *opening);

// The first such token outside brackets, or the span's end.
const Token *span_find(Span span, const char *text);

// Takes the first item from a list with commas. False once the list is empty.
bool span_take_item(Span *list, Span *item);

// `renames`, which may be NULL, maps names to what is written for them.
char *span_text(Span span, const json_t *renames);
