#include "sass/hazards.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

// Reading what nothing wrote is harmless until the value is used, and compilers do it. Such a read
// gives a NaN that names its instruction, and arithmetic hands that on to the store that it spoils.
#define UNWRITTEN_MARK 0x7fe00000U
#define UNWRITTEN_INDEX_MASK 0x001fffffU

// A float atomicAdd on shared memory is a plain load, with a compare-and-swap this close after it.
enum {
    SWAP_DISTANCE = 8
};

typedef struct {
    uint64_t clock; // 0 if there has been none
    uint32_t instruction;
    uint16_t thread;
    uint8_t kind; // AccessKind
} Touch;

typedef struct {
    Touch write;
    Touch reads[2]; // the latest, and the latest of another warp
    uint64_t group; // of the cp.async that wrote it
} Cell;

typedef struct {
    uint64_t committed;
    uint64_t *awaited_at; // the clock, for each group that has been waited for
    uint64_t awaited;
} Groups;

struct Hazards {
    Cell *cells;
    size_t cell_count;
    int cell_bytes;     // of the program's narrowest access
    bool *is_swap_load; // for each instruction
    uint64_t barrier_at;
    Groups groups[LANES];
    const Instruction *spoiled_store;
    uint32_t unwritten_read;
};

Hazards *hazards_new(const Machine *machine)
{
    const Program *program = machine->grid->program;
    Hazards *hazards = memory_zeroed(1, sizeof *hazards);
    hazards->cell_bytes = 4;
    hazards->is_swap_load = memory_zeroed(program->count, sizeof(bool));
    for (size_t i = 0; i < program->count; i++) {
        const Instruction *instruction = &program->instructions[i];
        if (instruction->opcode == NULL || instruction->opcode->pipe != PIPE_MEMORY) {
            continue;
        }
        if (program_access_bytes(instruction) < hazards->cell_bytes) {
            hazards->cell_bytes = program_access_bytes(instruction);
        }
        for (size_t back = 1;
             program_compares_and_swaps(instruction) && back <= SWAP_DISTANCE && back <= i;
             back++) {
            hazards->is_swap_load[i - back] |=
                instruction[-(ptrdiff_t)back].sources[0].index == instruction->sources[0].index;
        }
    }
    hazards->cell_count = machine->shared_end / (size_t)hazards->cell_bytes;
    hazards->cells = memory_zeroed(hazards->cell_count, sizeof(Cell));
    return hazards;
}

void hazards_free(Hazards **hazards)
{
    if (*hazards != NULL) {
        EACH_LANE(warp) {
            free((*hazards)->groups[warp].awaited_at);
        }
        free((*hazards)->cells);
        free((*hazards)->is_swap_load);
        free(*hazards);
        *hazards = NULL;
    }
}

void hazards_start_block(Machine *machine)
{
    Hazards *hazards = machine->hazards;
    memset(hazards->cells, 0, hazards->cell_count * sizeof(Cell));
    hazards->barrier_at = 0;
    hazards->spoiled_store = NULL;
    EACH_LANE(warp) {
        hazards->groups[warp].committed = hazards->groups[warp].awaited = 0;
    }
}

// Only now, since a write that comes too late is better reported as the race that it is.
void hazards_end_block(Machine *machine)
{
    const Hazards *hazards = machine->hazards;
    const Program *program = machine->grid->program;
    if (hazards->spoiled_store != NULL) {
        AUTO_FREE char *store = program_describe_place(program, hazards->spoiled_store);
        machine_fail(
            machine, &program->instructions[hazards->unwritten_read], STATUS_WRONG,
            "it reads shared memory that nothing wrote, and the value reaches the store at %s",
            store);
    }
}

void hazards_barrier(Machine *machine)
{
    machine->hazards->barrier_at = machine->clock;
}

void hazards_commit(Machine *machine)
{
    machine->hazards->groups[machine_warp_index(machine)].committed++;
}

void hazards_wait(Machine *machine, uint64_t pending_groups)
{
    Groups *groups = &machine->hazards->groups[machine_warp_index(machine)];
    while (groups->committed - groups->awaited > pending_groups) {
        groups->awaited_at =
            memory_grow(groups->awaited_at, groups->awaited, sizeof *groups->awaited_at);
        groups->awaited_at[groups->awaited++] = machine->clock;
    }
}

static bool is_ordered(const Machine *machine, const Touch *earlier)
{
    if (earlier->clock <= machine->hazards->barrier_at) {
        return true;
    }
    return earlier->thread / LANES == machine_warp_index(machine) &&
           ((machine->warp->splits[0].lanes >> earlier->thread % LANES & 1) != 0 ||
            earlier->clock <= machine->warp->regrouped_at);
}

static void fail_race(Machine *machine, const Touch *now, const Touch *earlier, uint32_t address,
                      const char *remedy)
{
    static const char *const VERBS[] = {[ACCESS_LOAD] = "reads",
                                        [ACCESS_STORE] = "writes",
                                        [ACCESS_ATOMIC] = "updates",
                                        [ACCESS_ASYNC] = "copies to"};
    const Program *program = machine->grid->program;
    AUTO_FREE char *thread = machine_describe_thread(machine, now->thread);
    AUTO_FREE char *other = machine_describe_thread(machine, earlier->thread);
    AUTO_FREE char *place =
        program_describe_place(program, &program->instructions[earlier->instruction]);
    machine_fail(machine, &program->instructions[now->instruction], STATUS_WRONG,
                 "race in shared memory: %s %s byte %u, which %.*s %s at %s, %s", thread,
                 VERBS[now->kind], address - machine->shared_start,
                 (int)(strstr(other, " of") - other), other, VERBS[earlier->kind], place, remedy);
}

