#include "compile/discovery_match.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_ALIAS_DEPTH = 8,
    NAME_BYTES = 32
};

typedef struct {
    const char *spellings;
    const char *name; // for --types, or for the message that refuses it
    const char *own;  // the type that --call has for it; NULL if gemmlab does not take it
    bool needs_cast;
} Element;

#define INTEGERS \
    "int unsigned long short uint size_t ssize_t ptrdiff_t int32_t uint32_t int64_t uint64_t"

static const Element ELEMENTS[] = {
    {"float", "f32", "float", false},
    {"half __half nv_half __nv_half", "f16", "__half", false},
    {"__nv_bfloat16 nv_bfloat16", "bf16", "__nv_bfloat16", false},
    {"half_t Half fp16 f16", "f16", "__half", true},
    {"bfloat16_t BFloat16 bfloat16 bf16", "bf16", "__nv_bfloat16", true},
    {"tfloat32_t", "tf32", "float", true},
    {"double", "double", NULL, false},
    {"int8_t uint8_t int8 char", "int8", NULL, false},
    {"__nv_fp8_e4m3 __nv_fp8_e5m2 __nv_fp8_storage_t float_e4m3_t float_e5m2_t fp8", "fp8", NULL,
     false},
    {INTEGERS, "integers", NULL, false},
};

typedef enum {
    KIND_MATRIX,
    KIND_SIZE,
    KIND_STRIDE,
    KIND_FACTOR,
    KIND_STREAM,
    KIND_SIDE // of square matrices
} Kind;

typedef struct {
    const char *name; // in --call
    Kind kind;
    const char *spellings; // in lower case, with no underscores
} Role;

enum {
    ROLE_A,
    ROLE_B,
    ROLE_C,
    ROLE_M,
    ROLE_N,
    ROLE_K
};

static const Role ROLES[] = {
    [ROLE_A] = {"A", KIND_MATRIX, "a lhs left"},
    [ROLE_B] = {"B", KIND_MATRIX, "b rhs right"},
    [ROLE_C] = {"C", KIND_MATRIX, "c out output result res dst"},
    [ROLE_M] = {"M", KIND_SIZE, "m ha hc heighta heightc aheight cheight rowsa rowsc arows crows"},
    [ROLE_N] = {"N", KIND_SIZE,
                "n wb wc widthb widthc bwidth cwidth colsb colsc bcols ccols bcolumns ccolumns"},
    [ROLE_K] = {"K", KIND_SIZE,
                "k wa hb widtha heightb awidth bheight colsa rowsb acols brows acolumns"},
    {"lda", KIND_STRIDE, "lda"},
    {"ldb", KIND_STRIDE, "ldb"},
    {"ldc", KIND_STRIDE, "ldc"},
    {"alpha", KIND_FACTOR, "alpha"},
    {"beta", KIND_FACTOR, "beta"},
    {"stream", KIND_STREAM, ""},
    {"N", KIND_SIDE, "width size dim side"},
};

// One may stand before a spelling, and one after it.
static const char *const AFFIXES[] = {
    [KIND_MATRIX] = "d dev device gpu g gmem global p ptr mat matrix data buf in input out output",
    [KIND_SIZE] = "size dim num global total",
    [KIND_STRIDE] = "",
    [KIND_FACTOR] = "p ptr",
    [KIND_STREAM] = "",
    [KIND_SIDE] = "mat matrix",
};

typedef struct {
    const Element *element; // NULL if the type is none of them
    const Token *word;      // as the file spells it; NULL if a template leaves it open
    int pointers;
} Type;

static const Element *find_element(const char *word)
{
    for (size_t i = 0; i < COUNT(ELEMENTS); i++) {
        if (word_is_among(word, ELEMENTS[i].spellings)) {
            return &ELEMENTS[i];
        }
    }
    return NULL;
}

static bool is_typename(const Declarator *parameter)
{
    return parameter->type != NULL && word_is_among(parameter->type->text, "typename class");
}

// A type that a template leaves open. It is what the file puts there, by `name<half>` or by
// `using T = half;`, if gemmlab takes that; else float.
static Type choose_type(const Declarations *declarations, const Routine *function, const char *name,
                        int pointers)
{
    static const char *const CHOICES[] = {"float", "half", "__half", "__nv_bfloat16",
                                          "nv_bfloat16"};
    const json_t *used = json_object_get(declarations->instances, function->name->text);
    for (size_t i = 0; i < COUNT(CHOICES); i++) {
        if (json_object_get(used, CHOICES[i]) != NULL) {
            return (Type){find_element(CHOICES[i]), NULL, pointers};
        }
    }
    const json_t *index = json_object_get(declarations->local_types, name);
    const Token *word = &declarations->tokens.code.items[json_integer_value(index)];
    const Element *element = find_element(word->text);
    return element != NULL && element->own != NULL ? (Type){element, word, pointers}
                                                   : (Type){&ELEMENTS[0], NULL, pointers};
}

