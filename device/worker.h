// A child process that does the GPU's work. After a kernel faults, CUDA is unusable for the rest of
// its process, and a kernel that hangs ends only with its process. The next job gets a new worker.
//
// The parent must never start CUDA itself: a forked child could not use it.
#pragma once

#include "core/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define WORKER_OVERDUE "it did not finish within the deadline" // in the message of a hang

// `arguments` is plain data, or points to what was there before the worker started. The job adds
// what it finds to `result`, an object.
typedef Status (*Job)(const void *arguments, json_t *result, Error *error);

typedef struct {
    pid_t pid; // 0 if no process is running
    int socket;
    bool is_helper; // it has no GPU work, yields the processor, and can be interrupted
} Worker;

// Runs one job. `*result` is an object even if the job fails.
Status worker_call(Worker *worker, Job job, const void *arguments, size_t size, json_t **result,
                   Error *error);
void worker_stop(Worker *worker);

// The two halves of worker_call. The socket can be read once the job has ended.
Status worker_send(Worker *worker, Job job, const void *arguments, size_t size, Error *error);
Status worker_receive(Worker *worker, json_t **result, Error *error);

// Has a helper give up its job and end, with the programs that it started.
void worker_interrupt(const Worker *worker);

// In a job: end the worker, and blame the kernel, unless this is called again in time. 0 cancels.
void worker_set_deadline(unsigned seconds);

// In a job: this process is of no use for another one.
void worker_retire(void);
