// A check on the CPU of a problem that is too large to run whole. A few blocks of the call's last
// launch run at full depth on real values, and what they write of C is held against FP64.
#pragma once

#include "check/matrices.h"

// The call is open on a CPU device, and makes that many launches. All but the last run whole. Adds
// `blocks`, `of_blocks` and `elements` to `sample`.
//
// STATUS_REFUSED if a sample of this call's blocks could show nothing, and the message says why.
Status sampled_check(const Matrices *matrices, OpenCall *call, int64_t launches, json_t *sample,
                     Error *error);
