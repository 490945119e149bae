// TMA's copies, of plain bytes and of a tensor's boxes, and st.async. The bytes move at once. The
// hazard observer knows that they may not be used until the mbarrier's phase or the group has
// ended.
#include "core/memory.h"
#include "sass/counts.h"
#include "sass/mbarrier.h"
#include "sass/memory.h"
#include "sass/tensor_map.h"

#include <inttypes.h>

enum {
    CHUNK = 16, // bytes, which stay together under any swizzle
    BOX_ALIGNMENT = 128,
    MOST_BOX_BYTES = 256 * 1024
};

// One copy. Both ends see it as a run of chunks.
typedef struct {
    Machine *machine;
    const Instruction *in;
    uint8_t *data;
    uint32_t bytes;
    uint32_t shared;              // where it starts
    uint32_t line, swizzle_bytes; // a swizzled line takes the swizzle's whole width
    TensorMapType type;
} Copy;

static uint32_t uniform(const Machine *machine, const Operand *operand, int index)
{
    return machine->warp->registers[operand->uniform + index][0];
}

static uint64_t global_address(const Machine *machine, const Operand *operand)
{
    return (uint64_t)uniform(machine, operand, 1) << 32 | uniform(machine, operand, 0);
}

static void free_copy(Copy *copy)
{
    free(copy->data);
}

static uint32_t shared_address(const Copy *copy, uint32_t at)
{
    return copy->swizzle_bytes == 0
               ? copy->shared + at
               : tensor_map_swizzle(copy->shared + at / copy->line * copy->swizzle_bytes +
                                        at % copy->line,
                                    copy->swizzle_bytes, 0);
}

// Writes the owner's shared memory if there is an mbarrier, and reads it otherwise.
static bool move_shared(const Copy *copy, Machine *owner, int mbarrier)
{
    Transfer transfer = {
        .access = {SPACE_SHARED, mbarrier >= 0 ? ACCESS_BULK_WRITE : ACCESS_BULK_READ, CHUNK},
        .owner = owner,
        .mbarrier = mbarrier};
    for (uint32_t first = 0; first < copy->bytes; first += LANES * CHUNK) {
        transfer.access.lanes = 0;
        for (uint32_t i = 0; i < LANES && first + i * CHUNK < copy->bytes; i++) {
            transfer.access.addresses[i] = shared_address(copy, first + i * CHUNK);
            transfer.access.lanes |= 1U << i;
        }
        if (!memory_locate(copy->machine, copy->in, &transfer)) {
            return false;
        }
        EACH_LANE_OF(i, transfer.access.lanes) {
            uint8_t *own = copy->data + first + (size_t)i * CHUNK;
            memcpy(mbarrier >= 0 ? transfer.hosts[i] : own, mbarrier >= 0 ? own : transfer.hosts[i],
                   CHUNK);
        }
    }
    return true;
}

// To the blocks of a multicast's mask, or with none to the one that the address is in.
static void deliver(const Copy *copy, uint32_t barrier, uint32_t mask)
{
    Machine *machine = copy->machine;
    const Machine *named = memory_owner(machine, copy->shared);
    if (mask >> machine->cluster->size != 0) {
        machine_fail(machine, copy->in, STATUS_WRONG,
                     "the multicast's mask is 0x%x, and the cluster has %d blocks", mask,
                     machine->cluster->size);
        return;
    }
    EACH_LANE_OF(rank, mask != 0 ? mask : 1U << named->rank) {
        Machine *owner = machine->cluster->blocks[rank];
        const int number = mbarrier_find(machine, copy->in, owner, barrier);
        if (number < 0 || !move_shared(copy, owner, number)) {
            return;
        }
        mbarrier_complete_bytes(machine, owner, number, copy->bytes);
    }
}

static void add_to(TensorMapType type, uint8_t *sums, const uint8_t *terms, int bytes)
{
    const size_t step = type == TENSOR_MAP_F16 || type == TENSOR_MAP_BF16 ? 2 : 4;
    for (size_t at = 0; at < (size_t)bytes; at += step) {
        uint32_t sum = 0;
        uint32_t term = 0;
        memcpy(&sum, sums + at, step);
        memcpy(&term, terms + at, step);
        sum = step == 2 ? half_add(type == TENSOR_MAP_F16 ? FORMAT_F16 : FORMAT_BF16, sum, term)
              : type == TENSOR_MAP_INTEGER ? sum + term
                                           : format_bits(format_float(sum) + format_float(term));
        memcpy(sums + at, &sum, step);
    }
}

