// Reading what nothing wrote is harmless until the value is used, and compilers do it. So such
// shared memory and registers hold a NaN that says where it is from. Arithmetic hands that on, and
// so do minimum and maximum, to the store that it spoils.
#pragma once

#include "sass/memory.h"

#define UNWRITTEN_MARK 0x7fe00000U
#define UNWRITTEN_REGISTER 0x00100000U // under it is the register, and otherwise the load

typedef struct {
    int register_count; // that the program names
    const Instruction *spoiled_store;
    uint32_t mark;
} Unwritten;

void unwritten_open(Unwritten *unwritten, const Program *program);
void unwritten_start(Unwritten *unwritten, Cluster *cluster);
void unwritten_mark(uint8_t *shared, uint32_t address, int bytes, ptrdiff_t instruction);
void unwritten_look_at_store(Unwritten *unwritten, const Machine *machine,
                             const Instruction *instruction, const Transfer *transfer);
void unwritten_report(const Unwritten *unwritten, Machine *machine);

// With either sign, and not the NaN that arithmetic makes.
static inline bool unwritten_is_mark(uint32_t value)
{
    return (value & UNWRITTEN_MARK) == UNWRITTEN_MARK &&
           ((value & UNWRITTEN_REGISTER) == 0 ||
            (value & (UNWRITTEN_REGISTER - 1)) < REGISTER_UNIFORM);
}
