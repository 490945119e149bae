// Races in shared memory: two accesses to one cell, of which one writes and neither happens before
// the other.
#include "sass/observer.h"

#include "core/text.h"
#include "sass/shared_arrays.h"

// A float atomicAdd on shared memory is a plain load, with a compare-and-swap this close after it.
enum {
    SWAP_DISTANCE = 8
};

// One access, as all its lanes have it.
typedef struct {
    Machine *machine;
    const Instruction *instruction;
    const Transfer *transfer;
    const WarpOrder *own;
    uint32_t running_lanes;
    Cell *cells;
    Touch touch;
    bool sees_signal;
} Visit;

int hazards_narrowest_store(const Program *program, Space space, int most)
{
    for (const Instruction *in = program->instructions; in < program->instructions + program->count;
         in++) {
        void (*execute)(Machine *, const Instruction *) = in->opcode ? in->opcode->execute : NULL;
        const bool stores = execute == memory_store || execute == atomic_update ||
                            execute == atomic_update_if_global;
        const bool reaches =
            stores ? in->opcode->variant == (int)space || in->opcode->variant == SPACE_GENERIC
                   : space == SPACE_SHARED &&
                         (execute == memory_async_copy || execute == mbarrier_initialize ||
                          execute == bulk_copy_registers);
        most = reaches && program_access_bytes(in) < most ? program_access_bytes(in) : most;
    }
    return most;
}

Hazards *hazards_new(const Cluster *cluster, GlobalHazards *global)
{
    const Machine *machine = cluster->blocks[0];
    const Program *program = machine->grid->program;
    Hazards *hazards = memory_zeroed(1, sizeof *hazards);
    hazards->global = global;
    hazards->is_swap_load = memory_zeroed(program->count, sizeof(bool));
    hazards->has_warned = memory_zeroed(program->count, sizeof(bool));
    for (size_t i = 0; i < program->count; i++) {
        const Instruction *instruction = &program->instructions[i];
        for (size_t back = 1;
             program_compares_and_swaps(instruction) && back <= SWAP_DISTANCE && back <= i;
             back++) {
            hazards->is_swap_load[i - back] |=
                instruction[-(ptrdiff_t)back].sources[0].index == instruction->sources[0].index;
        }
    }
    hazards->cell_shift =
        __builtin_ctz((unsigned)hazards_narrowest_store(program, SPACE_SHARED, 16));
    hazards->cell_count = (machine->shared_end >> hazards->cell_shift) + 1;
    hazards->cells = memory_zeroed(hazards->cell_count * (size_t)cluster->size, sizeof(Cell));
    order_open(&hazards->order, cluster);
    unwritten_open(&hazards->unwritten, cluster);
    loads_open(&hazards->loads, cluster);
    return hazards;
}

void hazards_free(Hazards **hazards)
{
    if (*hazards != NULL) {
        order_close(&(*hazards)->order);
        unwritten_close(&(*hazards)->unwritten);
        loads_close(&(*hazards)->loads);
        free((*hazards)->cells);
        free((*hazards)->is_swap_load);
        free((*hazards)->has_warned);
        free(*hazards);
        *hazards = NULL;
    }
}

void hazards_start(Cluster *cluster)
{
    Hazards *hazards = cluster->blocks[0]->hazards;
    memset(hazards->cells, 0, hazards->cell_count * (size_t)cluster->size * sizeof(Cell));
    hazards->view = (GlobalView){0};
    order_start(&hazards->order, cluster);
    unwritten_start(&hazards->unwritten, cluster);
    loads_start(&hazards->loads);
}

// Only now, since a write that comes too late is better reported as the race that it is.
void hazards_end(Cluster *cluster)
{
    unwritten_report(&cluster->blocks[0]->hazards->unwritten, cluster->blocks[0]);
    loads_warn_of_races(cluster->blocks[0]);
}

