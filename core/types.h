// The types in which a product's numbers are stored and summed. Both C and CUDA include this.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__ inline
#else
#define ANYWHERE static inline
#endif

typedef enum {
    TYPE_F32,
    TYPE_TF32, // stored as FP32, of which a product need use only 10 bits of mantissa
    TYPE_F16,
    TYPE_BF16,
} Type;

// All zero is FP32 throughout.
typedef struct {
    Type in, out, sum;
} Types;

ANYWHERE int type_bytes(Type type)
{
    return type == TYPE_F16 || type == TYPE_BF16 ? 2 : 4;
}

// The most, relative to a number, that rounding it to the nearest of the type changes it by.
ANYWHERE double type_roundoff(Type type)
{
    return type == TYPE_F32 ? 0x1p-24 : type == TYPE_BF16 ? 0x1p-8 : 0x1p-11;
}

ANYWHERE double type_largest(Type type)
{
    return type == TYPE_F16 ? 65504 : type == TYPE_BF16 ? 0x1.fep127 : 0x1.fffffep127;
}

// Below this, numbers have fewer bits, and some instructions flush them to zero.
ANYWHERE double type_smallest_normal(Type type)
{
    return type == TYPE_F16 ? 0x1p-14 : 0x1p-126;
}

ANYWHERE uint32_t type_float_bits(float value)
{
    const union {
        float value;
        uint32_t bits;
    } both = {value};
    return both.bits;
}

ANYWHERE float type_bits_float(uint32_t bits)
{
    const union {
        uint32_t bits;
        float value;
    } both = {bits};
    return both.value;
}

// The bits that store the nearest value of the type, with ties to even.
ANYWHERE uint32_t type_encode(Type type, float value)
{
    const uint32_t bits = type_float_bits(value);
    if (type_bytes(type) == 4) {
        return bits;
    }
    const uint32_t sign = bits >> 16 & 0x8000;
    const uint32_t size = bits & 0x7fffffff;
    if (size > 0x7f800000) {
        return 0x7fff;
    }
    if (type == TYPE_BF16) {
        return sign | (size + 0x7fff + (size >> 16 & 1)) >> 16;
    }
    if (fabsf(value) < 0x1p-14F) {
        return sign | (uint32_t)rintf(fabsf(value) * 0x1p24F);
    }
    const uint32_t rounded = ((size + 0xfff + (size >> 13 & 1)) >> 13) - ((127 - 15) << 10);
    return sign | (rounded < 0x7c00 ? rounded : 0x7c00);
}

ANYWHERE float type_decode(Type type, uint32_t bits)
{
    if (type != TYPE_F16) {
        return type_bits_float(type == TYPE_BF16 ? bits << 16 : bits);
    }
    const uint32_t size = bits & 0x7fff;
    const float magnitude =
        size < 0x400 ? (float)size * 0x1p-24F
                     : type_bits_float((size << 13) + (size < 0x7c00 ? 112U << 23 : 224U << 23));
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}
