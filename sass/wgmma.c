// wgmma. A warp's 16 rows need only its own rows of A, so each warp runs alone. The PTX manual's
// "matrix descriptor" says where the operands lie in shared memory.
#include "sass/memory.h"
#include "sass/order.h"
#include "sass/tensor.h"
#include "sass/tensor_map.h"

enum {
    CHUNK = 16, // bytes, which stay together under any swizzle
    SIDE = 8,   // lines of a core matrix
    QUAD = 4,   // lanes, which hold one row
    MOST_COLUMNS = 256
};

typedef struct {
    uint32_t start, leading, stride, base, swizzle_bytes;
    bool is_transposed; // a chunk runs along M or N, and not along K
    uint32_t sign;
} Descriptor;

static Descriptor read_descriptor(const Machine *machine, const Operand *operand, int which)
{
    static const uint32_t SWIZZLES[] = {0, 128, 64, 32};
    const uint32_t low = machine_value(machine, operand, 2 * which);
    const uint32_t high = machine_value(machine, operand, 2 * which + 1);
    return (Descriptor){.start = (low & 0x3fff) * CHUNK,
                        .leading = (low >> 16 & 0x3fff) * CHUNK,
                        .stride = (high & 0x3fff) * CHUNK,
                        .base = high >> 17 & 7,
                        .swizzle_bytes = SWIZZLES[high >> 30],
                        .is_transposed = (operand->value >> which & DESCRIPTOR_TRANSPOSES) != 0,
                        .sign = (uint32_t)(operand->value >> which & DESCRIPTOR_NEGATES) << 31};
}

// Of the chunk that starts with that row of A or column of B, and that many chunks along K; or, if
// it is transposed, at that k.
static uint32_t chunk_address(const Descriptor *from, uint32_t line, uint32_t k)
{
    const uint32_t width = from->swizzle_bytes;
    uint32_t offset = 0;
    if (!from->is_transposed) {
        offset =
            line / SIDE * from->stride + (width != 0 ? line % SIDE * width + k * CHUNK
                                                     : line % SIDE * CHUNK + k * from->leading);
    } else if (width == 0) {
        offset = line / SIDE * from->stride + k % SIDE * CHUNK + k / SIDE * from->leading;
    } else {
        offset = 2 * line % width + 2 * line / width * from->leading + k % SIDE * width +
                 k / SIDE * from->stride;
    }
    return tensor_map_swizzle(from->start + offset, width, from->base);
}

static float with_sign(float value, uint32_t sign)
{
    return format_float(format_bits(value) ^ sign);
}

// Returns how many values the bytes hold.
static inline int widen(Format format, const void *bytes, int size, uint32_t sign, float *values)
{
    const int count = size / (format == FORMAT_TF32 ? 4 : 2);
    for (ptrdiff_t i = 0; i < count; i++) {
        uint16_t half = 0;
        if (format == FORMAT_TF32) {
            memcpy(&values[i], (const uint8_t *)bytes + 4 * i, 4);
        } else {
            memcpy(&half, (const uint8_t *)bytes + 2 * i, 2);
            values[i] = format_widen(format, half);
        }
        values[i] = with_sign(values[i], sign);
    }
    return count;
}

// Reads `count` rows of A or columns of B. Eight of them are 16 chunks either way.
static bool read_lines(Machine *machine, const Instruction *in, const Descriptor *from,
                       uint32_t first, uint32_t count, float lines[][TENSOR_DEPTH])
{
    Transfer transfer = {.access = {SPACE_SHARED, ACCESS_WGMMA_READ, CHUNK}, .owner = machine};
    for (uint32_t done = 0; done < count; done += 2 * SIDE) {
        transfer.access.lanes = count - done > SIDE ? ALL_LANES : ALL_LANES >> LANES / 2;
        EACH_LANE_OF(i, transfer.access.lanes) {
            transfer.access.addresses[i] =
                from->is_transposed ? chunk_address(from, first + done + i / 16 * SIDE, i % 16)
                                    : chunk_address(from, first + done + i / 2, i % 2);
        }
        if (!memory_locate(machine, in, &transfer)) {
            return false;
        }
        EACH_LANE_OF(i, transfer.access.lanes) {
            float values[SIDE];
            const uint32_t held = (uint32_t)widen(program_input_format(in), transfer.hosts[i],
                                                  CHUNK, from->sign, values);
            for (uint32_t j = 0; j < held; j++) {
                *(from->is_transposed ? &lines[done + i / 16 * SIDE + j][i % 16]
                                      : &lines[done + i / 2][i % 2 * held + j]) = values[j];
            }
        }
    }
    return true;
}