static Type resolve(const Declarations *declarations, const Routine *function,
                    const Declarator *parameter)
{
    Type type = {.word = parameter->type, .pointers = parameter->pointers};
    for (int depth = 0; type.word != NULL && depth < MAX_ALIAS_DEPTH; depth++) {
        const Declarator *open = declarators_find(&function->template_parameters, type.word->text);
        const json_t *index = json_object_get(declarations->alias_names, type.word->text);
        if (open != NULL && open->fallback.begin == NULL) {
            return choose_type(declarations, function, open->name, type.pointers);
        }
        if (open != NULL) {
            type.word = open->fallback.end - 1;
        } else if (index != NULL) {
            const Declarator *alias = &declarations->aliases.items[json_integer_value(index)];
            type.word = alias->type;
            type.pointers += alias->pointers;
        } else {
            break;
        }
    }
    type.element = type.word != NULL ? find_element(type.word->text) : NULL;
    return type;
}

static bool has_kind(const Type *type, Kind kind, const Routine *function)
{
    const bool is_integer = type->word != NULL && word_is_among(type->word->text, INTEGERS);
    switch (kind) {
    case KIND_MATRIX:
        return type->pointers == 1 && type->element != NULL;
    case KIND_FACTOR: // a kernel could not read the host's alpha through a pointer
        return type->pointers <= (function->kind == ROUTINE_HOST) && type->element != NULL &&
               !is_integer;
    case KIND_STREAM:
        return type->pointers == 0 && type->word != NULL &&
               word_is_among(type->word->text, "cudaStream_t CUstream");
    default:
        return type->pointers == 0 && is_integer;
    }
}

static bool is_spelling(const char *name, const Role *role)
{
    char plain[NAME_BYTES] = "";
    size_t length = 0;
    for (const char *at = name; *at != '\0' && length < sizeof plain - 1; at++) {
        if (*at != '_') {
            plain[length++] = (char)tolower((unsigned char)*at);
        }
    }
    for (size_t start = 0; start < length; start++) {
        char part[NAME_BYTES];
        text_copy(part, start + 1, plain);
        if (start > 0 && !word_is_among(part, AFFIXES[role->kind])) {
            continue;
        }
        for (size_t end = start + 1; end <= length; end++) {
            text_copy(part, end - start + 1, plain + start);
            if (word_is_among(part, role->spellings) &&
                (end == length || word_is_among(plain + end, AFFIXES[role->kind]))) {
                return true;
            }
        }
    }
    return false;
}

static const Role *find_role(const Routine *function, const char *name, const Type *type)
{
    for (size_t i = 0; i < COUNT(ROLES); i++) {
        if (has_kind(type, ROLES[i].kind, function) &&
            (ROLES[i].kind == KIND_STREAM || is_spelling(name, &ROLES[i]))) {
            return &ROLES[i];
        }
    }
    return NULL;
}

bool match_is_matrix(const Declarations *declarations, const Routine *function,
                     const Declarator *parameter)
{
    const Type type = resolve(declarations, function, parameter);
    const Role *role = find_role(function, parameter->name, &type);
    return role != NULL ? role->kind == KIND_MATRIX
                        : has_kind(&type, KIND_MATRIX, function) && type.element->own != NULL;
}

static char *spell(const Type *type)
{
    if (type->word == NULL) {
        return text_format("%s", type->element->own);
    }
    const bool is_qualified = token_is(type->word - 1, "::") && type->word[-2].is_word;
    return span_text((Span){type->word - (is_qualified ? 2 : 0), type->word + 1}, NULL);
}

static void add_argument(Match *match, const Role *role, const Type *type)
{
    const bool is_converted = role->kind == KIND_FACTOR && type->element != &ELEMENTS[0];
    const bool is_cast = role->kind == KIND_MATRIX && type->element->needs_cast;
    AUTO_FREE char *spelled = is_converted || is_cast ? spell(type) : NULL;
    if (is_cast) {
        text_join(&match->arguments, ", ", "(%s *)%s", spelled, role->name);
    } else if (is_converted && type->pointers > 0) {
        text_append(&match->setup, "%s %s_value(%s); ", spelled, role->name, role->name);
        text_join(&match->arguments, ", ", "&%s_value", role->name);
    } else if (is_converted) {
        text_join(&match->arguments, ", ", "%s(%s)", spelled, role->name);
    } else {
        const bool by_address = role->kind == KIND_FACTOR && type->pointers > 0;
        text_join(&match->arguments, ", ", "%s%s", by_address ? "&" : "", role->name);
    }
}

static void add_unknown(char **arguments, char **unknown, const Declarator *parameter)
{
    if (parameter->fallback.begin != NULL) {
        AUTO_FREE char *fallback = span_text(parameter->fallback, NULL);
        text_join(arguments, ", ", "%s", fallback);
        return;
    }
    const char *name = *parameter->name != '\0' ? parameter->name : "unnamed";
    text_join(arguments, ", ", "/*%s*/", name);
    text_join(unknown, ", ", "%s", name);
}

static bool is_deduced(const Routine *function, const Declarator *template_parameter)
{
    for (size_t i = 0; i < function->parameters.count && is_typename(template_parameter); i++) {
        const Token *type = function->parameters.items[i].type;
        if (type != NULL && token_is(type, template_parameter->name)) {
            return true;
        }
    }
    return false;
}

