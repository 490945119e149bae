#include "profiler/task.h"

const char *const CACHE_POLICY_NAMES[] = {[CACHE_COLD] = "cold", [CACHE_WARM] = "warm", NULL};
