// What a C++ file declares outside its functions and classes.
#pragma once

#include "compile/discovery_tokens.h"

enum {
    DECLARATIONS_MAX_PARAMETERS = 64 // a function with more is passed over
};

// A parameter of a function or of a template, or an alias of a type.
typedef struct {
    const char *name;  // empty if it has none
    const Token *type; // the last word of the type, as in `half_t`; NULL if it has none
    int pointers;
    Span fallback; // the default; `begin` is NULL if there is none
} Declarator;

typedef struct {
    Declarator *items;
    size_t count;
} Declarators;

typedef enum {
    ROUTINE_HOST,
    ROUTINE_KERNEL,
    ROUTINE_MACRO
} RoutineKind;

// A function with a body, other than a __device__ one, or a macro, which may launch too.
typedef struct {
    RoutineKind kind;
    const Token *name;
    char *scope;    // its namespaces, as in "outer::inner::"
    char *spelling; // how code outside them names it
    Declarators template_parameters;
    Declarators parameters;
    Span body;
} Routine;

typedef struct {
    Tokens tokens;
    Routine *routines; // the functions are in the file's order
    size_t routine_count;
    Declarators aliases;
    json_t *alias_names;    // name -> index in `aliases`
    json_t *constant_names; // a set
    json_t *instances;      // a template's name -> the set of words that follow its `<` somewhere
    json_t *local_types; // X -> index of the last token of `using X = ...;`, also within functions
} Declarations;

// `is_hopeful` is that of tokens_read.
void declarations_read(const char *source, bool is_hopeful, Declarations *declarations);
void declarations_free(Declarations *declarations);

// NULL if there is none of that name.
const Declarator *declarators_find(const Declarators *list, const char *name);
