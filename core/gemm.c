#include "core/gemm.h"

#include "core/field.h"
#include "core/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Beyond these, a right FP32 result could overflow or underflow.
static const double SMALLEST_FACTOR = 1e-20;
static const double LARGEST_FACTOR = 1e20;

Status gemm_parse_shape(const char *text, Gemm *gemm, Error *error)
{
    AUTO_FREE char *copy = text_format("%s", text);
    char *rest = copy;
    int64_t sides[3] = {0};
    for (size_t i = 0; i < COUNT(sides); i++) {
        char *part = strsep(&rest, "xX");
        part = part != NULL ? text_trim(part) : "";
        const bool last = i + 1 == COUNT(sides);
        if (*part == '\0' || part[strspn(part, "0123456789")] != '\0' || (rest == NULL) != last) {
            return FAIL(error, STATUS_REFUSED,
                        "the shape '%s' is not MxNxK: give three whole numbers, as in 1024x512x64",
                        text);
        }
        if (!text_to_integer(part, 1, GEMM_MAX_SIDE, &sides[i])) {
            return FAIL(error, STATUS_REFUSED,
                        "%c is %s in the shape '%s': each side must be from 1 to %" PRId64,
                        "MNK"[i], part, text, GEMM_MAX_SIDE);
        }
    }
    gemm->m = sides[0];
    gemm->n = sides[1];
    gemm->k = sides[2];
    return STATUS_OK;
}

Status gemm_parse_factor(const char *text, float *factor, Error *error)
{
    char *end = NULL;
    errno = 0;
    const double value = strtod(text, &end);
    const bool in_range = (value == 0 && errno == 0) ||
                          (fabs(value) >= SMALLEST_FACTOR && fabs(value) <= LARGEST_FACTOR);
    if (end == text || *end != '\0' || !in_range) {
        return FAIL(error, STATUS_REFUSED,
                    "'%s' is not a number like -0.5 that is 0, or from %g to %g in size", text,
                    SMALLEST_FACTOR, LARGEST_FACTOR);
    }
    *factor = value == 0 ? 0.0F : (float)value;
    return STATUS_OK;
}

static const struct {
    const char *name, *label;
    const char *other_names[2];
} TYPES[] = {
    [TYPE_F32] = {"f32", "FP32", {"float", "float32"}},
    [TYPE_TF32] = {"tf32", "TF32", {"tfloat32", "tensorfloat32"}},
    [TYPE_F16] = {"f16", "FP16", {"half", "float16"}},
    [TYPE_BF16] = {"bf16", "BF16", {"bfloat", "bfloat16"}},
};

static Status parse_type(const char *name, Type *type, Error *error)
{
    for (*type = 0; *type < COUNT(TYPES); ++*type) {
        const char *const *others = TYPES[*type].other_names;
        if (strcasecmp(name, TYPES[*type].name) == 0 || strcasecmp(name, TYPES[*type].label) == 0 ||
            strcasecmp(name, others[0]) == 0 || strcasecmp(name, others[1]) == 0) {
            return STATUS_OK;
        }
    }
    return FAIL(error, STATUS_REFUSED,
                "'%s' is not a type that gemmlab takes: it takes f32, tf32, f16 and bf16", name);
}

Status gemm_parse_types(const char *text, Types *types, Error *error)
{
    AUTO_FREE char *copy = text_format("%s", text);
    char *rest = copy;
    Types read = {0};
    TRY(parse_type(text_trim(strsep(&rest, ",")), &read.in, error));
    const Type stored = read.in == TYPE_TF32 ? TYPE_F32 : read.in;
    read.out = stored;
    TRY(rest != NULL ? parse_type(text_trim(strsep(&rest, ",")), &read.out, error) : STATUS_OK);
    TRY(rest != NULL ? parse_type(text_trim(strsep(&rest, ",")), &read.sum, error) : STATUS_OK);
    if (rest != NULL) {
        return FAIL(
            error, STATUS_REFUSED,
            "'%s' has more than three types: give those of the inputs, of C and of the sums", text);
    }
    read.out = read.out == TYPE_TF32 && read.in == TYPE_TF32 ? TYPE_F32 : read.out;
    // cuBLAS has no baseline for the others.
    if ((read.out != stored && read.out != TYPE_F32) ||
        (read.sum != stored && read.sum != TYPE_F32)) {
        return FAIL(error, STATUS_REFUSED, "with %s inputs, C and the sums must be f32%s%s",
                    TYPES[read.in].name, stored != TYPE_F32 ? " or " : "",
                    stored != TYPE_F32 ? TYPES[stored].name : "");
    }
    *types = read;
    return STATUS_OK;
}

