// Atomics and reductions in memory.
#include "sass/memory.h"

#include <float.h>
#include <math.h>

static float flushed(const Instruction *in, float value)
{
    return HAS(in, FTZ) && fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

static uint64_t add_doubles(uint64_t left, uint64_t right)
{
    union {
        uint64_t bits;
        double value;
    } sum = {left}, term = {right};
    sum.value += term.value;
    return sum.bits;
}

static uint32_t apply_to_half(const Instruction *in, uint32_t old, uint32_t value)
{
    const Format format = program_input_format(in);
    return HAS(in, ADD) ? half_add(format, old, value)
                        : half_extreme_of(format, HAS(in, MIN), false, old, value);
}

static uint64_t apply(const Instruction *in, uint64_t old, uint64_t value, uint64_t replacement)
{
    if (program_compares_and_swaps(in)) {
        return old == value ? replacement : old;
    }
    if (HAS(in, F16) || HAS(in, BF16)) {
        return apply_to_half(in, (uint32_t)old >> 16, (uint32_t)value >> 16) << 16 |
               apply_to_half(in, (uint32_t)old, (uint32_t)value);
    }
    if (HAS(in, F32)) {
        const float sum =
            flushed(in, format_float((uint32_t)old)) + flushed(in, format_float((uint32_t)value));
        return isnan(sum) ? FLOAT_NAN : format_bits(flushed(in, sum));
    }
    if (HAS(in, ADD)) {
        return HAS(in, F64) ? add_doubles(old, value) : old + value;
    }
    if (HAS(in, INC)) {
        return HAS(in, POPC) || old < value ? old + 1 : 0;
    }
    if (HAS(in, DEC)) {
        return old == 0 || old > value ? value : old - 1;
    }
    return HAS(in, EXCH) ? value : semantics_combine(in, old, value);
}

// Floats and pairs of halves come in vectors, of one to a register.
static void update_vector(const Machine *machine, const Instruction *in, uint32_t lane,
                          uint8_t *bytes, int size)
{
    for (ptrdiff_t i = 0; i < size / 4; i++) {
        uint32_t word = 0;
        memcpy(&word, bytes + 4 * i, sizeof word);
        word =
            (uint32_t)apply(in, word, machine->warp->registers[in->sources[1].index + i][lane], 0);
        memcpy(bytes + 4 * i, &word, sizeof word);
    }
}

// CAST gives whether it stored, and the others give the old value.
SEMANTICS(atomic_update)
{
    Transfer transfer;
    WideRow values;
    WideRow replacements;
    semantics_read_wide(machine, in, 1, values);
    semantics_read_wide(machine, in, 2, replacements);
    if (!memory_prepare(machine, in, ACCESS_ATOMIC, &transfer)) {
        return;
    }
    const int bytes = transfer.access.bytes;
    const uint64_t keep = bytes == 8 ? UINT64_MAX : UINT32_MAX;
    uint32_t stored = 0;
    EACH_LANE_OF(lane, machine->lanes) {
        uint64_t old[2] = {0};
        memcpy(old, transfer.hosts[lane], (size_t)bytes);
        if (bytes > 4 && (HAS(in, F32) || HAS(in, F16) || HAS(in, BF16))) {
            update_vector(machine, in, lane, transfer.hosts[lane], bytes);
        } else {
            const uint64_t new[2] = {apply(in, old[0], values[lane] & keep, replacements[lane])};
            memcpy(transfer.hosts[lane], new, (size_t)bytes);
        }
        stored |= (uint32_t)(old[0] == (values[lane] & keep)) << lane;
        old[0] = HAS(in, CAST) ? stored >> lane & 1 : old[0];
        memory_deliver(machine, in, lane, (const uint8_t *)old, bytes);
    }
    semantics_write_predicate(machine, in->results[0], HAS(in, CAST) ? stored : 0);
}

// Only global memory can add floats and halves. The predicate tells the other lanes to do it
// another way.
SEMANTICS(atomic_update_if_global)
{
    const uint32_t lanes = machine->lanes;
    const uint32_t global = memory_lanes_in(machine, &in->sources[0], SPACE_GLOBAL);
    machine->lanes &= global;
    atomic_update(machine, in);
    machine->lanes = lanes;
    semantics_write_predicate(machine, in->results[0], global);
}
