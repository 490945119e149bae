#include "sass/semantics.h"

#include <inttypes.h>
#include <math.h>

void semantics_read_constant(Machine *machine, const Instruction *in, const Operand *operand,
                             int lane, void *to, size_t size)
{
    const Grid *grid = machine->grid;
    const Bytes *bank =
        operand->bank == 0 ? &grid->parameters : &grid->kernel->banks[operand->bank];
    const uint32_t offset = machine->warp->registers[operand->index][lane] +
                            machine->warp->registers[operand->uniform][lane] +
                            (uint32_t)operand->value;
    memset(to, 0, size);
    if (offset + size > bank->size) {
        machine_fail(machine, in, STATUS_WRONG,
                     "it reads constant memory at byte %" PRId32 " of %zu, which is out of bounds",
                     (int32_t)offset, bank->size);
    } else if (operand->bank == 0 && !grid->is_known[offset / 4]) {
        machine_fail(machine, in, STATUS_REFUSED,
                     "the CPU executor does not know the driver's constant in `%s`", in->text);
    } else {
        memcpy(to, bank->data + offset, size);
    }
}

static int first_lane(const Machine *machine)
{
    return __builtin_ctz(machine->lanes);
}

void semantics_read_raw(Machine *machine, const Instruction *in, int source, Row row)
{
    const Operand *operand = &in->sources[source];
    if (operand->kind == OPERAND_REGISTER) {
        memcpy(row, machine->warp->registers[operand->index], sizeof(Row));
        return;
    }
    uint32_t value = (uint32_t)operand->value;
    if (operand->kind == OPERAND_CONSTANT) {
        semantics_read_constant(machine, in, operand, first_lane(machine), &value, sizeof value);
    }
    EACH_LANE(lane) {
        row[lane] = value;
    }
}

void semantics_read(Machine *machine, const Instruction *in, int source, Row row)
{
    const Operand *operand = &in->sources[source];
    semantics_read_raw(machine, in, source, row);
    if (operand->negate || operand->invert) {
        EACH_LANE(lane) {
            row[lane] = ~row[lane] + operand->negate;
        }
    }
}

void semantics_read_wide(Machine *machine, const Instruction *in, int source, WideRow row)
{
    const Operand *operand = &in->sources[source];
    if (operand->kind == OPERAND_REGISTER) {
        const uint32_t *low = machine->warp->registers[operand->index];
        const uint32_t *high = machine->warp->registers[operand->index + 1];
        EACH_LANE(lane) {
            row[lane] = (uint64_t)high[lane] << 32 | low[lane];
        }
    } else {
        uint64_t value = (uint64_t)operand->value;
        if (operand->kind == OPERAND_CONSTANT) {
            semantics_read_constant(machine, in, operand, first_lane(machine), &value,
                                    sizeof value);
        }
        EACH_LANE(lane) {
            row[lane] = value;
        }
    }
    if (operand->negate || operand->invert) {
        EACH_LANE(lane) {
            row[lane] = ~row[lane] + operand->negate;
        }
    }
}

void semantics_write_wide(Machine *machine, const Instruction *in, const WideRow row)
{
    Row low;
    Row high;
    EACH_LANE(lane) {
        low[lane] = (uint32_t)row[lane];
        high[lane] = (uint32_t)(row[lane] >> 32);
    }
    semantics_write(machine, in, 0, low);
    semantics_write(machine, in, 1, high);
}

uint32_t semantics_join_condition(const Machine *machine, const Instruction *in, uint32_t outcome)
{
    const uint32_t other = semantics_condition(machine, in, 0);
    return HAS(in, OR) ? outcome | other : HAS(in, XOR) ? outcome ^ other : outcome & other;
}

bool semantics_compares(const Instruction *in, double left, double right)
{
    const Modifier found = isunordered(left, right) ? MODIFIER_NAN
                           : left < right           ? MODIFIER_LT
                           : left > right           ? MODIFIER_GT
                                                    : MODIFIER_EQ;
    return (in->modifiers >> found & 1) != 0;
}

bool semantics_is_extreme(bool wants_least, double left, double right)
{
    const bool is_less = left < right || (left == right && signbit(left));
    return !isnan(left) && (isnan(right) || is_less == wants_least);
}

uint32_t semantics_extreme(bool wants_least, bool keeps_nan, float left, float right)
{
    if (keeps_nan ? isunordered(left, right) : isnan(left) && isnan(right)) {
        return FLOAT_NAN;
    }
    return format_bits(semantics_is_extreme(wants_least, left, right) ? left : right);
}

void semantics_write_comparison(Machine *machine, const Instruction *in, uint32_t outcome)
{
    const uint32_t opposite = semantics_join_condition(machine, in, ~outcome);
    semantics_write_predicate(machine, in->results[0],
                              semantics_join_condition(machine, in, outcome));
    semantics_write_predicate(machine, in->results[1], opposite);
}

uint64_t semantics_combine(const Instruction *in, uint64_t left, uint64_t right)
{
    if (HAS(in, MIN) || HAS(in, MAX)) {
        const bool less = HAS(in, S32)   ? (int32_t)left < (int32_t)right
                          : HAS(in, S64) ? (int64_t)left < (int64_t)right
                                         : left < right;
        return less == HAS(in, MIN) ? left : right;
    }
    return HAS(in, OR) ? left | right : HAS(in, XOR) ? left ^ right : left & right;
}