Status gemm_parse_layout(const char *text, Layout *layout, Error *error)
{
    if (strlen(text) != 3 || strspn(text, "rcRC") != 3) {
        return FAIL(error, STATUS_REFUSED,
                    "'%s' is not three letters, r (row-major) or c (column-major) for each of A, B "
                    "and C, as in rcr",
                    text);
    }
    layout->transa = strchr("cC", text[MATRIX_A]) != NULL;
    layout->transb = strchr("cC", text[MATRIX_B]) != NULL;
    layout->transc = strchr("cC", text[MATRIX_C]) != NULL;
    return STATUS_OK;
}

char *gemm_spell_types(Types types)
{
    return text_format("%s,%s,%s", TYPES[types.in].name, TYPES[types.out].name,
                       TYPES[types.sum].name);
}

const char *gemm_type_label(Type type)
{
    return TYPES[type].label;
}

bool gemm_is_plain(const Gemm *gemm)
{
    const Layout *layout = &gemm->layout;
    return !layout->transa && !layout->transb && !layout->transc && layout->padding == 0 &&
           layout->offset == 0;
}

Gemm gemm_of_group(Gemm base, const Group *group)
{
    base.group = group;
    base.m = base.n = base.k = 1;
    for (const Member *member = group->members; member < group->members + group->count; member++) {
        base.m = member->m > base.m ? member->m : base.m;
        base.n = member->n > base.n ? member->n : base.n;
        base.k = member->k > base.k ? member->k : base.k;
    }
    return base;
}

size_t gemm_count_members(const Gemm *gemm)
{
    return gemm->group != NULL ? gemm->group->count : 1;
}

Gemm gemm_member(const Gemm *gemm, size_t index)
{
    const Member *member = gemm->group != NULL ? &gemm->group->members[index] : NULL;
    return member == NULL ? *gemm : (Gemm){member->m,  member->n,    member->k, gemm->alpha,
                                           gemm->beta, gemm->layout, NULL,      gemm->types};
}

int64_t gemm_member_room(const Gemm *gemm, size_t index, MatrixName matrix)
{
    const Gemm member = gemm_member(gemm, index);
    return ((gemm_span(&member, matrix) + GEMM_GROUP_GAP - 1) / GEMM_GROUP_GAP + 1) *
           GEMM_GROUP_GAP;
}

int64_t gemm_stride(const Gemm *gemm, MatrixName matrix)
{
    const Layout *layout = &gemm->layout;
    const int64_t lengths[] = {layout->transa ? gemm->m : gemm->k,
                               layout->transb ? gemm->k : gemm->n,
                               layout->transc ? gemm->m : gemm->n};
    return (lengths[matrix] > 0 ? lengths[matrix] : 1) + layout->padding;
}

int64_t gemm_span(const Gemm *gemm, MatrixName matrix)
{
    if (gemm->group != NULL) {
        // It stops far beyond any GPU's memory, and before it can overflow.
        int64_t span = GEMM_GROUP_GAP;
        for (size_t i = 0; i < gemm->group->count && span < INT64_MAX / 2; i++) {
            span += gemm_member_room(gemm, i, matrix);
        }
        return span;
    }
    const Layout *layout = &gemm->layout;
    const int64_t rows[] = {layout->transa ? gemm->k : gemm->m, layout->transb ? gemm->n : gemm->k,
                            layout->transc ? gemm->n : gemm->m};
    return gemm_elements(gemm, matrix) == 0
               ? 0
               : rows[matrix] * gemm_stride(gemm, matrix) - layout->padding;
}

double gemm_elements(const Gemm *gemm, MatrixName matrix)
{
    double elements = 0;
    for (size_t i = 0; i < gemm_count_members(gemm); i++) {
        const Gemm member = gemm_member(gemm, i);
        elements += (double)((matrix == MATRIX_B ? member.k : member.m) *
                             (matrix == MATRIX_A ? member.k : member.n));
    }
    return elements;
}

double gemm_flops(const Gemm *gemm)
{
    double flops = 0;
    for (size_t i = 0; i < gemm_count_members(gemm); i++) {
        const Gemm member = gemm_member(gemm, i);
        flops += 2.0 * (double)member.m * (double)member.n * (double)member.k;
    }
    return flops;
}

