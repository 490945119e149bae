// The sizes that the kernels of stress.cu and the code that counts their work must agree on.
#pragma once

enum {
    STRESS_THREADS = 256,
    STRESS_FFMAS_PER_TURN = 512, // for each thread
    STRESS_LOADS_PER_TURN = 64,  // of 16 bytes, for each thread
    STRESS_MMAS_PER_TURN = 64,   // for each warp
    STRESS_WGMMAS_PER_TURN = 16, // for each warpgroup
};
