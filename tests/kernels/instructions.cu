// One small kernel for each instruction whose results the CPU executor must give bit for bit.
// tests/test_instructions.c makes the inputs: for each thread, eight words of each kind.
#include "instructions.h"

struct Thread {
    const unsigned *inputs;
    unsigned *outputs;
    unsigned parameter;

    __device__ unsigned word(int kind, int i) const
    {
        return inputs[(kind * PROBE_WORDS + i) * LANES_IN_PROBE];
    }
    __device__ unsigned &out(int i) const
    {
        return outputs[i * LANES_IN_PROBE];
    }
};

#define PROBE(name) \
    __device__ __forceinline__ void name##_body(Thread t); \
    extern "C" __global__ void name(const unsigned *inputs, unsigned *outputs, unsigned parameter) \
    { \
        name##_body({inputs + blockIdx.x * PROBE_INPUT_WORDS + threadIdx.x, \
                     outputs + blockIdx.x * PROBE_OUTPUT_WORDS + threadIdx.x, parameter}); \
    } \
    __device__ __forceinline__ void name##_body(Thread t)

// In `code`, a, b and c are the inputs, with the halves a0, a1 and so on. The result is d, or its
// halves d0 and d1 (HALVES), or the predicates p and q (TRUTHS). %4 is a kernel parameter, and x,
// y, u, v and w are free.
#define WORDS(name, kind, code) \
    PROBE(name) \
    { \
        _Pragma("unroll 1") for (int i = 0; i < PROBE_WORDS - 2; i++) \
        { \
            asm("{.reg .b32 a, b, c, d, x, y; .reg .b16 a0, a1, b0, b1, c0, c1, d0, d1, u, v;" \
                ".reg .b64 w; .reg .pred p, q; mov.b32 a, %1; mov.b32 b, %2; mov.b32 c, %3;" \
                "mov.b32 {a0, a1}, a; mov.b32 {b0, b1}, b; mov.b32 {c0, c1}, c;" code \
                "; mov.b32 %0, d;}" \
                : "=r"(t.out(i)) \
                : "r"(t.word(kind, i)), "r"(t.word(kind, i + 1)), "r"(t.word(kind, i + 2)), \
                  "r"(t.parameter)); \
        } \
    }
#define HALVES(name, kind, code) WORDS(name, kind, code "; mov.b32 d, {d0, d1}")
#define TRUTHS(name, kind, code) \
    WORDS(name, kind, code "; selp.b32 x, 1, 0, p; selp.b32 y, 2, 0, q; or.b32 d, x, y")

