// The matrices of a check: their contents, and the guard bands round them. Both C and CUDA include
// this, so the host's tests exercise the very rules that the GPU applies.
#pragma once

#include "types.h"

#include <float.h>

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
    void *data;
    Type type;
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
    Type sum_type;
} Operands;

// The finalizer of the SplitMix64 generator: every bit of the input reaches every bit of the
// output.
ANYWHERE uint64_t operands_scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// Values are rounded from 53 random bits, so that even small ones have a full mantissa.
ANYWHERE float operands_input(Contents contents, int64_t index)
{
    const uint64_t bits = operands_scramble(contents.key + (uint64_t)index * 0x9e3779b97f4a7c15U);
    const double unit = (double)(bits >> 11) * 0x1p-53;
    switch (contents.fill) {
    case FILL_POSITIVE:
        return (float)unit;
    case FILL_NORMAL:
    case FILL_LOGNORMAL: {
        const double angle = (double)(operands_scramble(bits) >> 11) * 0x1p-52 * M_PI;
        const double normal = sqrt(-2 * log(1 - unit)) * cos(angle);
        return (float)(contents.fill == FILL_NORMAL ? normal : exp(2 * normal));
    }
    case FILL_POISON:
        return NAN;
    default:
        return (float)(2 * unit - 1);
    }
}

// The same whatever the layout.
ANYWHERE float operands_element(const Region *region, int64_t row, int64_t col)
{
    const float value = operands_input(region->contents, row * region->cols + col);
    const bool is_a = region->name == 'A';
    if (region->contents.fill < FILL_SCALED || (!is_a && region->name != 'B')) {
        return value;
    }
    const uint64_t k = (uint64_t)(is_a ? col : row);
    const uint64_t of_line =
        operands_scramble(~region->contents.key + (uint64_t)(is_a ? row : col));
    if (region->contents.fill == FILL_SCALED) {
        return (float)(value * pow(10, (double)(of_line % 3001) / 100 - 15));
    }
    if (region->contents.fill == FILL_LOPSIDED) {
        const int exponent = (int)(operands_scramble(k + 1) % 41) - 20;
        return ldexpf(value, is_a ? exponent : -exponent);
    }
    // The zeros are there to meet Inf. FLT_MAX times 0 would be a case of FILL_LOPSIDED.
    const float finite = is_a ? (k % 2 == 0 ? FLT_MAX : value) : (k % 2 == 0 ? value : 0);
    const float specials[] = {INFINITY, -INFINITY, NAN, finite};
    const bool is_special =
        of_line % 32 < 4 && k == of_line / 32 % (uint64_t)(is_a ? region->cols : region->rows);
    return is_special ? specials[of_line % 32] : value;
}

// A NaN that no arithmetic produces, so any write to a guard band shows.
ANYWHERE uint32_t operands_poison(Type type)
{
    return type_bytes(type) == 2 ? 0x7fadU : 0x7fc0deadU;
}

ANYWHERE uint32_t operands_load(const Region *region, int64_t index)
{
    return type_bytes(region->type) == 2 ? ((const uint16_t *)region->data)[index]
                                         : ((const uint32_t *)region->data)[index];
}

ANYWHERE void operands_store(const Region *region, int64_t index, uint32_t bits)
{
    if (type_bytes(region->type) == 2) {
        ((uint16_t *)region->data)[index] = (uint16_t)bits;
    } else {
        ((uint32_t *)region->data)[index] = bits;
    }
}

ANYWHERE float operands_at(const Region *region, int64_t row, int64_t col)
{
    return type_decode(region->type,
                       operands_load(region, row * region->row_stride + col * region->col_stride));
}

// What C held before the call, at an index that counts its elements row by row.
ANYWHERE float operands_old_c(const Region *c, int64_t index)
{
    return type_decode(c->type, type_encode(c->type, operands_input(c->contents, index)));
}

// Finds the element at an index. False for the guard bands, and for the padding between rows.
ANYWHERE bool operands_locate(const Region *region, int64_t index, int64_t *row, int64_t *col)
{
    const bool by_rows = region->col_stride == 1 && region->row_stride >= region->cols;
    *row = by_rows ? index / region->row_stride : index % region->col_stride;
    *col = by_rows ? index % region->row_stride : index / region->col_stride;
    return index >= 0 && *row < region->rows && *col < region->cols;
}

// The bits that a region holds before a call.
ANYWHERE uint32_t operands_initial(const Region *region, int64_t index)
{
    int64_t row = 0;
    int64_t col = 0;
    return region->contents.fill != FILL_POISON && operands_locate(region, index, &row, &col)
               ? type_encode(region->type, operands_element(region, row, col))
               : operands_poison(region->type);
}

// Whether a launch has written where it must not: anywhere in A or B, or round the others'
// elements.
ANYWHERE bool operands_is_stray(const Region *region, int64_t index)
{
    int64_t row = 0;
    int64_t col = 0;
    const bool is_input = region->name == 'A' || region->name == 'B';
    return (is_input || !operands_locate(region, index, &row, &col)) &&
           operands_load(region, index) != operands_initial(region, index);
}
