#include "sass/mbarrier.h"

#include "core/text.h"
#include "sass/counts.h"
#include "sass/memory.h"
#include "sass/order.h"
#include "sass/shared_arrays.h"

#include <inttypes.h>

// The state that code sees has the phase's parity in its top bit, and under that 2^20 less the
// pending arrivals.
enum {
    COUNT_RANGE = 1 << 20,
    PENDING_SHIFT = 11, // in the high word
};

static int look_up(const Machine *owner, uint32_t offset)
{
    int number = 0;
    while (number < owner->mbarrier_count && owner->mbarriers[number].offset != offset) {
        number++;
    }
    return number;
}

static bool touch(Machine *machine, const Instruction *in, Machine *owner, uint32_t address,
                  AccessKind kind)
{
    const int lane = __builtin_ctz(machine->lanes);
    Transfer transfer = {.access = {SPACE_SHARED, kind, sizeof(uint64_t), 1U << lane},
                         .owner = owner};
    transfer.access.addresses[lane] = address;
    return memory_locate(machine, in, &transfer);
}

int mbarrier_find(Machine *machine, const Instruction *in, Machine *owner, uint32_t address)
{
    const int number = look_up(owner, address & SHARED_OFFSET_MASK);
    if (number < owner->mbarrier_count && owner->mbarriers[number].made_at != NULL) {
        return number;
    }
    AUTO_FREE char *user = machine_describe_block(machine);
    AUTO_FREE char *block = machine_describe_block(owner);
    AUTO_FREE char *where = shared_arrays_describe(owner->grid, address & SHARED_OFFSET_MASK);
    machine_fail(machine, in, STATUS_WRONG,
                 "%s uses an mbarrier at %s in %s, where none has been "
                 "initialized: a barrier must stand between mbarrier.init and its first use",
                 user, where, block);
    return -1;
}

char *mbarrier_describe(const Machine *owner, int number)
{
    const Mbarrier *barrier = &owner->mbarriers[number];
    AUTO_FREE char *where = shared_arrays_describe(owner->grid, barrier->offset);
    char *text = text_format("the mbarrier at %s", where);
    if (barrier->made_at != NULL) {
        AUTO_FREE char *place = program_describe_place(owner->grid->program, barrier->made_at);
        text_append(&text, ", initialized at %s", place);
    }
    text_append(&text, ". Its phase %u, of parity %u, has had %d of %d arrivals", barrier->phase,
                barrier->phase % 2, barrier->expected - barrier->pending, barrier->expected);
    if (barrier->pending_bytes != 0) {
        text_append(&text, " and %" PRId64 " bytes %s than it was told to expect",
                    imaxabs(barrier->pending_bytes), barrier->pending_bytes > 0 ? "fewer" : "more");
    }
    return text;
}

static void wake(Machine *owner, int number)
{
    for (Warp *warp = owner->warps; warp < owner->warps + owner->warp_count; warp++) {
        for (Split *split = warp->splits; split < warp->splits + warp->split_count; split++) {
            if (split->state == SPLIT_AT_MBARRIER && split->awaited == (uint32_t)number) {
                const int result = machine_last_executed(owner, split)->results[0];
                warp->predicates[result] |= result >= PREDICATE_UNIFORM ? ALL_LANES : split->lanes;
                split->state = SPLIT_RUNNING;
                order_acquire(owner, warp, order_of_mbarrier(owner, number, true));
            }
        }
    }
}

static void settle(Machine *owner, int number)
{
    Mbarrier *barrier = &owner->mbarriers[number];
    owner->cluster->has_progressed = true;
    if (barrier->pending == 0 && barrier->pending_bytes == 0) {
        barrier->pending = barrier->expected;
        barrier->phase++;
        order_end_phase(owner, number);
        wake(owner, number);
    }
}

// The time model replays one block, whose neighbours it takes to be in step with it.
static void count_arrival(Machine *machine, const Machine *owner, int number)
{
    if (owner == machine) {
        counts_meet(machine, COUNTS_FIRST_MBARRIER + number, owner->mbarriers[number].phase,
                    STEP_ARRIVES);
    }
}

void mbarrier_complete_bytes(Machine *machine, Machine *owner, int number, int64_t bytes)
{
    count_arrival(machine, owner, number);
    order_release(machine, order_of_mbarrier(owner, number, false));
    owner->mbarriers[number].pending_bytes -= bytes;
    settle(owner, number);
}

static bool is_as_new(const Mbarrier *barrier, const Instruction *in, int count)
{
    return barrier->made_at == in && barrier->phase == 0 && barrier->expected == count &&
           barrier->pending == count && barrier->pending_bytes == 0;
}

SEMANTICS(mbarrier_initialize)
{
    uint64_t addresses[LANES];
    memory_addresses(machine, &in->sources[0], false, addresses);
    const uint32_t address = (uint32_t)addresses[__builtin_ctz(machine->lanes)];
    const int number = look_up(machine, address & SHARED_OFFSET_MASK);
    const int count =
        COUNT_RANGE - (int)(machine_value(machine, &in->sources[1], 0) / 2 % COUNT_RANGE);
    // Several threads may make the same one, as they may store the same value.
    if (number < machine->mbarrier_count && is_as_new(&machine->mbarriers[number], in, count)) {
        return;
    }
    if (number == MACHINE_MOST_MBARRIERS) {
        machine_fail(machine, in, STATUS_REFUSED,
                     "the CPU executor takes at most %d mbarriers in a block",
                     MACHINE_MOST_MBARRIERS);
    } else if (touch(machine, in, machine, address, ACCESS_STORE)) {
        machine->mbarriers[number] =
            (Mbarrier){address & SHARED_OFFSET_MASK, count, count, 0, 0, in};
        if (number == machine->mbarrier_count) {
            machine->mbarrier_count++;
            order_clear(machine, order_of_mbarrier(machine, number, false));
            order_clear(machine, order_of_mbarrier(machine, number, true));
        }
    }
}

