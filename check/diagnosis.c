#include "check/diagnosis.h"

#include "core/field.h"
#include "core/text.h"

enum {
    MOST_C_BYTES = 1 << 28,
    MAP_ROWS = 8,
    MAP_COLS = 32,
    MOST_PROBES = 1 << 14,
    MOST_PRODUCTS = 1 << 24,
    MOST_WITNESSES = 32,
    LEAST_WITNESSES = 4,
};

// One element of C, as it came out.
typedef struct {
    int64_t row, col;
    float got;
    double exact;
    bool is_wrong, is_unwritten;
} Probe;

// What a kernel might have computed instead.
typedef struct {
    bool transposed[3]; // A, B and C
    double alpha, beta;
    int64_t k;
} Reading;

typedef struct {
    const Gemm *gemm;
    Operands operands; // C is in the host's memory. A and B are computed where they are needed
    Reading asked;
    Probe *probes;
    size_t count;
    const Probe *witnesses[MOST_WITNESSES]; // wrong ones that were written, spread over C
    size_t witness_count;
} Case;

static void free_case(Case *sample)
{
    free(sample->operands.c.data);
    free(sample->probes);
}

static int64_t index_in(const Region *region, bool is_transposed, bool was_transposed, int64_t row,
                        int64_t col)
{
    return is_transposed == was_transposed ? row * region->row_stride + col * region->col_stride
           : is_transposed                 ? col * region->rows + row
                                           : row * region->cols + col;
}

static double initial_at(const Case *sample, const Reading *reading, MatrixName matrix, int64_t row,
                         int64_t col)
{
    const Operands *operands = &sample->operands;
    const Region *region = matrix == MATRIX_A   ? &operands->a
                           : matrix == MATRIX_B ? &operands->b
                                                : &operands->c;
    const int64_t index =
        index_in(region, reading->transposed[matrix], sample->asked.transposed[matrix], row, col);
    return type_decode(region->type, operands_initial(region, index));
}

static bool is_near(const Operands *operands, double got, double product, double square_sum,
                    double old)
{
    const double size = sqrt(product * product + square_sum + old * old);
    const double relative =
        ACCURACY_ELEMENT_LIMIT *
        sqrt(accuracy_variance(operands->a.type, operands->sum_type, operands->k));
    return fabs(got - product - old) <=
           relative * size + accuracy_storage_error(operands, product, old);
}

// Whether the element is what the reading gives. `exact` may be NULL.
static bool agrees(const Case *sample, const Reading *reading, int64_t row, int64_t col,
                   double *exact)
{
    const Region *c = &sample->operands.c;
    double sum = 0;
    double square_sum = 0;
    for (int64_t k = 0; k < reading->k; k++) {
        const double product = reading->alpha * initial_at(sample, reading, MATRIX_A, row, k) *
                               initial_at(sample, reading, MATRIX_B, k, col);
        sum += product;
        square_sum += product * product;
    }
    const double old =
        reading->beta != 0 ? reading->beta * initial_at(sample, reading, MATRIX_C, row, col) : 0;
    const int64_t index =
        index_in(c, reading->transposed[MATRIX_C], sample->asked.transposed[MATRIX_C], row, col);
    if (exact != NULL) {
        *exact = sum + old;
    }
    return is_near(&sample->operands, type_decode(c->type, operands_load(c, index)), sum,
                   square_sum, old);
}

// Of `count` places along a side, both ends among them. Each is a little off its even place, or all
// could lie alike in their tiles.
static int64_t spread(int64_t place, int64_t count, int64_t side)
{
    const int64_t start = place * side / count;
    const int64_t room = (place + 1) * side / count - start;
    return place == 0 ? 0
           : place == count - 1
               ? side - 1
               : start + (int64_t)(operands_scramble((uint64_t)place) % (uint64_t)room);
}

