#include "tests/probe_inputs.h"

#include "core/memory.h"

#include <stdbool.h>

// How one block's numbers are drawn. Exponents are unbiased.
typedef struct {
    int f16_center, bf16_center, spread;
    uint32_t zeros, specials; // of 256
    int digits;               // after the point: few of them make ties likely
    bool is_whole;
    bool is_faint; // powers of two whose products meet at the last bit of a subnormal sum
} Mix;

static uint32_t draw(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*state ^ *state >> 29) >> 32);
}

static uint32_t draw_number(uint64_t *state, const Mix *mix, int center, int exponent_bits,
                            int fraction_bits)
{
    const int top = (1 << exponent_bits) - 1;
    const uint32_t one = 1U << fraction_bits;
    const uint32_t infinity = (uint32_t)top * one;
    const uint32_t sign = draw(state) % 2 << (exponent_bits + fraction_bits);
    if (mix->is_whole) {
        const uint32_t halves[] = {0, 2, 3, 4}; // of the step from 1 to 2: 1, 2, 3 and 4
        return sign | ((uint32_t)top / 2 * one + halves[draw(state) % 4] * one / 2);
    }
    if (draw(state) % 256 < mix->specials) {
        const uint32_t specials[] = {0,
                                     1,
                                     one - 1,
                                     one,
                                     infinity - 1,
                                     infinity,
                                     infinity,
                                     infinity + 1,
                                     infinity + one / 2 + 5};
        return sign | specials[draw(state) % COUNT(specials)];
    }
    if (draw(state) % 256 < mix->zeros) {
        return sign;
    }
    static const int FAINT[] = {0, 0, -1, -1, -10, -11, -12};
    const int exponent =
        top / 2 + center +
        (mix->is_faint ? FAINT[draw(state) % COUNT(FAINT)]
                       : (int)(draw(state) % (uint32_t)(2 * mix->spread + 1)) - mix->spread);
    const int unused = fraction_bits > mix->digits ? fraction_bits - mix->digits : 0;
    const uint32_t fraction = draw(state) % one >> unused << unused;
    if (exponent < 1) {
        return sign | (one + fraction) >> (1 - exponent) % (fraction_bits + 1);
    }
    return sign | (uint32_t)(exponent < top ? exponent : top - 1) * one | fraction;
}

static uint32_t draw_word(uint64_t *state, const Mix *mix, int kind)
{
    switch (kind) {
    case PROBE_F16:
    case PROBE_BF16: {
        const int center = kind == PROBE_F16 ? mix->f16_center : mix->bf16_center;
        const int exponent_bits = kind == PROBE_F16 ? 5 : 8;
        const uint32_t low = draw_number(state, mix, center, exponent_bits, 15 - exponent_bits);
        return low | draw_number(state, mix, center, exponent_bits, 15 - exponent_bits) << 16;
    }
    case PROBE_TF32:
        return draw_number(state, mix, mix->bf16_center, 8, 23);
    case PROBE_F16_SUM:
        return draw_number(state, mix, 2 * mix->f16_center, 8, 23);
    case PROBE_SUM:
        return draw_number(state, mix, 2 * mix->bf16_center, 8, 23);
    case PROBE_F32:
        return draw_number(state, mix, 2 * (draw(state) % 2 ? mix->f16_center : mix->bf16_center),
                           8, 23);
    default:
        return draw(state);
    }
}

uint32_t *probe_inputs(int blocks)
{
    // Products lie near 1, near underflow and near overflow. The lists' lengths share no factor.
    static const int CENTERS[][2] = {{0, 0},  {-7, -64},   {7, 63}, {-12, -71},
                                     {0, -3}, {-15, -127}, {3, 20}};
    static const int SPREADS[] = {1, 4, 12, 2, 70};
    static const uint32_t ODDS[][2] = {{0, 0},   {0, 4},   {200, 0}, {0, 0},
                                       {30, 90}, {120, 0}, {0, 0},   {240, 1}};
    static const int DIGITS[] = {23, 4, 11};
    uint32_t *words = memory_zeroed((size_t)blocks * PROBE_INPUT_WORDS, sizeof *words);
    for (size_t block = 0; block < (size_t)blocks; block++) {
        const int *centers = CENTERS[block % COUNT(CENTERS)];
        const uint32_t *odds = ODDS[block % COUNT(ODDS)];
        const Mix faint = {-12, -74, 0, 150, 0, 0, false, true};
        const Mix mix = {centers[0],
                         centers[1],
                         SPREADS[block % COUNT(SPREADS)],
                         odds[0],
                         odds[1],
                         DIGITS[block % COUNT(DIGITS)],
                         block < PROBE_WHOLE_BLOCKS,
                         false};
        uint64_t state = block;
        for (size_t i = 0; i < PROBE_INPUT_WORDS; i++) {
            words[block * PROBE_INPUT_WORDS + i] =
                draw_word(&state, block % 11 == 2 ? &faint : &mix, (int)(i / PROBE_OUTPUT_WORDS));
        }
    }
    return words;
}
