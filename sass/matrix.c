// Instructions on matrices that are spread over a warp: mma.sync, ldmatrix, stmatrix and movmatrix.
// WMMA compiles to these. The PTX manual's "matrix fragments" say which lane holds what.
#include "sass/memory.h"
#include "sass/tensor.h"

enum {
    SIDE = 8, // of the square that one register of halves holds, and the columns of an mma.sync
    QUAD = 4, // lanes, which hold one of its rows
};

typedef uint16_t Square[SIDE][SIDE];

_Static_assert(sizeof(Square) == sizeof(Row), "a register's lanes hold a square in row order");

static void transpose(Row row)
{
    Square from;
    Square to;
    memcpy(from, row, sizeof from);
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            to[i][j] = from[j][i];
        }
    }
    memcpy(row, to, sizeof to);
}

// A register's 8 rows, of 8 halves or 4 floats each, one after the other. Returns a row's length.
VECTORIZED static int read_square(Format format, const Row row, float *values)
{
    uint16_t halves[2 * LANES];
    if (format > FORMAT_BF16) {
        memcpy(values, row, sizeof(Row));
        return QUAD;
    }
    memcpy(halves, row, sizeof halves);
    for (int i = 0; i < 2 * LANES; i++) {
        values[i] = format_widen(format, halves[i]);
    }
    return SIDE;
}

static uint32_t pack_sums(float low, float high)
{
    return format_narrow(FORMAT_F16, ROUND_NEAREST, high) << 16 |
           format_narrow(FORMAT_F16, ROUND_NEAREST, low);
}

// Two registers of floats, or one of halves, hold two neighbouring columns of 8 rows in each lane.
static void read_sums(Format format, Row *registers, float sums[][TENSOR_ROWS])
{
    for (int top = 0; top < 2; top++) {
        float halves[2 * LANES];
        if (format == FORMAT_F16) {
            read_square(format, registers[top], halves);
        }
        for (int column = 0; column < SIDE; column++) {
            for (int row = 0; row < SIDE; row++) {
                sums[column][top * SIDE + row] =
                    format == FORMAT_F16
                        ? halves[row * SIDE + column]
                        : format_float(registers[2 * top + column % 2][row * QUAD + column / 2]);
            }
        }
    }
}

VECTORIZED static void pack_rows(const Row low, const Row high, Row packed)
{
    EACH_LANE(lane) {
        packed[lane] = pack_sums(format_float(low[lane]), format_float(high[lane]));
    }
}

static void write_sums(Machine *machine, const Instruction *in, Format format,
                       float sums[][TENSOR_ROWS])
{
    for (int top = 0; top < 2; top++) {
        Row rows[3];
        for (int column = 0; column < SIDE; column++) {
            for (int row = 0; row < SIDE; row++) {
                rows[column % 2][row * QUAD + column / 2] =
                    format_bits(sums[column][top * SIDE + row]);
            }
        }
        if (format == FORMAT_F16) {
            pack_rows(rows[0], rows[1], rows[2]);
            semantics_write(machine, in, top, rows[2]);
        } else {
            semantics_write(machine, in, 2 * top, rows[0]);
            semantics_write(machine, in, 2 * top + 1, rows[1]);
        }
    }
}

SEMANTICS(matrix_multiply)
{
    const TensorProduct product = {machine->grid->sm, program_input_format(in),
                                   HAS(in, F32) ? FORMAT_F32 : FORMAT_F16,
                                   in->opcode->variant / (TENSOR_ROWS * SIDE), SIDE};
    // The sums are dear. Other registers than the old sums' could hold NaN, and lead a branch
    // astray.
    if (machine->grid->only_counts) {
        if (in->destination != in->sources[2].index) {
            write_sums(machine, in, product.sum, (float[SIDE][TENSOR_ROWS]){0});
        }
        return;
    }
    Row *registers = machine->warp->registers;
    float a[TENSOR_DEPTH][TENSOR_ROWS];
    float b[SIDE][TENSOR_DEPTH] = {0};
    float sums[SIDE][TENSOR_ROWS];
    for (int part = 0, first = 0, width = 0; first < product.depth; part++, first += width) {
        float squares[3][2 * LANES];
        read_square(product.input, registers[in->sources[0].index + 2 * part], squares[0]);
        read_square(product.input, registers[in->sources[0].index + 2 * part + 1], squares[1]);
        width = read_square(product.input, registers[in->sources[1].index + part], squares[2]);
        for (int k = 0; k < width; k++) {
            for (int line = 0; line < SIDE; line++) {
                a[first + k][line] = squares[0][line * width + k];
                a[first + k][SIDE + line] = squares[1][line * width + k];
                b[line][first + k] = squares[2][line * width + k];
            }
        }
    }
    read_sums(product.sum, &registers[in->sources[2].index], sums);
    tensor_multiply_add(&product, a, b, sums);
    write_sums(machine, in, product.sum, sums);
}