SEMANTICS(mbarrier_invalidate)
{
    uint64_t addresses[LANES];
    memory_addresses(machine, &in->sources[0], false, addresses);
    EACH_LANE_OF(lane, machine->lanes) {
        const int number = look_up(machine, addresses[lane] & SHARED_OFFSET_MASK);
        if (number < machine->mbarrier_count) {
            machine->mbarriers[number].made_at = NULL;
        }
    }
}

// As mbarrier_find, and holds the use to come after the initialization.
static int use(Machine *machine, const Instruction *in, Machine *owner, uint32_t address)
{
    const int number = mbarrier_find(machine, in, owner, address);
    return number >= 0 && (owner->alive == 0 || touch(machine, in, owner, address, ACCESS_LOAD))
               ? number
               : -1;
}

static int64_t amount(int what, int one, int by_value, uint32_t value)
{
    return (what & one) != 0 ? 1 : (what & by_value) != 0 ? value % COUNT_RANGE : 0;
}

static void count(Machine *machine, const Instruction *in, Machine *owner, int number,
                  uint32_t value)
{
    const int what = in->opcode->variant;
    Mbarrier *barrier = &owner->mbarriers[number];
    const int arrivals = (int)amount(what, MBARRIER_ARRIVES_ONCE, MBARRIER_ARRIVES_BY_VALUE, value);
    if (arrivals > barrier->pending) {
        AUTO_FREE char *text = mbarrier_describe(owner, number);
        machine_fail(machine, in, STATUS_WRONG, "one arrival too many at %s", text);
        return;
    }
    if (owner->alive == 0) {
        machine_warn(machine, in,
                     "it arrives at an mbarrier of a block that may have exited, which can fail "
                     "the launch: end the kernel with a barrier of the cluster");
    }
    barrier->pending -= arrivals;
    barrier->expected -= (what & MBARRIER_DROPS) != 0 ? arrivals : 0;
    barrier->pending_bytes += amount(what, MBARRIER_EXPECTS_ONE, MBARRIER_EXPECTS_VALUE, value) -
                              amount(what, MBARRIER_COMPLETES_ONE, MBARRIER_COMPLETES_VALUE, value);
    settle(owner, number);
}

SEMANTICS(mbarrier_arrive)
{
    uint64_t addresses[LANES];
    Row values;
    Row states;
    memory_addresses(machine, &in->sources[0], false, addresses);
    semantics_read(machine, in, 1, values);
    uint64_t previous = UINT64_MAX;
    int number = -1;
    EACH_LANE_OF(lane, machine->lanes) {
        Machine *owner = memory_owner(machine, (uint32_t)addresses[lane]);
        if (addresses[lane] != previous) {
            previous = addresses[lane];
            number = use(machine, in, owner, (uint32_t)previous);
            if (number < 0) {
                return;
            }
            count_arrival(machine, owner, number);
            order_release(machine, order_of_mbarrier(owner, number, false));
            if ((in->opcode->variant & MBARRIER_AFTER_COPIES) != 0) {
                order_release_copies(machine, order_of_mbarrier(owner, number, false));
            }
        }
        const Mbarrier *barrier = &owner->mbarriers[number];
        states[lane] = barrier->phase << 31 |
                       (uint32_t)(COUNT_RANGE - barrier->pending) % COUNT_RANGE << PENDING_SHIFT;
        count(machine, in, owner, number, values[lane]);
    }
    if (in->destination != REGISTER_SINK) {
        semantics_write(machine, in, 0, (Row){0});
        EACH_LANE_OF(lane, machine->lanes) {
            machine->warp->registers[in->destination + 1][lane] = states[lane];
        }
    }
}

// The variant says whether it may wait. It then does, until the phase ends or nothing else can go
// on, so that no count depends on how often a loop would ask.
SEMANTICS(mbarrier_test)
{
    uint64_t addresses[LANES];
    Row states;
    memory_addresses(machine, &in->sources[0], false, addresses);
    semantics_read(machine, in, 1, states);
    uint32_t ended = 0;
    uint64_t previous = UINT64_MAX;
    int number = -1;
    int awaited = -1;
    int barriers = 0;
    EACH_LANE_OF(lane, machine->lanes) {
        const bool is_new = addresses[lane] != previous;
        previous = addresses[lane];
        number = is_new ? use(machine, in, machine, (uint32_t)previous) : number;
        if (number < 0) {
            return;
        }
        barriers += is_new;
        if (states[lane] >> 31 == machine->mbarriers[number].phase % 2) {
            awaited = number;
            continue;
        }
        if (is_new || ended == 0) {
            order_acquire(machine, machine->warp, order_of_mbarrier(machine, number, true));
        }
        counts_meet(machine, COUNTS_FIRST_MBARRIER + number, machine->mbarriers[number].phase - 1,
                    STEP_WAITS);
        ended |= 1U << lane;
    }
    semantics_write_predicate(machine, in->results[0], ended);
    if (awaited < 0) {
        return;
    }
    if (in->opcode->variant != 0 && barriers == 1 && ended == 0 &&
        machine->lanes == machine->warp->splits[0].lanes) {
        counts_meet(machine, COUNTS_FIRST_MBARRIER + awaited, machine->mbarriers[awaited].phase,
                    STEP_WAITS);
        machine_wait(machine, SPLIT_AT_MBARRIER, (uint32_t)awaited);
    } else {
        machine_poll(machine, in, (uint64_t)awaited);
    }
}