double gemm_bytes(const Gemm *gemm)
{
    return (gemm_elements(gemm, MATRIX_A) + gemm_elements(gemm, MATRIX_B)) *
               type_bytes(gemm->types.in) +
           gemm_elements(gemm, MATRIX_C) * type_bytes(gemm->types.out);
}

// `before` and `after` stand round the name of each thing that is not at its default.
static char *spell(const Gemm *gemm, const char *before, const char *after)
{
    const Layout *layout = &gemm->layout;
    char *text = gemm->group != NULL
                     ? text_format("group%s%s", *after != '\0' ? after : before, gemm->group->name)
                     : text_format("%" PRId64 "x%" PRId64 "x%" PRId64, gemm->m, gemm->n, gemm->k);
    if (!gemm_is_fp32(gemm)) {
        AUTO_FREE char *types = gemm_spell_types(gemm->types);
        text_append(&text, "%s%s", before, types);
    }
    if (layout->transc) {
        text_append(&text, "%s%c%cc", before, "rc"[layout->transa], "rc"[layout->transb]);
    } else if (layout->transa || layout->transb) {
        text_append(&text, "%s%c%c", before, "NT"[layout->transa], "NT"[layout->transb]);
    }
    const struct {
        const char *name;
        double value, usual;
    } numbers[] = {{"alpha", gemm->alpha, 1},
                   {"beta", gemm->beta, 0},
                   {"pad", (double)layout->padding, 0},
                   {"offset", (double)layout->offset, 0}};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        if (numbers[i].value != numbers[i].usual) {
            text_append(&text, "%s%s%s%.7g", before, numbers[i].name, after, numbers[i].value);
        }
    }
    return text;
}

char *gemm_describe(const Gemm *gemm)
{
    return spell(gemm, ", ", " ");
}

char *gemm_suffix(const Gemm *gemm)
{
    AUTO_FREE char *usual = gemm_describe(&GEMM_DEFAULT);
    AUTO_FREE char *spelled = spell(gemm, "-", "");
    AUTO_FREE char *slug = text_slug(spelled);
    return text_equal(spelled, usual) ? text_format("%s", "") : text_format("-%s", slug);
}

json_t *gemm_to_json(const Gemm *gemm)
{
    json_t *json = json_object();
    field_set_number(json, "m", (double)gemm->m);
    field_set_number(json, "n", (double)gemm->n);
    field_set_number(json, "k", (double)gemm->k);
    field_set_number(json, "alpha", gemm->alpha);
    field_set_number(json, "beta", gemm->beta);
    if (!gemm_is_plain(gemm)) {
        field_set_text(json, "transa", gemm->layout.transa ? "T" : "N");
        field_set_text(json, "transb", gemm->layout.transb ? "T" : "N");
        field_set_number(json, "pad", (double)gemm->layout.padding);
        field_set_number(json, "offset", (double)gemm->layout.offset);
    }
    if (gemm->layout.transc) {
        field_set_text(json, "transc", "T");
    }
    if (!gemm_is_fp32(gemm)) {
        AUTO_FREE char *types = gemm_spell_types(gemm->types);
        field_set_text(json, "types", types);
    }
    if (gemm->group != NULL) {
        json_object_set_new(json, "group", group_to_json(gemm->group));
    }
    return json;
}

// An absent one is 0.
static int64_t read_up_to(const json_t *json, const char *key, double most)
{
    return (int64_t)fmin(fmax(field_number(json, key), 0), most);
}

Gemm gemm_from_json(const json_t *json)
{
    Types types = {0};
    gemm_parse_types(field_text(json, "types"), &types, &(Error){0}); // absent for FP32
    return (Gemm){
        .types = types,
        .m = (int64_t)field_number(json, "m"),
        .n = (int64_t)field_number(json, "n"),
        .k = (int64_t)field_number(json, "k"),
        .alpha = (float)field_number(json, "alpha"),
        .beta = (float)field_number(json, "beta"),
        .layout = {text_equal(field_text(json, "transa"), "T"),
                   text_equal(field_text(json, "transb"), "T"),
                   read_up_to(json, "pad", GEMM_MAX_PADDING),
                   read_up_to(json, "offset", GEMM_MAX_OFFSET),
                   text_equal(field_text(json, "transc"), "T")},
        .group = group_from_json(json_object_get(json, "group")),
    };
}