void hazards_execute(Machine *machine, const Instruction *instruction)
{
    if (machine->lanes != 0) {
        loads_watch_registers(machine, instruction);
    }
    if (machine->hazards->unwritten.was_read) {
        unwritten_execute(&machine->hazards->unwritten, machine, instruction);
    } else if (machine->lanes != 0) {
        instruction->opcode->execute(machine, instruction);
    }
}

void hazards_leave(const Machine *machine)
{
    const WarpOrder *warps = machine->hazards->order.warps;
    for (int i = 0; i < machine->cluster->size * machine->warp_count; i++) {
        const Touch visit = warps[i].visits[machine->rank];
        bool is_known = false;
        for (int own = 0; own < machine->warp_count && !is_known; own++) {
            is_known =
                visit.tick <= order_of_warp(machine, &machine->warps[own])->clock[visit.agent];
        }
        if (!is_known) {
            machine_warn(machine, &machine->grid->program->instructions[visit.instruction],
                         "it reaches the shared memory of a block that may have exited, which can "
                         "fail the launch: end the kernel with a barrier of the cluster");
        }
    }
}

const char *hazards_verb(Touch touch)
{
    static const char *const VERBS[16] = {
        [ACCESS_LOAD] = "reads",       [ACCESS_STORE] = "writes",
        [ACCESS_ATOMIC] = "updates",   [ACCESS_ASYNC] = "copies to",
        [ACCESS_BULK_READ] = "reads",  [ACCESS_BULK_WRITE] = "copies to",
        [ACCESS_WGMMA_READ] = "reads", [TOUCH_SIGNAL] = "writes",
        [TOUCH_REDUNDANT] = "writes"};
    return VERBS[touch.kind];
}

static const char *what_is_missing(const Visit *visit, Touch earlier)
{
    if (earlier.kind == ACCESS_BULK_WRITE) {
        return "with no wait for the mbarrier's phase that counts those bytes";
    }
    if (earlier.kind < ACCESS_ASYNC || earlier.kind >= TOUCH_SIGNAL) {
        return "with no barrier between them";
    }
    const Machine *machine = visit->machine;
    bool was_awaited = false;
    for (int i = 0; i < machine->cluster->size * machine->warp_count; i++) {
        was_awaited |= earlier.tick <= machine->hazards->order.warps[i].clock[earlier.agent];
    }
    return was_awaited                         ? "with no barrier between them"
           : earlier.kind == ACCESS_WGMMA_READ ? "with no wait for that wgmma"
                                               : "with no wait for that copy";
}

static char *describe_race(const Visit *visit, Touch earlier, uint32_t address)
{
    const Machine *machine = visit->machine;
    const Program *program = machine->grid->program;
    AUTO_FREE char *one = order_describe(machine, visit->touch);
    AUTO_FREE char *other = order_describe(machine, earlier);
    AUTO_FREE char *place =
        program_describe_place(program, &program->instructions[earlier.instruction]);
    char *block = strstr(other, " of block");
    if (block != NULL && text_ends_with(one, block)) {
        *block = '\0';
    }
    AUTO_FREE char *where = shared_arrays_describe(machine->grid, address);
    return text_format("race in shared memory: %s %s %s, which %s %s at %s, %s", one,
                       hazards_verb(visit->touch), where, other, hazards_verb(earlier), place,
                       what_is_missing(visit, earlier));
}

// A race with a load is a fault only once the value is used.
static void report_race(const Visit *visit, Touch earlier, uint32_t address)
{
    Machine *machine = visit->machine;
    const bool is_loading = loads_can_follow(machine, visit->touch);
    const Touch load = is_loading ? visit->touch : earlier;
    if (!is_loading && loads_is_used(machine, earlier)) {
        AUTO_FREE char *message = describe_race(visit, earlier, address);
        machine_fail(machine, visit->instruction, STATUS_WRONG, "%s", message);
    } else if (!loads_has_raced(machine, load)) {
        loads_keep_race(machine, load, visit->instruction, describe_race(visit, earlier, address));
    }
}

