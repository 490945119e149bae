#include "sass/runner.h"

#include "core/text.h"
#include "sass/hazards.h"
#include "sass/mbarrier.h"

#include <inttypes.h>

enum {
    // So many polls in a row, with nothing else that could end a wait, are a deadlock.
    HOPELESS_POLLS = 100000,
    HOPELESS_PASSES = 8,
    PATIENT_GLOBAL_POLLS = 256, // after which other clusters run, though this one is still busy
    MOST_NAMED_WAITS = 3
};

typedef enum {
    OUTCOME_ENDED,
    OUTCOME_WAITS, // for another cluster
    OUTCOME_FAILED
} Outcome;

static Cluster *new_cluster(const Runner *runner)
{
    Cluster *cluster = memory_zeroed(1, sizeof *cluster);
    cluster->size = grid_cluster_size(runner->grid);
    for (int rank = 0; rank < cluster->size; rank++) {
        Machine *machine = cluster->blocks[rank] = machine_new(runner->grid);
        machine->cluster = cluster;
        machine->rank = rank;
        machine->counts = runner->counts;
    }
    Hazards *hazards = runner->hazards != NULL ? hazards_new(cluster, runner->hazards) : NULL;
    for (int rank = 0; rank < cluster->size; rank++) {
        cluster->blocks[rank]->hazards = hazards;
    }
    return cluster;
}

void runner_free(Runner *runner)
{
    for (size_t i = 0; i < runner->count; i++) {
        hazards_free(&runner->clusters[i]->blocks[0]->hazards);
        for (int rank = 0; rank < runner->clusters[i]->size; rank++) {
            machine_free(&runner->clusters[i]->blocks[rank]);
        }
        free(runner->clusters[i]);
    }
    free(runner->clusters);
}

static void start_next(Runner *runner)
{
    if (runner->waiting == runner->count) {
        runner->clusters = memory_grow(runner->clusters, runner->count, sizeof(Cluster *));
        runner->clusters[runner->count++] = new_cluster(runner);
    }
    Cluster *cluster = runner->clusters[runner->waiting++];
    cluster->index = runner->next++;
    for (int rank = 0; rank < cluster->size; rank++) {
        machine_start(cluster->blocks[rank], grid_block_of(runner->grid, cluster->index, rank));
        if (runner->counts != NULL) {
            counts_start_block(cluster->blocks[rank]);
        }
    }
    if (runner->hazards != NULL) {
        hazards_start(cluster);
    }
}

// What a split waits for, in the order of how likely it is to be the culprit.
typedef struct {
    Machine *machine;
    const Instruction *at;
    int thread;
    enum {
        WAIT_IN_WARP,
        WAIT_AT_CLUSTER_BARRIER,
        WAIT_AT_BARRIER,
        WAIT_FOR_MBARRIER,
        WAIT_FOR_REGISTERS,
        WAIT_FOR_FLAG
    } kind;
    uint64_t what;
} Wait;

static Wait wait_of(Machine *machine, const Warp *warp, const Split *split)
{
    Wait wait = {machine, machine_last_executed(machine, split),
                 (int)(warp - machine->warps) * LANES + __builtin_ctz(split->lanes), WAIT_IN_WARP,
                 split->awaited};
    if (split->state == SPLIT_RUNNING && warp->polls_at != NULL) {
        wait.at = warp->polls_at;
        wait.what = warp->polled;
        wait.kind = wait.at->opcode->role == ROLE_MBARRIER ? WAIT_FOR_MBARRIER
                    : program_can_poll(wait.at)            ? WAIT_FOR_FLAG
                                                           : WAIT_FOR_REGISTERS;
    } else if (split->state >= SPLIT_AT_CLUSTER_BARRIER) {
        wait.kind = split->state == SPLIT_AT_MBARRIER  ? WAIT_FOR_MBARRIER
                    : split->state == SPLIT_AT_BARRIER ? WAIT_AT_BARRIER
                                                       : WAIT_AT_CLUSTER_BARRIER;
    }
    return wait;
}

