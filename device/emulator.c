#include "device/emulator.h"

#include "compile/nvcc.h"
#include "compile/places.h"
#include "core/files.h"
#include "core/process.h"
#include "core/text.h"
#include "planning/group_call.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_LISTING_BYTES = 256 * 1024 * 1024
};
static const char KERNELS[] = NVCC_KERNELS_LINK "/";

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

// The listing is kept beside its cubin, whose name says what it was made from.
static char *listing_path(const char *cubin)
{
    return text_format("%s.sass", cubin);
}

void emulator_forget(const Binary *binary)
{
    AUTO_FREE char *path = listing_path(binary->cubin);
    remove(path);
}

static Status disassemble(const char *cubin, char **listing, Error *error)
{
    AUTO_FREE char *path = listing_path(cubin);
    if (files_read(path, MAX_LISTING_BYTES, listing, NULL, error) == STATUS_OK) {
        return STATUS_OK;
    }
    AUTO(process_free) ProcessResult run = {0};
    const Process nvdisasm = {.arguments = (const char *[]){"nvdisasm", "-c", "-gi", cubin, NULL}};
    if (process_run(&nvdisasm, &run, error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "%s. %s", error->message, places_remedy());
    }
    if (run.exit_status != 0) {
        return FAIL(error, STATUS_MACHINE, "nvdisasm failed; it must be as new as nvcc: %s",
                    text_trim(run.errors));
    }
    *listing = run.output;
    run.output = NULL;
    return files_write(path, *listing, error);
}

char *emulator_own_file(const Kernel *kernel)
{
    return kernel->stage != KERNEL_NO_STAGE ? text_format("%s%s.cu", KERNELS, kernel->name)
                                            : text_format("%s", kernel->file->path);
}

// nvcc saw the files through links in a scratch folder.
static char *user_name(const Kernel *kernel, const char *seen)
{
    static const char SOURCE[] = NVCC_SOURCE_LINK "/";
    const char *relative = text_starts_with(seen, NVCC_FOLDER_PREFIX)
                               ? strchr(seen + strlen(NVCC_FOLDER_PREFIX), '/')
                               : NULL;
    if (relative == NULL) {
        return text_format("%s", seen);
    }
    relative += text_starts_with(relative, "/./") ? 3 : 1;
    char *own = emulator_own_file(kernel);
    if (text_starts_with(relative, SOURCE)) {
        *basename(own) = '\0';
        text_append(&own, "%s", relative + strlen(SOURCE));
    } else if (text_starts_with(relative, KERNELS)) {
        *own = '\0';
        text_append(&own, "%s", relative);
    }
    return own;
}

char *emulator_source_path(const Kernel *kernel, const char *file)
{
    return text_starts_with(file, KERNELS) && !text_equal(file, kernel->file->path)
               ? places_own(file)
               : text_format("%s", file);
}

static Status open_emulator(const Kernel *kernel, const Binary *binary, int sm, Emulator *emulator,
                            Error *error)
{
    *emulator = (Emulator){.sm = sm};
    AUTO_FREE char *listing = NULL;
    TRY(cubin_read(binary->cubin, binary->function, RANGE_START(RANGE_VARIABLES), &emulator->cubin,
                   error));
    TRY(disassemble(binary->cubin, &listing, error));
    Program *program = &emulator->program;
    if (program_parse(listing, binary->function, program, error) != STATUS_OK) {
        error_prefix(error, "cannot read the machine code");
        return STATUS_REFUSED;
    }
    for (size_t i = 0; i < program->file_count; i++) {
        AUTO_FREE char *seen = program->files[i];
        program->files[i] = user_name(kernel, seen);
    }
    return STATUS_OK;
}

void emulator_close(Emulator *emulator)
{
    program_free(&emulator->program);
    cubin_free(&emulator->cubin);
}

struct Opened {
    char *cubin;
    const Kernel *kernel;
    Emulator emulator;
    struct Opened *next;
};

Status emulator_find(Emulators *emulators, const Kernel *kernel, const Binary *binary, int sm,
                     const Emulator **emulator, Error *error)
{
    struct Opened *found = *emulators;
    while (found != NULL && (found->kernel != kernel || !text_equal(found->cubin, binary->cubin))) {
        found = found->next;
    }
    if (found == NULL) {
        Emulator opened;
        const Status status = open_emulator(kernel, binary, sm, &opened, error);
        if (status != STATUS_OK) {
            emulator_close(&opened);
            return status;
        }
        found = memory_zeroed(1, sizeof *found);
        *found = (struct Opened){text_format("%s", binary->cubin), kernel, opened, *emulators};
        *emulators = found;
    }
    *emulator = &found->emulator;
    return STATUS_OK;
}

void emulator_close_all(Emulators *emulators)
{
    while (*emulators != NULL) {
        AUTO_FREE struct Opened *first = *emulators;
        *emulators = first->next;
        emulator_close(&first->emulator);
        free(first->cubin);
    }
}

bool emulator_blocks_interact(const Emulator *emulator)
{
    bool found = emulator->cubin.variables.size > 0;
    for (size_t i = 0; i < emulator->program.count; i++) {
        const Opcode *opcode = emulator->program.instructions[i].opcode;
        found |= opcode != NULL && opcode->role == ROLE_GLOBAL_ATOMIC;
    }
    return found;
}