// clang-format off
// What FP16 and BF16 have in common. `one` is a pair of constants.
#define ARITHMETIC(T, kind, one) \
    WORDS(T##_fma, kind, "fma.rn." #T "x2 d, a, b, c") \
    WORDS(T##_fma_signs, kind, "neg." #T "x2 x, a; abs." #T "x2 y, c; fma.rn." #T "x2 d, x, b, y") \
    WORDS(T##_fma_swizzled, kind, "mov.b32 x, {a1, a1}; mov.b32 y, {b0, b0}; fma.rn." #T "x2 d, x, y, c") \
    WORDS(T##_fma_swapped, kind, "mov.b32 x, {c1, c0}; fma.rn." #T "x2 d, a, b, x") \
    WORDS(T##_fma_constant_factor, kind, "mov.b32 x, " one "; fma.rn." #T "x2 d, a, x, c") \
    WORDS(T##_fma_constant_term, kind, "mov.b32 x, " one "; fma.rn." #T "x2 d, a, b, x") \
    WORDS(T##_fma_constant_nan, kind, "mov.b32 x, 0x7fff0001; fma.rn." #T "x2 d, a, b, x") \
    HALVES(T##_fma_scalar, kind, "fma.rn." #T " d0, a1, b0, c1; fma.rn." #T " d1, a0, b1, c0") \
    WORDS(T##_fma_parameter, kind, "mov.b32 {u, v}, %4; mov.b32 x, {v, v}; fma.rn." #T "x2 y, a, x, b; fma.rn." #T "x2 d, y, c, %4") \
    HALVES(T##_fma_scalar_signs, kind, "abs." #T " u, a1; neg." #T " u, u; fma.rn." #T " d0, u, b0, c1; fma.rn." #T " d1, b1, u, u") \
    WORDS(T##_fma_times_i, kind, "neg." #T " u, b1; mov.b32 x, {u, b0}; mov.b32 y, {a1, a1}; fma.rn." #T "x2 d, y, x, c") \
    WORDS(T##_neg, kind, "neg." #T "x2 d, a") \
    WORDS(T##_abs, kind, "abs." #T "x2 d, a")
#define SUMS_AND_PRODUCTS(T, kind) \
    WORDS(T##_add, kind, "add.rn." #T "x2 d, a, b") \
    WORDS(T##_sub, kind, "sub.rn." #T "x2 d, a, b") \
    WORDS(T##_mul, kind, "mul.rn." #T "x2 d, a, b") \
    HALVES(T##_add_mul_scalar, kind, "add.rn." #T " d0, a1, b0; mul.rn." #T " d1, a0, b1")
#define COMPARISONS(T, kind, one) \
    TRUTHS(T##_setp_lt, kind, "setp.lt." #T "x2 p|q, a, b") \
    TRUTHS(T##_setp_geu_or, kind, "setp.lt.s32 p, c, 0; setp.geu.or." #T "x2 p|q, a, b, p") \
    TRUTHS(T##_setp_scalar, kind, "setp.eq." #T " p, a0, b1; setp.nan." #T " q, a1, b0") \
    TRUTHS(T##_setp_constant, kind, "mov.b32 x, " one "; setp.gt." #T "x2 p|q, a, x") \
    WORDS(T##_set_number, kind, "set.le." #T "x2." #T "x2 d, a, b") \
    WORDS(T##_set_mask, kind, "set.neu.u32." #T "x2 d, a, b") \
    WORDS(T##_set_and, kind, "setp.lt.s32 p, c, 0; set.gt.and.u32." #T "x2 d, a, b, p")
#define EXTREMES(T, kind) \
    WORDS(T##_fma_relu, kind, "fma.rn.relu." #T "x2 d, a, b, c") \
    WORDS(T##_min, kind, "min." #T "x2 d, a, b") \
    WORDS(T##_max, kind, "max." #T "x2 d, a, b") \
    WORDS(T##_max_nan, kind, "max.NaN." #T "x2 d, a, b") \
    WORDS(T##_max_of_three, kind, "max." #T "x2 x, a, b; max." #T "x2 d, x, c") \
    HALVES(T##_min_max_scalar, kind, "min." #T " d0, a1, b0; mov.b16 u, 0; max." #T " d1, a0, u") \
    WORDS(T##_from_f32_pair, PROBE_F32, "cvt.rn." #T "x2.f32 d, a, b") \
    WORDS(T##_from_f32_pair_rz, PROBE_F32, "cvt.rz." #T "x2.f32 d, a, b") \
    WORDS(T##_from_f32_pair_relu, PROBE_F32, "cvt.rn.relu." #T "x2.f32 d, a, b") \
    WORDS(T##_from_f32_pair_finite, PROBE_F32, "cvt.rn.satfinite." #T "x2.f32 d, a, b")
#define CONVERSIONS(T, kind) \
    HALVES(T##_from_f32, PROBE_F32, "cvt.rn." #T ".f32 d0, a; cvt.rz." #T ".f32 d1, a") \
    HALVES(T##_from_f32_directed, PROBE_F32, "cvt.rm." #T ".f32 d0, a; cvt.rp." #T ".f32 d1, a") \
    HALVES(T##_from_f64, PROBE_F32, "cvt.f64.f32 w, a; fma.rn.f64 w, w, 0d3d70000000000000, w;" \
           "cvt.rn." #T ".f64 d0, w; cvt.rz." #T ".f64 d1, w") \
    HALVES(T##_from_s32, PROBE_BITS, "and.b32 y, b, 31; shr.s32 x, a, y; cvt.rn." #T ".s32 d0, x; cvt.rm." #T ".u32 d1, x") \
    HALVES(T##_from_s16_s64, PROBE_BITS, "mov.b64 w, {a, b}; and.b32 y, c, 63; shr.s64 w, w, y;" \
           "cvt.rz." #T ".s16 d0, a1; cvt.rn." #T ".s64 d1, w") \
    WORDS(T##_to_f32, kind, "cvt.f32." #T " d, a1") \
    WORDS(T##_to_f64, kind, "cvt.f64." #T " w, a1; mov.b64 {x, y}, w; xor.b32 d, x, y") \
    WORDS(T##_to_s32, kind, "cvt.rni.s32." #T " d, a1") \
    WORDS(T##_to_u64, kind, "cvt.rpi.u64." #T " w, a0; mov.b64 {x, y}, w; xor.b32 d, x, y") \
    HALVES(T##_to_16_bits, kind, "cvt.rzi.s16." #T " d0, a0; cvt.rmi.u16." #T " d1, a1") \
    HALVES(T##_to_whole, kind, "cvt.rni." #T "." #T " d0, a0; cvt.rmi." #T "." #T " d1, a1")

ARITHMETIC(f16, PROBE_F16, "0x3e01b400")
SUMS_AND_PRODUCTS(f16, PROBE_F16)
COMPARISONS(f16, PROBE_F16, "0x3e01b400")
CONVERSIONS(f16, PROBE_F16)
WORDS(f16_fma_flushed, PROBE_F16, "fma.rn.ftz.f16x2 d, a, b, c")
WORDS(f16_fma_saturated, PROBE_F16, "fma.rn.sat.f16x2 d, a, b, c")
WORDS(f16_add_flushed, PROBE_F16, "add.rn.ftz.f16x2 d, a, b")
WORDS(f16_mul_saturated, PROBE_F16, "mul.rn.ftz.sat.f16x2 d, a, b")
TRUTHS(f16_setp_flushed, PROBE_F16, "setp.le.ftz.f16x2 p|q, a, b")
WORDS(f16_to_f32_saturated, PROBE_F16, "cvt.sat.f32.f16 d, a0")
HALVES(f16_from_f32_flushed, PROBE_F32, "cvt.rp.ftz.f16.f32 d0, a; cvt.rn.sat.f16.f32 d1, a")
WORDS(f32_min, PROBE_F32, "min.f32 d, a, b")
WORDS(f32_max, PROBE_F32, "max.f32 d, a, b")
WORDS(f32_add_saturated, PROBE_F32, "add.rn.sat.f32 d, a, b")
WORDS(f32_set, PROBE_F32, "set.gtu.f32.f32 d, a, b")
WORDS(f32_to_s32, PROBE_F32, "cvt.rzi.s32.f32 d, a")
WORDS(f64_min_max, PROBE_F32, ".reg .b64 z; mov.b64 w, {c, a}; mov.b64 z, {0, b}; max.f64 w, w, z; mov.b64 z, {0, c};"
      "min.f64 w, w, z; mov.b64 {x, y}, w; xor.b32 d, x, y")
WORDS(f64_to_s32, PROBE_F32, "cvt.f64.f32 w, a; cvt.rzi.s32.f64 d, w")
WORDS(f32_to_s64, PROBE_F32, "cvt.rzi.s64.f32 w, a; mov.b64 {x, y}, w; xor.b32 d, x, y")
WORDS(match_any, PROBE_BITS, "and.b32 x, a, 0x10003; match.any.sync.b32 d, x, -1")
WORDS(match_any_wide, PROBE_BITS, "and.b32 x, a, 1; and.b32 y, b, 3; mov.b64 w, {x, y}; match.any.sync.b64 d, w, -1")
WORDS(match_all, PROBE_F16, "and.b32 x, a, 0x4000; match.all.sync.b32 y|p, x, -1; selp.b32 x, 5, 9, p; xor.b32 d, x, y")
WORDS(movmatrix, PROBE_BITS, "movmatrix.sync.aligned.m8n8.trans.b16 d, a")

// The hardware approximates these, so the test allows the last bit to differ.
WORDS(near_f16_ex2, PROBE_F16, "ex2.approx.f16x2 d, a")
WORDS(near_f16_tanh, PROBE_F16, "tanh.approx.f16x2 d, a")

#if __CUDA_ARCH__ >= 800
ARITHMETIC(bf16, PROBE_BF16, "0x3fc1be80")
EXTREMES(f16, PROBE_F16)
EXTREMES(bf16, PROBE_BF16)
WORDS(f16_min_flushed, PROBE_F16, "min.ftz.f16x2 d, a, b")
WORDS(f32_max_nan, PROBE_F32, "max.NaN.f32 d, a, b")
WORDS(tf32_from_f32_away, PROBE_F32, "cvt.rna.tf32.f32 d, a")
#endif

#if __CUDA_ARCH__ >= 900
SUMS_AND_PRODUCTS(bf16, PROBE_BF16)
COMPARISONS(bf16, PROBE_BF16, "0x3fc1be80")
CONVERSIONS(bf16, PROBE_BF16)
WORDS(f16_max_xorsign, PROBE_F16, "max.xorsign.abs.f16x2 d, a, b")
WORDS(bf16_min_xorsign, PROBE_BF16, "min.NaN.xorsign.abs.bf16x2 d, a, b")
HALVES(bf16_from_f16, PROBE_F16, "cvt.rn.bf16.f16 d0, a0; cvt.rz.bf16.f16 d1, a1")
HALVES(f16_from_bf16, PROBE_BF16, "cvt.rn.f16.bf16 d0, a0; cvt.rz.f16.bf16 d1, a1")
WORDS(tf32_from_f32, PROBE_F32, "cvt.rn.tf32.f32 d, a")
WORDS(tf32_from_f32_rz_relu, PROBE_F32, "cvt.rz.relu.tf32.f32 d, a")
WORDS(near_bf16_ex2, PROBE_BF16, "ex2.approx.ftz.bf16x2 d, a")
WORDS(near_bf16_tanh, PROBE_BF16, "tanh.approx.bf16x2 d, a")
#endif

// In `code`, %0 to %7 are the sums, %8 to %11 are A, and %12 and %13 are B.
#define MMA(name, kind, sum_kind, code) \
    PROBE(name) \
    { \
        unsigned d[PROBE_WORDS]; \
        for (int i = 0; i < PROBE_WORDS; i++) { \
            d[i] = t.word(sum_kind, i); \
        } \
        asm("mma.sync.aligned." code ";" \
            : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]) \
            : "r"(t.word(kind, 2)), "r"(t.word(kind, 3)), "r"(t.word(kind, 4)), "r"(t.word(kind, 5)), \
              "r"(t.word(kind, 6)), "r"(t.word(kind, 7))); \
        for (int i = 0; i < PROBE_WORDS; i++) { \
            t.out(i) = d[i]; \
        } \
    }
#define TWO "{%0, %1}"
#define FOUR "{%0, %1, %2, %3}"
#define EIGHT "{%0, %1, %2, %3, %4, %5, %6, %7}"
#define SHALLOW(sums) " " sums ", {%8, %9}, {%12}, " sums
#define DEEP(sums) " " sums ", {%8, %9, %10, %11}, {%12, %13}, " sums
#define QUADS(sums, old) " " sums ", {%8, %9}, {%12, %13}, " old

MMA(mma_1688_f16_f32, PROBE_F16, PROBE_F16_SUM, "m16n8k8.row.col.f32.f16.f16.f32" SHALLOW(FOUR))
MMA(mma_1688_f16_f16, PROBE_F16, PROBE_F16, "m16n8k8.row.col.f16.f16.f16.f16" SHALLOW(TWO))
MMA(mma_884_row_col_f32, PROBE_F16, PROBE_F16_SUM, "m8n8k4.row.col.f32.f16.f16.f32" QUADS(EIGHT, EIGHT))
MMA(mma_884_col_row_f32, PROBE_F16, PROBE_F16_SUM, "m8n8k4.col.row.f32.f16.f16.f32" QUADS(EIGHT, EIGHT))
MMA(mma_884_row_row_f16, PROBE_F16, PROBE_F16, "m8n8k4.row.row.f16.f16.f16.f16" QUADS(FOUR, FOUR))
MMA(mma_884_col_col_mixed, PROBE_F16, PROBE_F16, "m8n8k4.col.col.f32.f16.f16.f16" QUADS(EIGHT, FOUR))
#if __CUDA_ARCH__ >= 800
MMA(mma_16816_f16_f32, PROBE_F16, PROBE_F16_SUM, "m16n8k16.row.col.f32.f16.f16.f32" DEEP(FOUR))
MMA(mma_16816_f16_f16, PROBE_F16, PROBE_F16, "m16n8k16.row.col.f16.f16.f16.f16" DEEP(TWO))
MMA(mma_1688_bf16, PROBE_BF16, PROBE_SUM, "m16n8k8.row.col.f32.bf16.bf16.f32" SHALLOW(FOUR))
MMA(mma_16816_bf16, PROBE_BF16, PROBE_SUM, "m16n8k16.row.col.f32.bf16.bf16.f32" DEEP(FOUR))
MMA(mma_1684_tf32, PROBE_TF32, PROBE_SUM, "m16n8k4.row.col.f32.tf32.tf32.f32" SHALLOW(FOUR))
MMA(mma_1688_tf32, PROBE_TF32, PROBE_SUM, "m16n8k8.row.col.f32.tf32.tf32.f32" DEEP(FOUR))
#endif

// The test expects each of these to be refused, with the word that ends its name.
#if __CUDA_ARCH__ >= 890
MMA(refused_INT8, PROBE_BITS, PROBE_BITS, "m16n8k32.row.col.s32.s8.s8.s32" DEEP(FOUR))
MMA(refused_FP8, PROBE_BITS, PROBE_SUM, "m16n8k32.row.col.f32.e4m3.e4m3.f32" DEEP(FOUR))
WORDS(refused_FP64, PROBE_F32, "cvt.f64.f32 w, a; .reg .f64 z; mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64"
      " {w, z}, {w}, {w}, {w, w}; cvt.rn.f32.f64 d, w")
WORDS(refused_sparse, PROBE_F16, "mov.b32 y, 0x44444444; mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"
      " {d, x}, {a, b}, {b, c}, {c, a}, y, 0")
#endif

// In `code`, %0 to %3 are the fragments, and %4 is the lane's row of the tile.
#define MATRICES(name, code) \
    PROBE(name) \
    { \
        __shared__ __align__(16) unsigned tile[4 * LANES_IN_PROBE]; \
        unsigned d[4]; \
        for (int i = 0; i < 4; i++) { \
            tile[i * LANES_IN_PROBE + threadIdx.x] = t.word(PROBE_BITS, i); \
            d[i] = t.word(PROBE_BITS, 4 + i); \
        } \
        __syncthreads(); \
        const unsigned row = (threadIdx.x * 5 + blockIdx.x) % LANES_IN_PROBE; \
        asm volatile(code ";" : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) \
                     : "r"(unsigned(__cvta_generic_to_shared(&tile[4 * row]))) : "memory"); \
        __syncthreads(); \
        for (int i = 0; i < 4; i++) { \
            t.out(i) = d[i]; \
            t.out(4 + i) = tile[i * LANES_IN_PROBE + threadIdx.x]; \
        } \
    }
#define LOADS(name, count, registers) \
    MATRICES(name, "ldmatrix.sync.aligned.m8n8." count ".shared.b16 " registers ", [%4]") \
    MATRICES(name##_transposed, "ldmatrix.sync.aligned.m8n8." count ".trans.shared.b16 " registers ", [%4]")
#define STORES(name, count, registers) \
    MATRICES(name, "stmatrix.sync.aligned.m8n8." count ".shared.b16 [%4], " registers) \
    MATRICES(name##_transposed, "stmatrix.sync.aligned.m8n8." count ".trans.shared.b16 [%4], " registers)

LOADS(ldmatrix_1, "x1", "{%0}")
LOADS(ldmatrix_2, "x2", TWO)
LOADS(ldmatrix_4, "x4", FOUR)
#if __CUDA_ARCH__ >= 900
STORES(stmatrix_1, "x1", "{%0}")
STORES(stmatrix_2, "x2", TWO)
STORES(stmatrix_4, "x4", FOUR)
#endif

// In `code`, %4 points to four words of the thread's own, %5 to %8 are added to them, and %0 to %3
// may take the old values.
#define ATOMIC(name, kind, code) \
    PROBE(name) \
    { \
        unsigned *sums = t.outputs + 3 * threadIdx.x; \
        unsigned d[4] = {}; \
        for (int i = 0; i < 4; i++) { \
            sums[i] = t.word(kind, i); \
        } \
        asm volatile("{.reg .b16 u, v; mov.b32 {u, v}, %5;" code ";}" \
                     : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) \
                     : "l"(sums), "r"(t.word(kind, 4)), "r"(t.word(kind, 5)), "r"(t.word(kind, 6)), \
                       "r"(t.word(kind, 7)) : "memory"); \
        for (int i = 0; i < 4; i++) { \
            t.out(4 + i) = d[i]; \
        } \
    }

ATOMIC(atom_f32, PROBE_F32, "atom.global.add.f32 %0, [%4], %5")
ATOMIC(atom_f16, PROBE_F16, "atom.global.add.noftz.f16 v, [%4 + 2], u; mov.b32 %0, {u, v}")
ATOMIC(atom_f16x2, PROBE_F16, "atom.add.noftz.f16x2 %0, [%4], %5")
ATOMIC(red_f16x2, PROBE_F16, "red.global.add.noftz.f16x2 [%4], %5")
ATOMIC(atom_swap_16_bits, PROBE_F16, "ld.global.b16 v, [%4]; atom.global.cas.b16 v, [%4], v, u; mov.b32 %0, {u, v}")
#if __CUDA_ARCH__ >= 900
ATOMIC(atom_bf16, PROBE_BF16, "atom.global.add.noftz.bf16 v, [%4 + 2], u; mov.b32 %0, {u, v}")
ATOMIC(red_bf16x2, PROBE_BF16, "red.global.add.noftz.bf16x2 [%4], %5")
ATOMIC(red_2_f32, PROBE_F32, "red.global.add.v2.f32 [%4], {%5, %6}")
ATOMIC(atom_4_f32, PROBE_F32, "atom.global.add.v4.f32 " FOUR ", [%4], {%5, %6, %7, %8}")
ATOMIC(red_4_f16x2, PROBE_F16, "red.global.add.noftz.v4.f16x2 [%4], {%5, %6, %7, %8}")
ATOMIC(atom_2_f16x2_min, PROBE_F16, "atom.global.min.noftz.v2.f16x2 " TWO ", [%4], {%5, %6}")
ATOMIC(red_2_bf16x2_max, PROBE_BF16, "red.global.max.noftz.v2.bf16x2 [%4], {%5, %6}")
ATOMIC(atom_4_bf16x2, PROBE_BF16, "atom.global.add.noftz.v4.bf16x2 " FOUR ", [%4], {%5, %6, %7, %8}")
#endif
// clang-format on