static inline bool needs_proxy_fence(Touch write, const Tick *visible)
{
    return (write.kind == ACCESS_STORE || write.kind >= TOUCH_SIGNAL) &&
           write.tick > visible[write.agent];
}

static void look_for_proxy_fence(const Visit *visit, Touch write)
{
    const Machine *machine = visit->machine;
    const Program *program = machine->grid->program;
    bool *has_warned = &machine->hazards->has_warned[visit->touch.instruction];
    if (!*has_warned && needs_proxy_fence(write, order_of_async_proxy(machine))) {
        *has_warned = true;
        AUTO_FREE char *place =
            program_describe_place(program, &program->instructions[write.instruction]);
        machine_warn(machine, visit->instruction,
                     "%s %s shared memory that a thread writes at %s, and may %s: put "
                     "fence.proxy.async after the store, before the barrier",
                     visit->touch.kind == ACCESS_WGMMA_READ ? "wgmma" : "TMA",
                     hazards_verb(visit->touch), place,
                     visit->touch.kind == ACCESS_BULK_WRITE ? "be overwritten by that store"
                                                            : "see the old contents");
    }
}

static void warn_of_lockstep(const Visit *visit, Touch earlier)
{
    const Machine *machine = visit->machine;
    const Program *program = machine->grid->program;
    const Instruction *other = &program->instructions[earlier.instruction];
    bool *has_warned = &machine->hazards->has_warned[visit->touch.instruction];
    // The instructions that take the whole warp synchronize it themselves.
    if (*has_warned || visit->transfer->access.is_matrix || HAS(other, M88) || HAS(other, MT88) ||
        visit->touch.kind > ACCESS_STORE || earlier.kind > ACCESS_STORE) {
        return;
    }
    *has_warned = true;
    AUTO_FREE char *place = program_describe_place(program, other);
    machine_warn(machine, visit->instruction,
                 "a thread %s shared memory that another of its warp %s at %s. That is right only "
                 "while the warp runs in lockstep, which CUDA does not promise: put __syncwarp() "
                 "between them",
                 hazards_verb(visit->touch), hazards_verb(earlier), place);
}

// For an access that no barrier has put in order.
static bool races(const Visit *visit, Touch earlier)
{
    const Touch now = visit->touch;
    if (!order_is_before(visit->own, visit->running_lanes, earlier)) {
        const bool is_one_copy = earlier.agent == now.agent && earlier.tick == now.tick &&
                                 earlier.instruction == now.instruction && now.kind == ACCESS_ASYNC;
        const bool is_atomic = now.kind == ACCESS_ATOMIC || now.kind == TOUCH_SIGNAL;
        return !is_one_copy && earlier.kind < TOUCH_SIGNAL &&
               !(is_atomic && earlier.kind == ACCESS_ATOMIC);
    }
    if (earlier.lane != now.lane && earlier.tick > visit->own->synced) {
        warn_of_lockstep(visit, earlier);
    }
    return false;
}

static inline bool is_over(const Visit *visit, Touch earlier)
{
    return earlier.tick <= visit->own->clock[earlier.agent];
}

static inline void remember_read(Cell *cell, Touch read)
{
    if (cell->reads[0].agent != read.agent) {
        cell->reads[1] = cell->reads[0];
    }
    cell->reads[0] = read;
}

static void read_cell(Visit *visit, Cell *cell, uint32_t address, int bytes)
{
    if (cell->write.tick == 0) {
        unwritten_mark(&visit->machine->hazards->unwritten, visit->transfer->owner->shared, address,
                       bytes, visit->instruction - visit->machine->grid->program->instructions);
    } else if (!is_over(visit, cell->write)) {
        visit->sees_signal |= cell->write.kind == TOUCH_SIGNAL;
        if (races(visit, cell->write)) {
            report_race(visit, cell->write, address);
        }
    }
    if (visit->touch.kind == ACCESS_BULK_READ || visit->touch.kind == ACCESS_WGMMA_READ) {
        look_for_proxy_fence(visit, cell->write);
    }
    remember_read(cell, visit->touch);
}

