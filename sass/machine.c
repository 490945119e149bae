// The scheduler: warps take short turns, and waiting lanes go on when all that they wait for is
// there.
#include "sass/machine.h"

#include "core/text.h"
#include "sass/counts.h"
#include "sass/hazards.h"
#include "sass/semantics.h"

#include <inttypes.h>
#include <stdlib.h>

// Short enough that warps stay close together, as they do on an SM, and share what L1 holds.
enum {
    TURN_INSTRUCTIONS = 256,
    RESERVED_SHARED_BYTES = 1024
};

Machine *machine_new(const Grid *grid)
{
    Machine *machine = memory_zeroed(1, sizeof *machine);
    machine->grid = grid;
    machine->warp_count = (int)((launch_threads(&grid->launch) + LANES - 1) / LANES);
    const size_t size = (size_t)machine->warp_count * sizeof(Warp);
    machine->warps = memset(memory_require(aligned_alloc(_Alignof(Warp), size)), 0, size);
    // From sm_90 on, the system's part of shared memory lies before the kernel's.
    machine->shared_start = grid->sm >= 90 ? RESERVED_SHARED_BYTES : 0;
    uint32_t end = (uint32_t)grid->kernel->shared_bytes;
    end = end > machine->shared_start ? end : machine->shared_start;
    if (grid->launch.dynamic_shared_bytes > 0) {
        end = (end + 15) / 16 * 16 + (uint32_t)grid->launch.dynamic_shared_bytes;
    }
    machine->shared_end = end;
    machine->shared = memory_zeroed(end, 1);
    return machine;
}

void machine_free(Machine **machine)
{
    if (*machine != NULL) {
        free((*machine)->warps);
        free((*machine)->shared);
        free((*machine)->local);
        free(*machine);
        *machine = NULL;
    }
}

void machine_fail(Machine *machine, const Instruction *instruction, Status status,
                  const char *format, ...)
{
    if (machine->status != STATUS_OK) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *place = program_describe_place(machine->grid->program, instruction);
    machine->status = FAIL(&machine->error, status, "%s: %s", place, message);
    machine->error.kind = ERROR_FAULT;
    machine->rescheduled = true;
}

char *machine_describe_thread(const Machine *machine, int thread)
{
    const Launch *launch = &machine->grid->launch;
    char *text = NULL;
    for (int of_grid = 0; of_grid < 2; of_grid++) {
        const int64_t *extents = of_grid ? launch->grid : launch->block;
        const int axes = extents[2] > 1 ? 3 : extents[1] > 1 ? 2 : 1;
        text_append(&text, "%s%s", of_grid ? " of block " : "thread ", axes > 1 ? "(" : "");
        for (int axis = 0; axis < axes; axis++) {
            text_append(&text, "%s%" PRId64, axis > 0 ? ", " : "",
                        machine_coordinate(of_grid ? machine->block : thread, extents, axis));
        }
        text_append(&text, "%s", axes > 1 ? ")" : "");
    }
    return text;
}

// Lets the splits go on that wait in this way for this thing. Those at one instruction become one.
static void release(Machine *machine, Warp *warp, SplitState state, uint32_t awaited)
{
    Split *released[LANES];
    int count = 0;
    for (Split *split = warp->splits; split < warp->splits + warp->split_count; split++) {
        if (split->state != state || split->awaited != awaited || split->lanes == 0) {
            continue;
        }
        split->state = SPLIT_RUNNING;
        for (int i = 0; i < count && split->lanes != 0; i++) {
            if (released[i]->next == split->next) {
                released[i]->lanes |= split->lanes;
                split->lanes = 0;
            }
        }
        released[count++] = split;
    }
    warp->regrouped_at = count > 1 ? machine->clock : warp->regrouped_at;
}

static void settle_warp(Machine *machine, Warp *warp)
{
    for (int i = 0; i < warp->split_count; i++) {
        const Split split = warp->splits[i];
        if (split.state != SPLIT_CONVERGING && split.state != SPLIT_AT_WARP_SYNC) {
            continue;
        }
        uint32_t missing =
            warp->alive &
            (split.state == SPLIT_CONVERGING ? warp->convergence[split.awaited] : split.awaited);
        for (const Split *other = warp->splits; other < warp->splits + warp->split_count; other++) {
            missing &= other->state == split.state && other->awaited == split.awaited
                           ? ~other->lanes
                           : ALL_LANES;
        }
        if (missing == 0) {
            release(machine, warp, split.state, split.awaited);
        }
    }
}

// Drops the empty splits, and brings one that can run to the front. False if none can.
static bool choose_split(Warp *warp, bool rotate)
{
    int kept = 0;
    for (int i = 0; i < warp->split_count; i++) {
        if (warp->splits[i].lanes != 0) {
            warp->splits[kept++] = warp->splits[i];
        }
    }
    warp->split_count = kept;
    for (int tries = 0; tries <= kept && kept > 0; tries++) {
        if (!rotate && warp->splits[0].state == SPLIT_RUNNING) {
            return true;
        }
        const Split first = warp->splits[0];
        memmove(warp->splits, warp->splits + 1, (size_t)(kept - 1) * sizeof first);
        warp->splits[kept - 1] = first;
        rotate = false;
    }
    return false;
}

