// The inputs of a check, and the error that FP32 may have on them. Both C and CUDA include this, so
// the host's tests exercise the very rules that the GPU applies. docs/method.md derives the bound.
#pragma once

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__ inline
#else
#define ANYWHERE static inline
#endif

// An element may be this many times its error scale from the exact result.
#define ACCURACY_ELEMENT_LIMIT 8.0

// A NaN that no arithmetic produces, so any write to a guard band shows.
#define ACCURACY_POISON_BITS 0x7fc0deadU

typedef enum {
    FILL_UNIFORM, // from -1 to 1
    FILL_NORMAL,
    FILL_POSITIVE, // from 0 to 1
    FILL_LOGNORMAL,
    // These three are uniform, and then changed in A and B.
    FILL_SCALED,   // each row of A and each column of B, by 1e-15 to 1e15
    FILL_LOPSIDED, // each column of A by 2^-20 to 2^20, and that row of B by the inverse
    FILL_SPECIAL,  // some rows of A and columns of B hold Inf, NaN or the largest number
    FILL_POISON,
} Fill;

// A matrix's contents. They are a function of the index, so no copy has to be kept to check them.
typedef struct {
    uint64_t key;
    Fill fill;
} Contents;

// A matrix, with a guard band before and after it. One of its strides is 1.
typedef struct {
    float *data;
    char name;
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t count; // from its first element to its last
    int64_t guard_count;
    Contents contents;
} Region;

typedef struct {
    int64_t m, n, k;
    float alpha, beta;
    Region a, b, c;
} Operands;

// What a comparison found in some of C's elements.
typedef struct {
    double error_squares, exact_squares, scale_squares;
    double worst_ratio;   // of an element's error to its scale
    uint64_t fingerprint; // of C's bits, whatever the order in which elements are judged
    int64_t wrong_count;
    int64_t first_wrong; // its index; this and the rest hold only if any is wrong
    double first_exact, first_allowed;
    float first_got;
} Tally;

// The finalizer of the SplitMix64 generator: every bit of the input reaches every bit of the
// output.
ANYWHERE uint64_t accuracy_scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

ANYWHERE uint32_t accuracy_bits(float value)
{
    const union {
        float value;
        uint32_t bits;
    } both = {value};
    return both.bits;
}

ANYWHERE float accuracy_poison(void)
{
    const union {
        uint32_t bits;
        float value;
    } both = {ACCURACY_POISON_BITS};
    return both.value;
}

// Values are rounded from 53 random bits, so that even small ones have a full mantissa.
ANYWHERE float accuracy_input(Contents contents, int64_t index)
{
    const uint64_t bits = accuracy_scramble(contents.key + (uint64_t)index * 0x9e3779b97f4a7c15U);
    const double unit = (double)(bits >> 11) * 0x1p-53;
    switch (contents.fill) {
    case FILL_POSITIVE:
        return (float)unit;
    case FILL_NORMAL:
    case FILL_LOGNORMAL: {
        const double angle = (double)(accuracy_scramble(bits) >> 11) * 0x1p-52 * M_PI;
        const double normal = sqrt(-2 * log(1 - unit)) * cos(angle);
        return (float)(contents.fill == FILL_NORMAL ? normal : exp(2 * normal));
    }
    case FILL_POISON:
        return accuracy_poison();
    default:
        return (float)(2 * unit - 1);
    }
}

// The same whatever the layout.
ANYWHERE float accuracy_element(const Region *region, int64_t row, int64_t col)
{
    const float value = accuracy_input(region->contents, row * region->cols + col);
    const bool is_a = region->name == 'A';
    if (region->contents.fill < FILL_SCALED || (!is_a && region->name != 'B')) {
        return value;
    }
    const uint64_t k = (uint64_t)(is_a ? col : row);
    const uint64_t of_line =
        accuracy_scramble(~region->contents.key + (uint64_t)(is_a ? row : col));
    if (region->contents.fill == FILL_SCALED) {
        return (float)(value * pow(10, (double)(of_line % 3001) / 100 - 15));
    }
    if (region->contents.fill == FILL_LOPSIDED) {
        const int exponent = (int)(accuracy_scramble(k + 1) % 41) - 20;
        return ldexpf(value, is_a ? exponent : -exponent);
    }
    // The zeros are there to meet Inf. FLT_MAX times 0 would be a case of FILL_LOPSIDED.
    const float finite = is_a ? (k % 2 == 0 ? FLT_MAX : value) : (k % 2 == 0 ? value : 0);
    const float specials[] = {INFINITY, -INFINITY, NAN, finite};
    const bool is_special =
        of_line % 32 < 4 && k == of_line / 32 % (uint64_t)(is_a ? region->cols : region->rows);
    return is_special ? specials[of_line % 32] : value;
}

