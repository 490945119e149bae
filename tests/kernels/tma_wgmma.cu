// TMA and wgmma in every swizzle. Two blocks of a cluster share B's tile. So that one compilation
// serves many tests, alpha also chooses the way: 1 to 4 are the swizzles, and the rest are faults.
// A and B hold halves or floats, and B is stored as N x K unless B_BY_ROWS is set.
//
// gemmlab: needs sm_90a "wgmma"
// gemmlab: require K % 8 == 0 && N % 8 == 0 "lines of whole 16 bytes"
// gemmlab: param B_BY_ROWS 0 in 0 1
// gemmlab: call multiply(M, N, K, alpha, A, lda, B, ldb, C, ldc)
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

enum {
    TOO_MANY_BYTES = 5,
    WRONG_PARITY,
    NO_WAIT_FOR_COPY,
    NO_BARRIER_BEFORE_REUSE,
    NO_BARRIER_BEFORE_STORE,
    A_FROM_REGISTERS, // which is right
    NO_PROXY_FENCE,
    CLEARS_TILES, // which is right
    CLEARS_TILES_WITH_NO_FENCE
};
constexpr int TILE = 64;
constexpr int TILE_BYTES = TILE * 128;

#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define SUMS_8(i) \
    "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), "+f"(sums[i + 4]), \
        "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])
#define WGMMA(shape, a_operand, flags) \
    asm volatile( \
        "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n64" shape \
        " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20," \
        "%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, " a_operand ", %33, 1, -1, -1" flags \
        "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" \
        : SUMS_8(0), SUMS_8(8), SUMS_8(16), SUMS_8(24) \
        : "l"(a), "l"(b), "r"(held[0]), "r"(held[1]), "r"(held[2]), "r"(held[3]), "n"(B_BY_ROWS) \
        : "memory")
#define WGMMA_EITHER(shape, flags_for_a, flags_for_b) \
    if (uses_held) { \
        WGMMA(shape, "{%34,%35,%36,%37}", flags_for_b); \
    } else { \
        WGMMA(shape, "%32", flags_for_a flags_for_b); \
    }

template <typename T>
__device__ void wgmma(float (&sums)[32], uint64_t a, uint64_t b, const unsigned (&held)[4],
                      bool uses_held)
{
    if constexpr (std::is_same_v<T, float>) {
        WGMMA_EITHER("k8.f32.tf32.tf32", "", "")
    } else if constexpr (std::is_same_v<T, __half>) {
        WGMMA_EITHER("k16.f32.f16.f16", ", 0", ", %38")
    } else {
        WGMMA_EITHER("k16.f32.bf16.bf16", ", 0", ", %38")
    }
}

// `width` is the bytes of a box's line: the swizzle's, or 16 with none.
__device__ uint64_t describe(unsigned address, int width, int leading, int stride)
{
    const uint64_t swizzle = width == 16 ? 0 : width == 128 ? 1 : width == 64 ? 2 : 3;
    return swizzle << 62 | uint64_t(stride / 16) << 32 | leading / 16 << 16 |
           address % 0x40000 / 16;
}

__device__ void wait(unsigned barrier, int parity)
{
    for (unsigned ended = 0, tries = 0; !ended; tries++) {
        PTX("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, "
            "p; }"
            : "=r"(ended)
            : "r"(barrier), "r"(parity));
        if (tries > 1000000) {
            __trap();
        }
    }
}

