#include "lib/blas/offer.h"

#include "core/memory.h"
#include "lib/arguments.h"
#include "lib/sgemm.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// Over strict FP32, which stands for cuBLAS in the model and is up to a tenth behind it.
static const double MARGIN = 1.25;

typedef enum {
    MODE_ON,
    MODE_OFF,
    MODE_STRICT,
    MODE_ALWAYS
} Mode;

// A call borrows a handle, so threads need none of their own.
typedef struct Loan {
    struct Loan *next;
    unsigned long long context;
    gemmlab_handle_t handle; // NULL if the library cannot serve this context
} Loan;

static Mode mode;
static bool logs;
static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;
static Loan *spare;

static void read_environment(void)
{
    static const char *const NAMES[] = {"on", "off", "strict", "always"};
    const char *log = getenv("GEMMLAB_BLAS_LOG");
    const char *given = getenv("GEMMLAB_BLAS");
    logs = log != NULL && *log != '\0' && strcmp(log, "0") != 0;
    size_t found = 0;
    while (given != NULL && *given != '\0' && found < COUNT(NAMES) &&
           strcmp(given, NAMES[found]) != 0) {
        found++;
    }
    mode = found < COUNT(NAMES) ? (Mode)found : MODE_OFF;
    if (found == COUNT(NAMES)) {
        fprintf(stderr,
                "gemmlab: GEMMLAB_BLAS is '%s', and not on, off, strict or always: every "
                "call goes to cuBLAS\n",
                given);
    }
    if (mode != MODE_OFF && handle_start_driver() != GEMMLAB_STATUS_SUCCESS) {
        fprintf(stderr, "gemmlab: %s. Every call goes to cuBLAS\n", gemmlab_last_error());
        mode = MODE_OFF;
    }
}

bool offer_is_welcome(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return mode != MODE_OFF;
}

static gemmlab_handle_t open_handle(void)
{
    gemmlab_handle_t handle = NULL;
    if (gemmlab_create(&handle) != GEMMLAB_STATUS_SUCCESS) {
        fprintf(stderr, "gemmlab: %s. This GPU's calls go to cuBLAS\n", gemmlab_last_error());
        return NULL;
    }
    handle->margin = mode == MODE_ALWAYS ? 0 : MARGIN;
    gemmlab_set_math_mode(handle, mode == MODE_STRICT ? GEMMLAB_MATH_STRICT_FP32
                                                      : GEMMLAB_MATH_TENSOR_CORES);
    return handle;
}

static Loan *borrow(void)
{
    unsigned long long context = 0;
    if (handle_api.cuCtxGetId(NULL, &context) != CUDA_SUCCESS) {
        return NULL;
    }
    pthread_mutex_lock(&lending);
    Loan **link = &spare;
    while (*link != NULL && (*link)->context != context) {
        link = &(*link)->next;
    }
    Loan *loan = *link;
    if (loan != NULL) {
        *link = loan->next;
    }
    pthread_mutex_unlock(&lending);
    if (loan == NULL && (loan = malloc(sizeof *loan)) != NULL) {
        *loan = (Loan){NULL, context, open_handle()};
    }
    return loan;
}

static void give_back(Loan *loan)
{
    pthread_mutex_lock(&lending);
    loan->next = spare;
    spare = loan;
    pthread_mutex_unlock(&lending);
}

// cuBLAS has its own answers to empty and to invalid calls.
static bool is_a_product(const Offer *offer)
{
    const Batch *sizes = &offer->sizes;
    return sizes->m > 0 && sizes->n > 0 && sizes->k > 0 && sizes->count > 0 && sizes->alpha != 0 &&
           (sizes->count == 1 || offer->strides[2] != 0) &&
           (uintptr_t)offer->bias % sizeof(float) == 0 &&
           !arguments_check_sizes(offer->transa, offer->transb, sizes->m, sizes->n, sizes->k,
                                  sizes->lda, sizes->ldb, sizes->ldc) &&
           !arguments_check_limits(sizes->m, sizes->n, sizes->k) &&
           !arguments_check_pointer("A", (void *)sizes->a) &&
           !arguments_check_pointer("B", (void *)sizes->b) &&
           !arguments_check_pointer("C", (void *)sizes->c);
}

static gemmlab_status_t run(gemmlab_handle_t handle, const Offer *offer)
{
    gemmlab_set_stream(handle, offer->stream);
    Work call = sgemm_call(offer->transa, offer->transb, &offer->sizes, offer->strides);
    call.bias.data = offer->bias;
    return sgemm_run(handle, &call, mode != MODE_STRICT || offer->bias != NULL);
}

bool offer_take(const Offer *offer, gemmlab_status_t *status)
{
    Loan *loan = is_a_product(offer) ? borrow() : NULL;
    if (loan == NULL) {
        return false;
    }
    *status = loan->handle != NULL ? run(loan->handle, offer) : GEMMLAB_STATUS_SUCCESS;
    const int stage = gemmlab_last_stage(loan->handle);
    give_back(loan);
    if (logs && stage != 0) {
        static const char LETTERS[] = "NTT";
        const Batch *sizes = &offer->sizes;
        fprintf(stderr, "gemmlab: stage %d took %s %c%c m=%d n=%d k=%d batch=%d%s\n", stage,
                offer->function, LETTERS[offer->transa], LETTERS[offer->transb], sizes->m, sizes->n,
                sizes->k, sizes->count, offer->bias != NULL ? " with a bias" : "");
    }
    // After a failed launch, C may have changed already. Other failures come before the first.
    return stage != 0 || *status == GEMMLAB_STATUS_EXECUTION_FAILED;
}