ANYWHERE float accuracy_at(const Region *region, int64_t row, int64_t col)
{
    return region->data[row * region->row_stride + col * region->col_stride];
}

// Finds the element at an index. False for the guard bands, and for the padding between rows.
ANYWHERE bool accuracy_locate(const Region *region, int64_t index, int64_t *row, int64_t *col)
{
    const bool by_rows = region->col_stride == 1 && region->row_stride >= region->cols;
    *row = by_rows ? index / region->row_stride : index % region->col_stride;
    *col = by_rows ? index % region->row_stride : index / region->col_stride;
    return index >= 0 && *row < region->rows && *col < region->cols;
}

// What a region holds before a launch.
ANYWHERE float accuracy_initial(const Region *region, int64_t index)
{
    int64_t row = 0;
    int64_t col = 0;
    return accuracy_locate(region, index, &row, &col) ? accuracy_element(region, row, col)
                                                      : accuracy_poison();
}

// Whether a launch has written where it must not: anywhere in A or B, or round the others'
// elements.
ANYWHERE bool accuracy_is_stray(const Region *region, int64_t index)
{
    int64_t row = 0;
    int64_t col = 0;
    const bool is_input = region->name == 'A' || region->name == 'B';
    return (is_input || !accuracy_locate(region, index, &row, &col)) &&
           accuracy_bits(region->data[index]) != accuracy_bits(accuracy_initial(region, index));
}

// Judges one element of C, given the sum of its K products and the sum of their squares.
//
// Each of about K roundings errs by up to 2^-24 of a partial sum, and the errors add like a random
// walk. In any order of summation, a partial sum is about as large as the total or as the root of
// the sum of squares, whichever is larger.
ANYWHERE void accuracy_judge(Tally *tally, const Operands *operands, int64_t index, float got,
                             double sum, double square_sum)
{
    const double alpha = operands->alpha;
    const double old = operands->beta == 0
                           ? 0
                           : operands->beta * (double)accuracy_input(operands->c.contents, index);
    const double exact = alpha * sum + old;
    const double partial_square = alpha * alpha * (sum * sum + square_sum) + old * old;
    const double scale = 0x1p-24 * sqrt((double)(operands->k + 2) * partial_square) + FLT_MIN;
    const double error = fabs(got - exact);

    tally->fingerprint +=
        accuracy_scramble(accuracy_scramble((uint64_t)index) + accuracy_bits(got));
    // Where FP32 gives Inf or NaN, either will do. With alpha = 0, BLAS need not even read them.
    const bool must_be_finite = fabs(exact) <= FLT_MAX;
    if (!must_be_finite && (!(fabsf(got) <= FLT_MAX) || alpha == 0)) {
        return;
    }
    tally->error_squares += error * error;
    tally->exact_squares += exact * exact;
    tally->scale_squares += scale * scale;
    tally->worst_ratio = fmax(tally->worst_ratio, error / scale);
    if (must_be_finite && error <= ACCURACY_ELEMENT_LIMIT * scale) { // false for NaN
        return;
    }
    if (tally->wrong_count++ == 0 || index < tally->first_wrong) {
        tally->first_wrong = index;
        tally->first_exact = exact;
        tally->first_allowed = ACCURACY_ELEMENT_LIMIT * scale;
        tally->first_got = got;
    }
}

// The reference's blocks have SIDE x SIDE threads, each with one Tally, for TILE x TILE elements.
enum {
    REFERENCE_SIDE = 16,
    REFERENCE_TILE = 64
};
