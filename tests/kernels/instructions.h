// What the kernels of instructions.cu and their test agree on. A block is one warp.
#pragma once

// The kinds of input words.
enum {
    PROBE_F16,     // two of them
    PROBE_BF16,    // two of them
    PROBE_TF32,    // a float of the size of a PROBE_BF16
    PROBE_F32,     // in and around the range of FP16, or at the ends of its own
    PROBE_F16_SUM, // a float of the size of a product of two PROBE_F16
    PROBE_SUM,     // the same for PROBE_BF16
    PROBE_BITS,
    PROBE_KINDS,
};

enum {
    LANES_IN_PROBE = 32,
    PROBE_PARAMETER = 0x3d55bf31,
    PROBE_WORDS = 8, // of each kind, and of output, for each thread
    PROBE_OUTPUT_WORDS = PROBE_WORDS * LANES_IN_PROBE,
    PROBE_INPUT_WORDS = PROBE_KINDS * PROBE_OUTPUT_WORDS,
};