// Another lane of the present store, which has not taken effect.
static bool is_in_same_store(const Visit *visit, Touch earlier)
{
    const Access *access = &visit->transfer->access;
    const Touch now = visit->touch;
    return earlier.instruction == now.instruction && earlier.agent == now.agent &&
           earlier.tick == now.tick && earlier.lane < now.lane &&
           (access->lanes >> earlier.lane & 1) != 0 &&
           access->addresses[earlier.lane] == access->addresses[now.lane];
}

static bool stores_same_value(const Visit *visit, Touch earlier, uint32_t offset)
{
    if (visit->instruction->opcode->execute != memory_store ||
        (earlier.kind != ACCESS_STORE && earlier.kind != TOUCH_REDUNDANT)) {
        return false;
    }
    Row *registers = &visit->machine->warp->registers[visit->instruction->sources[1].index];
    uint32_t own[4];
    uint32_t other[4];
    for (int word = 0; word < 4; word++) {
        own[word] = registers[word][visit->touch.lane];
        other[word] = registers[word][earlier.lane];
    }
    const uint8_t *present = is_in_same_store(visit, earlier)
                                 ? (const uint8_t *)other
                                 : visit->transfer->hosts[visit->touch.lane];
    return memcmp(present + offset, (const uint8_t *)own + offset,
                  (size_t)1 << visit->machine->hazards->cell_shift) == 0;
}

static void write_cell(Visit *visit, Cell *cell, uint32_t address, uint32_t offset)
{
    Touch write = cell->write;
    if (write.tick == 0 && visit->transfer->access.kind == ACCESS_ATOMIC) {
        read_cell(visit, cell, address, visit->transfer->access.bytes);
    }
    if (!is_over(visit, write)) {
        if (stores_same_value(visit, write, offset) &&
            (write.agent != visit->touch.agent || write.lane != visit->touch.lane)) {
            cell->write = visit->touch;
            cell->write.kind = TOUCH_REDUNDANT;
            return;
        }
        visit->sees_signal |=
            write.kind == TOUCH_SIGNAL && visit->transfer->access.kind == ACCESS_ATOMIC;
        write.kind = write.kind == TOUCH_REDUNDANT ? ACCESS_STORE : write.kind;
        if ((visit->touch.kind == ACCESS_STORE && is_in_same_store(visit, write)) ||
            races(visit, write)) {
            report_race(visit, write, address);
        }
    }
    for (int i = 0; i < 2 && visit->touch.kind != TOUCH_SIGNAL; i++) {
        if (!is_over(visit, cell->reads[i]) && races(visit, cell->reads[i])) {
            report_race(visit, cell->reads[i], address);
        }
    }
    // st.async completes at an mbarrier too, but does not go through TMA.
    if (visit->touch.kind == ACCESS_BULK_WRITE &&
        visit->instruction->opcode->execute != bulk_copy_registers) {
        look_for_proxy_fence(visit, write);
    }
    // Others' atomics must come after the store too, and they look among the reads.
    if (visit->touch.kind == ACCESS_ATOMIC && write.kind == ACCESS_STORE) {
        cell->reads[0] = write;
    }
    cell->write = visit->touch;
}

