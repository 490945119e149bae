// What is done with one configuration. Each step adds to its `entry`, a line of the journal.
//
// What is wrong with the configuration goes into the entry as `fault` and `reason`. A step fails
// only for what is wrong with the machine.
#pragma once

#include "profiler/session.h"

// The session's first entrant is the kernel with its defaults.
typedef struct {
    Session *session;
    Gemm gemm;
} Bench;

// Has a helper compile and analyze it, and with no GPU check it on the CPU. The bench must be as
// old as the helper.
Status candidate_start_preparing(const Bench *bench, Worker *helper, json_t *parameters,
                                 Error *error);
Status candidate_finish_preparing(Worker *helper, json_t *entry, Error *error);

// These use the GPU.
Status candidate_time_quickly(const Bench *bench, json_t *entry, Error *error);
Status candidate_race(const Bench *bench, double time_limit_s, json_t *entry, Error *error);
Status candidate_count(const Bench *bench, json_t *entry, Error *error);
