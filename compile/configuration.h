// A kernel file with a value for each parameter, and the launch that follows for a problem.
#pragma once

#include "compile/kernel_file.h"
#include "core/gemm.h"
#include "core/gpu.h"
#include "core/launch.h"

// The values given with --set.
typedef struct {
    Symbol values[KERNEL_FILE_MAX_DIRECTIVES];
    size_t count;
} Settings;

typedef struct {
    const KernelFile *file;
    Symbol symbols[KERNEL_FILE_MAX_SYMBOLS];
} Configuration;

// Adds "BM=128,BK=16" to the settings.
Status configuration_parse_settings(const char *text, Settings *settings, Error *error);

// The `param` line of that name, or NULL.
const Directive *configuration_find_param(const KernelFile *file, const char *name);

// Takes the settings that the file has parameters for, and applies each rule that needs no shape.
Status configuration_make(const KernelFile *file, const Settings *settings,
                          Configuration *configuration, Error *error);

// Applies the rules that need a shape, and holds the launch against the limits of the GPU.
Status configuration_plan(const Configuration *configuration, const Gemm *gemm, const Gpu *gpu,
                          const Resources *resources, Launch *launch, Error *error);

// What a refusal came from: a line of the file, or else a limit.
typedef struct {
    const Directive *directive;
    const char *limit;
} Obstacle;

// Both of the above, for a configuration whose parameters have been changed, before it is compiled.
Status configuration_screen(Configuration *configuration, const Gemm *gemm, const Gpu *gpu,
                            Launch *launch, Obstacle *obstacle, Error *error);

// Refuses a value that the setting's `param` line does not list.
Status configuration_check_setting(const Directive *param, const Symbol *setting, Error *error);

// Every parameter, by name.
json_t *configuration_parameters(const Configuration *configuration);

// The parameters that differ from their defaults, as --set takes them. "" if there are none.
char *configuration_changes(const Configuration *configuration);
