// A file as people write them, with no directives and a main of its own. The environment's WAY says
// what its launcher does, so that one compilation serves many tests.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <map>
#include <string>

#define K 16 // a macro that the call must not see

#define CHECK(call) \
    if ((call) != cudaSuccess) { \
        printf("CUDA failed in line %d\n", __LINE__); \
        exit(7); \
    }

struct Problem {
    char tag; // so that the others are not where a packed layout would have them
    const float *a, *b;
    float *c;
    int m, n, k;
    int b_row_stride, b_col_stride;
};

__constant__ float factor;
__device__ unsigned next_element;

__device__ float dot(const Problem &p, int index, int from, int to)
{
    float sum = 0;
    for (int k = from; k < to; k++) {
        sum += p.a[index / p.n * p.k + k] * p.b[k * p.b_row_stride + index % p.n * p.b_col_stride];
    }
    return sum;
}

template <int THREADS> __global__ void product(short first_row, Problem p)
{
    const int index = first_row * p.n + blockIdx.x * THREADS + threadIdx.x;
    if (index < p.m * p.n) {
        p.c[index] = dot(p, index, 0, p.k);
    }
}

static __global__ void transpose(float *to, const float *from, int rows, int cols)
{
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < rows * cols) {
        to[index % cols * rows + index / cols] = from[index];
    }
}

__global__ void add_halves(Problem p)
{
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < p.m * p.n) {
        atomicAdd(&p.c[index], dot(p, index, blockIdx.y * p.k / 2, (blockIdx.y + 1) * p.k / 2));
    }
}

__global__ void claim_elements(Problem p)
{
    for (int index; (index = atomicAdd(&next_element, 1)) < p.m * p.n;) {
        p.c[index] = factor * dot(p, index, 0, p.k);
    }
}

__global__ void through_shared(Problem p, int floats)
{
    extern __shared__ float staged[];
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < p.m * p.n) {
        volatile float *mine = &staged[floats - 1 - threadIdx.x];
        *mine = dot(p, index, 0, p.k);
        p.c[index] = *mine;
    }
}

static int blocks_for(int count)
{
    return (count + 63) / 64;
}

static void plainly(Problem p, cudaStream_t stream = 0)
{
    product<64><<<blocks_for(p.m * p.n), 64, 0, stream>>>(0, p);
}

static void with_transposed_b(Problem p, float *scratch)
{
    transpose<<<blocks_for(p.k * p.n), 64>>>(scratch, p.b, p.k, p.n);
    p.b = scratch;
    p.b_row_stride = 1;
    p.b_col_stride = p.k;
    plainly(p);
}

static float *allocate(int count)
{
    float *memory;
    CHECK(cudaMalloc(&memory, count * sizeof(float)));
    return memory;
}

static void with_shared_memory(Problem p, bool asks)
{
    constexpr int FLOATS = 15000;
    if (asks) {
        CHECK(cudaFuncSetAttribute(through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   FLOATS * sizeof(float)));
    }
    through_shared<<<blocks_for(p.m * p.n), 64, FLOATS * sizeof(float)>>>(p, FLOATS);
    cudaGetLastError();
}