static void describe_wait(char **text, const Wait *wait, bool with_place)
{
    AUTO_FREE char *thread = machine_describe_thread(wait->machine, wait->thread);
    AUTO_FREE char *place = program_describe_place(wait->machine->grid->program, wait->at);
    text_join(text, ". And ", "%s waits %s%s", thread, with_place ? "at " : "here",
              with_place ? place : "");
    const Allocation *flag =
        wait->kind == WAIT_FOR_FLAG ? memory_find(wait->machine, wait->what) : NULL;
    if (wait->kind == WAIT_FOR_MBARRIER) {
        AUTO_FREE char *barrier = mbarrier_describe(wait->machine, (int)wait->what);
        text_append(text, " for %s", barrier);
    } else if (flag != NULL) {
        text_append(text, " for a change at byte %" PRIu64 " of %s", wait->what - flag->address,
                    flag->name);
    } else {
        text_append(text, "%s",
                    wait->kind == WAIT_FOR_REGISTERS ? " for registers that no warp gives up"
                                                     : " for others that never come");
    }
}

// Names the first thread at each of the likeliest places.
static Machine *fail_deadlock(const Cluster *cluster, const char *remark)
{
    Wait waits[MOST_NAMED_WAITS + 1] = {{0}};
    const int warps = cluster->blocks[0]->warp_count;
    for (int i = 0; i < cluster->size * warps; i++) {
        const Warp *warp = &cluster->blocks[i / warps]->warps[i % warps];
        for (const Split *split = warp->splits; split < warp->splits + warp->split_count; split++) {
            if (split->lanes == 0) {
                continue;
            }
            const Wait wait = wait_of(cluster->blocks[i / warps], warp, split);
            size_t at = 0;
            while (at < MOST_NAMED_WAITS && waits[at].at != NULL && waits[at].at != wait.at &&
                   waits[at].kind >= wait.kind) {
                at++;
            }
            if (waits[at].at != wait.at) {
                memmove(&waits[at + 1], &waits[at], (MOST_NAMED_WAITS - at) * sizeof wait);
                waits[at] = wait;
            }
        }
    }
    AUTO_FREE char *text = NULL;
    for (size_t i = 0; i < MOST_NAMED_WAITS && waits[i].at != NULL; i++) {
        if (i == 0 || waits[i].kind != WAIT_IN_WARP) {
            describe_wait(&text, &waits[i], i > 0);
        }
    }
    machine_fail(waits[0].machine, waits[0].at, STATUS_WRONG, "%s: %s%s",
                 waits[0].kind < WAIT_FOR_MBARRIER ? "a barrier can never complete" : "deadlock",
                 text, remark);
    return waits[0].machine;
}

// A try_wait gives up after a while, and its thread may have other things to do.
static void time_out(Cluster *cluster)
{
    const int warps = cluster->blocks[0]->warp_count;
    for (int i = 0; i < cluster->size * warps; i++) {
        Machine *machine = cluster->blocks[i / warps];
        Warp *warp = &machine->warps[i % warps];
        for (Split *split = warp->splits; split < warp->splits + warp->split_count; split++) {
            if (split->state == SPLIT_AT_MBARRIER) {
                split->state = SPLIT_RUNNING;
                warp->polls_at = machine_last_executed(machine, split);
                warp->polled = split->awaited;
                cluster->polls++;
            }
        }
    }
}

static Machine *find_failed(const Cluster *cluster)
{
    for (int rank = 0; rank < cluster->size; rank++) {
        if (cluster->blocks[rank]->status != STATUS_OK) {
            return cluster->blocks[rank];
        }
    }
    return NULL;
}

// Returns whether any instruction ran.
static bool run_round(Cluster *cluster, int *alive)
{
    bool moved = false;
    cluster->has_progressed = false;
    cluster->polls = *alive = 0;
    for (int rank = 0; rank < cluster->size && find_failed(cluster) == NULL; rank++) {
        Machine *machine = cluster->blocks[rank];
        const uint64_t before = machine->clock;
        machine_run_round(machine);
        moved |= machine->clock > before;
        *alive += machine->alive;
    }
    return moved;
}

