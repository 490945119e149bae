// Conversions between integers and the floating-point formats, and among those.
#include "sass/floating.h"

#include <math.h>

// Of the floating-point side, where there is only one.
static Format named_format(const Instruction *in)
{
    return HAS(in, F64)                    ? FORMAT_F64
           : HAS(in, F16) || HAS(in, BF16) ? program_input_format(in)
                                           : FORMAT_F32;
}

static int integer_width(const Instruction *in)
{
    return HAS(in, U64) || HAS(in, S64)   ? 64
           : HAS(in, U16) || HAS(in, S16) ? 16
           : HAS(in, U8) || HAS(in, S8)   ? 8
                                          : 32;
}

static bool integer_is_signed(const Instruction *in)
{
    return !HAS(in, U64) && !HAS(in, U32) && !HAS(in, U16) && !HAS(in, U8);
}

static uint32_t round_to_half(const Instruction *in, Format format, long double exact)
{
    const float nearest = (float)exact;
    // Only a double's NaN keeps its sign and the top of its payload.
    if (isnan(nearest) && in->opcode->variant % FORMAT_COUNT == FORMAT_F64) {
        const uint32_t bits = format_bits(nearest);
        return format == FORMAT_BF16 ? bits >> 16
                                     : (bits >> 16 & HALF_SIGN) | (bits >> 13 & HALF_NAN);
    }
    const uint32_t cut = format_bits(nearest) - (fabsf(nearest) > fabsl(exact));
    return format_narrow(format, float_rounding(in), format_float(cut | (nearest != exact)));
}

// A long double holds any 64-bit integer exactly, so there is only one rounding.
static void write_rounded(Machine *machine, const Instruction *in, Format format,
                          const long double exact[LANES])
{
    struct {
        Floats floats;
        Doubles doubles;
    } rows;
    if (format < FORMAT_F32) {
        EACH_LANE(lane) {
            rows.floats.bits[lane] = round_to_half(in, format, exact[lane]);
        }
        semantics_write(machine, in, 0, rows.floats.bits);
        return;
    }
    float_set_rounding(in, true, (void *)exact);
    EACH_LANE(lane) {
        rows.floats.values[lane] = (float)exact[lane];
        rows.doubles.values[lane] = (double)exact[lane];
    }
    float_set_rounding(in, false, &rows);
    if (format == FORMAT_F64) {
        semantics_write_wide(machine, in, rows.doubles.bits);
    } else {
        float_write(machine, in, &rows.floats);
    }
}

SEMANTICS(convert_from_integer)
{
    WideRow wide = {0};
    Row narrow = {0};
    const int unused_bits = 64 - integer_width(in);
    if (unused_bits == 0) {
        semantics_read_wide(machine, in, 0, wide);
    } else {
        semantics_read(machine, in, 0, narrow);
    }
    long double exact[LANES];
    EACH_LANE(lane) {
        const uint64_t top = (wide[lane] | narrow[lane] >> 8 * in->sources[0].byte) << unused_bits;
        exact[lane] = integer_is_signed(in) ? (long double)((int64_t)top >> unused_bits)
                                            : (long double)(top >> unused_bits);
    }
    write_rounded(machine, in, named_format(in), exact);
}

static void read_whole_numbers(Machine *machine, const Instruction *in, Doubles *row)
{
    static double (*const ROUND[])(double) = {
        [ROUND_NEAREST] = rint, [ROUND_DOWN] = floor, [ROUND_UP] = ceil, [ROUND_TO_ZERO] = trunc};
    float_read_as_doubles(machine, in, 0, named_format(in), row);
    EACH_LANE(lane) {
        row->values[lane] = ROUND[float_rounding(in)](row->values[lane]);
    }
}

// A NaN gives 0, or only the top bit if either side is 64 bits wide.
SEMANTICS(convert_to_integer)
{
    Doubles row;
    read_whole_numbers(machine, in, &row);
    const int width = integer_width(in);
    const bool is_signed = integer_is_signed(in);
    const long double limit = ldexpl(1, width - is_signed);
    const uint64_t from_nan = (uint64_t)(width == 64 || HAS(in, F64)) << (width - 1);
    Row narrow;
    EACH_LANE(lane) {
        const long double value = fminl(fmaxl(row.values[lane], is_signed ? -limit : 0), limit - 1);
        row.bits[lane] = isnan(row.values[lane]) ? from_nan
                         : is_signed             ? (uint64_t)(int64_t)value
                                                 : (uint64_t)value;
        narrow[lane] = (uint32_t)row.bits[lane];
    }
    if (width == 64) {
        semantics_write_wide(machine, in, row.bits);
    } else {
        semantics_write(machine, in, 0, narrow);
    }
}

static void write_doubles_as(Machine *machine, const Instruction *in, Format format,
                             const Doubles *row)
{
    long double exact[LANES];
    EACH_LANE(lane) {
        exact[lane] = row->values[lane];
    }
    write_rounded(machine, in, format, exact);
}

// The variant is a CONVERSION.
SEMANTICS(convert_format)
{
    Doubles row;
    float_read_as_doubles(machine, in, 0, (Format)(in->opcode->variant % FORMAT_COUNT), &row);
    write_doubles_as(machine, in, (Format)(in->opcode->variant / FORMAT_COUNT), &row);
}

SEMANTICS(convert_to_whole)
{
    Doubles row;
    read_whole_numbers(machine, in, &row);
    write_doubles_as(machine, in, named_format(in), &row);
}

VECTORIZED static void narrow_row(Format format, Rounding rounding, Floats *row)
{
    if (format == FORMAT_F16) {
        EACH_LANE(lane) {
            row->bits[lane] = format_narrow(FORMAT_F16, rounding, row->values[lane]);
        }
    } else {
        EACH_LANE(lane) {
            row->bits[lane] = format_narrow(format, rounding, row->values[lane]);
        }
    }
}

// F2FP: two floats to a pair of halves with the first one on top, or one float to TF32.
SEMANTICS(convert_and_pack)
{
    const Format format = program_input_format(in);
    const int width = format == FORMAT_TF32 ? 19 : 16;
    const uint32_t sign = 1U << (width - 1);
    const uint32_t infinity = format_narrow(format, ROUND_NEAREST, INFINITY);
    Row packed = {0};
    for (int source = 0; source < in->source_count; source++) {
        Floats row;
        float_read(machine, in, source, &row);
        narrow_row(format, float_rounding(in), &row);
        EACH_LANE(lane) {
            uint32_t bits = row.bits[lane];
            bits -= HAS(in, SATFINITE) && (bits & ~sign) == infinity;
            bits = HAS(in, RELU) && bits >= sign ? 0 : bits;
            packed[lane] |= bits << (32 - width) >> 16 * source;
        }
    }
    semantics_write(machine, in, 0, packed);
}
