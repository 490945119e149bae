// Is a call right? Its result is held against FP64, on either device.
#pragma once

#include "check/matrices.h"

// Makes the call on a fresh C, and judges it. Fills in `check` if it is right.
Status checker_run(const Matrices *matrices, OpenCall *call, json_t *check, Error *error);

// The same, and where the call can keep something, once more with other values in the matrices.
Status checker_run_fully(Matrices *matrices, OpenCall *call, json_t *check, Error *error);

// Judges what the matrices hold now. `check` may be NULL.
Status checker_judge(const Matrices *matrices, json_t *check, Error *error);

// Only the relative error of the call, with no verdict.
Status checker_measure(const Matrices *matrices, OpenCall *call, double *relative_error,
                       Error *error);
