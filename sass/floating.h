// How floating-point instructions and conversions read, round and write.
#pragma once

#include "sass/semantics.h"

typedef union {
    Row bits;
    float values[LANES];
} Floats;

typedef union {
    WideRow bits;
    double values[LANES];
} Doubles;

void float_read(Machine *machine, const Instruction *in, int source, Floats *row);
void float_read_as_doubles(Machine *machine, const Instruction *in, int source, Format format,
                           Doubles *row);
void float_write(Machine *machine, const Instruction *in, Floats *row);

// Gives the host the instruction's rounding, for the arithmetic on `rows`, or takes it back.
void float_set_rounding(const Instruction *in, bool begin, void *rows);

static inline Rounding float_rounding(const Instruction *in)
{
    return HAS(in, RM) || HAS(in, FLOOR)   ? ROUND_DOWN
           : HAS(in, RP) || HAS(in, CEIL)  ? ROUND_UP
           : HAS(in, RZ) || HAS(in, TRUNC) ? ROUND_TO_ZERO
                                           : ROUND_NEAREST;
}
