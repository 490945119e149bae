// Every metric that gemmlab reports: its counters, formula, unit and meaning, each given once.
#pragma once

#include <jansson.h>
#include <stdbool.h>

// Counters with this prefix are gemmlab's sums over CUPTI's per-instruction counts. All others are
// CUPTI's own names.
#define METRIC_SASS_PREFIX "sass:"

// Each chip has only some of these counters, which between them cover its tensor cores once.
#define METRIC_TENSOR_PREFIX "sm__ops_path_tensor_src_"

// The keys of two families of metrics start so.
#define METRIC_STALL_PREFIX "stall_"
#define METRIC_RAW_PREFIX "raw_"

typedef enum {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_SHARE, // from 0 to 1
    UNIT_RATIO,
    UNIT_NANOSECONDS,
} Unit;

typedef struct {
    double weight;
    const char *counter;
} Term;

enum {
    METRIC_MAX_TERMS = 6
};

// The value is the sum of `over`, divided by the sum of `under` if that has any terms.
typedef struct {
    const char *key;
    const char *label;
    Unit unit;
    Term over[METRIC_MAX_TERMS];
    Term under[METRIC_MAX_TERMS];
    const char *meaning;
} Metric;

extern const Metric METRICS[];
extern const size_t METRIC_COUNT;

// NULL if there is none with that key.
const Metric *metrics_find(const char *key);

// The metrics that the counters allow, by key. One that lacks a counter, or would be 0 / 0, is
// absent.
json_t *metrics_derive(const json_t *counters);

// The CUPTI counters that the metrics need, as the keys of an object.
json_t *metrics_hardware_counters(void);

// A value as people read it: "1.05 G", "34.6 MB", "12.5%", "2.71 ms".
char *metrics_format(double value, Unit unit);
