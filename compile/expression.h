// The expressions of a kernel file's directives: C's integer expressions in 64 bits, with ceil_div,
// min and max.
#pragma once

#include "core/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SYMBOL_NAME_SIZE = 48,
    EXPRESSION_MAX_DEPTH = 64
};

typedef struct {
    char name[SYMBOL_NAME_SIZE];
    int64_t value;
    bool needs_shape; // it is M, N or K, or follows from them
} Symbol;

typedef struct {
    const Symbol *symbols;
    size_t count;
} Scope;

// Checks the syntax of the expression at `*text`, and moves `*text` past it. Sets `*needs_shape` if
// it uses a symbol that does.
Status expression_scan(const char **text, Scope scope, bool *needs_shape, Error *error);

// Computes the expression at `*text`, and moves `*text` past it. Overflow and division by zero are
// refused, except in an operand that &&, || or ?: leaves out.
Status expression_evaluate(const char **text, Scope scope, int64_t *value, Error *error);

// The length of the C identifier at `text`, or 0.
size_t expression_name_length(const char *text);