// Threads that have exited count as arrived.
static bool settle_barriers(Machine *machine)
{
    int alive = 0;
    for (int i = 0; i < machine->warp_count; i++) {
        alive += __builtin_popcount(machine->warps[i].alive);
    }
    bool any = false;
    for (uint32_t number = 0; number < MACHINE_BARRIERS; number++) {
        Barrier *barrier = &machine->barriers[number];
        if (barrier->first == NULL ||
            barrier->arrived < (barrier->expected > 0 ? barrier->expected : alive)) {
            continue;
        }
        const int result = HAS(barrier->first, AND) ? barrier->true_count == barrier->arrived
                                                    : barrier->true_count;
        for (Warp *warp = machine->warps; warp < machine->warps + machine->warp_count; warp++) {
            warp->barrier_result = (uint32_t)result;
            release(machine, warp, SPLIT_AT_BARRIER, number);
        }
        *barrier = (Barrier){0};
        if (machine->hazards != NULL) {
            hazards_barrier(machine);
        }
        any = true;
    }
    return any;
}

// Runs the warp's first split until something changes, for at most `most` instructions.
static void run_split(Machine *machine, uint64_t most)
{
    const Program *program = machine->grid->program;
    Split *split = &machine->warp->splits[0];
    machine->rescheduled = false;
    for (const uint64_t end = machine->clock + most;
         machine->clock < end && !machine->rescheduled;) {
        if (split->next >= program->count) {
            machine_fail(machine, &program->instructions[program->count - 1], STATUS_WRONG,
                         "it jumps out of its code");
            return;
        }
        const uint32_t index = split->next++;
        const Instruction *instruction = &program->instructions[index];
        machine->clock++;
        machine->lanes = split->lanes & semantics_predicate(machine->warp, &instruction->guard);
        if (machine->counts != NULL) {
            counts_instruction(machine, index);
        }
        if (machine->lanes == 0) {
            continue;
        }
        if (instruction->opcode == NULL) {
            AUTO_FREE char *reason = program_describe_unknown(instruction);
            machine_fail(machine, instruction, STATUS_REFUSED, "%s", reason);
        } else {
            instruction->opcode->execute(machine, instruction);
        }
    }
}

static const Instruction *last_executed(const Machine *machine, const Split *split)
{
    const Program *program = machine->grid->program;
    return &program->instructions[split->next - 1 < program->count ? split->next - 1 : 0];
}

// The barrier is the likelier culprit, if any split waits at one.
static void fail_deadlock(Machine *machine)
{
    const Split *stuck = NULL;
    for (const Warp *warp = machine->warps; warp < machine->warps + machine->warp_count; warp++) {
        for (const Split *split = warp->splits; split < warp->splits + warp->split_count; split++) {
            stuck = stuck == NULL || split->state > stuck->state ? split : stuck;
        }
    }
    if (stuck != NULL) {
        machine_fail(machine, last_executed(machine, stuck), STATUS_WRONG,
                     "a barrier can never complete: threads wait here for others that never come");
    }
}

static void start_block(Machine *machine, int64_t block)
{
    machine->block = block;
    machine->clock = 0;
    machine->status = STATUS_OK;
    memset(machine->barriers, 0, sizeof machine->barriers);
    memset(machine->shared, 0, machine->shared_end);
    for (int i = 0; i < machine->warp_count; i++) {
        Warp *warp = &machine->warps[i];
        const int64_t threads = launch_threads(&machine->grid->launch) - (int64_t)i * LANES;
        warp->alive = threads >= LANES ? ALL_LANES : (1U << threads) - 1;
        warp->splits[0] = (Split){.lanes = warp->alive};
        warp->split_count = 1;
        warp->regrouped_at = 0;
        memset(warp->predicates, 0, sizeof warp->predicates);
        warp->predicates[PREDICATE_TRUE] = warp->predicates[PREDICATE_UNIFORM + PREDICATE_TRUE] =
            ALL_LANES;
    }
    if (machine->counts != NULL) {
        counts_start_block(machine);
    }
    if (machine->hazards != NULL) {
        hazards_start_block(machine);
    }
}

static void take_turn(Machine *machine, Warp *warp)
{
    machine->warp = warp;
    const uint64_t end = machine->clock + TURN_INSTRUCTIONS;
    // Splits take turns too, so that lanes that spin do not starve those that they wait for.
    for (bool rotate = true;
         machine->clock < end && machine->status == STATUS_OK && choose_split(warp, rotate);
         rotate = false) {
        run_split(machine, end - machine->clock);
        settle_warp(machine, warp);
        if (machine->clock > machine->grid->block_budget && machine->status == STATUS_OK) {
            machine_fail(machine, last_executed(machine, &warp->splits[0]), STATUS_WRONG,
                         "it does not end: a block is still here after %" PRIu64
                         " warp instructions. If it needs more, raise --instruction-limit",
                         machine->grid->block_budget);
            machine->error.kind = ERROR_HANG;
        }
    }
}

Status machine_run_block(Machine *machine, int64_t block, Error *error)
{
    start_block(machine, block);
    for (bool moved = true; moved && machine->status == STATUS_OK;) {
        const uint64_t before = machine->clock;
        for (int i = 0; i < machine->warp_count; i++) {
            take_turn(machine, &machine->warps[i]);
        }
        moved = settle_barriers(machine) || machine->clock > before;
    }
    fail_deadlock(machine);
    if (machine->hazards != NULL) {
        hazards_end_block(machine);
    }
    if (machine->status != STATUS_OK) {
        *error = machine->error;
    }
    return machine->status;
}