static void take_probes(Case *sample)
{
    const Operands *operands = &sample->operands;
    const Region *c = &operands->c;
    const double wanted = fmin(MOST_PROBES, fmax(MOST_PRODUCTS / (double)operands->k, 1));
    const int64_t cols = (int64_t)fmin((double)operands->n, ceil(sqrt(wanted)));
    const int64_t rows = (int64_t)fmin((double)operands->m, ceil(wanted / (double)cols));
    sample->probes = memory_zeroed((size_t)(rows * cols), sizeof(Probe));
    size_t eligible = 0;
    for (; (int64_t)sample->count < rows * cols; sample->count++) {
        Probe *probe = &sample->probes[sample->count];
        probe->row = spread((int64_t)sample->count / cols, rows, operands->m);
        probe->col = spread((int64_t)sample->count % cols, cols, operands->n);
        const int64_t index = probe->row * c->row_stride + probe->col * c->col_stride;
        probe->got = operands_at(c, probe->row, probe->col);
        probe->is_wrong = !agrees(sample, &sample->asked, probe->row, probe->col, &probe->exact);
        probe->is_unwritten =
            probe->is_wrong && operands_load(c, index) == operands_initial(c, index);
        eligible += probe->is_wrong && !probe->is_unwritten;
    }
    const size_t step = eligible / MOST_WITNESSES + 1;
    for (size_t i = 0, seen = 0; i < sample->count; i++) {
        const Probe *probe = &sample->probes[i];
        if (probe->is_wrong && !probe->is_unwritten && seen++ % step == 0) {
            sample->witnesses[sample->witness_count++] = probe;
        }
    }
}

static bool explains(const Case *sample, const Reading *reading)
{
    bool all = sample->witness_count >= LEAST_WITNESSES;
    for (size_t i = 0; i < sample->witness_count && all; i++) {
        all = agrees(sample, reading, sample->witnesses[i]->row, sample->witnesses[i]->col, NULL);
    }
    return all;
}

__attribute__((format(printf, 2, 3))) static void add_hint(json_t *hints, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    json_array_append_new(hints, field_string(text));
}

// Tries the usual mistakes with alpha and beta, in the reading's layout.
static bool try_factors(const Case *sample, Reading reading, json_t *hints)
{
    const double alphas[] = {sample->asked.alpha, 1, -sample->asked.alpha};
    const double betas[] = {sample->asked.beta, 0, 1};
    for (size_t i = 0; i < COUNT(alphas) * COUNT(betas); i++) {
        const size_t of_alpha = i % COUNT(alphas);
        const size_t of_beta = i / COUNT(alphas);
        reading.alpha = alphas[of_alpha];
        reading.beta = betas[of_beta];
        if (!explains(sample, &reading)) {
            continue;
        }
        if (of_alpha > 0) {
            add_hint(hints, "%s",
                     of_alpha == 1 ? "It ignores alpha." : "The product has the wrong sign.");
        }
        if (of_beta > 0) {
            add_hint(hints, "%s",
                     of_beta == 1 ? "It ignores beta, and overwrites C."
                                  : "It adds the product to C, as if beta were 1.");
        }
        return true;
    }
    return false;
}

static bool try_layouts(const Case *sample, json_t *hints)
{
    for (int flips = 0; flips < (sample->gemm->layout.padding == 0 ? 8 : 1); flips++) {
        Reading reading = sample->asked;
        for (MatrixName matrix = MATRIX_A; matrix <= MATRIX_C; matrix++) {
            reading.transposed[matrix] ^= (flips >> matrix & 1) != 0;
        }
        if (!try_factors(sample, reading, hints)) {
            continue;
        }
        if (flips != 0) {
            add_hint(hints, "It takes its matrices in another layout: give --layout %c%c%c.",
                     "rc"[reading.transposed[MATRIX_A]], "rc"[reading.transposed[MATRIX_B]],
                     "rc"[reading.transposed[MATRIX_C]]);
        }
        return true;
    }
    return false;
}

// The first witness's partial sums suggest where it stopped, and all others must bear that out.
static bool try_shorter_k(const Case *sample, json_t *hints)
{
    enum {
        MOST_TRIES = 64
    };
    const Probe *first = sample->witnesses[0];
    Reading reading = sample->asked;
    const double old = reading.beta != 0 ? reading.beta * initial_at(sample, &reading, MATRIX_C,
                                                                     first->row, first->col)
                                         : 0;
    double sum = 0;
    double square_sum = 0;
    reading.k = 0;
    for (int tries = 0; reading.k < sample->asked.k && tries < MOST_TRIES; reading.k++) {
        const bool is_likely = is_near(&sample->operands, first->got, sum, square_sum, old);
        tries += is_likely;
        if (is_likely && explains(sample, &reading)) {
            add_hint(hints,
                     "It sums only the first %lld of the %lld values of k, and leaves out the tail "
                     "of K.",
                     (long long)reading.k, (long long)sample->asked.k);
            return true;
        }
        const double product = reading.alpha *
                               initial_at(sample, &reading, MATRIX_A, first->row, reading.k) *
                               initial_at(sample, &reading, MATRIX_B, reading.k, first->col);
        sum += product;
        square_sum += product * product;
    }
    return false;
}

