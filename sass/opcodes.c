// Every instruction that the CPU executor knows. The first row that fits is taken; decode.c
// explains the forms. A modifier that a row does not list makes the instruction unknown.
#include "core/memory.h"
#include "sass/decode.h"
#include "sass/semantics.h"

#define ROUNDING "RN RM RP RZ"
#define TO_WHOLE "TRUNC FLOOR CEIL"
#define INTEGERS "U8 S8 U16 S16 U32 S32 U64 S64"
#define ORDERED "LT LE GT GE EQ NE AND OR XOR"
#define UNORDERED ORDERED " LTU LEU GTU GEU EQU NEU NUM NAN"
#define WIDTHS "U8 S8 U16 S16 32 64 128"
// Hints for the caches, and scopes of ordering. One thread at a time makes every access ordered.
#define HINTS " E U SYS GPU SM CTA STRONG CONSTANT PRIVATE LU EF EL EU NA LTC64B LTC128B LTC256B"
#define VECTORS " F16x2 F16x4 F16x8 BF16x2 BF16x4 BF16x8 F32x2 F32x4"
#define ATOMICS \
    "ADD MIN MAX INC DEC AND OR XOR EXCH CAS CAST SPIN POPC 32 64 S32 S64 F32 F64 FTZ " \
    "RN" VECTORS HINTS
#define FORMATS "F16 BF16 F64 "
#define HALVES "BF16_V2 FTZ "
#define STEPS "STEP0 STEP1 STEP2 STEP3"
#define REGIONS "RECONVERGENT RELIABLE"