template <typename T>
__global__ void __cluster_dims__(1, 2, 1)
    product(int K, float alpha, int width, const __grid_constant__ CUtensorMap a,
            const __grid_constant__ CUtensorMap b, const __grid_constant__ CUtensorMap c)
{
    __shared__ __align__(1024) unsigned tiles[2 * TILE_BYTES / 4];
    __shared__ __align__(128) float result[TILE][TILE];
    __shared__ uint64_t full;
    const unsigned tile_a = __cvta_generic_to_shared(tiles), tile_b = tile_a + TILE_BYTES;
    const unsigned barrier = __cvta_generic_to_shared(&full);
    const int way = alpha, row = blockIdx.y * TILE, col = blockIdx.x * TILE;
    const int my_row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, box = TILE * width;
    if (threadIdx.x == 0) {
        PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier));
    }
    if (way >= CLEARS_TILES) {
        tiles[threadIdx.x] = 0;
    }
    if (way == CLEARS_TILES) {
        PTX("fence.proxy.async;" ::);
    }
    float sums[32] = {};
    for (int k = 0, step = 0; k < K; k += 128 / sizeof(T), step++) {
        if (way != NO_BARRIER_BEFORE_REUSE || step == 0) {
            PTX("barrier.cluster.arrive; barrier.cluster.wait;" ::);
        }
        if (threadIdx.x == 0) {
            PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                "r"(2 * TILE_BYTES + 16 * (way == TOO_MANY_BYTES)));
            for (int i = 0; i < 128 / width; i++) {
                const int along = i * width / sizeof(T);
                PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                    "[%0], [%1, {%2, %3}], [%4];" ::"r"(tile_a + i * box),
                    "l"(&a), "r"(k + along), "r"(row), "r"(barrier));
                if (blockIdx.y % 2 == 1) {
                    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::"
                        "bytes"
                        ".multicast::cluster [%0], [%1, {%2, %3}], [%4], 3;" ::"r"(tile_b +
                                                                                   i * box),
                        "l"(&b), "r"((B_BY_ROWS ? col : k) + along), "r"(B_BY_ROWS ? k : col),
                        "r"(barrier));
                }
            }
        }
        __syncwarp();
        if (way != NO_WAIT_FOR_COPY) {
            wait(barrier, step % 2);
        }
        for (int j = 0; j < 4; j++) {
            const int along_k = 32 * j / width * box + 32 * j % width;
            const bool is_plain = width == 16;
            unsigned held[4] = {};
            for (int i = 0; i < 4 && way == A_FROM_REGISTERS; i++) {
                held[i] = tiles[(along_k + i / 2 * box + (my_row + i % 2 * 8) * 16) / 4 +
                                threadIdx.x % 4];
            }
            wgmma<T>(sums, describe(tile_a + along_k, width, box, 8 * width),
                     B_BY_ROWS ? describe(tile_b + 16 * j * width, width,
                                          is_plain ? 8 * width : box, is_plain ? box : 8 * width)
                               : describe(tile_b + along_k, width, box, 8 * width),
                     held, way == A_FROM_REGISTERS);
        }
        if (way == WRONG_PARITY) {
            wait(barrier, (step + 1) % 2);
        }
    }
    for (int i = 0; i < 32; i++) {
        result[my_row + i / 2 % 2 * 8][i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2] = alpha * sums[i];
    }
    if (way != NO_PROXY_FENCE) {
        PTX("fence.proxy.async;" ::);
    }
    if (way != NO_BARRIER_BEFORE_STORE) {
        __syncthreads();
    }
    if (threadIdx.x == 0) {
        PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&c),
            "r"(col), "r"(row), "r"(unsigned(__cvta_generic_to_shared(result))));
    }
    __syncwarp();
    PTX("barrier.cluster.arrive; barrier.cluster.wait;" ::);
}

template <typename T> CUtensorMap map_of(T *data, int lines, int length, int pitch, int width)
{
    const cuuint64_t sides[] = {cuuint64_t(length), cuuint64_t(lines)}, stride = pitch * sizeof(T);
    const cuuint32_t box[] = {cuuint32_t(width / sizeof(T)), TILE}, steps[] = {1, 1};
    CUtensorMap map = {};
    cuTensorMapEncodeTiled(
        &map, sizeof(T) == 2 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        2, data, sides, &stride, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        CUtensorMapSwizzle(width > 128 ? 0 : __builtin_ctz(width / 16)),
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

template <typename T>
void multiply(int M, int N, int K, float alpha, T *A, int lda, T *B, int ldb, float *C, int ldc)
{
    const int width = alpha >= 1 && alpha <= 4 ? 8 << int(alpha) : 16;
    product<T><<<dim3((N + TILE - 1) / TILE, (M + 2 * TILE - 1) / (2 * TILE) * 2), 128>>>(
        K, alpha, width, map_of(A, M, K, lda, width),
        B_BY_ROWS ? map_of(B, K, N, ldb, width) : map_of(B, N, K, ldb, width),
        map_of(C, M, N, ldc, 4 * TILE));
}