static void put(Grid *grid, size_t offset, const void *value, size_t size)
{
    if (offset < grid->parameters.size && size <= grid->parameters.size - offset) {
        memcpy(grid->parameters.data + offset, value, size);
        memset(grid->is_known + offset / 4, true, size / 4);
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
    put(grid, bank->stack_top, &(uint32_t){MACHINE_LOCAL_BYTES}, 4);
    put(grid, bank->descriptor, &(uint64_t){0}, 8);
}

void emulator_open_bare_grid(const Emulator *emulator, const Launch *launch, const void *arguments,
                             size_t size, Grid *grid)
{
    const Cubin *cubin = &emulator->cubin;
    *grid = (Grid){
        .program = &emulator->program, .cubin = cubin, .sm = emulator->sm, .launch = *launch};
    grid->parameters = (Bytes){memory_zeroed(cubin->banks[0].size, 1), cubin->banks[0].size};
    grid->is_known = memory_zeroed(cubin->banks[0].size / 4 + 1, sizeof(bool));
    put_driver_constants(grid);
    put(grid, grid->parameters.size - size, arguments, size);
    grid->block_budget = UINT64_MAX;
    grid->buffers[RANGE_VARIABLES] =
        (Buffer){memory_zeroed(cubin->variables.size, 1), cubin->variables.size, 0, 0};
    if (cubin->variables.size > 0) {
        memcpy(grid->buffers[RANGE_VARIABLES].data, cubin->variables.data, cubin->variables.size);
    }
}

// The product finds its tables complete, and after them the arrays of pointers. An upload gets the
// first parcel.
static void open_group_grid(const Emulator *emulator, const Gemm *gemm, const Plan *plan, int step,
                            Addresses addresses, Grid *grid)
{
    const size_t table_bytes = (size_t)plan->workspace_bytes;
    const size_t pointer_bytes = group_call_pointer_bytes(gemm);
    uint8_t *tables = memory_zeroed(1, table_bytes + pointer_bytes);
    AUTO_FREE uint64_t *pointers = group_call_pointers(gemm, addresses);
    group_call_write_tables(gemm, plan, RANGE_START(RANGE_TABLES) + table_bytes, tables);
    memcpy(tables + table_bytes, pointers, pointer_bytes);
    const Launch *launch = &plan->steps[step].launch;
    if (step == GROUP_STEP_UPLOAD) {
        AUTO_FREE TableChunk *chunk = memory_zeroed(1, sizeof *chunk);
        group_planner_pack(plan, tables, addresses.workspace, 0, chunk);
        emulator_open_bare_grid(
            emulator, launch, chunk,
            offsetof(TableChunk, words) + (size_t)plan->group.chunk_words * sizeof(uint64_t), grid);
    } else {
        const GroupWork work = group_planner_bind(plan, RANGE_START(RANGE_TABLES));
        emulator_open_bare_grid(emulator, launch, &work, sizeof work, grid);
    }
    grid->buffers[RANGE_TABLES] = (Buffer){tables, table_bytes + pointer_bytes, 0, 0};
}

void emulator_open_grid(const Emulator *emulator, const Gemm *gemm, const Plan *plan, int step,
                        int64_t instruction_limit, Grid *grid)
{
    const Launch *launch = &plan->steps[step].launch;
    const uint64_t offset = (uint64_t)gemm->layout.offset * sizeof(float);
    const Addresses addresses = {RANGE_START(RANGE_A) + offset, RANGE_START(RANGE_B) + offset,
                                 RANGE_START(RANGE_C) + offset, RANGE_START(RANGE_WORKSPACE)};
    const Work work = plan_bind(plan, addresses);
    const PlainArguments plain = plan_plain_arguments(gemm, addresses);
    if (plan->takes_group) {
        open_group_grid(emulator, gemm, plan, step, addresses, grid);
    } else {
        emulator_open_bare_grid(emulator, launch, plan->takes_work ? (const void *)&work : &plain,
                                plan->takes_work ? sizeof work : sizeof plain, grid);
    }
    for (MatrixName matrix = MATRIX_A; matrix <= MATRIX_C; matrix++) {
        grid->buffers[RANGE_A + matrix] =
            (Buffer){NULL, (uint64_t)gemm_span(gemm, matrix) * sizeof(float), offset, 0};
    }
    grid->buffers[RANGE_WORKSPACE].size = (uint64_t)plan->workspace_bytes;

    // 64 instructions of a lane for each multiply-add of the block's share, and room for a large
    // tile on a small problem. Blocks that take their work from a counter may leave it all to one.
    const double sharers = emulator->cubin.variables.size > 0 ? 1 : (double)launch_blocks(launch);
    const GroupPlan *group = &plan->group;
    const double depth =
        fmax((double)gemm->k,
             (group->load.block_steps + group->work.visits_per_block) * group->tile_depth);
    const double budget = 2e7 + gemm_flops(gemm) / sharers + 4096.0 * depth;
    grid->block_budget = instruction_limit > 0 ? (uint64_t)instruction_limit
                         : budget < 1e18       ? (uint64_t)budget
                                               : UINT64_MAX;
}

void emulator_close_grid(Grid *grid)
{
    free(grid->parameters.data);
    free(grid->is_known);
    free(grid->buffers[RANGE_TABLES].data);
    free(grid->buffers[RANGE_VARIABLES].data);
}
