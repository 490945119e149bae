// Times libgemmlab beside cuBLAS FP32 as a program calls them, the host's time included.
//
//   library_benchmark SHAPES.csv [BATCH]
#include "core/clock.h"
#include "core/shapes.h"
#include "core/text.h"
#include "tests/library/blas.h"

#include <math.h>
#include <stdio.h>

enum {
    BURSTS = 9,
    COMPARED_ELEMENTS = 1 << 16, // at each end of C
    RANDOM_VALUES = 16777213
};
static const double BURST_S = 0.004;
static const double MOST_DIFFERENCE = 1e-5;

typedef enum {
    WAY_CUBLAS,
    WAY_STRICT,
    WAY_TENSOR_CORES,
    WAY_COUNT
} Way;

typedef struct {
    gemmlab_handle_t handle;
    Gemm gemm;
    int batch;
    float *a, *b, *c;
} Problem;

static float *make_matrix(double elements, const float *values)
{
    CUdeviceptr matrix = 0;
    SUCCEED(device.cuMemAlloc(&matrix, (size_t)elements * sizeof(float)));
    for (size_t at = 0; values != NULL && at < (size_t)elements; at += RANDOM_VALUES) {
        SUCCEED(device.cuMemcpyHtoD(matrix + at * sizeof(float), values,
                                    (size_t)fmin(elements - (double)at, RANDOM_VALUES) *
                                        sizeof(float)));
    }
    return (float *)matrix;
}

// The file's matrices are row-major, so BLAS gets the transposed product.
static void multiply(const Problem *problem, Way way)
{
    static const float ONE = 1, ZERO = 0;
    const Layout layout = problem->gemm.layout;
    const int m = (int)problem->gemm.m, n = (int)problem->gemm.n, k = (int)problem->gemm.k;
    const int lda = layout.transa ? m : k, ldb = layout.transb ? k : n;
#define SINGLE \
    layout.transb, layout.transa, n, m, k, &ONE, problem->b, ldb, problem->a, lda, &ZERO, \
        problem->c, n
#define BATCHED \
    layout.transb, layout.transa, n, m, k, &ONE, problem->b, ldb, 1LL * k *n, problem->a, lda, \
        1LL * m *k, &ZERO, problem->c, n, 1LL * m *n, problem->batch
    if (way == WAY_CUBLAS) {
        SUCCEED(problem->batch > 1 ? blas.cublasSgemmStridedBatched(blas_shared_handle(), BATCHED)
                                   : blas.cublasSgemm(blas_shared_handle(), SINGLE));
        return;
    }
    SUCCEED(gemmlab_set_math_mode(problem->handle, way == WAY_STRICT ? GEMMLAB_MATH_STRICT_FP32
                                                                     : GEMMLAB_MATH_TENSOR_CORES));
    SUCCEED(problem->batch > 1 ? gemmlab_sgemm_strided_batched(problem->handle, BATCHED)
                               : gemmlab_sgemm(problem->handle, SINGLE));
}

static double time_burst(const Problem *problem, Way way, int calls)
{
    const double start_s = clock_now_s();
    for (int call = 0; call < calls; call++) {
        multiply(problem, way);
    }
    SUCCEED(device.cuStreamSynchronize(NULL));
    return (clock_now_s() - start_s) / calls;
}

// Both ends of C start as NaN, and must end close to cuBLAS's.
static void check(const Problem *problem)
{
    static float results[WAY_COUNT][2][COMPARED_ELEMENTS];
    const size_t all = (size_t)(problem->gemm.m * problem->gemm.n * problem->batch);
    const size_t count = all < COMPARED_ELEMENTS ? all : COMPARED_ELEMENTS;
    for (int at = 0; at < WAY_COUNT * 2; at++) {
        float *own = results[at / 2][at % 2];
        const CUdeviceptr end = (CUdeviceptr)(problem->c + (at % 2 == 0 ? 0 : all - count));
        memset(own, 0xff, count * sizeof(float));
        SUCCEED(device.cuMemcpyHtoD(end, own, count * sizeof(float)));
        time_burst(problem, (Way)(at / 2), 1);
        SUCCEED(device.cuMemcpyDtoH(own, end, count * sizeof(float)));
        double differences = 0;
        double squares = 0;
        for (size_t i = 0; i < count; i++) {
            differences += pow((double)own[i] - results[WAY_CUBLAS][at % 2][i], 2);
            squares += pow(own[i], 2);
        }
        REQUIRE(sqrt(differences / squares) < MOST_DIFFERENCE);
    }
}

