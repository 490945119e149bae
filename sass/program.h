// A kernel's machine code, decoded from nvdisasm's listing.
#pragma once

#include "core/error.h"
#include "sass/format.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LANES = 32,
    INSTRUCTION_BYTES = 16,
    PROGRAM_MAX_INSTRUCTIONS = 1 << 20,
    PROGRAM_MAX_INLINING = 64,

    // One file holds all registers. A uniform one has its value in every lane. The gaps leave room
    // for the further registers of a 128-bit operand.
    REGISTER_UNIFORM = 260,
    REGISTER_UNIFORM_COUNT = 80,
    REGISTER_ZERO = 344,
    REGISTER_SINK = 348, // takes what is written to RZ
    REGISTER_COUNT = 352,

    PREDICATE_TRUE = 7,
    PREDICATE_UNIFORM = 8,
    PREDICATE_COUNT = 16,
    CONVERGENCE_BARRIERS = 16,
};

typedef enum {
    OPERAND_NONE,
    OPERAND_REGISTER,
    OPERAND_IMMEDIATE,
    OPERAND_CONSTANT, // c[bank][index + value]
    OPERAND_ADDRESS,  // [index * scale + uniform + value]
    OPERAND_PREDICATE,
    OPERAND_PREDICATE_FILE,
    OPERAND_CONVERGENCE,
    OPERAND_SCOREBOARD,
    OPERAND_SPECIAL,
    OPERAND_LABEL,
    OPERAND_DESCRIPTORS, // of a wgmma's A and B, in four uniform registers
    OPERAND_HINT,        // for caches or scoreboards
} OperandKind;

typedef enum {
    SPECIAL_ZERO,
    SPECIAL_THREAD_X,
    SPECIAL_THREAD_Y,
    SPECIAL_THREAD_Z,
    SPECIAL_BLOCK_X,
    SPECIAL_BLOCK_Y,
    SPECIAL_BLOCK_Z,
    SPECIAL_LANE,
    SPECIAL_LANES_BELOW,
    SPECIAL_LANES_UP_TO,
    SPECIAL_LANES_ABOVE,
    SPECIAL_LANES_FROM,
    SPECIAL_OWN_LANE,
    SPECIAL_SHARED_WINDOW,
    SPECIAL_SHARED_BYTES,
    SPECIAL_CLUSTER_RANK,
    SPECIAL_SM,
    SPECIAL_WARP,
    SPECIAL_CLOCK,
    SPECIAL_CLOCK_HIGH,
} Special;

// The value of a wgmma's descriptors. Each bit for B is the one after that for A.
enum {
    DESCRIPTOR_NEGATES = 1,
    DESCRIPTOR_TRANSPOSES = 4
};

// What a half instruction takes from a source.
typedef enum {
    SWIZZLE_NONE,
    SWIZZLE_LOW,     // its low half, twice
    SWIZZLE_HIGH,    // its high half, twice
    SWIZZLE_TIMES_I, // the two swapped, and then the low one negated
    SWIZZLE_FLOAT,   // a float, cut to FP16, twice
} Swizzle;

typedef struct {
    int64_t value; // a float's bits, if it was written as one; a label's instruction
    uint16_t index;
    uint16_t uniform;
    uint8_t kind; // OperandKind
    uint8_t bank;
    uint8_t scale;
    uint8_t byte;    // at which R2P or a conversion reads
    uint8_t swizzle; // Swizzle
    bool by_columns; // a matrix of m8n8k4
    bool negate, invert, absolute, reuse;
    bool narrow; // a 32-bit register in a 64-bit address
    double real; // an immediate's value in full
} Operand;

// The modifiers that change what an instruction does.
// clang-format off
#define SASS_MODIFIERS(M) \
    M(U8) M(S8) M(U16) M(S16) M(U32) M(S32) M(U64) M(S64) M(F32) M(F64) M(32) M(64) M(128) \
    M(X) M(EX) M(HI) M(WIDE) M(SX32) M(L) M(W) M(SH) M(RELU) M(B1) M(B2) M(B3) \
    M(FTZ) M(SAT) M(RM) M(RP) M(RZ) M(TRUNC) M(FLOOR) M(CEIL) \
    M(LT) M(EQ) M(GT) M(NAN) M(AND) M(OR) M(XOR) \
    M(ADD) M(MIN) M(MAX) M(INC) M(DEC) M(EXCH) M(CAS) M(CAST) M(POPC) M(BYPASS) M(ZFILL) \
    M(1) M(2) M(4) M(F16) M(BF16) M(TF32) M(BF) M(XORSIGN) M(SATFINITE) M(M88) M(MT88) \
    M(STRONG)
// clang-format on
#define SASS_MODIFIER_BIT(name) MODIFIER_##name,
typedef enum {
    SASS_MODIFIERS(SASS_MODIFIER_BIT) MODIFIER_COUNT
} Modifier;
_Static_assert(MODIFIER_COUNT <= 64, "an instruction has a bit for each");
#define HAS(instruction, name) ((((instruction)->modifiers >> MODIFIER_##name) & 1) != 0)

