// The floating-point formats, and exact conversions between them. They have no branches on the
// value, so that loops over them are vectorized.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// Compiles a function for each width of vector registers. What it calls must be inlined.
#ifdef __x86_64__
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORIZED
#endif
#define INLINED __attribute__((always_inline)) static inline

#define FLOAT_SIGN 0x80000000U
#define FLOAT_INFINITY 0x7f800000U
#define FLOAT_NAN 0x7fffffffU // the only one that the GPU's arithmetic makes
#define TF32_BITS 0xffffe000U

enum {
    HALF_SIGN = 0x8000,
    HALF_NAN = 0x7fff
};

typedef enum {
    FORMAT_F16,
    FORMAT_BF16,
    FORMAT_TF32,
    FORMAT_F32,
    FORMAT_F64,
    FORMAT_COUNT,
} Format;

typedef enum {
    ROUND_NEAREST,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_TO_ZERO,
} Rounding;

INLINED uint32_t format_bits(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINED float format_float(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// `?:` with both sides computed. The compiler keeps a branch where a side has float arithmetic.
INLINED uint32_t format_choose(bool condition, uint32_t if_true, uint32_t if_false)
{
    return if_false ^ ((if_true ^ if_false) & -(uint32_t)condition);
}

INLINED uint32_t format_half_infinity(Format format)
{
    return format == FORMAT_F16 ? 0x7c00 : 0x7f80;
}

// The low 16 bits, as FP16 or BF16.
INLINED float format_widen(Format format, uint32_t half)
{
    if (format == FORMAT_BF16) {
        return format_float(half << 16);
    }
    const uint32_t size = half & 0x7fff;
    const uint32_t normal = (size << 13) + (size >= 0x7c00 ? 224U << 23 : 112U << 23);
    const uint32_t subnormal = format_bits((float)(int32_t)size * 0x1p-24F);
    return format_float((half & HALF_SIGN) << 16 | format_choose(size < 0x400, subnormal, normal));
}

// To the 16 bits of FP16 or BF16, or the 19 of TF32.
INLINED uint32_t format_narrow(Format format, Rounding rounding, float value)
{
    const int width = format == FORMAT_TF32 ? 19 : 16;
    const uint32_t infinity = format == FORMAT_TF32 ? 0x3fc00 : format_half_infinity(format);
    const uint32_t sign = format_bits(value) >> 31;
    const uint32_t size = format_bits(value) & ~FLOAT_SIGN;
    uint32_t digits = size;
    uint32_t dropped = 32U - (uint32_t)width;
    if (format == FORMAT_F16) {
        const uint32_t exponent = size >> 23;
        const uint32_t kept = exponent < 1 ? 1 : exponent > 113 ? 113 : exponent;
        digits = size - ((kept - 1) << 23);
        dropped = kept < 96 ? 30 : 126 - kept;
    }
    const uint32_t all_dropped = ~0U >> (32 - dropped);
    const bool is_nearest = rounding == ROUND_NEAREST;
    const bool goes_away = rounding == ROUND_UP - sign;
    digits += format_choose(is_nearest, all_dropped / 2 + (digits >> dropped & 1),
                            all_dropped & -(uint32_t)goes_away);
    digits >>= dropped;
    const uint32_t most = infinity - !(is_nearest | goes_away | (size == FLOAT_INFINITY));
    return format_choose(size > FLOAT_INFINITY, (1U << (width - 1)) - 1,
                         sign << (width - 1) | (digits < most ? digits : most));
}

// The bits of the next float towards zero.
INLINED uint32_t format_truncate(double value)
{
    const float nearest = (float)value;
    return format_bits(nearest) - (__builtin_fabs(nearest) > __builtin_fabs(value));
}

// An inexact result gets an odd last bit, so that rounding it again to fewer bits is as good as
// rounding once.
INLINED float format_round_to_odd(double value)
{
    return format_float(format_truncate(value) | ((double)(float)value != value));
}