// clang-format off
const Opcode OPCODES[] = {
    {"FFMA",   "dsss", "FTZ SAT " ROUNDING, float_arithmetic, FLOAT_FMA,      PIPE_FMA, ROLE_FFMA},
    {"FADD",   "dss",  "FTZ SAT " ROUNDING, float_arithmetic, FLOAT_ADD,      PIPE_FMA, ROLE_FLOP},
    {"FMUL",   "dss",  "FTZ SAT " ROUNDING, float_arithmetic, FLOAT_MULTIPLY, PIPE_FMA, ROLE_FLOP},
    {"FSETP",  "rrssc", "FTZ " UNORDERED,   float_compare,    FORMAT_F32,     PIPE_ALU, ROLE_OTHER},
    {"FSET",   "dssc", "BF FTZ " UNORDERED, float_set,        FORMAT_F32,     PIPE_ALU, ROLE_OTHER},
    {"FMNMX",  "dssc", "FTZ NAN",           float_extreme,    0,              PIPE_ALU, ROLE_OTHER},
    {"FMNMX3", "dsssc", "FTZ NAN",          float_extreme,    0,              PIPE_ALU, ROLE_OTHER},
    {"FSEL",   "dssc", "FTZ",               float_select,     0,              PIPE_ALU, ROLE_OTHER},
    {"FCHK",   "rss",  "",                  float_check_division, 0,          PIPE_SLOW, ROLE_OTHER},
    {"DFMA",   "dsss", ROUNDING,            double_arithmetic, FLOAT_FMA,      PIPE_SLOW, ROLE_OTHER},
    {"DADD",   "dss",  ROUNDING,            double_arithmetic, FLOAT_ADD,      PIPE_SLOW, ROLE_OTHER},
    {"DMUL",   "dss",  ROUNDING,            double_arithmetic, FLOAT_MULTIPLY, PIPE_SLOW, ROLE_OTHER},
    {"DSETP",  "rrssc", UNORDERED,          float_compare,     FORMAT_F64,     PIPE_SLOW, ROLE_OTHER},
    {"DSETP",  "rrssc", "MIN MAX AND",      double_choose,     0,              PIPE_SLOW, ROLE_OTHER},

    // The compiler loads a 32-bit constant as -0 * 0 plus a pair of halves, to use an idle pipe.
    {"HFMA2",     "dzzp",  "MMA",                    integer_move,      0,              PIPE_FMA, ROLE_OTHER},
    {"HFMA2.MMA", "dhhh",  HALVES "SAT RELU",        half_arithmetic,   FLOAT_FMA,      PIPE_SECOND_HALF, ROLE_HALF_FMA},
    {"HFMA2",     "dhhh",  HALVES "SAT RELU",        half_arithmetic,   FLOAT_FMA,      PIPE_HALF, ROLE_HALF_FMA},
    {"HADD2",     "dhh",   HALVES "SAT",             half_arithmetic,   FLOAT_ADD,      PIPE_HALF, ROLE_HALF_FLOP},
    {"HMUL2",     "dhh",   HALVES "SAT",             half_arithmetic,   FLOAT_MULTIPLY, PIPE_HALF, ROLE_HALF_FLOP},
    {"HADD2.F32", "dhh",   "FTZ SAT",                half_add_to_float, 0,              PIPE_HALF, ROLE_OTHER},
    {"HSETP2",    "rrhhc", HALVES UNORDERED,         half_compare,      0,              PIPE_HALF, ROLE_OTHER},
    {"HSET2",     "dhhc",  HALVES "BF " UNORDERED,   half_set,          0,              PIPE_HALF, ROLE_OTHER},
    {"HMNMX2",    "dhhc",  HALVES "NAN XORSIGN",     half_extreme,      0,              PIPE_ALU, ROLE_OTHER},
    {"VHMNMX",    "dhhhc", HALVES "NAN",             half_extreme,      0,              PIPE_ALU, ROLE_OTHER},

    {"HMMA.16816",       "dsss", "F16 F32 BF16",      matrix_multiply,       16 * 8 * 16, PIPE_TENSOR, ROLE_MMA},
    {"HMMA.1688",        "dsss", "F16 F32 BF16 TF32", matrix_multiply,       16 * 8 * 8,  PIPE_TENSOR, ROLE_MMA},
    {"HMMA.1684",        "dsss", "F32 TF32",          matrix_multiply,       16 * 8 * 4,  PIPE_TENSOR, ROLE_MMA},
    {"HMMA.884",         "dsss", "F16 STEP0 STEP1",   matrix_multiply_quads, LANES * 4 * 4, PIPE_TENSOR, ROLE_MMA},
    {"HMMA.884",         "dsss", "F16 F32 " STEPS,    matrix_multiply_quads, LANES * 2 * 4, PIPE_TENSOR, ROLE_MMA},
    {"LDSM.16",          "da",   "M88 MT88 2 4",      matrix_load,      SPACE_SHARED, PIPE_MEMORY, ROLE_OTHER},
    {"STSM.16",          "as",   "M88 MT88 2 4",      matrix_store,     SPACE_SHARED, PIPE_MEMORY, ROLE_OTHER},
    {"MOVM.16.MT88",     "ds",   "",                  matrix_transpose, 0,            PIPE_MEMORY, ROLE_OTHER},

    {"MUFU.RCP",    "ds", "F16 BF16", float_special, MUFU_RCP,    PIPE_SLOW, ROLE_OTHER},
    {"MUFU.RSQ",    "ds", "F16 BF16", float_special, MUFU_RSQ,    PIPE_SLOW, ROLE_OTHER},
    {"MUFU.SQRT",   "ds", "F16 BF16", float_special, MUFU_SQRT,   PIPE_SLOW, ROLE_OTHER},
    {"MUFU.EX2",    "ds", "F16 BF16", float_special, MUFU_EX2,    PIPE_SLOW, ROLE_OTHER},
    {"MUFU.LG2",    "ds", "F16 BF16", float_special, MUFU_LG2,    PIPE_SLOW, ROLE_OTHER},
    {"MUFU.SIN",    "ds", "F16 BF16", float_special, MUFU_SIN,    PIPE_SLOW, ROLE_OTHER},
    {"MUFU.COS",    "ds", "F16 BF16", float_special, MUFU_COS,    PIPE_SLOW, ROLE_OTHER},
    {"MUFU.TANH",   "ds", "F16 BF16", float_special, MUFU_TANH,   PIPE_SLOW, ROLE_OTHER},
    {"MUFU.RCP64H", "ds", "",         float_special, MUFU_RCP64H, PIPE_SLOW, ROLE_OTHER},
    {"MUFU.RSQ64H", "ds", "",         float_special, MUFU_RSQ64H, PIPE_SLOW, ROLE_OTHER},

    {"I2F",      "ds",  FORMATS INTEGERS " " ROUNDING,            convert_from_integer, 0, PIPE_SLOW, ROLE_OTHER},
    {"I2FP.F32", "ds",  "U32 S32 " ROUNDING,                      convert_from_integer, 0, PIPE_ALU,  ROLE_OTHER},
    {"F2I",      "ds",  FORMATS "FTZ NTZ " INTEGERS " " TO_WHOLE, convert_to_integer,   0, PIPE_SLOW, ROLE_OTHER},
    {"FRND",     "ds",  FORMATS "FTZ " TO_WHOLE,                  convert_to_whole,     0, PIPE_SLOW, ROLE_OTHER},
    {"F2FP",     "dsS", "F16 BF16 TF32 F32 PACK_AB PACK_B RZ RELU SATFINITE", convert_and_pack, 0, PIPE_ALU, ROLE_OTHER},
    {"F2F.F32.F64",  "ds", ROUNDING, convert_format, CONVERSION(F32, F64),   PIPE_SLOW, ROLE_OTHER},
    {"F2F.F64.F32",  "ds", ROUNDING, convert_format, CONVERSION(F64, F32),   PIPE_SLOW, ROLE_OTHER},
    {"F2F.F16.F32",  "ds", ROUNDING, convert_format, CONVERSION(F16, F32),   PIPE_SLOW, ROLE_OTHER},
    {"F2F.F16.F64",  "ds", ROUNDING, convert_format, CONVERSION(F16, F64),   PIPE_SLOW, ROLE_OTHER},
    {"F2F.F16.BF16", "ds", ROUNDING, convert_format, CONVERSION(F16, BF16),  PIPE_SLOW, ROLE_OTHER},
    {"F2F.BF16.F32", "ds", ROUNDING, convert_format, CONVERSION(BF16, F32),  PIPE_SLOW, ROLE_OTHER},
    {"F2F.BF16.F64", "ds", ROUNDING, convert_format, CONVERSION(BF16, F64),  PIPE_SLOW, ROLE_OTHER},
    {"F2F.BF16.F16", "ds", ROUNDING, convert_format, CONVERSION(BF16, F16),  PIPE_SLOW, ROLE_OTHER},
    {"F2F.F32.F16",  "ds", ROUNDING, convert_format, CONVERSION(F32, F16),   PIPE_SLOW, ROLE_OTHER},
    {"F2F.F64.F16",  "ds", ROUNDING, convert_format, CONVERSION(F64, F16),   PIPE_SLOW, ROLE_OTHER},
    {"F2F.F64.BF16", "ds", ROUNDING, convert_format, CONVERSION(F64, BF16),  PIPE_SLOW, ROLE_OTHER},

    {"MOV",       "ds",       "64",                          integer_move,         0, PIPE_ALU, ROLE_OTHER},
    {"SEL",       "dssc",     "64",                          integer_select,       0, PIPE_ALU, ROLE_OTHER},
    {"IADD3",     "dTTsss",   "64",                          integer_add,          0, PIPE_ALU, ROLE_OTHER},
    {"IADD",      "dss",      "64",                          integer_add,          0, PIPE_ALU, ROLE_OTHER},
    {"IADD3",     "dRRsssCC", "X",                           integer_add,          0, PIPE_ALU, ROLE_OTHER},
    {"IADD",      "dRssC",    "X",                           integer_add,          0, PIPE_ALU, ROLE_OTHER},
    {"VIADD",     "dss",      "",                            integer_add,          0, PIPE_FMA, ROLE_OTHER},
    {"IMAD",      "dRsssC",   "U32 WIDE HI X MOV IADD SHL",  integer_multiply_add, 0, PIPE_FMA, ROLE_OTHER},
    {"LEA",       "dRsssSC",  "HI X SX32",                   integer_shift_add,    0, PIPE_ALU, ROLE_OTHER},
    {"SHF",       "dsss",     "L R W HI U32 S32 U64 S64",    integer_funnel_shift, 0, PIPE_ALU, ROLE_OTHER},
    {"LOP3.LUT",  "RdssssF",  "",                            integer_logic,        0, PIPE_ALU, ROLE_OTHER},
    {"PRMT",      "dsss",     "",                            integer_permute,      0, PIPE_ALU, ROLE_OTHER},
    {"ISETP",     "rrsscC",   "U32 U64 S64 EX " ORDERED,     integer_compare,      0, PIPE_ALU, ROLE_OTHER},
    {"IMNMX",     "TTdsscF",  "U32 U64 S64",  integer_extreme, EXTREME_OF_TWO,   PIPE_ALU, ROLE_OTHER},
    {"VIMNMX",    "dTTssc",   "U32 S32 RELU", integer_extreme, EXTREME_OF_TWO,   PIPE_ALU, ROLE_OTHER},
    {"VIMNMX3",   "dsssc",    "U32 S32 RELU", integer_extreme, EXTREME_OF_THREE, PIPE_ALU, ROLE_OTHER},
    {"VIADDMNMX", "dsssc",    "U32 S32 RELU", integer_extreme, EXTREME_OF_SUM,   PIPE_ALU, ROLE_OTHER},
    {"POPC",      "ds",       "",             integer_bits,    BITS_COUNT,       PIPE_SLOW, ROLE_OTHER},
    {"FLO",       "ds",       "U32 SH",       integer_bits,    BITS_LEADING,     PIPE_SLOW, ROLE_OTHER},
    {"BREV",      "ds",       "",             integer_bits,    BITS_REVERSE,     PIPE_SLOW, ROLE_OTHER},
    {"IABS",      "ds",       "",             integer_bits,    BITS_ABSOLUTE,    PIPE_ALU, ROLE_OTHER},
    {"SGXT",      "dss",      "U32 W",        integer_bits,    BITS_EXTEND,      PIPE_ALU, ROLE_OTHER},
    {"BMSK",      "dss",      "W",            integer_bits,    BITS_MASK,        PIPE_ALU, ROLE_OTHER},
    {"PLOP3.LUT", "rrcccss",  "",             predicate_logic,          0,       PIPE_ALU, ROLE_OTHER},
    {"P2R",       "dfss",     "B1 B2 B3",     predicates_to_register,   0,       PIPE_ALU, ROLE_OTHER},
    {"P2UR",      "dfss",     "B1 B2 B3",     predicates_to_register,   0,       PIPE_UNIFORM, ROLE_OTHER},
    {"R2P",       "fsS",      "",             predicates_from_register, 0,       PIPE_ALU, ROLE_OTHER},
    {"R2UP",      "fsS",      "",             predicates_from_register, 0,       PIPE_UNIFORM, ROLE_OTHER},

    {"LDG",       "da",     WIDTHS HINTS, memory_load,   SPACE_GLOBAL,  PIPE_MEMORY, ROLE_OTHER},
    {"LDS",       "da",     WIDTHS HINTS, memory_load,   SPACE_SHARED,  PIPE_MEMORY, ROLE_OTHER},
    {"LDL",       "da",     WIDTHS HINTS, memory_load,   SPACE_LOCAL,   PIPE_MEMORY, ROLE_OTHER},
    {"LD",        "da",     WIDTHS HINTS, memory_load,   SPACE_GENERIC, PIPE_MEMORY, ROLE_OTHER},
    {"STG",       "as",     WIDTHS HINTS, memory_store,  SPACE_GLOBAL,  PIPE_MEMORY, ROLE_OTHER},
    {"STS",       "as",     WIDTHS HINTS, memory_store,  SPACE_SHARED,  PIPE_MEMORY, ROLE_OTHER},
    {"STL",       "as",     WIDTHS HINTS, memory_store,  SPACE_LOCAL,   PIPE_MEMORY, ROLE_OTHER},
    {"ST",        "as",     WIDTHS HINTS, memory_store,  SPACE_GENERIC, PIPE_MEMORY, ROLE_OTHER},
    {"ATOMS",     "RDaSS",  ATOMICS,      atomic_update, SPACE_SHARED,  PIPE_MEMORY, ROLE_OTHER},
    {"ATOMG",     "TdasS",  ATOMICS,      atomic_update, SPACE_GLOBAL,  PIPE_MEMORY, ROLE_GLOBAL_ATOMIC},
    {"ATOM",      "TdasS",  ATOMICS,      atomic_update, SPACE_GENERIC, PIPE_MEMORY, ROLE_GLOBAL_ATOMIC},
    {"ATOM",      "rdas",   ATOMICS,      atomic_update_if_global, SPACE_GENERIC, PIPE_MEMORY, ROLE_GLOBAL_ATOMIC},
    {"QSPC.E.G",  "rza",    "",           memory_query_space, SPACE_GLOBAL, PIPE_MEMORY, ROLE_OTHER},
    {"QSPC.E.S",  "rza",    "",           memory_query_space, SPACE_SHARED, PIPE_MEMORY, ROLE_OTHER},
    {"QSPC.E.D",  "rza",    "",           memory_query_space, SPACE_SHARED, PIPE_MEMORY, ROLE_OTHER},
    {"QSPC.E.L",  "rza",    "",           memory_query_space, SPACE_LOCAL,  PIPE_MEMORY, ROLE_OTHER},
    {"RED",       "as",     ATOMICS,      atomic_update, SPACE_GENERIC, PIPE_MEMORY, ROLE_GLOBAL_ATOMIC},
    {"REDG",      "as",     ATOMICS,      atomic_update, SPACE_GLOBAL,  PIPE_MEMORY, ROLE_GLOBAL_ATOMIC},
    {"LDC",       "ds",     WIDTHS,       memory_load_constant, 0,      PIPE_CONTROL, ROLE_OTHER},
    {"LDCU",      "ds",     WIDTHS,       memory_load_constant, 0,      PIPE_UNIFORM, ROLE_OTHER},
    {"LDGSTS",    "aaC",    "64 128 BYPASS ZFILL" HINTS, memory_async_copy, 0, PIPE_MEMORY, ROLE_ASYNC_COPY},
    {"LDGDEPBAR", "",       "",           memory_async_commit, 0,       PIPE_CONTROL, ROLE_ASYNC_COMMIT},
    {"DEPBAR.LE", "ws",     "",           memory_async_wait,   0,       PIPE_CONTROL, ROLE_ASYNC_WAIT},

    {"S2R",       "dx",    "",   warp_special_register, false,    PIPE_CONTROL, ROLE_OTHER},
    {"S2UR",      "dx",    "",   warp_special_register, false,    PIPE_UNIFORM, ROLE_OTHER},
    {"CS2R",      "dx",    "32", warp_special_register, true,     PIPE_ALU,     ROLE_OTHER},
    {"R2UR",      "ds",    "BROADCAST", warp_to_uniform, 0,       PIPE_UNIFORM, ROLE_OTHER},
    {"SHFL.IDX",  "rdsss", "",   warp_shuffle, SHUFFLE_INDEX,     PIPE_MEMORY,  ROLE_OTHER},
    {"SHFL.UP",   "rdsss", "",   warp_shuffle, SHUFFLE_UP,        PIPE_MEMORY,  ROLE_OTHER},
    {"SHFL.DOWN", "rdsss", "",   warp_shuffle, SHUFFLE_DOWN,      PIPE_MEMORY,  ROLE_OTHER},
    {"SHFL.BFLY", "rdsss", "",   warp_shuffle, SHUFFLE_BUTTERFLY, PIPE_MEMORY,  ROLE_OTHER},
    {"VOTE.ANY",  "Drc",   "",   warp_vote,    VOTE_ANY,          PIPE_ALU,     ROLE_OTHER},
    {"VOTE.ALL",  "Drc",   "",   warp_vote,    VOTE_ALL,          PIPE_ALU,     ROLE_OTHER},
    {"VOTE.EQ",   "Drc",   "",   warp_vote,    VOTE_EQUAL,        PIPE_ALU,     ROLE_OTHER},
    {"VOTEU.ANY", "Drc",   "",   warp_vote,    VOTE_ANY,          PIPE_UNIFORM, ROLE_OTHER},
    {"VOTEU.ALL", "Drc",   "",   warp_vote,    VOTE_ALL,          PIPE_UNIFORM, ROLE_OTHER},
    {"MATCH.ANY", "ds",    "U64", warp_match,  false,             PIPE_MEMORY,  ROLE_OTHER},
    {"MATCH.ALL", "Rds",   "U64", warp_match,  true,              PIPE_MEMORY,  ROLE_OTHER},
    {"REDUX.SUM", "ds",    "S32",                warp_reduce, true,  PIPE_UNIFORM, ROLE_OTHER},
    {"CREDUX",    "ds",    "MIN MAX S32",        warp_reduce, false, PIPE_UNIFORM, ROLE_OTHER},
    {"REDUX",     "ds",    "MIN MAX OR XOR S32", warp_reduce, false, PIPE_UNIFORM, ROLE_OTHER},

    {"BRA.DIV",       "Sl",  "",      control_branch, BRANCH_IF_DIVERGED,  PIPE_CONTROL, ROLE_OTHER},
    {"BRA.CONV",      "Sl",  "",      control_branch, BRANCH_IF_CONVERGED, PIPE_CONTROL, ROLE_OTHER},
    {"BRA",           "Cl",  "U",     control_branch, BRANCH_PLAIN,        PIPE_CONTROL, ROLE_OTHER},
    {"CALL.REL",      "l",   "NOINC", control_branch, BRANCH_PLAIN,        PIPE_CONTROL, ROLE_OTHER},
    {"RET.REL",       "sl",  "NODEC", control_return,         0,     PIPE_CONTROL, ROLE_OTHER},
    {"BRX",           "sS",  "",      control_return,         0,     PIPE_CONTROL, ROLE_OTHER},
    {"BRXU",          "sS",  "",      control_return,         0,     PIPE_CONTROL, ROLE_OTHER},
    {"CALL.ABS",      "s",   "NOINC", control_call_out,       0,     PIPE_CONTROL, ROLE_OTHER},
    {"LEPC",          "dL",  "",      control_call_out,       0,     PIPE_CONTROL, ROLE_OTHER},
    {"EXIT",          "C",   "",      control_exit,           0,     PIPE_CONTROL, ROLE_OTHER},
    {"BPT.TRAP",      "S",   "",      control_trap,           0,     PIPE_CONTROL, ROLE_OTHER},
    {"BSSY",          "bl",  REGIONS, control_start_region,   0,     PIPE_CONTROL, ROLE_OTHER},
    {"BREAK",         "Cb",  REGIONS, control_leave_region,   0,     PIPE_CONTROL, ROLE_OTHER},
    {"BSYNC",         "b",   REGIONS, control_converge,       0,     PIPE_CONTROL, ROLE_OTHER},
    {"BMOV.32.CLEAR", "db",  "",      control_save_region,    true,  PIPE_CONTROL, ROLE_OTHER},
    {"BMOV.32",       "db",  "",      control_save_region,    false, PIPE_CONTROL, ROLE_OTHER},
    {"BMOV.32",       "bs",  "",      control_restore_region, 0,     PIPE_CONTROL, ROLE_OTHER},
    {"WARPSYNC",      "SL",  "ALL COLLECTIVE", control_warp_sync, 0, PIPE_CONTROL, ROLE_OTHER},
    {"BAR.SYNC",      "sS",  "DEFER_BLOCKING",             control_barrier, BARRIER_WAIT,   PIPE_CONTROL, ROLE_BARRIER},
    {"BAR.RED",       "sSc", "DEFER_BLOCKING POPC AND OR", control_barrier, BARRIER_WAIT,   PIPE_CONTROL, ROLE_BARRIER},
    {"BAR.ARV",       "ss",  "",                           control_barrier, BARRIER_ARRIVE, PIPE_CONTROL, ROLE_OTHER},
    {"B2R.RESULT",    "dR",  "",      control_barrier_result, 0,     PIPE_CONTROL, ROLE_OTHER},

    // These order or pace what is in order here anyway.
    {"NOP",           "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"PREEXIT",       "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"ACQBULK",       "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"PMTRIG",        "s",   "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"YIELD",         "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"ENDCOLLECTIVE", "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"NANOSLEEP",     "s",   "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"MEMBAR",        "",    "SC ALL CTA GPU SYS VC",  control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"ERRBAR",        "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"CGAERRBAR",     "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"CCTL.IVALL",    "",    "",                       control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
    {"CCTL.E",        "a",   "PF1 PF2",                control_nothing, 0, PIPE_CONTROL, ROLE_OTHER},
};
// clang-format on

const size_t OPCODE_COUNT = COUNT(OPCODES);