// In m8n8k4, quads q and q + 4 make one product of their own. This is the lane of a row or column.
static int lane_of_line(int quad, int line)
{
    return quad * QUAD + line % QUAD + line / QUAD * 16;
}

// One of the four halves that a lane has in a pair of registers.
static float half_of(const Machine *machine, const Operand *operand, int lane, int i)
{
    return format_widen(FORMAT_F16,
                        machine->warp->registers[operand->index + i / 2][lane] >> i % 2 * 16);
}

static float quad_input(const Machine *machine, const Operand *operand, bool along_k, int quad,
                        int line, int k)
{
    return along_k
               ? half_of(machine, operand, lane_of_line(quad, line), k)
               : half_of(machine, operand, lane_of_line(quad, line / QUAD * QUAD + k), line % QUAD);
}

// Turing's m8n8k4. Each step writes two registers: two floats or four halves in each lane.
SEMANTICS(matrix_multiply_quads)
{
    const int step = HAS(in, 1) + 2 * HAS(in, 2);
    const bool gives_floats = HAS(in, F32);
    const TensorProduct product = {machine->grid->sm, FORMAT_F16,
                                   gives_floats ? FORMAT_F32 : FORMAT_F16, QUAD, QUAD};
    const int first_column = (gives_floats ? step / 2 : step) * QUAD;
    const Operand *old = &in->sources[2];
    Row results[2];
    for (int quad = 0; quad < 4; quad++) {
        float a[QUAD][TENSOR_ROWS] = {0};
        float b[QUAD][TENSOR_DEPTH] = {0};
        float sums[QUAD][TENSOR_ROWS] = {0};
        for (int i = 0; i < QUAD * SIDE; i++) {
            const int row = i % SIDE;
            const int j = i / SIDE;
            a[j][row] =
                quad_input(machine, &in->sources[0], !in->sources[0].by_columns, quad, row, j);
            b[row % QUAD][j] = quad_input(machine, &in->sources[1], in->sources[1].by_columns, quad,
                                          first_column + row % QUAD, j);
            const int float_lane = lane_of_line(quad, (row & 5) | (j & 2));
            sums[j][row] =
                HAS(in, F16)
                    ? half_of(machine, old, lane_of_line(quad, row), j)
                    : format_float(machine->warp->registers[old->index + j % 2][float_lane]);
        }
        tensor_multiply_add(&product, a, b, sums);
        for (int i = 0; i < 2 * SIDE; i++) {
            const int line = i % SIDE;
            const ptrdiff_t j = i / SIDE;
            results[j][lane_of_line(quad, line)] =
                gives_floats ? format_bits(sums[(line & 2) + j][(line & 5) + step % 2 * 2])
                             : pack_sums(sums[2 * j][line], sums[2 * j + 1][line]);
        }
    }
    semantics_write(machine, in, 0, results[0]);
    semantics_write(machine, in, 1, results[1]);
}

// Eight lanes name the rows of each square. Returns how many squares there are, or 0 on a fault.
static int find_squares(Machine *machine, const Instruction *in, AccessKind kind,
                        Transfer *transfer)
{
    const int count = HAS(in, 4) ? 4 : HAS(in, 2) ? 2 : 1;
    if (machine->lanes != ALL_LANES) {
        machine_fail(machine, in, STATUS_WRONG, "%smatrix needs all 32 lanes of the warp",
                     kind == ACCESS_LOAD ? "ld" : "st");
        return 0;
    }
    machine->lanes >>= LANES - SIDE * count;
    const bool located = memory_prepare(machine, in, kind, transfer);
    machine->lanes = ALL_LANES;
    return located ? count : 0;
}

SEMANTICS(matrix_load)
{
    Transfer transfer;
    const int count = find_squares(machine, in, ACCESS_LOAD, &transfer);
    for (int square = 0; square < count; square++) {
        uint32_t *row = machine->warp->registers[in->destination + square];
        for (ptrdiff_t i = 0; i < SIDE; i++) {
            memcpy(&row[QUAD * i], transfer.hosts[(ptrdiff_t)SIDE * square + i],
                   QUAD * sizeof *row);
        }
        if (HAS(in, MT88)) {
            transpose(row);
        }
    }
}

SEMANTICS(matrix_store)
{
    Transfer transfer;
    const int count = find_squares(machine, in, ACCESS_STORE, &transfer);
    for (int square = 0; square < count; square++) {
        Row row;
        memcpy(row, machine->warp->registers[in->sources[1].index + square], sizeof row);
        if (HAS(in, MT88)) {
            transpose(row);
        }
        for (ptrdiff_t i = 0; i < SIDE; i++) {
            memcpy(transfer.hosts[(ptrdiff_t)SIDE * square + i], &row[QUAD * i],
                   QUAD * sizeof *row);
        }
    }
}

SEMANTICS(matrix_transpose)
{
    Row row;
    semantics_read(machine, in, 0, row);
    transpose(row);
    semantics_write(machine, in, 0, row);
}
