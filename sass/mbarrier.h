// Hopper's barriers in shared memory. A phase ends when it has had all its arrivals, and all the
// bytes that it was told to expect.
#pragma once

#include "sass/machine.h"

// The number of the owner's mbarrier at that address, or -1 if the machine has failed.
int mbarrier_find(Machine *machine, const Instruction *in, Machine *owner, uint32_t address);

// Counts off the bytes of a copy that the present warp has made.
void mbarrier_complete_bytes(Machine *machine, Machine *owner, int number, int64_t bytes);

// "the mbarrier at byte 64 of shared memory, made at k.cu:9, which still lacks 2 of 8 arrivals"
char *mbarrier_describe(const Machine *owner, int number);
