// A problem's matrices on a device, with their guard bands.
#pragma once

#include "capture/call.h"

// It ends with NULL.
extern const char *const FILL_NAMES[];

typedef struct {
    Fill fill;
    int64_t seed;
    bool poison_c; // start C as NaN, which only beta = 0 allows
} Inputs;

typedef struct {
    Device *device;
    Gemm gemm;
    Inputs inputs;
    Operands *members; // a single product is a group of one
    size_t member_count;
    Region workspace; // it starts as NaN, so a plan that relies on what it finds there is wrong
    Binding binding;
    uint64_t allocations[5];
    size_t allocation_count;
} Matrices;

// Refuses inputs that the problem's types cannot hold, and a K at which their error bound would let
// anything pass.
Status matrices_check_inputs(const Gemm *gemm, Fill fill, Error *error);

// Allocates and writes them. `*matrices` is to be closed whether or not this succeeds.
Status matrices_open(Device *device, const Gemm *gemm, Inputs inputs, int64_t workspace_bytes,
                     Matrices *matrices, Error *error);
void matrices_close(Matrices *matrices);

// These only queue their work.
Status matrices_reset_c(const Matrices *matrices, Error *error);
Status matrices_reset_outputs(const Matrices *matrices, Error *error); // C and the workspace
Status matrices_renew(Matrices *matrices, Error *error);               // other values in A, B and C