static void try_precision(const Case *sample, json_t *hints)
{
    double toward_zero = 0;
    double errors = 0;
    double sizes = 0;
    for (const Probe *probe = sample->probes; probe < sample->probes + sample->count; probe++) {
        toward_zero += fabs(probe->exact) - fabsf(probe->got);
        errors += fabs(probe->got - probe->exact);
        sizes += fabs(probe->exact);
    }
    if (errors < 1e-4 * sizes && toward_zero > errors / 2 && sample->count >= MOST_WITNESSES) {
        add_hint(hints, "Its results are all a little too near zero. Tensor cores cut each sum off "
                        "rather than round "
                        "it, so keep short sums in them, and add those up in FP32.");
    } else if (errors > 0 && errors < 0.05 * sizes &&
               (sample->witness_count == 0 || sample->witness_count > MOST_WITNESSES / 2)) {
        add_hint(hints,
                 "It is less precise than its types, with errors of about %.0e of the result. If "
                 "that is "
                 "meant, declare it with --types.",
                 errors / sizes);
    }
}

// With its axes swapped, a grid covers N x M: as much of C as lies in both.
static void try_unwritten(const Case *sample, json_t *hints)
{
    const int64_t m = sample->operands.m;
    const int64_t n = sample->operands.n;
    const int64_t shorter = m < n ? m : n;
    size_t unwritten = 0;
    bool fits_swap = true;
    for (const Probe *probe = sample->probes; probe < sample->probes + sample->count; probe++) {
        const int64_t furthest = probe->row > probe->col ? probe->row : probe->col;
        unwritten += probe->is_unwritten;
        fits_swap &= probe->is_unwritten ? furthest >= shorter : furthest < shorter + shorter / 2;
    }
    if (unwritten == sample->count) {
        add_hint(hints,
                 "It writes nothing of C: is the grid too small, or is C passed in another place?");
    } else if (unwritten > 0 && fits_swap) {
        add_hint(hints,
                 "It writes only a square of C, so the grid's x and y are probably swapped.");
    } else if (unwritten > 0) {
        add_hint(hints,
                 "It leaves a part of C unwritten: does the grid cover all of C, with its edges?");
    }
}

// NULL if it would be all of one kind.
static json_t *draw_map(const Case *sample)
{
    const int64_t rows = (int64_t)fmin(MAP_ROWS, (double)sample->operands.m);
    const int64_t cols = (int64_t)fmin(MAP_COLS, (double)sample->operands.n);
    int seen[MAP_ROWS][MAP_COLS][3] = {{{0}}}; // right, wrong, unwritten
    size_t wrong = 0;
    for (const Probe *probe = sample->probes; probe < sample->probes + sample->count; probe++) {
        seen[probe->row * rows / sample->operands.m][probe->col * cols / sample->operands.n]
            [probe->is_wrong + probe->is_unwritten]++;
        wrong += probe->is_wrong;
    }
    if (wrong == 0 || (double)wrong > 0.98 * (double)sample->count) {
        return NULL;
    }
    json_t *lines = json_array();
    for (int64_t row = 0; row < rows; row++) {
        char line[MAP_COLS + 1] = "";
        for (int64_t col = 0; col < cols; col++) {
            const int *cell = seen[row][col];
            line[col] = *(cell[1] > 0   ? (cell[0] > 0 ? "x" : "X")
                          : cell[2] > 0 ? "o"
                          : cell[0] > 0 ? "."
                                        : " ");
        }
        json_array_append_new(lines, json_string(line));
    }
    return lines;
}

void diagnosis_make(const Matrices *matrices, json_t *result)
{
    const Gemm *gemm = &matrices->gemm;
    const Region *c = &matrices->members->c;
    const size_t bytes = (size_t)(c->count * type_bytes(c->type));
    if (gemm->group != NULL || bytes > MOST_C_BYTES) {
        return;
    }
    AUTO(free_case)
    Case sample = {.gemm = gemm,
                   .operands = *matrices->members,
                   .asked = {{gemm->layout.transa, gemm->layout.transb, gemm->layout.transc},
                             gemm->alpha,
                             gemm->beta,
                             gemm->k}};
    sample.operands.c.data = memory_zeroed(bytes, 1);
    if (matrices->device->does->read(matrices->device, sample.operands.c.data, (uint64_t)c->data,
                                     bytes, &(Error){0}) != STATUS_OK) {
        return;
    }
    take_probes(&sample);
    json_t *hints = json_array();
    json_object_set_new(result, "hints", hints);
    json_object_set_new(result, "map", draw_map(&sample));
    try_unwritten(&sample, hints);
    if (sample.witness_count < LEAST_WITNESSES ||
        (!try_layouts(&sample, hints) && !try_shorter_k(&sample, hints))) {
        try_precision(&sample, hints);
    }
}
