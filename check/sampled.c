#include "check/sampled.h"

#include "check/verdict.h"
#include "core/field.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "device/cpu_device.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    SAMPLED_BLOCKS = 4,
    PARTS = 16,
    MOST_JUDGED_PRODUCTS = 1 << 26,
};

typedef struct {
    const OpenCall *call;
    int64_t launches;
    Operands operands; // in the host's memory
    uint8_t *seen;     // the bytes of C after the last block that ran
    int64_t *written;  // elements, counted row by row
    size_t written_count;
    int64_t written_by[SAMPLED_BLOCKS]; // in elements
    int64_t blocks_run, blocks;
    Tally tallies[PARTS];
} Sample;

static void free_sample(Sample *sample)
{
    free(sample->seen);
    free(sample->written);
}

static int64_t note_writes(Sample *sample)
{
    enum {
        STRETCH = 1024 // elements that are compared at once
    };
    const Region *c = &sample->operands.c;
    const Region seen = {.data = sample->seen, .type = c->type};
    const int64_t size = type_bytes(c->type);
    const size_t before = sample->written_count;
    for (int64_t start = 0; start < c->count; start += STRETCH) {
        const int64_t end = start + STRETCH < c->count ? start + STRETCH : c->count;
        if (memcmp(sample->seen + start * size, (uint8_t *)c->data + start * size,
                   (size_t)((end - start) * size)) == 0) {
            continue;
        }
        for (int64_t index = start, row = 0, col = 0; index < end; index++) {
            if (operands_load(c, index) != operands_load(&seen, index) &&
                operands_locate(c, index, &row, &col)) {
                sample->written = memory_grow(sample->written, sample->written_count, sizeof index);
                sample->written[sample->written_count++] = row * c->cols + col;
                operands_store(&seen, index, operands_load(c, index));
            }
        }
    }
    return (int64_t)(sample->written_count - before);
}

// The first, the last, and others that are spread between them.
static int64_t choose_block(int64_t turn, int64_t turns, int64_t blocks)
{
    if (turns <= 2 || turn == 0 || turn == turns - 1) {
        return turn == 0 ? 0 : blocks - 1;
    }
    const int64_t stretch = (blocks - 2) / (turns - 2);
    return 1 + (turn - 1) * stretch +
           (int64_t)(operands_scramble((uint64_t)turn) % (uint64_t)stretch);
}

// A block of a persistent kernel does many tiles, so fewer of those fit into the limit.
static int64_t count_turns(const Operands *operands, int64_t blocks)
{
    const double of_block =
        (double)operands->m * (double)operands->n * (double)operands->k / (double)blocks;
    return (int64_t)fmin(fmin(SAMPLED_BLOCKS, (double)blocks),
                         CPU_DEVICE_MOST_MULTIPLY_ADDS / of_block);
}

static Status run_launch(CpuDevice *cpu, const KernelLaunch *launch, const LoadedKernel *kernel,
                         Grid *grid, Error *error)
{
    Sample *sample = cpu->context;
    if (sample->call->launches + 1 != sample->launches) {
        return cpu_device_run_grid(cpu, launch, kernel, grid, error);
    }
    if (modules_blocks_interact(kernel)) {
        return FAIL(error, STATUS_REFUSED,
                    "its blocks may share atomics, flags or __device__ variables");
    }
    const Region *c = &sample->operands.c;
    const size_t bytes = (size_t)(c->count * type_bytes(c->type));
    sample->seen = memcpy(memory_zeroed(bytes, 1), c->data, bytes);
    sample->blocks = grid_clusters(grid);
    const int64_t turns = count_turns(&sample->operands, sample->blocks);
    if (turns == 0) {
        return FAIL(error, STATUS_REFUSED, "each of its blocks does over 2^32 multiply-adds");
    }
    for (; sample->blocks_run < turns; sample->blocks_run++) {
        TRY(cpu_device_run_cluster(grid, choose_block(sample->blocks_run, turns, sample->blocks),
                                   error));
        sample->written_by[sample->blocks_run] = note_writes(sample);
    }
    return STATUS_OK;
}

