// Arithmetic and comparisons on pairs of FP16 or BF16 numbers.
#include "sass/semantics.h"

#include <math.h>

enum {
    HALVES = 2 * LANES // a lane's low half, and then its high one
};

#define EACH_HALF(i) for (int i = 0; (i) < HALVES; (i)++) // NOLINT(bugprone-macro-parentheses)
#define BOTH_SIGNS 0x80008000U

typedef union {
    Row pairs;
    uint16_t bits[HALVES];
} Halves;

static void flush_subnormals(const Instruction *in, Halves *row)
{
    if (HAS(in, FTZ)) {
        const uint32_t exponent = format_half_infinity(program_input_format(in));
        EACH_HALF(i)
        {
            row->bits[i] &= (row->bits[i] & exponent) == 0 ? HALF_SIGN : 0xffff;
        }
    }
}

static void read_halves(Machine *machine, const Instruction *in, int source, Halves *row)
{
    const Operand *operand = &in->sources[source];
    const uint32_t keep = operand->absolute ? ~BOTH_SIGNS : ~0U;
    const bool swaps = operand->swizzle == SWIZZLE_TIMES_I;
    const uint32_t flip = (operand->negate ? BOTH_SIGNS : 0) ^ (swaps ? HALF_SIGN : 0);
    const int low_shift = swaps || operand->swizzle == SWIZZLE_HIGH ? 16 : 0;
    const int high_shift = swaps || operand->swizzle == SWIZZLE_LOW ? 0 : 16;
    semantics_read_raw(machine, in, source, row->pairs);
    if (operand->swizzle == SWIZZLE_FLOAT) {
        EACH_LANE(lane) {
            row->pairs[lane] =
                format_narrow(FORMAT_F16, ROUND_TO_ZERO, format_float(row->pairs[lane])) * 0x10001;
        }
    }
    EACH_LANE(lane) {
        const uint32_t pair = row->pairs[lane];
        row->pairs[lane] =
            ((pair >> high_shift << 16 | (pair >> low_shift & 0xffff)) & keep) ^ flip;
    }
    flush_subnormals(in, row);
}

// a * b + c with one rounding. The product is exact. A term that is lost beside it still breaks a
// tie, but only BF16 has the range for that.
INLINED uint16_t multiply_add(Format format, uint32_t a, uint32_t b, uint32_t c)
{
    const double product = (double)format_widen(format, a) * format_widen(format, b);
    double sum = product + format_widen(format, c);
    if (format == FORMAT_BF16) {
        const uint32_t nudge = format_bits(0x1p-40F) | ((a ^ b ^ c) & HALF_SIGN) << 16;
        sum *= 1.0 + format_float(format_choose((sum == product) & (c << 17 != 0), nudge, 0));
    }
    return (uint16_t)format_narrow(format, ROUND_NEAREST, format_round_to_odd(sum));
}

VECTORIZED static void multiply_add_rows(Format format, const Halves rows[3],
                                         Halves *restrict result)
{
    if (format == FORMAT_F16) {
        EACH_HALF(i)
        {
            result->bits[i] =
                multiply_add(FORMAT_F16, rows[0].bits[i], rows[1].bits[i], rows[2].bits[i]);
        }
    } else {
        EACH_HALF(i)
        {
            result->bits[i] =
                multiply_add(FORMAT_BF16, rows[0].bits[i], rows[1].bits[i], rows[2].bits[i]);
        }
    }
}

static uint16_t one(Format format)
{
    return format == FORMAT_F16 ? 0x3c00 : 0x3f80;
}

uint32_t half_add(Format format, uint32_t left, uint32_t right)
{
    return multiply_add(format, left & 0xffff, one(format), right & 0xffff);
}

SEMANTICS(half_arithmetic)
{
    const Format format = program_input_format(in);
    const int variant = in->opcode->variant;
    Halves rows[3];
    Halves result;
    read_halves(machine, in, 0, &rows[0]);
    read_halves(machine, in, 1, &rows[variant == FLOAT_ADD ? 2 : 1]);
    if (variant == FLOAT_FMA) {
        read_halves(machine, in, 2, &rows[2]);
    } else {
        EACH_HALF(i)
        {
            rows[variant == FLOAT_ADD ? 1 : 2].bits[i] =
                variant == FLOAT_ADD ? one(format) : HALF_SIGN;
        }
    }
    multiply_add_rows(format, rows, &result);
    flush_subnormals(in, &result);
    // FTZ also takes what only a subnormal's coarser rounding lifts to the least normal number.
    for (int i = 0; HAS(in, FTZ) && i < HALVES; i++) {
        const double exact =
            (double)format_widen(format, rows[0].bits[i]) * format_widen(format, rows[1].bits[i]) +
            format_widen(format, rows[2].bits[i]);
        result.bits[i] &=
            format == FORMAT_F16 && fabs(exact) < 0x1p-14 - 0x1p-26 ? HALF_SIGN : 0xffff;
    }
    for (int i = 0; (HAS(in, SAT) || HAS(in, RELU)) && i < HALVES; i++) {
        const uint16_t bits = result.bits[i];
        const bool is_zeroed = bits >= HALF_SIGN || (HAS(in, SAT) && bits == HALF_NAN);
        result.bits[i] = is_zeroed ? 0 : HAS(in, SAT) && bits > one(format) ? one(format) : bits;
    }
    semantics_write(machine, in, 0, result.pairs);
}

