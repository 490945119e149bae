#include "sass/grid.h"

#include "core/memory.h"

#include <string.h>

// Where the driver puts what a kernel may ask of it, in constant bank 0.
typedef struct {
    int oldest_sm;
    size_t block_extents, grid_extents, shared_window, local_window, stack_top, descriptor;
} Bank;

#define NOWHERE SIZE_MAX // a special register has it

static const Bank BANKS[] = {
    {100, 0x360, 0x370, NOWHERE, 0x2f8, 0x37c, 0x358},
    {90, 0x0, 0xc, NOWHERE, 0x20, 0x28, 0x208},
    {0, 0x0, 0xc, 0x18, 0x20, 0x28, 0x118},
};

static void put(Grid *grid, size_t offset, const void *value, size_t size)
{
    if (offset < grid->parameters.size && size <= grid->parameters.size - offset) {
        memcpy(grid->parameters.data + offset, value, size);
        memset(grid->is_known + offset / 4, true, (offset % 4 + size + 3) / 4);
    }
}

static void put_driver_constants(Grid *grid)
{
    const Bank *bank = BANKS;
    while (bank->oldest_sm > grid->sm) {
        bank++;
    }
    for (size_t axis = 0; axis < 3; axis++) {
        put(grid, bank->block_extents + 4 * axis, &(uint32_t){(uint32_t)grid->launch.block[axis]},
            4);
        put(grid, bank->grid_extents + 4 * axis, &(uint32_t){(uint32_t)grid->launch.grid[axis]}, 4);
    }
    put(grid, bank->shared_window, &(uint64_t){RANGE_START(RANGE_SHARED)}, 8);
    put(grid, bank->local_window, &(uint64_t){RANGE_START(RANGE_LOCAL)}, 8);
    put(grid, bank->stack_top, &(uint32_t){GRID_LOCAL_BYTES}, 4);
    put(grid, bank->descriptor, &(uint64_t){0}, 8);
}

void grid_bind(Grid *grid, void *const arguments[])
{
    const CubinKernel *kernel = grid->kernel;
    const size_t size = kernel->banks[0].size;
    grid->parameters = (Bytes){memory_zeroed(size, 1), size};
    grid->is_known = memory_zeroed(size / 4 + 1, sizeof(bool));
    put_driver_constants(grid);
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        put(grid, kernel->parameters[i].offset, arguments[i], kernel->parameters[i].size);
    }
}

void grid_free(Grid *grid)
{
    free(grid->parameters.data);
    free(grid->is_known);
}