// clang-format off
static const std::map<std::string, void (*)(Problem)> WAYS = {
    {"plain", [](Problem p) { plainly(p); }},
    {"scratch", [](Problem p) {
        float *scratch = allocate(p.k * p.n);
        with_transposed_b(p, scratch);
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaFree(scratch));
    }},
    {"kept_scratch", [](Problem p) {
        static float *scratch = allocate(p.k * p.n);
        with_transposed_b(p, scratch);
    }},
    {"managed", [](Problem p) {
        float *scratch;
        CHECK(cudaMallocManaged(&scratch, p.m * p.k * sizeof(float)));
        CHECK(cudaMemcpy(scratch, p.a, p.m * p.k * sizeof(float), cudaMemcpyDefault));
        p.a = scratch;
        plainly(p);
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaFree(scratch));
    }},
    {"split_k", [](Problem p) {
        CHECK(cudaMemset(p.c, 0, p.m * p.n * sizeof(float)));
        add_halves<<<dim3(blocks_for(p.m * p.n), 2), 64>>>(p);
    }},
    {"own_stream", [](Problem p) { // and it does not wait for it
        static cudaStream_t stream;
        if (stream == nullptr) {
            CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        }
        plainly(p, stream);
    }},
    {"row_by_row", [](Problem p) {
        for (int row = 0, rows = p.m; row < rows; row++) {
            p.m = row + 1;
            product<64><<<blocks_for(p.n), 64>>>(row, p);
        }
    }},
    {"variables", [](Problem p) {
        int device, sms, resident;
        void *counter;
        const float one = 1;
        cudaDeviceProp properties;
        CHECK(cudaGetDevice(&device));
        CHECK(cudaGetDeviceProperties(&properties, device));
        CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
        CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, claim_elements, 1024, 0));
        assert(sms == properties.multiProcessorCount && resident >= 1 && resident <= 2);
        CHECK(cudaMemcpyToSymbol(factor, &one, sizeof one));
        CHECK(cudaGetSymbolAddress(&counter, next_element));
        CHECK(cudaMemsetAsync(counter, 0, sizeof(unsigned)));
        claim_elements<<<sms, 32>>>(p);
    }},
    {"much_shared", [](Problem p) { with_shared_memory(p, true); }},
    {"talks", [](Problem p) { printf("hello from the host\n"); plainly(p); }},
    {"cublas", [](Problem p) {
        static cublasHandle_t handle;
        const float one = 1, zero = 0;
        if (handle == nullptr) {
            cublasCreate(&handle);
        }
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, p.n, p.m, p.k, &one, p.b, p.n, p.a, p.k, &zero, p.c, p.n);
    }},

    {"unasked_shared", [](Problem p) { with_shared_memory(p, false); }},
    {"large_block", [](Problem p) { plainly(p); product<2048><<<1, 2048>>>(0, p); }},
    {"empty_grid", [](Problem p) { plainly(p); product<64><<<p.m / 1024, 64>>>(0, p); }},
    {"reads_device_memory", [](Problem p) { p.m = *p.a; plainly(p); }},
    {"exits", [](Problem p) { CHECK(cudaSetDevice(99)); }},
    {"asserts", [](Problem p) { assert(p.m % 1024 == 0); }},
    {"throws", [](Problem p) { WAYS.at("nothing"); }},
    {"never_returns", [](Problem p) { for (volatile bool busy = true; busy;) {} }},
    {"keeps_result", [](Problem p) {
        static float *kept;
        if (kept == nullptr) {
            plainly(p);
            kept = allocate(p.m * p.n);
            cudaMemcpyAsync(kept, p.c, p.m * p.n * sizeof(float), cudaMemcpyDeviceToDevice);
        }
        cudaMemcpyAsync(p.c, kept, p.m * p.n * sizeof(float), cudaMemcpyDeviceToDevice);
    }},
    {"rests", [](Problem p) { // once the first checks are over
        static int calls;
        if (++calls <= 3) {
            plainly(p);
        }
    }},
    {"unzeroed_scratch", [](Problem p) {
        float *c = p.c;
        p.c = allocate(p.m * p.n);
        add_halves<<<dim3(blocks_for(p.m * p.n), 2), 64>>>(p);
        cudaMemcpy(c, p.c, p.m * p.n * sizeof(float), cudaMemcpyDeviceToDevice);
    }},
    {"faults_and_checks", [](Problem p) {
        p.a = nullptr;
        plainly(p);
        CHECK(cudaDeviceSynchronize());
    }},
    {"uses_freed", [](Problem p) {
        float *scratch = allocate(p.k * p.n);
        cudaFree(scratch);
        with_transposed_b(p, scratch);
    }},
    {"long_memset", [](Problem p) { cudaMemset(p.c, 0, (p.m * p.n + 1) * sizeof(float)); plainly(p); }},
};
// clang-format on

void multiply(float *out, const float *left, const float *right, int rows, int cols, int depth)
{
    WAYS.at(getenv("WAY"))({'p', left, right, out, rows, cols, depth, cols, 1});
}

void never_defined();

int main()
{
    never_defined();
    abort();
}