// Moves a run of bytes between the copy and global memory, in the widest pieces that fit it.
static bool move_global(const Copy *copy, uint32_t at, uint64_t address, uint32_t bytes,
                        bool stores)
{
    const int piece = 1 << __builtin_ctzll(address | bytes | CHUNK);
    Transfer transfer = {
        .access = {SPACE_GLOBAL, stores ? ACCESS_BULK_WRITE : ACCESS_BULK_READ, piece}};
    for (uint32_t first = 0; first < bytes; first += LANES * (uint32_t)piece) {
        transfer.access.lanes = 0;
        for (uint32_t i = 0; i < LANES && first + i * (uint32_t)piece < bytes; i++) {
            transfer.access.addresses[i] = address + first + (uint64_t)i * (uint64_t)piece;
            transfer.access.lanes |= 1U << i;
        }
        if (!memory_locate(copy->machine, copy->in, &transfer)) {
            return false;
        }
        EACH_LANE_OF(i, transfer.access.lanes) {
            uint8_t *own = copy->data + at + first + (size_t)i * (size_t)piece;
            if (HAS(copy->in, ADD)) {
                add_to(copy->type, transfer.hosts[i], own, piece);
            } else {
                memcpy(stores ? transfer.hosts[i] : own, stores ? own : transfer.hosts[i],
                       (size_t)piece);
            }
        }
    }
    counts_bulk_copy(copy->machine, copy->in, bytes);
    return true;
}

// The last source has the size in chunks, and above that a multicast's mask.
SEMANTICS(bulk_copy_bytes)
{
    const uint32_t packed = machine_value(machine, &in->sources[2], 0);
    const int way = in->opcode->variant;
    AUTO(free_copy)
    Copy copy = {.machine = machine,
                 .in = in,
                 .bytes = (packed & UINT16_MAX) * CHUNK,
                 .shared = uniform(machine, &in->sources[way != BULK_LOAD], 0),
                 .type = HAS(in, F32) ? TENSOR_MAP_F32 : TENSOR_MAP_INTEGER};
    copy.data = memory_zeroed(copy.bytes, 1);
    const uint64_t global = global_address(machine, &in->sources[way == BULK_LOAD]);
    if (way != BULK_BETWEEN_BLOCKS && global % CHUNK != 0) {
        machine_fail(machine, in, STATUS_WRONG,
                     "misaligned: a bulk copy needs a global address that is a multiple of 16");
        return;
    }
    if (!(way == BULK_LOAD ? move_global(&copy, 0, global, copy.bytes, false)
                           : move_shared(&copy, machine, -1))) {
        return;
    }
    if (way == BULK_STORE) {
        move_global(&copy, 0, global, copy.bytes, true);
    } else {
        copy.shared = uniform(machine, &in->sources[0], 0);
        deliver(&copy, uniform(machine, &in->sources[0], 1), packed >> 16);
    }
}

static uint32_t box_count(const TensorMap *map, int axis)
{
    return axis == 0 ? map->box[0] : (map->box[axis] + map->steps[axis] - 1U) / map->steps[axis];
}

// The size of its box, or 0 if the bytes are no tensor map.
static uint32_t box_bytes(const TensorMap *map)
{
    if (map->mark != TENSOR_MAP_MARK || map->axes > TENSOR_MAP_AXES || map->strides[0] > 8) {
        return 0;
    }
    uint64_t bytes = map->strides[0];
    for (int axis = 0; axis < map->axes && bytes <= MOST_BOX_BYTES; axis++) {
        bytes *= map->steps[axis] != 0 ? box_count(map, axis) : 0;
    }
    return bytes <= MOST_BOX_BYTES && bytes % CHUNK == 0 ? (uint32_t)bytes : 0;
}

static bool start_box(Copy *copy, TensorMap *map)
{
    Machine *machine = copy->machine;
    const Instruction *in = copy->in;
    const uint64_t address = global_address(machine, &in->sources[1]);
    const Allocation *home = memory_find(machine, address);
    *map = (TensorMap){0};
    if (home != NULL && home->pattern_bytes == 0 && address - home->address < home->size &&
        address - home->address + sizeof *map <= home->size) {
        memcpy(map, home->data + (address - home->address), sizeof *map);
    }
    copy->bytes = box_bytes(map);
    copy->shared = uniform(machine, &in->sources[0], 0);
    if (copy->bytes == 0) {
        machine_fail(
            machine, in, STATUS_WRONG,
            "there is no tensor map at address 0x%" PRIx64 ": it must come from "
            "cuTensorMapEncodeTiled, and be in device memory or a __grid_constant__ parameter",
            address);
    } else if (map->axes != in->opcode->variant) {
        machine_fail(machine, in, STATUS_WRONG, "the copy has %d dimensions, and its tensor map %d",
                     in->opcode->variant, map->axes);
    } else if (copy->shared % BOX_ALIGNMENT != 0) {
        machine_fail(machine, in, STATUS_WRONG,
                     "misaligned: a tensor copy needs shared memory at a multiple of 128 bytes");
    } else if (HAS(in, ADD) && map->strides[0] != 4 && map->type != TENSOR_MAP_F16 &&
               map->type != TENSOR_MAP_BF16) {
        machine_fail(machine, in, STATUS_REFUSED,
                     "the CPU executor's tensor copies add only halves and 32-bit numbers");
    }
    copy->data = memory_zeroed(copy->bytes, 1);
    copy->line = map->box[0] * (uint32_t)map->strides[0];
    copy->swizzle_bytes = map->swizzle_bytes;
    copy->type = map->type;
    return machine->status == STATUS_OK;
}