// Every so many elements. It is odd, so that it does not keep to a few of a tile's columns.
static size_t judged_step(const Sample *sample)
{
    return (size_t)((double)sample->written_count * (double)sample->operands.k /
                    MOST_JUDGED_PRODUCTS) |
           1;
}

static void judge_part(size_t part, void *context)
{
    Sample *sample = context;
    const Operands *operands = &sample->operands;
    const size_t step = judged_step(sample);
    for (size_t i = part * step; i < sample->written_count; i += PARTS * step) {
        const int64_t row = sample->written[i] / operands->n;
        const int64_t col = sample->written[i] % operands->n;
        double sum = 0;
        double square_sum = 0;
        for (int64_t k = 0; k < operands->k; k++) {
            const double product =
                (double)operands_at(&operands->a, row, k) * operands_at(&operands->b, k, col);
            sum += product;
            square_sum += product * product;
        }
        accuracy_judge(&sample->tallies[part], operands, sample->written[i],
                       operands_at(&operands->c, row, col), sum, square_sum);
    }
}

// Most blocks write a whole tile, and none more. Too few such tiles cannot cover C.
static Status check_coverage(const Sample *sample, Error *error)
{
    int64_t most = 0;
    int alike = 0;
    for (int64_t i = 0; i < sample->blocks_run; i++) {
        alike = sample->written_by[i] > most ? 1 : alike + (sample->written_by[i] == most);
        most = sample->written_by[i] > most ? sample->written_by[i] : most;
    }
    const int64_t elements = sample->operands.m * sample->operands.n;
    // A 16-bit element can be given the value that it had, about once in a thousand times.
    const double slack = type_bytes(sample->operands.c.type) == 2 ? 1.01 : 1.00001;
    if ((alike >= SAMPLED_BLOCKS - 1 || sample->blocks_run == sample->blocks) &&
        slack * (double)most * (double)sample->blocks < (double)elements) {
        return FAIL(error, STATUS_WRONG,
                    "it leaves a part of C unwritten: a block writes %" PRId64
                    " elements, there are %" PRId64 " blocks, and C has %" PRId64 " elements",
                    most, sample->blocks, elements);
    }
    return STATUS_OK;
}

Status sampled_check(const Matrices *matrices, OpenCall *call, int64_t launches, json_t *json,
                     Error *error)
{
    CpuDevice *cpu = cpu_device_of(matrices->device);
    AUTO(free_sample)
    Sample sample = {.call = call, .launches = launches, .operands = *matrices->members};
    Region *regions[] = {&sample.operands.a, &sample.operands.b, &sample.operands.c};
    for (size_t i = 0; i < COUNT(regions); i++) {
        *regions[i] = cpu_device_on_host(cpu, regions[i]);
    }
    cpu->run = run_launch;
    cpu->context = &sample;
    const Status status = call_run(call, error);
    cpu->context = NULL;
    TRY(status);
    if (sample.written_count == 0) {
        return FAIL(error, STATUS_REFUSED,
                    "the sampled blocks of its last launch write nothing of C");
    }
    parallel_for(PARTS, judge_part, &sample);
    Tally total = {0};
    for (size_t part = 0; part < PARTS; part++) {
        accuracy_merge(&total, &sample.tallies[part]);
    }
    const int64_t judged = (int64_t)((sample.written_count - 1) / judged_step(&sample) + 1);
    TRY(verdict_on_some_values(&sample.operands, &total, judged, error));
    field_set_number(json, "blocks", (double)sample.blocks_run);
    field_set_number(json, "of_blocks", (double)sample.blocks);
    field_set_number(json, "elements", (double)judged);
    return check_coverage(&sample, error);
}
