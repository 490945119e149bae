// What the instructions that reach memory have in common.
#pragma once

#include "sass/semantics.h"

// An access, and where in the host's memory each lane's bytes are.
typedef struct {
    Access access;
    Machine *owner; // of the shared memory
    int mbarrier;   // the owner's, at which a copy into that completes
    uint8_t *hosts[LANES];
    uint8_t unread[LANES]; // bytes at the end of a lane's part that cp.async fills with zeros
    _Alignas(16) uint8_t dropped[16];
} Transfer;

// Finds the bytes at the first source's address, in the space that is the opcode's variant. False
// if the machine has failed.
bool memory_prepare(Machine *machine, const Instruction *in, AccessKind kind, Transfer *transfer);

// The same for an access that the caller has filled in. It also shows the access to the observers.
bool memory_locate(Machine *machine, const Instruction *in, Transfer *transfer);

void memory_addresses(const Machine *machine, const Operand *operand, bool is_wide,
                      uint64_t *addresses);

// The block of the cluster that an address in shared memory is in. If there is none it is the
// machine itself, for which the address is out of bounds.
Machine *memory_owner(Machine *machine, uint32_t address);

// As address_space_find, with the kernel's parameters too.
const Allocation *memory_find(const Machine *machine, uint64_t address);

uint8_t *memory_local_of(Machine *machine, uint32_t lane);

// Puts a lane's bytes into the destination and the registers after it.
void memory_deliver(Machine *machine, const Instruction *in, uint32_t lane, const uint8_t *from,
                    int bytes);

// The lanes in which a generic address points into the space.
uint32_t memory_lanes_in(const Machine *machine, const Operand *address, Space space);