// `*idle_polls` counts those since anything in the launch last changed.
static Outcome resume(Cluster *cluster, int64_t *idle_polls)
{
    cluster->global_polls = 0;
    for (int64_t own_polls = 0;;) {
        int alive = 0;
        const int earlier_global_polls = cluster->global_polls;
        const bool moved = run_round(cluster, &alive);
        if (alive == 0 && find_failed(cluster) == NULL && cluster->blocks[0]->hazards != NULL) {
            hazards_end(cluster);
        }
        if (find_failed(cluster) != NULL || alive == 0) {
            *idle_polls = 0;
            return find_failed(cluster) != NULL ? OUTCOME_FAILED : OUTCOME_ENDED;
        }
        if (!cluster->has_progressed && (!moved || cluster->polls > 0)) {
            time_out(cluster);
        }
        *idle_polls = cluster->has_progressed ? 0 : *idle_polls + cluster->polls;
        own_polls = cluster->has_progressed ? 0 : own_polls + cluster->polls;
        if (cluster->global_polls >
            (cluster->has_progressed ? PATIENT_GLOBAL_POLLS : earlier_global_polls)) {
            return OUTCOME_WAITS;
        }
        if ((!moved && cluster->polls == 0) || own_polls > HOPELESS_POLLS) {
            fail_deadlock(cluster, "");
            return OUTCOME_FAILED;
        }
    }
}

static void retire(Runner *runner, size_t index)
{
    Cluster *cluster = runner->clusters[index];
    runner->blocks_run += cluster->size;
    for (int rank = 0; rank < cluster->size; rank++) {
        runner->instructions += cluster->blocks[rank]->clock;
    }
    memmove(&runner->clusters[index], &runner->clusters[index + 1],
            (--runner->waiting - index) * sizeof(Cluster *));
    runner->clusters[runner->waiting] = cluster;
}

static Status report(const Machine *failed, Error *error)
{
    *error = failed->error;
    return failed->status;
}

static Status fail_all_waiting(const Runner *runner, Error *error)
{
    const Grid *grid = runner->grid;
    AUTO_FREE char *remark =
        runner->next < grid_clusters(grid)
            ? text_format(". The GPU holds %" PRId64 " of the launch's %" PRId64
                          " blocks at once, and all of those wait, so the rest can never start",
                          (int64_t)runner->waiting * grid_cluster_size(grid),
                          launch_blocks(&grid->launch))
            : text_format(". No block is left that could make it");
    return report(fail_deadlock(runner->clusters[0], remark), error);
}

Status runner_run(Runner *runner, int64_t first, int64_t end, Error *error)
{
    const int64_t clusters = grid_clusters(runner->grid);
    const int64_t fitting = runner->grid->resident_blocks / grid_cluster_size(runner->grid);
    int64_t idle_polls = 0;
    int64_t idle_passes = 0;
    runner->next = first;
    runner->waiting = 0;
    // After one that has only waited, a new cluster is the likelier to get on, so it runs alone.
    for (bool any_ended = false; runner->waiting > 0 || runner->next < end;) {
        const bool starts = runner->waiting == 0 || (!any_ended && runner->next < clusters &&
                                                     (int64_t)runner->waiting < fitting);
        if (starts) {
            start_next(runner);
        }
        any_ended = false;
        for (size_t i = starts ? runner->waiting - 1 : 0; i < runner->waiting;) {
            const Outcome outcome = resume(runner->clusters[i], &idle_polls);
            if (outcome == OUTCOME_FAILED) {
                return report(find_failed(runner->clusters[i]), error);
            }
            if (outcome == OUTCOME_ENDED) {
                retire(runner, i);
                any_ended = true;
            } else {
                i++;
            }
            idle_passes = idle_polls <= LANES ? 0 : idle_passes;
        }
        if (!starts && ++idle_passes > HOPELESS_PASSES && idle_polls > HOPELESS_POLLS) {
            return fail_all_waiting(runner, error);
        }
    }
    return STATUS_OK;
}
