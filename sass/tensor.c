// Tensor cores multiply exactly, shift each product and the old sum to the largest exponent among
// them, cut off what falls below a fixed number of bits, and add. They cut the result to FP32, or
// round it to FP16. From Hopper on they keep 25 bits after the point, and add 16 products of halves
// at once, or 8 of TF32. Earlier ones keep 24 bits and add half as many.
#include "sass/tensor.h"

#include <math.h>

enum {
    NO_EXPONENT = -1000, // of a zero, which takes no part in the alignment
    PART_DEPTH = 8,      // so many aligned products fit in 32 bits
};

#define EACH_ROW(row) \
    for (int row = 0; (row) < TENSOR_ROWS; (row)++) // NOLINT(bugprone-macro-parentheses)

// Each number is a significand below 2, times 2 to an exponent.
typedef struct {
    float significands[TENSOR_ROWS];
    int32_t exponents[TENSOR_ROWS];
} Numbers;

_Static_assert(TENSOR_DEPTH == TENSOR_ROWS, "a column of B is held as a column of A is");

INLINED int32_t larger(int32_t left, int32_t right)
{
    return left > right ? left : right;
}

// Anything that is too small to leave a bit in a sum is as good as 2^-64.
INLINED float power_of_two(int32_t exponent)
{
    return format_float((uint32_t)(larger(exponent, -64) + 127) << 23);
}

// Returns whether any of the first `count` is Inf or NaN. Those, and the rest, become zeros.
INLINED bool split(Format format, const float *values, int count, Numbers *numbers)
{
    const uint32_t used = format == FORMAT_TF32 ? TF32_BITS : ~0U;
    const int32_t least = format == FORMAT_F16 ? -14 : -126;
    uint32_t any_special = 0;
    EACH_ROW(i)
    {
        uint32_t bits = format_bits(values[i]) & used & -(uint32_t)(i < count);
        const bool is_special = (bits & FLOAT_INFINITY) == FLOAT_INFINITY;
        any_special |= is_special;
        bits = format_choose(is_special, 0, bits);
        const int32_t exponent = larger((int32_t)(bits >> 23 & 0xff) - 127, least);
        numbers->significands[i] =
            format_float(bits) * format_float((uint32_t)(128 - exponent) << 23) * 0.5F;
        numbers->exponents[i] = bits << 1 == 0 ? NO_EXPONENT : exponent;
    }
    return any_special != 0;
}

INLINED void round_sums(Format format, const double *exact, float *sums)
{
    if (format == FORMAT_F16) {
        EACH_ROW(row)
        {
            sums[row] = format_widen(FORMAT_F16, format_narrow(FORMAT_F16, ROUND_NEAREST,
                                                               format_round_to_odd(exact[row])));
        }
    } else {
        EACH_ROW(row)
        {
            sums[row] = format_float(format_truncate(exact[row]) + (fabs(exact[row]) >= 0x1p128));
        }
    }
    EACH_ROW(row)
    {
        sums[row] += 0.0F; // there is no -0
    }
}

// Adds the products from `first` up to `end` to one column of sums.
INLINED void add_products(const TensorProduct *product, const Numbers *a, const Numbers *b,
                          const Numbers *old, int first, int end, float *sums)
{
    const int32_t kept_bits = product->sm >= 90 ? 25 : 24;
    // Near underflow, the alignment stops following the products down.
    const int32_t least = (product->sum == FORMAT_F16 ? -20 : -132) - (product->sm >= 90);
    int32_t units[TENSOR_ROWS]; // the exponent of the last bit that is kept
    double exact[TENSOR_ROWS];
    EACH_ROW(row)
    {
        units[row] = larger(old->exponents[row], least);
    }
    for (int k = first; k < end; k++) {
        _Pragma("GCC unroll 1") EACH_ROW(row)
        {
            units[row] = larger(units[row], a[k].exponents[row] + b->exponents[k]);
        }
    }
    EACH_ROW(row)
    {
        units[row] -= kept_bits;
        exact[row] =
            (int32_t)(old->significands[row] * power_of_two(old->exponents[row] - units[row]));
    }
    for (int start = first; start < end; start += PART_DEPTH) {
        int32_t part[TENSOR_ROWS] = {0};
        for (int k = start; k < end && k < start + PART_DEPTH; k++) {
            _Pragma("GCC unroll 1") EACH_ROW(row)
            {
                part[row] +=
                    (int32_t)(a[k].significands[row] * b->significands[k] *
                              power_of_two(a[k].exponents[row] + b->exponents[k] - units[row]));
            }
        }
        EACH_ROW(row)
        {
            exact[row] += part[row];
        }
    }
    EACH_ROW(row)
    {
        const uint64_t bits = (uint64_t)(units[row] + 1023) << 52;
        double unit = 0;
        memcpy(&unit, &bits, sizeof unit);
        exact[row] *= unit;
    }
    round_sums(product->sum, exact, sums);
}

// Inf and NaN follow the usual rules, in which no finite product overflows.
static void add_specials(Format input, float a[][TENSOR_ROWS], const float *b, int first, int end,
                         const float *old, float *sums)
{
    const uint32_t used = input == FORMAT_TF32 ? TF32_BITS : ~0U;
    EACH_ROW(row)
    {
        double plain = old[row];
        for (int k = first; k < end; k++) {
            plain += (double)format_float(format_bits(a[k][row]) & used) *
                     format_float(format_bits(b[k]) & used);
        }
        if (!isfinite(plain)) {
            sums[row] = isnan(plain) ? format_float(FLOAT_NAN) : (float)plain;
        }
    }
}

VECTORIZED static void multiply_add(const TensorProduct *product, float a[][TENSOR_ROWS],
                                    float b[][TENSOR_DEPTH], float sums[][TENSOR_ROWS])
{
    const int depth = product->depth;
    const int at_once = (product->input == FORMAT_TF32 ? 4 : 8) * (product->sm >= 90 ? 2 : 1);
    Numbers split_a[TENSOR_DEPTH];
    bool a_is_special = false;
    for (int k = 0; k < depth; k++) {
        a_is_special |= split(product->input, a[k], TENSOR_ROWS, &split_a[k]);
    }
    for (int column = 0; column < product->columns; column++) {
        Numbers split_b;
        const bool b_is_special = split(product->input, b[column], depth, &split_b);
        for (int first = 0; first < depth; first += at_once) {
            const int end = first + at_once < depth ? first + at_once : depth;
            float old[TENSOR_ROWS];
            Numbers split_old;
            memcpy(old, sums[column], sizeof old);
            const bool old_is_special = split(product->sum, old, TENSOR_ROWS, &split_old);
            add_products(product, split_a, &split_b, &split_old, first, end, sums[column]);
            if (a_is_special || b_is_special || old_is_special) {
                add_specials(product->input, a, b[column], first, end, old, sums[column]);
            }
        }
    }
}

// A function with several versions would be exported from the library.
void tensor_multiply_add(const TensorProduct *product, float a[][TENSOR_ROWS],
                         float b[][TENSOR_DEPTH], float sums[][TENSOR_ROWS])
{
    multiply_add(product, a, b, sums);
}
