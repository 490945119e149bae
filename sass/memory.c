// Loads, stores, atomics and cp.async. Every access is held to its bounds and its alignment.
#include "core/text.h"
#include "sass/counts.h"
#include "sass/hazards.h"
#include "sass/semantics.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

// An access, and where in the host's memory each lane's bytes are.
typedef struct {
    Access access;
    uint8_t *hosts[LANES];
    uint8_t unread[LANES]; // bytes at the end of a lane's part that cp.async fills with zeros
    _Alignas(16) uint8_t dropped[16];
} Transfer;

static void compute_addresses(const Machine *machine, const Operand *operand, bool is_wide,
                              uint64_t *addresses)
{
    const uint32_t *low = machine->warp->registers[operand->index];
    const uint32_t *high =
        machine->warp->registers[is_wide && !operand->narrow ? operand->index + 1 : REGISTER_ZERO];
    const uint64_t offset = (uint64_t)operand->value +
                            machine->warp->registers[operand->uniform][0] +
                            ((uint64_t)machine->warp->registers[operand->uniform + 1][0] << 32);
    const uint64_t keep = is_wide ? UINT64_MAX : UINT32_MAX;
    EACH_LANE(lane) {
        addresses[lane] =
            (((uint64_t)high[lane] << 32 | (uint32_t)(low[lane] * operand->scale)) + offset) & keep;
    }
}

static bool is_aligned(const Access *access, uint32_t lane)
{
    return (access->addresses[lane] & (uint64_t)(access->bytes - 1)) == 0;
}

static void fail_access(Machine *machine, const Instruction *in, const Access *access,
                        uint32_t lane, const char *name, int64_t offset, uint64_t size)
{
    AUTO_FREE char *thread =
        machine_describe_thread(machine, machine_warp_index(machine) * LANES + (int)lane);
    const bool writes = access->kind == ACCESS_STORE || access->kind == ACCESS_ATOMIC ||
                        (access->kind == ACCESS_ASYNC && access->space == SPACE_SHARED);
    const char *verb = writes ? "writes" : "reads";
    if (name == NULL) {
        machine_fail(machine, in, STATUS_WRONG,
                     "out of bounds: %s %s address 0x%" PRIx64 ", which is in no matrix", thread,
                     verb, access->addresses[lane]);
        return;
    }
    const bool inside = offset >= 0 && (uint64_t)offset + (uint64_t)access->bytes <= size;
    const char *fault = !inside                     ? "out of bounds"
                        : !is_aligned(access, lane) ? "misaligned"
                                                    : "an input is changed";
    machine_fail(machine, in, STATUS_WRONG,
                 "%s: %s %s %d bytes at byte %" PRId64 " of %s, which has %" PRIu64, fault, thread,
                 verb, access->bytes, offset, name, size);
}

static bool is_allowed(const Access *access, uint32_t lane, uint64_t offset, uint64_t size)
{
    return offset < size && offset + (uint64_t)access->bytes <= size && is_aligned(access, lane);
}

static bool locate_global(Machine *machine, const Instruction *in, Transfer *transfer)
{
    static const char *const NAMES[] = {
        NULL, "A", "B", "C", "the workspace", "the group's tables", "the __device__ variables"};
    const Access *access = &transfer->access;
    const bool writes = access->kind == ACCESS_STORE || access->kind == ACCESS_ATOMIC;
    EACH_LANE_OF(lane, access->lanes) {
        uint64_t range = access->addresses[lane] >> ADDRESS_RANGE_BITS;
        range = range <= RANGE_VARIABLES ? range : 0;
        const Buffer *buffer = &machine->grid->buffers[range];
        const uint64_t offset = access->addresses[lane] - RANGE_START(range) - buffer->offset;
        if (!is_allowed(access, lane, offset, buffer->size + transfer->unread[lane]) ||
            (writes && (range < RANGE_C || range == RANGE_TABLES))) {
            fail_access(machine, in, access, lane, NAMES[range], (int64_t)offset, buffer->size);
            return false;
        }
        transfer->hosts[lane] = writes && buffer->pattern_bytes != 0
                                    ? transfer->dropped
                                    : buffer->data + (offset & (buffer->pattern_bytes - 1));
    }
    return true;
}

static bool locate_on_chip(Machine *machine, const Instruction *in, Transfer *transfer)
{
    const Access *access = &transfer->access;
    const bool is_shared = access->space == SPACE_SHARED;
    const uint32_t start = is_shared ? machine->shared_start : 0;
    const uint32_t size = is_shared ? machine->shared_end - start : MACHINE_LOCAL_BYTES;
    if (!is_shared && machine->local == NULL) {
        machine->local = memory_zeroed((size_t)machine->warp_count * LANES, MACHINE_LOCAL_BYTES);
    }
    uint8_t *base = is_shared ? machine->shared + start
                              : machine->local + (size_t)machine_warp_index(machine) * LANES *
                                                     MACHINE_LOCAL_BYTES;
    EACH_LANE_OF(lane, access->lanes) {
        const uint32_t offset = (uint32_t)access->addresses[lane] - start;
        if (!is_allowed(access, lane, offset, size)) {
            fail_access(machine, in, access, lane, is_shared ? "shared memory" : "its local memory",
                        (int32_t)offset, size);
            return false;
        }
        transfer->hosts[lane] =
            base + offset + (is_shared ? 0 : (size_t)lane * MACHINE_LOCAL_BYTES);
    }
    return true;
}