// HADD2.F32 is the usual way from FP16 to FP32: one of its terms is -0.
SEMANTICS(half_add_to_float)
{
    Halves a;
    Halves b;
    Row sums;
    read_halves(machine, in, 0, &a);
    read_halves(machine, in, 1, &b);
    EACH_LANE(lane) {
        const float sum =
            format_widen(FORMAT_F16, a.pairs[lane]) + format_widen(FORMAT_F16, b.pairs[lane]);
        sums[lane] = format_choose(sum != sum, FLOAT_NAN, format_bits(sum));
    }
    for (int lane = 0; HAS(in, SAT) && lane < LANES; lane++) {
        const float sum = format_float(sums[lane]);
        sums[lane] = format_bits(sum > 1 ? 1 : sum > 0 ? sum : 0);
    }
    semantics_write(machine, in, 0, sums);
}

// The lanes whose low halves, and whose high halves, pass the comparison and its condition.
static void compare(Machine *machine, const Instruction *in, uint32_t outcomes[2])
{
    const Format format = program_input_format(in);
    Halves a;
    Halves b;
    read_halves(machine, in, 0, &a);
    read_halves(machine, in, 1, &b);
    for (int side = 0; side < 2; side++) {
        uint32_t outcome = 0;
        EACH_LANE(lane) {
            outcome |=
                (uint32_t)semantics_compares(in, format_widen(format, a.bits[2 * lane + side]),
                                             format_widen(format, b.bits[2 * lane + side]))
                << lane;
        }
        outcomes[side] = semantics_join_condition(machine, in, outcome);
    }
}

SEMANTICS(half_compare)
{
    uint32_t outcomes[2];
    compare(machine, in, outcomes);
    semantics_write_predicate(machine, in->results[0], outcomes[0]);
    semantics_write_predicate(machine, in->results[1], outcomes[1]);
}

// True is all ones, or with BF the number 1.
SEMANTICS(half_set)
{
    const uint16_t truth = HAS(in, BF) ? one(program_input_format(in)) : 0xffff;
    uint32_t outcomes[2];
    Halves result;
    compare(machine, in, outcomes);
    EACH_HALF(i)
    {
        result.bits[i] = (outcomes[i % 2] >> i / 2 & 1) != 0 ? truth : 0;
    }
    semantics_write(machine, in, 0, result.pairs);
}

uint32_t half_extreme_of(Format format, bool wants_least, bool keeps_nan, uint32_t left,
                         uint32_t right)
{
    const uint32_t bits = semantics_extreme(wants_least, keeps_nan, format_widen(format, left),
                                            format_widen(format, right));
    return format_narrow(format, ROUND_NEAREST, format_float(bits));
}

// The least where the condition is true, and the greatest elsewhere, of two sources or three.
SEMANTICS(half_extreme)
{
    const uint32_t wants_least = semantics_condition(machine, in, 0);
    Halves best;
    Halves next;
    read_halves(machine, in, 0, &best);
    for (int source = 1; source < in->source_count; source++) {
        read_halves(machine, in, source, &next);
        EACH_HALF(i)
        {
            best.bits[i] =
                (uint16_t)half_extreme_of(program_input_format(in), wants_least >> i / 2 & 1,
                                          HAS(in, NAN), best.bits[i], next.bits[i]);
        }
    }
    // XORSIGN takes the signs from before the absolute values.
    for (int source = 0; HAS(in, XORSIGN) && source < 2; source++) {
        Instruction signed_source = *in;
        signed_source.sources[source].absolute = false;
        read_halves(machine, &signed_source, source, &next);
        EACH_HALF(i)
        {
            best.bits[i] ^= (best.bits[i] & HALF_NAN) == HALF_NAN ? 0 : next.bits[i] & HALF_SIGN;
        }
    }
    semantics_write(machine, in, 0, best.pairs);
}