// The part of an SM that does an instruction's work.
typedef enum {
    PIPE_FMA,
    PIPE_HALF,
    PIPE_SECOND_HALF, // of HFMA2.MMA, on the A100 and Hopper
    PIPE_ALU,
    PIPE_SLOW, // conversions, special functions and FP64
    PIPE_TENSOR,
    PIPE_MEMORY,
    PIPE_CONTROL,
    PIPE_UNIFORM,
    PIPE_COUNT,
} Pipe;

// What counts and the time model need to know about an opcode.
typedef enum {
    ROLE_OTHER,
    ROLE_FFMA,
    ROLE_FLOP, // FADD or FMUL
    ROLE_HALF_FMA,
    ROLE_HALF_FLOP, // HADD2 or HMUL2
    ROLE_MMA,       // its variant is the whole warp's multiply-adds
    ROLE_BARRIER,
    ROLE_ASYNC_COPY,
    ROLE_ASYNC_COMMIT,
    ROLE_ASYNC_WAIT,
    ROLE_GLOBAL_ATOMIC,
    ROLE_WGMMA, // its instruction has the shape
    ROLE_WGMMA_WAIT,
    ROLE_BULK_COPY,
    ROLE_MBARRIER,
} Role;

typedef struct Machine Machine;
typedef struct Instruction Instruction;

typedef struct {
    const char *name;
    const char *form;      // of its operands; see decode.c
    const char *modifiers; // all that it may have
    void (*execute)(Machine *machine, const Instruction *instruction);
    int variant; // tells apart the opcodes that share a function
    Pipe pipe;
    Role role;
} Opcode;

// A source line, and the line of the call if it was inlined.
typedef struct {
    int file;
    int line;
    int caller; // an index into the places, or -1
} Place;

struct Instruction {
    const Opcode *opcode; // NULL if gemmlab does not know it, in this form and with these modifiers
    uint64_t modifiers;
    uint16_t destination;
    uint8_t results[2]; // predicates
    uint8_t source_count;
    bool is_uniform;
    uint16_t columns; // of a wgmma
    Operand guard;
    Operand sources[4];
    Operand conditions[3];
    int place; // or -1
    char *text;
};

typedef struct {
    Instruction *instructions;
    size_t count;
    Place *places;
    size_t place_count;
    char **files;
    size_t file_count;
} Program;

// Reads one function from the output of `nvdisasm -c -gi`. An unknown instruction is no error here.
Status program_parse(const char *listing, const char *function, Program *program, Error *error);
void program_free(Program *program);

// nvdisasm prints a NaN without its payload, so such a constant is read from the machine code.
void program_restore_nans(Program *program, const uint8_t *code, size_t code_bytes);

// The opcode and its modifiers, such as "LDS.128".
char *program_mnemonic(const Instruction *instruction);

// Why the executor refuses an instruction that it does not know.
char *program_describe_unknown(const Instruction *instruction);

// It leads with the kernel's own file: "mine.cu:12 (in edges.cuh:61, called from mine.cu:40)"
char *program_describe_place(const Program *program, const Instruction *instruction);

// PT or UPT. What is written to it is dropped.
static inline bool program_is_true_predicate(int index)
{
    return index % PREDICATE_UNIFORM == PREDICATE_TRUE;
}

// The bytes that one lane moves.
static inline int program_access_bytes(const Instruction *instruction)
{
    if (HAS(instruction, 128)) {
        return 16;
    }
    if (HAS(instruction, 64) || HAS(instruction, F64) || HAS(instruction, U64) ||
        HAS(instruction, S64)) {
        return 8;
    }
    if (HAS(instruction, U16) || HAS(instruction, S16)) {
        return 2;
    }
    return HAS(instruction, U8) || HAS(instruction, S8) ? 1 : 4;
}

static inline bool program_compares_and_swaps(const Instruction *instruction)
{
    return HAS(instruction, CAS) || HAS(instruction, CAST);
}

// Whether a thread could wait with it for another block: a volatile or acquiring load, or an atomic
// that gives the old value.
static inline bool program_can_poll(const Instruction *instruction)
{
    return HAS(instruction, STRONG) && instruction->destination != REGISTER_SINK;
}

// Of an MMA or of half arithmetic.
static inline Format program_input_format(const Instruction *instruction)
{
    return HAS(instruction, TF32) ? FORMAT_TF32 : HAS(instruction, BF16) ? FORMAT_BF16 : FORMAT_F16;
}

// Those of one warp's execution of an MMA instruction, and 0 for any other.
static inline double program_multiply_adds(const Instruction *instruction)
{
    const Opcode *opcode = instruction->opcode;
    if (opcode != NULL && opcode->role == ROLE_WGMMA && instruction->destination != REGISTER_SINK) {
        return 16.0 * instruction->columns * (HAS(instruction, TF32) ? 8 : 16);
    }
    return opcode != NULL && opcode->role == ROLE_MMA ? opcode->variant : 0;
}

// The FLOPs of one lane's execution of any instruction. As the GPU's counters have it, a half
// instruction counts for both halves, used or not.
static inline double program_lane_flops(const Instruction *instruction)
{
    switch (instruction->opcode == NULL || instruction->is_uniform ? ROLE_OTHER
                                                                   : instruction->opcode->role) {
    case ROLE_FLOP:
        return 1;
    case ROLE_FFMA:
    case ROLE_HALF_FLOP:
        return 2;
    case ROLE_HALF_FMA:
        return 4;
    default:
        return 2 * program_multiply_adds(instruction) / LANES;
    }
}