// Names them as far as the last that has no default. Several types are left to the compiler.
static void match_template(const Declarations *declarations, const Routine *function, Match *match)
{
    const Declarators *list = &function->template_parameters;
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].fallback.begin == NULL &&
            (list->count == 1 || !is_deduced(function, &list->items[i]))) {
            count = i + 1;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (list->items[i].fallback.begin == NULL && is_deduced(function, &list->items[i])) {
            const Type type = choose_type(declarations, function, list->items[i].name, 0);
            AUTO_FREE char *spelled = spell(&type);
            text_join(&match->template_arguments, ", ", "%s", spelled);
        } else {
            add_unknown(&match->template_arguments, &match->unknown_template_arguments,
                        &list->items[i]);
        }
    }
}

// An element is NULL where no parameter is named like that matrix.
static void match_types(const Element *const elements[3], Match *match)
{
    for (int i = ROLE_A; i <= ROLE_C; i++) {
        if (elements[i] != NULL && elements[i]->own == NULL) {
            match->refusal = text_format("its %s holds %s, a type that gemmlab does not take",
                                         ROLES[i].name, elements[i]->name);
            return;
        }
    }
    const Element *in = elements[ROLE_A] != NULL ? elements[ROLE_A] : elements[ROLE_B];
    const Element *out = elements[ROLE_C];
    if (in == NULL) {
        return;
    }
    if (elements[ROLE_B] != NULL && !text_equal(in->name, elements[ROLE_B]->name)) {
        match->refusal = text_format("its A and B differ in type, which gemmlab does not take");
    } else if (out != NULL && !text_equal(in->own, out->own)) {
        match->types = text_format("%s,%s", in->name, out->name);
    } else if (!text_equal(in->name, "f32")) {
        match->types = text_format("%s", in->name);
    }
}

// Takes back the roles that are in doubt: a matrix named twice, or a width beside other sizes.
static void settle(const Role **roles, const Type *types, size_t count, Match *match)
{
    // Beside a B of floats, `int *dB` is no second B.
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count && roles[i] != NULL && roles[i]->kind == KIND_MATRIX; j++) {
            if (roles[j] == roles[i] && types[i].element->own == NULL &&
                types[j].element->own != NULL) {
                roles[i] = NULL;
            }
        }
    }
    int uses[COUNT(ROLES)] = {0};
    int sizes = 0;
    for (size_t i = 0; i < count; i++) {
        if (roles[i] != NULL) {
            uses[roles[i] - ROLES]++;
            sizes += roles[i]->kind == KIND_SIZE || roles[i]->kind == KIND_SIDE;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (roles[i] != NULL && ((roles[i]->kind == KIND_MATRIX && uses[roles[i] - ROLES] > 1) ||
                                 (roles[i]->kind == KIND_SIDE && sizes > 1))) {
            roles[i] = NULL;
        }
    }
    match->is_square = sizes == 1;
    for (int i = ROLE_M; i <= ROLE_K && !match->is_square; i++) {
        if (uses[i] == 0) {
            text_join(&match->absent_sizes, " or ", "%s", ROLES[i].name);
        }
    }
}

void match_make(const Declarations *declarations, const Routine *function, Match *match)
{
    *match = (Match){0};
    const Declarators *list = &function->parameters;
    Type types[DECLARATIONS_MAX_PARAMETERS];
    const Role *roles[DECLARATIONS_MAX_PARAMETERS] = {0};
    for (size_t i = 0; i < list->count; i++) {
        types[i] = resolve(declarations, function, &list->items[i]);
        roles[i] = find_role(function, list->items[i].name, &types[i]);
    }
    settle(roles, types, list->count, match);

    size_t count = list->count;
    while (count > 0 && roles[count - 1] == NULL && list->items[count - 1].fallback.begin != NULL) {
        count--;
    }
    const Element *elements[3] = {0};
    int matrices = 0;
    for (size_t i = 0; i < count; i++) {
        const Role *role = roles[i];
        if (role == NULL) {
            matrices += types[i].pointers == 1 && list->items[i].fallback.begin == NULL;
            add_unknown(&match->arguments, &match->unknown_arguments, &list->items[i]);
            continue;
        }
        add_argument(match, role, &types[i]);
        if (role->kind == KIND_MATRIX) {
            elements[role - ROLES] = types[i].element;
            matrices++;
        } else if (role->kind == KIND_SIZE || role->kind == KIND_SIDE) {
            match->sizes[i] = role->name;
        }
    }
    match->has_matrices = matrices >= 3;
    match_types(elements, match);
    match_template(declarations, function, match);
}

bool match_fits(const Match *match)
{
    return match->has_matrices && !match->is_square && match->refusal == NULL &&
           match->unknown_arguments == NULL && match->unknown_template_arguments == NULL &&
           match->absent_sizes == NULL;
}

void match_free(Match *match)
{
    free(match->setup);
    free(match->template_arguments);
    free(match->arguments);
    free(match->types);
    free(match->unknown_template_arguments);
    free(match->unknown_arguments);
    free(match->absent_sizes);
    free(match->refusal);
}
