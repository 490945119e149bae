// The error that a product may have in its declared types. Both C and CUDA include this.
// docs/method.md derives the bound.
#pragma once

#include "operands.h"

// An element may be this many times its error scale from the exact result.
#define ACCURACY_ELEMENT_LIMIT 8.0

// What a comparison found in some of C's elements.
typedef struct {
    double error_squares, exact_squares, scale_squares;
    double excess_squares; // of the errors beyond what storing a 16-bit C explains
    double worst_ratio;    // of an element's error to its scale
    uint64_t fingerprint;  // of C's bits, whatever the order in which elements are judged
    int64_t wrong_count;
    int64_t first_wrong; // its index; this and the rest hold only if any is wrong
    double first_exact, first_allowed;
    float first_got;
} Tally;

// The square of an element's error scale, over that of a partial sum's size.
//
// Each of about K roundings errs by up to the sum type's roundoff of a partial sum, and the errors
// add like a random walk. Tensor cores cut their sums off instead, and those errors add up in one
// direction. They may also cut both TF32 inputs off after 10 bits.
ANYWHERE double accuracy_variance(Type in, Type sum, int64_t k)
{
    const double truncation = in == TYPE_F32 ? 0 : 0x1p-24 * (double)k / 2;
    const double inputs = in == TYPE_TF32 ? 0x1p-10 : 0;
    return type_roundoff(sum) * type_roundoff(sum) * (double)(k + 2) + truncation * truncation +
           inputs * inputs;
}

// What storing C in 16 bits may add to an element's error: one rounding, or with alpha or beta one
// for each step of an epilogue that works in C's type.
ANYWHERE double accuracy_storage_error(const Operands *operands, double product, double old)
{
    const Type type = operands->c.type;
    const bool is_plain = operands->alpha == 1 && operands->beta == 0;
    const double steps = is_plain ? 0 : 3 * fabs(product) + 2 * fabs(old);
    return type_bytes(type) == 4
               ? 0
               : type_roundoff(type) * (fabs(product + old) + steps +
                                        (is_plain ? 1 : 4) * type_smallest_normal(type));
}

// Judges one element of C, given the sum of its K products and the sum of their squares.
//
// In any order of summation, a partial sum is about as large as the total or as the root of the sum
// of squares, whichever is larger.
ANYWHERE void accuracy_judge(Tally *tally, const Operands *operands, int64_t index, float got,
                             double sum, double square_sum)
{
    const double alpha = operands->alpha;
    const double old =
        operands->beta == 0 ? 0 : operands->beta * (double)operands_old_c(&operands->c, index);
    const double exact = alpha * sum + old;
    const double partial_square = alpha * alpha * (sum * sum + square_sum) + old * old;
    const double underflow = operands->sum_type == TYPE_F16
                                 ? 0x1p-24 * sqrt((double)(operands->k + 2)) * fabs(alpha) + FLT_MIN
                                 : FLT_MIN;
    const double scale = sqrt(accuracy_variance(operands->a.type, operands->sum_type, operands->k) *
                              partial_square) +
                         underflow;
    const double error = fabs(got - exact);
    const double of_storage = accuracy_storage_error(operands, alpha * sum, old);
    const double excess = error < of_storage ? 0 : error - of_storage; // NaN stays

    tally->fingerprint +=
        operands_scramble(operands_scramble((uint64_t)index) + type_float_bits(got));
    // Where C's type gives Inf or NaN, either will do. With alpha = 0, BLAS need not read them.
    const bool must_be_finite = fabs(exact) <= type_largest(operands->c.type);
    if (!must_be_finite && (!(fabsf(got) <= FLT_MAX) || alpha == 0)) {
        return;
    }
    tally->error_squares += error * error;
    tally->excess_squares += excess * excess;
    tally->exact_squares += exact * exact;
    tally->scale_squares += scale * scale;
    tally->worst_ratio = fmax(tally->worst_ratio, excess / scale);
    if (must_be_finite && excess <= ACCURACY_ELEMENT_LIMIT * scale) { // false for NaN
        return;
    }
    if (tally->wrong_count++ == 0 || index < tally->first_wrong) {
        tally->first_wrong = index;
        tally->first_exact = exact;
        tally->first_allowed = ACCURACY_ELEMENT_LIMIT * scale + of_storage;
        tally->first_got = got;
    }
}

ANYWHERE void accuracy_merge(Tally *total, const Tally *part)
{
    if (part->wrong_count > 0 &&
        (total->wrong_count == 0 || part->first_wrong < total->first_wrong)) {
        total->first_wrong = part->first_wrong;
        total->first_exact = part->first_exact;
        total->first_allowed = part->first_allowed;
        total->first_got = part->first_got;
    }
    total->fingerprint += part->fingerprint;
    total->wrong_count += part->wrong_count;
    total->error_squares += part->error_squares;
    total->excess_squares += part->excess_squares;
    total->exact_squares += part->exact_squares;
    total->scale_squares += part->scale_squares;
    total->worst_ratio = fmax(total->worst_ratio, part->worst_ratio);
}

// The reference's blocks have SIDE x SIDE threads, each with one Tally, for TILE x TILE elements.
enum {
    REFERENCE_SIDE = 16,
    REFERENCE_TILE = 64
};