// As in mma.sync: the upper and the lower eight rows, of the first and then the second half of K.
static void read_registers(const Machine *machine, const Instruction *in,
                           float rows[][TENSOR_DEPTH])
{
    const Operand *operand = &in->sources[0];
    for (int part = 0; part < 4; part++) {
        EACH_LANE(lane) {
            float values[2];
            const int held = widen(program_input_format(in),
                                   &machine->warp->registers[operand->index + part][lane], 4,
                                   (uint32_t)operand->negate << 31, values);
            memcpy(&rows[part % 2 * SIDE + lane / QUAD]
                        [(ptrdiff_t)(part / 2 * QUAD + lane % QUAD) * held],
                   values, (size_t)held * sizeof(float));
        }
    }
}

// A lane has two neighbouring columns of every eight, in two rows: as four floats, or as two pairs
// of halves.
static void move_sums(Row *registers, const TensorProduct *product, float sums[][TENSOR_ROWS],
                      bool writes)
{
    const bool is_half = product->sum == FORMAT_F16;
    for (int i = 0; i < product->columns / 2; i++) {
        uint32_t *row = registers[is_half ? i / 2 : i];
        EACH_LANE(lane) {
            float *sum =
                &sums[i / 4 * SIDE + lane % QUAD * 2 + i % 2][i / 2 % 2 * SIDE + lane / QUAD];
            if (!writes) {
                *sum = is_half ? format_widen(FORMAT_F16, row[lane] >> i % 2 * 16 & UINT16_MAX)
                               : format_float(row[lane]);
            } else if (is_half) {
                const uint32_t half = format_narrow(FORMAT_F16, ROUND_NEAREST, *sum);
                row[lane] = i % 2 == 0 ? half : row[lane] | half << 16;
            } else {
                row[lane] = format_bits(*sum);
            }
        }
    }
}

static void multiply(Machine *machine, const Instruction *in, const Operand *descriptors)
{
    const TensorProduct product = {machine->grid->sm, program_input_format(in),
                                   HAS(in, F32) ? FORMAT_F32 : FORMAT_F16,
                                   HAS(in, TF32) ? TENSOR_DEPTH / 2 : TENSOR_DEPTH, in->columns};
    const Operand *old = descriptors + 1;
    const Descriptor of_a = read_descriptor(machine, descriptors, 0);
    const Descriptor of_b = read_descriptor(machine, descriptors, 1);
    const int registers = in->columns / (HAS(in, F32) ? 2 : 4);
    if (in->destination + registers > REGISTER_UNIFORM ||
        (old->index != REGISTER_ZERO && old->index + registers > REGISTER_UNIFORM)) {
        machine_fail(machine, in, STATUS_REFUSED, "the CPU executor does not know `%s`", in->text);
        return;
    }
    // The sums are dear. What the registers held before could be NaN, and lead a branch astray.
    if (machine->grid->only_counts) {
        memset(machine->warp->registers[in->destination], 0, (size_t)registers * sizeof(Row));
        return;
    }
    float rows[TENSOR_ROWS][TENSOR_DEPTH] = {0};
    float a[TENSOR_DEPTH][TENSOR_ROWS];
    float b[MOST_COLUMNS][TENSOR_DEPTH] = {0};
    float sums[MOST_COLUMNS][TENSOR_ROWS] = {0};
    if (in->opcode->variant != 0) {
        read_registers(machine, in, rows);
    } else if (!read_lines(machine, in, &of_a,
                           (uint32_t)(machine_warp_index(machine) % WARPGROUP_WARPS * TENSOR_ROWS),
                           TENSOR_ROWS, rows)) {
        return;
    }
    if (!read_lines(machine, in, &of_b, 0, in->columns, b)) {
        return;
    }
    for (int i = 0; i < TENSOR_ROWS * TENSOR_DEPTH; i++) {
        a[i % TENSOR_DEPTH][i / TENSOR_DEPTH] = rows[i / TENSOR_DEPTH][i % TENSOR_DEPTH];
    }
    if (old->index != REGISTER_ZERO &&
        (in->conditions[0].kind == OPERAND_NONE || semantics_condition(machine, in, 0) != 0)) {
        move_sums(&machine->warp->registers[old->index], &product, sums, false);
    }
    tensor_multiply_add(&product, a, b, sums);
    move_sums(&machine->warp->registers[in->destination], &product, sums, true);
}

// The variant says whether A is in registers. One with no destination only ends a group.
SEMANTICS(wgmma_multiply)
{
    const Operand *descriptors = &in->sources[in->opcode->variant];
    if (machine->lanes != ALL_LANES ||
        (machine_warp_index(machine) | (WARPGROUP_WARPS - 1)) >= machine->warp_count) {
        machine_fail(machine, in, STATUS_WRONG, "wgmma needs all 128 threads of a warpgroup");
        return;
    }
    if (in->destination != REGISTER_SINK) {
        multiply(machine, in, descriptors);
    }
    if (descriptors[2].kind == OPERAND_SCOREBOARD) {
        order_commit(machine, QUEUE_WGMMA);
    }
}
