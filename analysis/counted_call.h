// Makes a call on a CPU device that only counts: samples each launch, and predicts its time.
#pragma once

#include "analysis/sampling.h"
#include "capture/call.h"
#include "device/cpu_device.h"

// Every block of a launch runs, up to `exact_limit` warp instructions. Adds the plan, the main
// launch's resources and the prediction to a record's `static`, as far as it gets. `*call` starts
// as zero, and is to be freed whether or not this succeeds.
Status counted_call_make(OpenCall *open, double exact_limit, CountedCall *call, json_t *json,
                         Error *error);
void counted_call_free(CountedCall *call);
