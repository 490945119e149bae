// Matches a function's parameters, by name and type, to what --call has in scope.
#pragma once

#include "compile/discovery_declarations.h"

typedef struct {
    // For each parameter, "M", "N" or "K" if it is that size, else NULL.
    const char *sizes[DECLARATIONS_MAX_PARAMETERS];
    char *setup;              // statements that must come first; may be NULL, like all below
    char *template_arguments; // without their brackets
    char *arguments;          // with /*name*/ for each that is not known
    char *types;              // for --types, unless it is f32
    char *unknown_template_arguments;
    char *unknown_arguments;
    char *absent_sizes;
    char *refusal;     // why no call can be offered at all
    bool is_square;    // one parameter is all three sizes
    bool has_matrices; // three pointers could be A, B and C
} Match;

void match_make(const Declarations *declarations, const Routine *function, Match *match);
void match_free(Match *match);

// Whether the call is whole, and needs no option but --types.
bool match_fits(const Match *match);

// Whether a parameter points to numbers that may be a matrix.
bool match_is_matrix(const Declarations *declarations, const Routine *function,
                     const Declarator *parameter);
