#include "kernels/group_work.h"
#include "kernels/work.h"
#include "tests/fake/fake.h"
#include "tests/kernels/faults.h"

#include <stdlib.h>
#include <string.h>

double fake_clock_ns;
char *fake_last_function;
unsigned fake_busy_s;

static float to_tf32(float value)
{
    const uint32_t bits = (type_float_bits(value) + 0x1000) & ~0x1fffU;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float dot(const Operands *operands, int64_t index, int fault)
{
    float sum = 0;
    for (int64_t k = 0; k < operands->k - (fault == FAULT_DROPS_A_TERM); k++) {
        const float a = operands_at(&operands->a, index / operands->n, k);
        const float b = operands_at(&operands->b, k, index % operands->n);
        sum += fault == FAULT_TF32_INPUTS ? to_tf32(a) * to_tf32(b) : a * b;
    }
    return sum;
}

bool fake_multiply(const Operands *operands, int fault)
{
    static int launches;
    float *c = operands->c.data;
    const int64_t count = operands->m * operands->n;
    const int64_t first = fault == FAULT_RIGHT_ONLY_ONCE && launches++ > 0;
    const int64_t end =
        fault == FAULT_WRITES_NOTHING ? 0 : count / (1 + (fault == FAULT_WRITES_HALF));
    for (int64_t index = first; index < end; index++) {
        float *to = &c[index / operands->n * operands->c.row_stride +
                       index % operands->n * operands->c.col_stride];
        const float old = operands->beta != 0 || fault == FAULT_READS_C ? operands->beta * *to : 0;
        *to = operands->alpha * dot(operands, index, fault) + old;
        if (fault == FAULT_WRITES_ZEROS || fault == FAULT_WRITES_NAN) {
            *to = fault == FAULT_WRITES_NAN ? NAN : 0;
        }
    }
    if (fault == FAULT_WRITES_PAST_C) {
        c[count] = 0;
    }
    if (fault == FAULT_CHANGES_A) {
        operands_store(&operands->a, 0, 0);
    }
    fake_clock_ns += (double)(count * operands->k) * (fake_is_throttling() ? 1 + drand48() : 1);
    return fault != FAULT_MISALIGNED_IF_RAGGED || operands->n % 4 == 0;
}

static void write_region(const Region *region)
{
    // The ceilings' buffer has no guard band, and nothing here reads it.
    for (int64_t index = -region->guard_count;
         region->guard_count > 0 && index < region->count + region->guard_count; index++) {
        operands_store(region, index, operands_initial(region, index));
    }
}

static void find_stray(const Region *region, int64_t *first)
{
    for (int64_t index = -region->guard_count;
         index < region->count + region->guard_count && index < *first; index++) {
        if (operands_is_stray(region, index)) {
            *first = index;
        }
    }
}

static void compare(const Operands *operands, int threads, Tally *tallies)
{
    memset(tallies, 0, (size_t)threads * sizeof *tallies);
    for (int64_t index = 0; index < operands->m * operands->n; index++) {
        const int64_t row = index / operands->n;
        const int64_t col = index % operands->n;
        double sum = 0;
        double square_sum = 0;
        for (int64_t k = 0; k < operands->k; k++) {
            const double product =
                (double)operands_at(&operands->a, row, k) * operands_at(&operands->b, k, col);
            sum += product;
            square_sum += product * product;
        }
        accuracy_judge(&tallies[threads - 1 - index % threads], operands, index,
                       operands_at(&operands->c, row, col), sum, square_sum);
    }
}

Region fake_matrix(const float *data, int64_t stride, bool is_transposed)
{
    return (Region){.data = (float *)data,
                    .row_stride = is_transposed ? 1 : stride,
                    .col_stride = is_transposed ? stride : 1};
}

// The whole product, whatever the schedule. The launches before and after it do nothing.
static void run_planned(const char *name, const Work *work)
{
    fake_clock_ns += 100;
    if (strstr(name, "real_shapes") == NULL && strstr(name, "few_rows") == NULL &&
        strstr(name, "_split") == NULL) {
        return;
    }
    const Result *c = &work->c;
    fake_multiply(
        &(Operands){c->rows,
                    c->cols,
                    work->k,
                    c->alpha,
                    c->beta,
                    fake_matrix(work->a.data, work->a.stride, !work->a.is_k_major),
                    fake_matrix(work->b.data, work->b.stride, work->b.is_k_major),
                    {.data = c->data, .row_stride = c->row_stride, .col_stride = c->col_stride},
                    TYPE_F32},
        FAULT_NONE);
}

// Row-major and indirect, as the profiler's are. The name ends with the two layouts.
static void run_grouped(const char *name, const GroupWork *work)
{
    const char *layouts = strstr(name, "ELb");
    for (int i = 0; i < work->batch_count; i++) {
        const Batch *batch = &work->batches[i];
        fake_multiply(&(Operands){batch->m, batch->n, batch->k, batch->alpha, batch->beta,
                                  fake_matrix(*(float **)batch->a, batch->lda, layouts[3] == '0'),
                                  fake_matrix(*(float **)batch->b, batch->ldb, layouts[7] == '1'),
                                  fake_matrix(*(float **)batch->c, batch->ldc, false), TYPE_F32},
                      FAULT_NONE);
    }
}

#define ARGUMENT(type, index) (*(type *)arguments[index])

bool fake_run_kernel(const char *name, int threads, void **arguments)
{
    static const char FAULTY[] = "_Z6faultyILi";
    if (strcmp(name, "write_region") == 0) {
        write_region(arguments[0]);
    } else if (strcmp(name, "find_stray") == 0) {
        find_stray(arguments[0], ARGUMENT(int64_t *, 1));
    } else if (strcmp(name, "compare") == 0) {
        compare(arguments[0], threads, ARGUMENT(Tally *, 1));
    } else if (strcmp(name, "spin") == 0 || strncmp(name, "repeat_", strlen("repeat_")) == 0) {
        fake_clock_ns += 1e6;
    } else if (strstr(name, "6upload") != NULL) {
        const TableChunk *chunk = arguments[0];
        memcpy(chunk->to, chunk->words, (size_t)chunk->count * sizeof(uint64_t));
    } else if (strstr(name, "4walk") != NULL) {
        fake_clock_ns += 100;
    } else if (strstr(name, "7grouped") != NULL) {
        run_grouped(name, arguments[0]);
    } else if (strstr(name, "4Work") != NULL) {
        run_planned(name, arguments[0]);
    } else {
        const bool is_faulty = strncmp(name, FAULTY, strlen(FAULTY)) == 0;
        const int fault = is_faulty ? (int)strtol(name + strlen(FAULTY), NULL, 10) : FAULT_NONE;
        const Operands operands = {
            .m = ARGUMENT(int, 0),
            .n = ARGUMENT(int, 1),
            .k = ARGUMENT(int, 2),
            .alpha = ARGUMENT(float, 3),
            .a = fake_matrix(ARGUMENT(float *, 4), ARGUMENT(int, 2), false),
            .b = fake_matrix(ARGUMENT(float *, 5), ARGUMENT(int, 1), false),
            .beta = ARGUMENT(float, 6),
            .c = fake_matrix(ARGUMENT(float *, 7), ARGUMENT(int, 1), false),
        };
        fake_busy_s = fault == FAULT_SLOW ? 3 : 0;
        return fake_multiply(&operands, fault);
    }
    return true;
}
