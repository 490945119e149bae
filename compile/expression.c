#include "compile/expression.h"

#include "core/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *at;
    Scope scope;
    bool computing; // false where only the syntax matters
    bool needs_shape;
    int depth;
    Error *error;
} Parser;

typedef enum {
    OR,
    AND,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    EQUAL,
    UNEQUAL,
    AT_MOST,
    AT_LEAST,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    LESS,
    GREATER,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER,
    CEIL_DIV,
    MIN,
    MAX,
} Operation;

typedef struct {
    const char *spelling;
    Operation operation;
    int precedence;
} Operator;

// A spelling stands before those that begin it.
static const Operator OPERATORS[] = {
    {"||", OR, 1},       {"&&", AND, 2},        {"|", BIT_OR, 3},       {"^", BIT_XOR, 4},
    {"&", BIT_AND, 5},   {"==", EQUAL, 6},      {"!=", UNEQUAL, 6},     {"<=", AT_MOST, 7},
    {">=", AT_LEAST, 7}, {"<<", SHIFT_LEFT, 8}, {">>", SHIFT_RIGHT, 8}, {"<", LESS, 7},
    {">", GREATER, 7},   {"+", ADD, 9},         {"-", SUBTRACT, 9},     {"*", MULTIPLY, 10},
    {"/", DIVIDE, 10},   {"%", REMAINDER, 10},
};

static const Operator FUNCTIONS[] = {{"ceil_div", CEIL_DIV, 0}, {"min", MIN, 0}, {"max", MAX, 0}};

static Status parse_conditional(Parser *parser, int64_t *value);

size_t expression_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_') {
        length++;
    }
    return isdigit((unsigned char)*text) ? 0 : length;
}

static void skip_spaces(Parser *parser)
{
    parser->at += strspn(parser->at, " \t");
}

static bool accept(Parser *parser, char wanted)
{
    skip_spaces(parser);
    const bool found = *parser->at == wanted;
    parser->at += found;
    return found;
}

static Status unexpected(const Parser *parser, const char *wanted)
{
    if (*parser->at == '\0') {
        return FAIL(parser->error, STATUS_REFUSED, "expected %s at the end of the line", wanted);
    }
    return FAIL(parser->error, STATUS_REFUSED, "expected %s at '%.24s'", wanted, parser->at);
}

static Status expect(Parser *parser, char wanted)
{
    const char quoted[] = {'\'', wanted, '\'', '\0'};
    return accept(parser, wanted) ? STATUS_OK : unexpected(parser, quoted);
}

static bool divide(Operation operation, int64_t left, int64_t right, int64_t *value)
{
    if (left == INT64_MIN && right == -1) {
        return false;
    }
    const int64_t remainder = left % right;
    const bool round_up = operation == CEIL_DIV && remainder != 0 && (left < 0) == (right < 0);
    *value = operation == REMAINDER ? remainder : left / right + round_up;
    return true;
}

// False if the result does not fit in 64 bits.
static bool compute(Operation operation, int64_t left, int64_t right, int64_t *value)
{
    // clang-format off
    switch (operation) {
    case OR:       *value = left != 0 || right != 0; return true;
    case AND:      *value = left != 0 && right != 0; return true;
    case BIT_OR:   *value = left | right; return true;
    case BIT_XOR:  *value = left ^ right; return true;
    case BIT_AND:  *value = left & right; return true;
    case EQUAL:    *value = left == right; return true;
    case UNEQUAL:  *value = left != right; return true;
    case AT_MOST:  *value = left <= right; return true;
    case AT_LEAST: *value = left >= right; return true;
    case LESS:     *value = left < right; return true;
    case GREATER:  *value = left > right; return true;
    case MIN:      *value = left < right ? left : right; return true;
    case MAX:      *value = left > right ? left : right; return true;
    case ADD:      return !__builtin_add_overflow(left, right, value);
    case SUBTRACT: return !__builtin_sub_overflow(left, right, value);
    case MULTIPLY: return !__builtin_mul_overflow(left, right, value);
    case SHIFT_LEFT:
        return right >= 0 && right < 63 &&
               !__builtin_mul_overflow(left, INT64_C(1) << right, value);
    case SHIFT_RIGHT:
        *value = left >> (right & 63);
        return right >= 0 && right < 64;
    default:
        return divide(operation, left, right, value);
    }
    // clang-format on
}

static Status apply(Parser *parser, Operation operation, int64_t left, int64_t right,
                    int64_t *value)
{
    *value = 0;
    if (!parser->computing) {
        return STATUS_OK;
    }
    if (right == 0 && (operation == DIVIDE || operation == REMAINDER || operation == CEIL_DIV)) {
        return FAIL(parser->error, STATUS_REFUSED, "division by zero");
    }
    if (!compute(operation, left, right, value)) {
        return FAIL(parser->error, STATUS_REFUSED, "the result does not fit in 64 bits");
    }
    return STATUS_OK;
}