// The bytes that a lane of a store is about to put at an offset into its access.
static bool stores_same_value(const Machine *machine, const Touch *now, const Touch *earlier,
                              uint32_t address, uint32_t offset)
{
    const Instruction *instruction = &machine->grid->program->instructions[now->instruction];
    if (now->kind != ACCESS_STORE || earlier->kind != ACCESS_STORE) {
        return false;
    }
    const uint32_t *values = machine->warp->registers[instruction->sources[1].index + offset / 4];
    const void *present = earlier->clock == now->clock
                              ? (const void *)&values[earlier->thread % LANES]
                              : machine->shared + address - offset % 4;
    const int bytes = program_access_bytes(instruction);
    return memcmp(present, &values[now->thread % LANES], (size_t)(bytes < 4 ? bytes : 4)) == 0;
}

static void check_against_write(Machine *machine, Cell *cell, const Touch *now, uint32_t address,
                                uint32_t offset)
{
    Touch write = cell->write;
    if (write.kind == ACCESS_ASYNC && write.clock != now->clock) {
        // A copy counts as made when its thread has waited for it.
        const Groups *groups = &machine->hazards->groups[write.thread / LANES];
        if (cell->group >= groups->awaited) {
            fail_race(machine, now, &write, address, "with no wait for that copy");
            return;
        }
        write.clock = groups->awaited_at[cell->group];
    }
    const bool in_one_store = write.clock == now->clock && now->kind == ACCESS_STORE;
    if ((in_one_store || !is_ordered(machine, &write)) &&
        !(write.kind == ACCESS_ATOMIC && now->kind == ACCESS_ATOMIC) &&
        !stores_same_value(machine, now, &write, address, offset)) {
        fail_race(machine, now, &write, address, "with no barrier between them");
    }
}

static void touch_cell(Machine *machine, const Touch *now, bool writes, uint32_t address,
                       uint32_t offset)
{
    Hazards *hazards = machine->hazards;
    Cell *cell = &hazards->cells[address >> __builtin_ctz((unsigned)hazards->cell_bytes)];
    if (cell->write.clock > hazards->barrier_at || cell->write.kind == ACCESS_ASYNC) {
        check_against_write(machine, cell, now, address, offset);
    } else if (cell->write.clock == 0 && now->kind != ACCESS_STORE && now->kind != ACCESS_ASYNC) {
        const uint32_t mark = UNWRITTEN_MARK | now->instruction;
        memcpy(machine->shared + address, (const uint8_t *)&mark + address % 4,
               (size_t)hazards->cell_bytes);
    }
    if (!writes) {
        if (cell->reads[0].thread / LANES != now->thread / LANES) {
            cell->reads[1] = cell->reads[0];
        }
        cell->reads[0] = *now;
        return;
    }
    for (int i = 0; i < 2; i++) {
        if (!is_ordered(machine, &cell->reads[i]) &&
            !(cell->reads[i].kind == ACCESS_ATOMIC && now->kind == ACCESS_ATOMIC)) {
            fail_race(machine, now, &cell->reads[i], address, "with no barrier between them");
        }
    }
    cell->write = *now;
    cell->group = hazards->groups[now->thread / LANES].committed;
}

static void look_for_unwritten_values(Machine *machine, const Instruction *instruction,
                                      const Access *access)
{
    Hazards *hazards = machine->hazards;
    for (int word = 0; word < access->bytes / 4 && hazards->spoiled_store == NULL; word++) {
        EACH_LANE_OF(lane, access->lanes) {
            const uint32_t value =
                machine->warp->registers[instruction->sources[1].index + word][lane];
            if ((value & UNWRITTEN_MARK) == UNWRITTEN_MARK &&
                (value & UNWRITTEN_INDEX_MASK) < machine->grid->program->count) {
                hazards->spoiled_store = instruction;
                hazards->unwritten_read = value & UNWRITTEN_INDEX_MASK;
            }
        }
    }
}

void hazards_access(Machine *machine, const Instruction *instruction, const Access *access)
{
    const Hazards *hazards = machine->hazards;
    const uint32_t index = (uint32_t)(instruction - machine->grid->program->instructions);
    if (access->space == SPACE_GLOBAL &&
        (access->kind == ACCESS_STORE || access->kind == ACCESS_ATOMIC)) {
        look_for_unwritten_values(machine, instruction, access);
    }
    if (access->space != SPACE_SHARED) {
        return;
    }
    const bool writes = access->kind != ACCESS_LOAD;
    const AccessKind kind = !writes && hazards->is_swap_load[index] ? ACCESS_ATOMIC : access->kind;
    uint64_t previous[2] = {UINT64_MAX, UINT64_MAX};
    EACH_LANE_OF(lane, access->lanes) {
        // Lanes that read one address together are one reader.
        const uint64_t address = access->addresses[lane];
        if (!writes && (address == previous[0] || address == previous[1])) {
            continue;
        }
        previous[lane % 2] = address;
        const Touch now = {machine->clock, index,
                           (uint16_t)((uint32_t)machine_warp_index(machine) * LANES + lane),
                           (uint8_t)kind};
        for (uint32_t offset = 0; offset < (uint32_t)access->bytes;
             offset += (uint32_t)hazards->cell_bytes) {
            touch_cell(machine, &now, writes, (uint32_t)address + offset, offset);
        }
    }
}
