// A kernel as the user names it: cuBLAS, a stage of the ladder, or a file of their own.
#pragma once

#include "compile/binary.h"
#include "core/gemm.h"

enum {
    KERNEL_CUBLAS_STAGE = 0,
    KERNEL_NO_STAGE = -1
};

typedef enum {
    SCHEDULER_AS_CONFIGURED,
    SCHEDULER_DEVICE,
    SCHEDULER_HOST
} SchedulerChoice;

typedef struct {
    char *given;      // as on the command line
    char *name;       // "11_double_buffer", or the name of the user's file
    KernelFile *file; // NULL for cuBLAS
    Gemm grouped;     // what it is given, if it takes groups
    Configuration configuration;
    int stage;
    SchedulerChoice scheduler; // this and `only_walks` serve to measure a group's scheduling
    Binary binary;
    bool is_tuned; // its configuration is the winner of a search
    bool only_walks;
} Kernel;

// The names of the ladder's stages, in order, from the files in kernels/. cuBLAS is the first.
Status kernel_ladder(json_t **names, Error *error);

// Opens a kernel by its stage's number or name, or by the path of a .cu file.
Status kernel_open(const char *given, Kernel *kernel, Error *error);
void kernel_close(Kernel *kernel);

static inline bool kernel_has_planner(const Kernel *kernel)
{
    return kernel->file != NULL && kernel->file->planner != NULL;
}

static inline bool kernel_takes_groups(const Kernel *kernel)
{
    return kernel_has_planner(kernel) && kernel->file->planner->takes_groups;
}

// What the kernel computes when a command asks for that problem.
static inline Gemm kernel_gemm(const Kernel *kernel, const Gemm *gemm)
{
    return kernel->grouped.group != NULL && gemm->group == NULL ? kernel->grouped : *gemm;
}

// Whether it takes transposes, padding and any alignment.
static inline bool kernel_takes_layouts(const Kernel *kernel)
{
    return kernel->file == NULL || kernel->file->planner != NULL;
}

// Refuses cuBLAS, and a stage that rests on units which the CPU executor does not have.
Status kernel_check_on_cpu(const Kernel *kernel, Error *error);

// The name, followed by the parameters that are not at their defaults.
char *kernel_label(const Kernel *kernel);

// Names the kernel's record and page. It differs between configurations, and between users' files.
char *kernel_id(const Kernel *kernel);

// The kernel as a record holds it.
json_t *kernel_to_json(const Kernel *kernel);