// Finds each lane's bytes, and shows the access to the observers. False if the machine has failed.
static bool locate(Machine *machine, const Instruction *in, Transfer *transfer)
{
    const Access *access = &transfer->access;
    if (!(access->space == SPACE_GLOBAL ? locate_global : locate_on_chip)(machine, in, transfer)) {
        return false;
    }
    if (machine->counts != NULL) {
        counts_access(machine, in, access);
    }
    if (machine->hazards != NULL) {
        hazards_access(machine, in, access);
    }
    return machine->status == STATUS_OK;
}

// A generic address may point into another space in each lane.
static bool prepare(Machine *machine, const Instruction *in, AccessKind kind, Transfer *transfer)
{
    Access *access = &transfer->access;
    const Space space = (Space)in->opcode->variant;
    access->kind = kind;
    access->bytes = program_access_bytes(in);
    memset(transfer->unread, 0, sizeof transfer->unread);
    memset(transfer->dropped, 0, sizeof transfer->dropped);
    compute_addresses(machine, &in->sources[0], space == SPACE_GLOBAL || space == SPACE_GENERIC,
                      access->addresses);
    uint32_t lanes[SPACE_GENERIC + 1] = {0};
    lanes[space] = machine->lanes;
    EACH_LANE_OF(lane, lanes[SPACE_GENERIC]) {
        const uint64_t range = access->addresses[lane] >> ADDRESS_RANGE_BITS;
        const Space found = range == RANGE_SHARED  ? SPACE_SHARED
                            : range == RANGE_LOCAL ? SPACE_LOCAL
                                                   : SPACE_GLOBAL;
        lanes[found] |= 1U << lane;
        access->addresses[lane] &= found == SPACE_GLOBAL ? UINT64_MAX : UINT32_MAX;
    }
    for (access->space = SPACE_GLOBAL; access->space < SPACE_GENERIC; access->space++) {
        access->lanes = lanes[access->space];
        if (access->lanes != 0 && !locate(machine, in, transfer)) {
            return false;
        }
    }
    return true;
}

// Puts a lane's bytes into the destination and the registers after it.
static void deliver(Machine *machine, const Instruction *in, uint32_t lane, const uint8_t *from,
                    int bytes)
{
    Row *to = &machine->warp->registers[in->destination];
    if (bytes < 4) {
        const uint32_t value = bytes == 1 ? from[0] : from[0] | (uint32_t)from[1] << 8;
        const uint32_t sign = HAS(in, S8) ? 0x80 : HAS(in, S16) ? 0x8000 : 0;
        to[0][lane] = (value ^ sign) - sign;
    }
    for (ptrdiff_t word = 0; word < bytes / 4; word++) {
        memcpy(&to[word][lane], from + 4 * word, 4);
    }
}

SEMANTICS(memory_load)
{
    Transfer transfer;
    if (prepare(machine, in, ACCESS_LOAD, &transfer)) {
        EACH_LANE_OF(lane, machine->lanes) {
            deliver(machine, in, lane, transfer.hosts[lane], transfer.access.bytes);
        }
    }
}

// ldmatrix. Eight lanes name the rows of each matrix, and four lanes receive each row.
SEMANTICS(memory_load_matrix)
{
    const int matrices = HAS(in, 4) ? 4 : HAS(in, 2) ? 2 : 1;
    if (machine->lanes != ALL_LANES) {
        machine_fail(machine, in, STATUS_WRONG, "ldmatrix needs all 32 lanes of the warp");
        return;
    }
    Transfer transfer;
    machine->lanes >>= LANES - 8 * matrices;
    const bool located = prepare(machine, in, ACCESS_LOAD, &transfer);
    machine->lanes = ALL_LANES;
    for (int matrix = 0; matrix < matrices && located; matrix++) {
        EACH_LANE(lane) {
            memcpy(&machine->warp->registers[in->destination + matrix][lane],
                   transfer.hosts[8 * matrix + lane / 4] + (ptrdiff_t)(lane % 4) * 4, 4);
        }
    }
}

SEMANTICS(memory_store)
{
    Transfer transfer;
    if (!prepare(machine, in, ACCESS_STORE, &transfer)) {
        return;
    }
    Row *from = &machine->warp->registers[in->sources[1].index];
    EACH_LANE_OF(lane, machine->lanes) {
        const uint32_t words[] = {from[0][lane], from[1][lane], from[2][lane], from[3][lane]};
        memcpy(transfer.hosts[lane], words, (size_t)transfer.access.bytes);
    }
}

