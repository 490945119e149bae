#include "core/parallel.h"

#include "core/text.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    atomic_size_t next;
    size_t count;
    void (*turn)(size_t index, void *context);
    void *context;
} Loop;

static void *take_turns(void *argument)
{
    Loop *loop = argument;
    for (size_t index = loop->next++; index < loop->count; index = loop->next++) {
        loop->turn(index, loop->context);
    }
    return NULL;
}

// The files of /proc and /sys have no size, which files_read goes by.
static char *read_text(const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    char text[4096] = "";
    FILE *file = fopen(path, "re");
    if (file != NULL) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    return text_format("%s", text);
}

// Version 2 of cgroups has the quota and its period in one file, and version 1 in two.
static double quota_of(const char *folder)
{
    AUTO_FREE char *both = read_text(folder, "cpu.max");
    AUTO_FREE char *quota = read_text(folder, "cpu.cfs_quota_us");
    AUTO_FREE char *period = read_text(folder, "cpu.cfs_period_us");
    text_append(&both, "%s%s", quota, period);
    char *rest = NULL;
    const double quota_us = strtod(both, &rest);
    return quota_us > 0 ? quota_us / strtod(rest, NULL) : INFINITY;
}

double parallel_quota(const char *root)
{
    AUTO_FREE char *lines = read_text(root, "proc/self/cgroup");
    double cores = INFINITY;
    for (char *rest = lines; rest != NULL;) {
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        // The limits of the groups above count too. A container may see only the topmost folder.
        for (char *end = group != NULL ? strchr(group, '\0') : NULL; end != NULL;
             end = strrchr(group, '/')) {
            *end = '\0';
            AUTO_FREE char *folder = text_format("%s/sys/fs/cgroup/%s%s", root, controllers, group);
            cores = fmin(cores, quota_of(folder));
        }
    }
    return cores;
}

static double quota;

static void read_quota(void)
{
    quota = ceil(parallel_quota(""));
}

size_t parallel_cores(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (size_t)fmin(cores, quota);
}

void parallel_for(size_t count, void (*turn)(size_t index, void *context), void *context)
{
    Loop loop = {.count = count, .turn = turn, .context = context};
    const size_t cores = parallel_cores();
    AUTO_FREE pthread_t *helpers = memory_zeroed(cores, sizeof *helpers);
    size_t started = 0;
    while (started + 1 < cores && started + 1 < count &&
           pthread_create(&helpers[started], NULL, take_turns, &loop) == 0) {
        started++;
    }
    take_turns(&loop);
    for (size_t i = 0; i < started; i++) {
        pthread_join(helpers[i], NULL);
    }
}