// The executor's hottest loop: reads of what is known to be written. It stops at the first lane
// that needs a closer look, and returns the lanes that are left.
INLINED uint32_t read_settled_cells(const Visit *visit, ptrdiff_t count, const Tick *visible)
{
    const uint64_t *addresses = visit->transfer->access.addresses;
    const int shift = visit->machine->hazards->cell_shift;
    const Tick *over = visit->own->clock;
    Cell *cells = visit->cells;
    Touch touch = visit->touch;
    uint64_t previous = UINT64_MAX;
    uint64_t before_previous = UINT64_MAX;
    EACH_LANE_OF(lane, visit->transfer->access.lanes) {
        // Lanes that read one address together are one reader.
        if (addresses[lane] == previous || addresses[lane] == before_previous) {
            continue;
        }
        before_previous = previous;
        previous = addresses[lane];
        touch.lane = lane % LANES;
        Cell *cell = &cells[(uint32_t)previous >> shift];
        for (ptrdiff_t i = 0; i < count; i++) {
            const Touch write = cell[i].write;
            if (write.tick == 0 || write.tick > over[write.agent] ||
                (visible != NULL && needs_proxy_fence(write, visible))) {
                return left;
            }
            remember_read(&cell[i], touch);
        }
    }
    return 0;
}

static void visit_cells(Visit *visit, bool reads)
{
    const Access *access = &visit->transfer->access;
    const int shift = visit->machine->hazards->cell_shift;
    const int step = access->bytes < 1 << shift ? access->bytes : 1 << shift;
    const ptrdiff_t count = access->bytes == step ? 1 : access->bytes >> shift;
    const uint32_t lanes =
        !reads ? access->lanes
        : access->kind != ACCESS_LOAD
            ? read_settled_cells(visit, count, order_of_async_proxy(visit->machine))
        : count == 1 ? read_settled_cells(visit, 1, NULL)
                     : read_settled_cells(visit, count, NULL);
    EACH_LANE_OF(lane, lanes) {
        const uint32_t address = (uint32_t)access->addresses[lane];
        visit->touch.lane = lane % LANES;
        Cell *cell = &visit->cells[address >> shift];
        for (uint32_t offset = 0; offset < (uint32_t)access->bytes; offset += (uint32_t)step) {
            if (reads) {
                read_cell(visit, cell++, address + offset, step);
            } else {
                write_cell(visit, cell++, address + offset, offset);
            }
        }
    }
}

static void visit_shared(Machine *machine, const Instruction *instruction, const Transfer *transfer)
{
    const Hazards *hazards = machine->hazards;
    const Access *access = &transfer->access;
    Visit visit = {machine,
                   instruction,
                   transfer,
                   order_of_warp(machine, machine->warp),
                   machine->warp->splits[0].lanes,
                   hazards->cells + (size_t)transfer->owner->rank * hazards->cell_count,
                   order_touch(machine, instruction, access, transfer->owner, transfer->mbarrier),
                   false};
    const bool reads = access->kind == ACCESS_LOAD || access->kind == ACCESS_BULK_READ ||
                       access->kind == ACCESS_WGMMA_READ;
    if (transfer->owner != machine && access->kind < ACCESS_ASYNC) {
        order_of_warp(machine, machine->warp)->visits[transfer->owner->rank] = visit.touch;
    }
    if (order_signal(machine, instruction, access)) {
        visit.touch.kind = TOUCH_SIGNAL;
    } else if (access->kind == ACCESS_LOAD && hazards->is_swap_load[visit.touch.instruction]) {
        visit.touch.kind = ACCESS_ATOMIC;
    }
    loads_add(machine, instruction, visit.touch);
    visit_cells(&visit, reads);
    if (visit.sees_signal) {
        order_acquire(machine, machine->warp, order_of_signals(machine));
    }
}

void hazards_access(Machine *machine, const Instruction *instruction, const Transfer *transfer)
{
    if (transfer->access.space == SPACE_SHARED) {
        visit_shared(machine, instruction, transfer);
    } else if (transfer->access.space == SPACE_GLOBAL) {
        unwritten_look_at_store(&machine->hazards->unwritten, machine, instruction, transfer);
        global_hazards_access(machine, instruction, transfer);
    }
}
