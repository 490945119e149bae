// A loop whose turns run on all cores.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Calls `turn` for each index below `count`, and returns when all have ended.
void parallel_for(size_t count, void (*turn)(size_t index, void *context), void *context);

// Those that the process may run on, or fewer if its container has a CPU quota.
size_t parallel_cores(void);

// That quota in cores, or infinity. /proc and /sys are looked for under `root`.
double parallel_quota(const char *root);

// Where one of `parts` even parts of `count` things starts.
static inline int64_t parallel_part_start(int64_t count, size_t part, size_t parts)
{
    return (int64_t)((double)count * (double)part / (double)parts);
}
