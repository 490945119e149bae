// Turns what a comparison found into right or wrong, and says why.
#pragma once

#include "core/accuracy.h"
#include "core/gemm.h"

#include <jansson.h>

double verdict_relative_error(const Tally *tally);

// STATUS_WRONG unless C is right.
Status verdict_on_values(const Operands *operands, const Tally *tally, Error *error);

// The same where only `count` of its elements were judged.
Status verdict_on_some_values(const Operands *operands, const Tally *tally, int64_t count,
                              Error *error);

// Adds `error`, `worst_element` and `fingerprint` to `check`.
void verdict_describe(const Tally *tally, json_t *check);

// STATUS_WRONG, for an index at which operands_is_stray holds.
Status verdict_on_stray_write(const Region *region, int64_t index, Error *error);

// Gives the status back. If it is a fault in a group, the message now names the member.
Status verdict_blame_member(const Gemm *gemm, size_t index, Status status, Error *error);