SEMANTICS(memory_load_constant)
{
    const Operand *operand = &in->sources[0];
    const int bytes = program_access_bytes(in);
    uint8_t value[16];
    if (operand->kind != OPERAND_CONSTANT) {
        machine_fail(machine, in, STATUS_REFUSED, "the CPU executor does not know `%s`", in->text);
        return;
    }
    const uint32_t lanes = semantics_written_lanes(machine, in);
    EACH_LANE_OF(lane, lanes) {
        if (left == lanes || operand->index != REGISTER_ZERO) {
            semantics_read_constant(machine, in, operand, (int)lane, value, (size_t)bytes);
        }
        deliver(machine, in, lane, value, bytes);
    }
}

static uint64_t add_floats(const Instruction *in, uint64_t left, uint64_t right)
{
    union {
        uint64_t bits;
        double wide;
        float single;
    } sum = {left}, term = {right};
    if (HAS(in, F64)) {
        sum.wide += term.wide;
    } else {
        sum.single += term.single;
        sum.single =
            HAS(in, FTZ) && fabsf(sum.single) < FLT_MIN ? copysignf(0, sum.single) : sum.single;
    }
    return sum.bits;
}

static uint64_t apply_atomic(const Instruction *in, uint64_t old, uint64_t value,
                             uint64_t replacement)
{
    if (program_compares_and_swaps(in)) {
        return old == value ? replacement : old;
    }
    if (HAS(in, ADD)) {
        return HAS(in, F32) || HAS(in, F64) ? add_floats(in, old, value) : old + value;
    }
    if (HAS(in, INC)) {
        return HAS(in, POPC) || old < value ? old + 1 : 0;
    }
    if (HAS(in, DEC)) {
        return old == 0 || old > value ? value : old - 1;
    }
    return HAS(in, EXCH) ? value : semantics_combine(in, old, value);
}

// CAST gives whether it stored, and the others give the old value.
SEMANTICS(memory_atomic)
{
    Transfer transfer;
    WideRow values;
    WideRow replacements;
    semantics_read_wide(machine, in, 1, values);
    semantics_read_wide(machine, in, 2, replacements);
    if (!prepare(machine, in, ACCESS_ATOMIC, &transfer)) {
        return;
    }
    const int bytes = transfer.access.bytes;
    const uint64_t keep = bytes == 8 ? UINT64_MAX : UINT32_MAX;
    uint32_t stored = 0;
    EACH_LANE_OF(lane, machine->lanes) {
        uint64_t old = 0;
        memcpy(&old, transfer.hosts[lane], (size_t)bytes);
        const uint64_t new = apply_atomic(in, old, values[lane] & keep, replacements[lane]);
        memcpy(transfer.hosts[lane], &new, (size_t)bytes);
        stored |= (uint32_t)(old == (values[lane] & keep)) << lane;
        old = HAS(in, CAST) ? stored >> lane & 1 : old;
        deliver(machine, in, lane, (const uint8_t *)&old, bytes);
    }
    semantics_write_predicate(machine, in->results[0], HAS(in, CAST) ? stored : 0);
}

// The bytes move at once. The hazard observer knows that they may not be used until the wait.
SEMANTICS(memory_async_copy)
{
    const int bytes = program_access_bytes(in);
    const uint32_t reading =
        in->conditions[0].kind == OPERAND_NONE ? ALL_LANES : semantics_condition(machine, in, 0);
    Transfer from = {.access = {SPACE_GLOBAL, ACCESS_ASYNC, bytes, machine->lanes & reading, {0}}};
    Transfer to = {.access = {SPACE_SHARED, ACCESS_ASYNC, bytes, machine->lanes, {0}}};
    compute_addresses(machine, &in->sources[0], false, to.access.addresses);
    compute_addresses(machine, &in->sources[1], true, from.access.addresses);
    // With ZFILL, the address's low bits say how many bytes at the end are zeros instead.
    EACH_LANE_OF(lane, HAS(in, ZFILL) ? from.access.lanes : 0) {
        from.unread[lane] = (uint8_t)(from.access.addresses[lane] % (uint64_t)bytes);
        from.access.addresses[lane] -= from.unread[lane];
    }
    if (!locate(machine, in, &from) || !locate(machine, in, &to)) {
        return;
    }
    EACH_LANE_OF(lane, machine->lanes) {
        memset(to.hosts[lane], 0, (size_t)bytes);
    }
    EACH_LANE_OF(lane, from.access.lanes) {
        memcpy(to.hosts[lane], from.hosts[lane], (size_t)(bytes - from.unread[lane]));
    }
}

SEMANTICS(memory_async_commit)
{
    (void)in;
    if (machine->hazards != NULL) {
        hazards_commit(machine);
    }
}

// cp.async's groups are counted on scoreboard 0.
SEMANTICS(memory_async_wait)
{
    if (machine->hazards != NULL && in->sources[0].index == 0) {
        hazards_wait(machine, (uint64_t)in->sources[1].value);
    }
}