// Line by line. What lies beyond the tensor's edge is left out.
static bool move_box(const Copy *copy, const TensorMap *map, int first_coordinate, bool stores)
{
    int64_t corner[TENSOR_MAP_AXES] = {0};
    for (int axis = 0; axis < map->axes; axis++) {
        corner[axis] =
            (int32_t)uniform(copy->machine, &copy->in->sources[0], first_coordinate + axis);
    }
    const int64_t size = (int64_t)map->strides[0];
    const uint32_t lines = copy->line != 0 ? copy->bytes / copy->line : 0;
    if (corner[0] * size % CHUNK != 0) {
        machine_fail(copy->machine, copy->in, STATUS_WRONG,
                     "misaligned: a tensor copy starts at element %" PRId64
                     " of a line, which is no multiple of 16 bytes",
                     corner[0]);
        return false;
    }
    const int64_t begin = corner[0] > 0 ? corner[0] : 0;
    const int64_t end = corner[0] + map->box[0] <= map->last[0] ? corner[0] + map->box[0]
                                                                : (int64_t)map->last[0] + 1;
    for (uint32_t line = 0; line < lines && begin < end; line++) {
        uint64_t address = map->address + (uint64_t)(begin * size);
        bool is_inside = true;
        uint32_t rest = line;
        for (int axis = 1; axis < map->axes; axis++) {
            const int64_t at =
                corner[axis] + (int64_t)(rest % box_count(map, axis)) * map->steps[axis];
            rest /= box_count(map, axis);
            is_inside &= at >= 0 && at <= map->last[axis];
            address += (uint64_t)at * map->strides[axis];
        }
        if (is_inside &&
            !move_global(copy, line * copy->line + (uint32_t)((begin - corner[0]) * size), address,
                         (uint32_t)((end - begin) * size), stores)) {
            return false;
        }
    }
    return true;
}

// Its first registers hold the address in shared memory, the mbarrier's, and the coordinates.
SEMANTICS(bulk_copy_tensor_in)
{
    static const uint16_t NAN_FILL = 0x7ff7; // in every half of every type
    AUTO(free_copy) Copy copy = {.machine = machine, .in = in};
    TensorMap map;
    if (!start_box(&copy, &map)) {
        return;
    }
    for (uint32_t at = 0; at < copy.bytes && map.fills_with_nan; at += sizeof NAN_FILL) {
        memcpy(copy.data + at, &NAN_FILL, sizeof NAN_FILL);
    }
    if (!move_box(&copy, &map, 2, false)) {
        return;
    }
    for (uint32_t at = 0; at < copy.bytes && map.type == TENSOR_MAP_TF32; at += sizeof(float)) {
        uint32_t bits = 0;
        memcpy(&bits, copy.data + at, sizeof bits);
        if ((bits & FLOAT_INFINITY) != FLOAT_INFINITY) { // to nearest even
            bits = (bits + 0xfff + (bits >> 13 & 1)) & TF32_BITS;
        }
        memcpy(copy.data + at, &bits, sizeof bits);
    }
    deliver(&copy, uniform(machine, &in->sources[0], 1),
            machine_value(machine, &in->sources[2], 0) >> 16);
}

SEMANTICS(bulk_copy_tensor_out)
{
    AUTO(free_copy) Copy copy = {.machine = machine, .in = in};
    TensorMap map;
    if (start_box(&copy, &map) && move_shared(&copy, machine, -1)) {
        move_box(&copy, &map, 1, true);
    }
}

// st.async. A pair of registers holds the address and the mbarrier's.
SEMANTICS(bulk_copy_registers)
{
    Row *registers = machine->warp->registers;
    const int bytes = program_access_bytes(in);
    uint64_t addresses[LANES];
    memory_addresses(machine, &in->sources[0], false, addresses);
    EACH_LANE_OF(lane, machine->lanes) {
        Machine *owner = memory_owner(machine, (uint32_t)addresses[lane]);
        Transfer transfer = {.access = {SPACE_SHARED, ACCESS_BULK_WRITE, bytes, 1U << lane},
                             .owner = owner};
        transfer.access.addresses[lane] = addresses[lane];
        transfer.mbarrier =
            mbarrier_find(machine, in, transfer.owner, registers[in->sources[0].index + 1][lane]);
        if (transfer.mbarrier < 0 || !memory_locate(machine, in, &transfer)) {
            return;
        }
        for (ptrdiff_t word = 0; word < bytes / 4; word++) {
            memcpy(transfer.hosts[lane] + 4 * word, &registers[in->sources[1].index + word][lane],
                   4);
        }
        mbarrier_complete_bytes(machine, transfer.owner, transfer.mbarrier, bytes);
    }
}
