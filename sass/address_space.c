#include "sass/address_space.h"

#include "core/memory.h"

static uint64_t append(AddressSpace *space, Allocation allocation)
{
    if (space->count == ADDRESS_SPACE_MOST_ALLOCATIONS) {
        return 0;
    }
    space->allocations = memory_grow(space->allocations, space->count, sizeof allocation);
    space->allocations[space->count++] = allocation;
    return allocation.address;
}

uint64_t address_space_add(AddressSpace *space, Allocation allocation, uint64_t offset)
{
    allocation.address = RANGE_START(space->count + 1) + offset;
    return append(space, allocation);
}

uint64_t address_space_add_host(AddressSpace *space, Allocation allocation)
{
    allocation.address = (uint64_t)allocation.data;
    return append(space, allocation);
}

Allocation *address_space_find(const AddressSpace *space, uint64_t address)
{
    const uint64_t range = address >> ADDRESS_RANGE_BITS;
    if (range != RANGE_HOST) {
        return range <= space->count ? &space->allocations[range - 1] : NULL;
    }
    for (size_t i = 0; i < space->count; i++) {
        if (address - space->allocations[i].address < space->allocations[i].size) {
            return &space->allocations[i];
        }
    }
    return NULL;
}

void address_space_free(AddressSpace *space)
{
    free(space->allocations);
    *space = (AddressSpace){0};
}
