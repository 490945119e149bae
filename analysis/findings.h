// What a record's measurements say: the kernel's limit, and what to try next. The rules look only
// at numbers, so they hold for any kernel on any GPU. Each finding names a passage of
// report/prose.md.
#pragma once

#include "core/metrics.h"

enum {
    FINDINGS_MOST_ADVICE = 3
};

const char *findings_limit(const json_t *record);

// Fills `advice` with the findings that have the most time at stake, and returns their number.
size_t findings_advice(const json_t *record, const char *advice[FINDINGS_MOST_ADVICE]);

// The reason for which warps wait most, or NULL without counters.
const Metric *findings_worst_stall(const json_t *record);

// The passage that stands in for this one, where it would speak of FFMAs that the kernel lacks.
const char *findings_passage(const json_t *record, const char *passage);