static int compare_times(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

// Tensor cores come last, since after them the power limit would slow cuBLAS.
static void time_ways(const Problem *problem, double medians_s[WAY_COUNT])
{
    double times_s[WAY_COUNT][BURSTS];
    const int calls = (int)ceil(BURST_S / time_burst(problem, WAY_CUBLAS, 3));
    for (int burst = 0; burst < BURSTS; burst++) {
        times_s[WAY_CUBLAS][burst] = time_burst(problem, WAY_CUBLAS, calls);
        times_s[WAY_STRICT][burst] = time_burst(problem, WAY_STRICT, calls);
    }
    for (int burst = 0; burst < BURSTS; burst++) {
        times_s[WAY_TENSOR_CORES][burst] = time_burst(problem, WAY_TENSOR_CORES, calls);
    }
    for (int way = 0; way < WAY_COUNT; way++) {
        qsort(times_s[way], BURSTS, sizeof(double), compare_times);
        medians_s[way] = times_s[way][BURSTS / 2];
    }
}

static void measure(Problem problem, const float *values, double ratios[WAY_COUNT])
{
    problem.a = make_matrix(gemm_elements(&problem.gemm, MATRIX_A) * problem.batch, values);
    problem.b =
        make_matrix(gemm_elements(&problem.gemm, MATRIX_B) * problem.batch, values + RANDOM_VALUES);
    problem.c = make_matrix(gemm_elements(&problem.gemm, MATRIX_C) * problem.batch, NULL);
    check(&problem);
    double times_s[WAY_COUNT];
    time_ways(&problem, times_s);
    for (int way = 0; way < WAY_COUNT; way++) {
        ratios[way] = times_s[WAY_CUBLAS] / times_s[way];
    }
    AUTO_FREE char *shape = gemm_describe(&problem.gemm);
    printf("%-26s %10.1f %7.2f %13.2f %6d\n", shape, 1e6 * times_s[WAY_CUBLAS], ratios[WAY_STRICT],
           ratios[WAY_TENSOR_CORES], gemmlab_last_stage(problem.handle));
    SUCCEED(device.cuMemFree((CUdeviceptr)problem.a));
    SUCCEED(device.cuMemFree((CUdeviceptr)problem.b));
    SUCCEED(device.cuMemFree((CUdeviceptr)problem.c));
}

int main(int count, char **arguments)
{
    AUTO(shapes_free) Shapes shapes = {0};
    Error error = {.message = "usage: library_benchmark SHAPES.csv [BATCH]"};
    int64_t batch = 1;
    if (count < 2 || (count > 2 && !text_to_integer(arguments[2], 1, INT16_MAX, &batch)) ||
        shapes_read(arguments[1], &GEMM_DEFAULT, &shapes, &error) != STATUS_OK) {
        fprintf(stderr, "%s\n", error.message);
        return STATUS_REFUSED;
    }
    AUTO_FREE float *values = memory_zeroed(2 * (size_t)RANDOM_VALUES, sizeof *values);
    for (size_t i = 0; i < 2 * (size_t)RANDOM_VALUES; i++) {
        values[i] = (float)(2 * drand48() - 1);
    }
    unsetenv("NVIDIA_TF32_OVERRIDE");
    gemmlab_handle_t handle = device_create_handle();
    blas_shared_handle();
    char gpu[128];
    SUCCEED(device.cuDeviceGetName(gpu, sizeof gpu, 0));
    printf("Times cuBLAS FP32 on the %s\n\n%-26s %11s %7s %13s %6s\n", gpu, "shape", "cuBLAS, µs",
           "strict", "tensor cores", "stage");
    double means[WAY_COUNT] = {1, 1, 1};
    double worst[WAY_COUNT] = {INFINITY, INFINITY, INFINITY};
    for (size_t i = 0; i < shapes.count; i++) {
        double ratios[WAY_COUNT];
        measure((Problem){.handle = handle, .gemm = shapes.shapes[i].gemm, .batch = (int)batch},
                values, ratios);
        for (int way = 0; way < WAY_COUNT; way++) {
            means[way] *= pow(ratios[way], 1 / (double)shapes.count);
            worst[way] = fmin(worst[way], ratios[way]);
        }
    }
    printf("%-37s %7.2f %13.2f\n", "geometric mean", means[WAY_STRICT], means[WAY_TENSOR_CORES]);
    printf("%-37s %7.2f %13.2f\n", "worst", worst[WAY_STRICT], worst[WAY_TENSOR_CORES]);
    return STATUS_OK;
}