static Status parse_number(Parser *parser, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoll(parser->at, &end, 0);
    if (errno != 0 || isalnum((unsigned char)*end) || *end == '.') {
        return unexpected(parser, "a whole number of up to 63 bits");
    }
    parser->at = end;
    return STATUS_OK;
}

static bool is_named(const char *name, const char *text, size_t length)
{
    return strncmp(name, text, length) == 0 && name[length] == '\0';
}

static Status parse_name(Parser *parser, int64_t *value)
{
    const char *name = parser->at;
    const size_t length = expression_name_length(name);
    if (length == 0) {
        return unexpected(parser, "a number or a name");
    }
    parser->at += length;
    for (size_t i = 0; i < parser->scope.count; i++) {
        const Symbol *symbol = &parser->scope.symbols[i];
        if (is_named(symbol->name, name, length)) {
            *value = symbol->value;
            parser->needs_shape |= symbol->needs_shape;
            return STATUS_OK;
        }
    }
    for (size_t i = 0; i < COUNT(FUNCTIONS); i++) {
        if (is_named(FUNCTIONS[i].spelling, name, length)) {
            int64_t left = 0;
            int64_t right = 0;
            TRY(expect(parser, '('));
            TRY(parse_conditional(parser, &left));
            TRY(expect(parser, ','));
            TRY(parse_conditional(parser, &right));
            TRY(expect(parser, ')'));
            return apply(parser, FUNCTIONS[i].operation, left, right, value);
        }
    }
    return FAIL(parser->error, STATUS_REFUSED,
                "unknown name '%.*s': use M, N, K, ceil_div, min, max, or a param or let from an "
                "earlier line",
                (int)length, name);
}

static Status descend(Parser *parser)
{
    if (++parser->depth > EXPRESSION_MAX_DEPTH) {
        return FAIL(parser->error, STATUS_REFUSED, "the expression is nested more than %d deep",
                    EXPRESSION_MAX_DEPTH);
    }
    return STATUS_OK;
}

static Status parse_operand(Parser *parser, int64_t *value)
{
    // Each unary operator is a binary one with a fixed left operand.
    static const struct {
        char spelling;
        Operation operation;
        int64_t left;
    } UNARY[] = {{'-', SUBTRACT, 0}, {'+', ADD, 0}, {'!', EQUAL, 0}, {'~', BIT_XOR, -1}};

    for (size_t i = 0; i < COUNT(UNARY); i++) {
        if (accept(parser, UNARY[i].spelling)) {
            TRY(descend(parser));
            TRY(parse_operand(parser, value));
            parser->depth--;
            return apply(parser, UNARY[i].operation, UNARY[i].left, *value, value);
        }
    }
    if (accept(parser, '(')) {
        TRY(parse_conditional(parser, value));
        return expect(parser, ')');
    }
    return isdigit((unsigned char)*parser->at) ? parse_number(parser, value)
                                               : parse_name(parser, value);
}

static const Operator *next_operator(Parser *parser)
{
    skip_spaces(parser);
    for (size_t i = 0; i < COUNT(OPERATORS); i++) {
        if (text_starts_with(parser->at, OPERATORS[i].spelling)) {
            return &OPERATORS[i];
        }
    }
    return NULL;
}

static Status parse_binary(Parser *parser, int least_precedence, int64_t *value)
{
    TRY(parse_operand(parser, value));
    for (const Operator *next = next_operator(parser);
         next != NULL && next->precedence >= least_precedence; next = next_operator(parser)) {
        parser->at += strlen(next->spelling);
        const bool computing = parser->computing;
        const bool settled = next->operation == (*value != 0 ? OR : AND);
        int64_t right = 0;
        parser->computing = computing && !settled;
        TRY(parse_binary(parser, next->precedence + 1, &right));
        parser->computing = computing;
        TRY(apply(parser, next->operation, *value, right, value));
    }
    return STATUS_OK;
}

static Status parse_conditional(Parser *parser, int64_t *value)
{
    TRY(descend(parser));
    TRY(parse_binary(parser, 1, value));
    if (accept(parser, '?')) {
        const bool computing = parser->computing;
        int64_t if_true = 0;
        int64_t if_false = 0;
        parser->computing = computing && *value != 0;
        TRY(parse_conditional(parser, &if_true));
        TRY(expect(parser, ':'));
        parser->computing = computing && *value == 0;
        TRY(parse_conditional(parser, &if_false));
        parser->computing = computing;
        *value = *value != 0 ? if_true : if_false;
    }
    parser->depth--;
    return STATUS_OK;
}

Status expression_scan(const char **text, Scope scope, bool *needs_shape, Error *error)
{
    Parser parser = {.at = *text, .scope = scope, .error = error};
    int64_t ignored = 0;
    TRY(parse_conditional(&parser, &ignored));
    *text = parser.at;
    *needs_shape |= parser.needs_shape;
    return STATUS_OK;
}

Status expression_evaluate(const char **text, Scope scope, int64_t *value, Error *error)
{
    Parser parser = {.at = *text, .scope = scope, .computing = true, .error = error};
    TRY(parse_conditional(&parser, value));
    *text = parser.at;
    return STATUS_OK;
}
