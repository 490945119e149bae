#include "check/verdict.h"

#include "core/field.h"
#include "core/text.h"

#include <inttypes.h>

double verdict_relative_error(const Tally *tally)
{
    return tally->error_squares == 0 ? 0 : sqrt(tally->error_squares / tally->exact_squares);
}

static bool is_unwritten(const Region *c, const Tally *tally)
{
    const float before = c->contents.fill == FILL_POISON
                             ? type_decode(c->type, operands_poison(c->type))
                             : operands_old_c(c, tally->first_wrong);
    return type_float_bits(tally->first_got) == type_float_bits(before);
}

// What a kernel that is nearly right may have done in fewer bits than it declares.
static const char *likely_rounding(const Operands *operands, double relative_error)
{
    if (operands->a.type == TYPE_F32) { // inputs with 10 bits of mantissa give about 3e-4
        return relative_error > 1e-4 && relative_error < 1e-3
                   ? ". An error of this size is typical of inputs rounded to TF32 or FP16"
                   : "";
    }
    if (relative_error < 1e-4 || relative_error > 0.05 || operands->sum_type != TYPE_F32) {
        return "";
    }
    return operands->a.type == TYPE_TF32
               ? ". An error of this size is typical of inputs rounded to BF16"
           : operands->a.type == TYPE_F16
               ? ". If it sums in FP16, say so with a third type, as in --types f16,f16,f16"
               : ". If it sums in BF16, say so with a third type, as in --types bf16,bf16,bf16";
}

static const char *likely_cause(const Operands *operands, const Tally *tally, double relative_error)
{
    if (is_unwritten(&operands->c, tally)) {
        return ". It still holds what C held before the launch";
    }
    if (!(fabs(tally->first_exact) <= type_largest(operands->c.type))) {
        return operands->c.type == TYPE_F32 ? ". FP32 gives Inf or NaN there"
                                            : ". C's type gives Inf or NaN there";
    }
    if (isnan(tally->first_got) && operands->c.guard_count > 0) {
        return ". The guard bands round the matrices hold NaN, so a read outside them shows so";
    }
    return likely_rounding(operands, relative_error);
}

Status verdict_on_values(const Operands *operands, const Tally *tally, Error *error)
{
    return verdict_on_some_values(operands, tally, operands->m * operands->n, error);
}

Status verdict_on_some_values(const Operands *operands, const Tally *tally, int64_t count,
                              Error *error)
{
    const double relative_error = verdict_relative_error(tally);
    if (tally->wrong_count > 0) {
        return FAIL(error, STATUS_WRONG,
                    "C[%" PRId64 "][%" PRId64 "] is %.9g and should be %.9g, within %.2g (%" PRId64
                    " of %" PRId64 " elements are wrong)%s",
                    tally->first_wrong / operands->n, tally->first_wrong % operands->n,
                    tally->first_got, tally->first_exact, tally->first_allowed, tally->wrong_count,
                    count, likely_cause(operands, tally, relative_error));
    }
    // The mean of many errors strays far less than a single one, so its limit is tighter.
    const double norm_limit = 1 + (ACCURACY_ELEMENT_LIMIT - 1) / sqrt((double)count);
    const double norm_ratio = sqrt(tally->excess_squares / tally->scale_squares);
    if (norm_ratio > norm_limit) {
        return FAIL(error, STATUS_WRONG,
                    "each element is within its bound, but together they are less accurate than "
                    "%s: the relative error is %.2g, and the limit is %.2g%s",
                    operands->a.type == TYPE_F32 ? "FP32" : "the declared types allow",
                    relative_error, relative_error * norm_limit / norm_ratio,
                    operands->a.type == TYPE_F32 ? "" : likely_rounding(operands, relative_error));
    }
    return STATUS_OK;
}

void verdict_describe(const Tally *tally, json_t *check)
{
    AUTO_FREE char *fingerprint = text_format("%016" PRIx64, tally->fingerprint);
    field_set_text(check, "fingerprint", fingerprint);
    field_set_number(check, "error", verdict_relative_error(tally));
    field_set_number(check, "worst_element", tally->worst_ratio / ACCURACY_ELEMENT_LIMIT);
}

Status verdict_blame_member(const Gemm *gemm, size_t index, Status status, Error *error)
{
    if (status == STATUS_WRONG && gemm->group != NULL) {
        const Member *member = &gemm->group->members[index];
        error_prefix(error, "in problem %zu of %zu, %dx%dx%d", index + 1, gemm->group->count,
                     member->m, member->n, member->k);
    }
    return status;
}

Status verdict_on_stray_write(const Region *region, int64_t index, Error *error)
{
    const char letter[] = {region->name, '\0'};
    const char *name = region->name == 'W' ? "the workspace" : letter;
    int64_t row = 0;
    int64_t col = 0;
    if (index < 0) {
        return FAIL(error, STATUS_WRONG, "it wrote before the start of %s, at index %" PRId64, name,
                    index);
    }
    if (index >= region->count) {
        return FAIL(error, STATUS_WRONG,
                    "it wrote past the end of %s, at index %" PRId64 " of %" PRId64, name, index,
                    region->count);
    }
    if (!operands_locate(region, index, &row, &col)) {
        return FAIL(error, STATUS_WRONG, "it wrote between the rows of %s, at index %" PRId64, name,
                    index);
    }
    return FAIL(error, STATUS_WRONG, "it changed its input %s[%" PRId64 "][%" PRId64 "]", name, row,
                col);
}
