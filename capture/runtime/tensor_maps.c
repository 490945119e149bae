// The driver's function that makes tensor maps for TMA, and the runtime's way to find it.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "capture/runtime/runtime.h"
#include "sass/tensor_map.h"

// CUDA 13 deprecates it, and older code calls it.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
    ALIGNMENT = 16,
    MOST_BOX_SIDE = 256,
    MOST_STEP = 8
};

static const struct {
    uint8_t bytes, type;
} TYPES[] = {
    [CU_TENSOR_MAP_DATA_TYPE_UINT8] = {1, TENSOR_MAP_INTEGER},
    [CU_TENSOR_MAP_DATA_TYPE_UINT16] = {2, TENSOR_MAP_INTEGER},
    [CU_TENSOR_MAP_DATA_TYPE_UINT32] = {4, TENSOR_MAP_INTEGER},
    [CU_TENSOR_MAP_DATA_TYPE_INT32] = {4, TENSOR_MAP_INTEGER},
    [CU_TENSOR_MAP_DATA_TYPE_UINT64] = {8, TENSOR_MAP_INTEGER},
    [CU_TENSOR_MAP_DATA_TYPE_INT64] = {8, TENSOR_MAP_INTEGER},
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT16] = {2, TENSOR_MAP_F16},
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT32] = {4, TENSOR_MAP_F32},
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT64] = {8, TENSOR_MAP_F64},
    [CU_TENSOR_MAP_DATA_TYPE_BFLOAT16] = {2, TENSOR_MAP_BF16},
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ] = {4, TENSOR_MAP_F32},
    [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32] = {4, TENSOR_MAP_TF32},
    [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ] = {4, TENSOR_MAP_TF32},
};

// By the limits in the driver's manual.
static bool is_valid(const TensorMap *map)
{
    const uint64_t line = map->box[0] * map->strides[0];
    return map->address % ALIGNMENT == 0 && line % ALIGNMENT == 0 &&
           (map->swizzle_bytes == 0 || line <= map->swizzle_bytes) &&
           !(map->fills_with_nan && map->type == TENSOR_MAP_INTEGER);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType,
                                cuuint32_t tensorRank, void *globalAddress,
                                const cuuint64_t *globalDim, const cuuint64_t *globalStrides,
                                const cuuint32_t *boxDim, const cuuint32_t *elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill)
{
    if (runtime.real != NULL) {
        __typeof__(&cuTensorMapEncodeTiled) real = NULL;
        if (cudaGetDriverEntryPointByVersion(__func__, (void **)&real, 12000, cudaEnableDefault,
                                             NULL) != cudaSuccess ||
            real == NULL) {
            gemmlab_missing(__func__);
        }
        return real(tensorMap, tensorDataType, tensorRank, globalAddress, globalDim, globalStrides,
                    boxDim, elementStrides, interleave, swizzle, l2Promotion, oobFill);
    }
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) {
        gemmlab_missing("cuTensorMapEncodeTiled with an interleaved layout");
    }
    if (tensorMap == NULL || (size_t)tensorDataType >= COUNT(TYPES) || tensorRank < 1 ||
        tensorRank > TENSOR_MAP_AXES || swizzle > CU_TENSOR_MAP_SWIZZLE_128B) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    TensorMap map = {.address = (uint64_t)globalAddress,
                     .mark = TENSOR_MAP_MARK,
                     .strides = {TYPES[tensorDataType].bytes},
                     .axes = (uint8_t)tensorRank,
                     .type = TYPES[tensorDataType].type,
                     .swizzle_bytes =
                         (uint8_t)(swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16 << swizzle),
                     .fills_with_nan = oobFill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE};
    for (cuuint32_t axis = 0; axis < tensorRank; axis++) {
        if (globalDim[axis] - 1 > UINT32_MAX || boxDim[axis] - 1 >= MOST_BOX_SIDE ||
            elementStrides[axis] - 1 >= MOST_STEP ||
            (axis > 0 &&
             (globalStrides[axis - 1] % ALIGNMENT != 0 || globalStrides[axis - 1] >> 40 != 0))) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        map.strides[axis] = axis > 0 ? globalStrides[axis - 1] : map.strides[0];
        map.last[axis] = (uint32_t)(globalDim[axis] - 1);
        map.box[axis] = (uint16_t)boxDim[axis];
        map.steps[axis] = (uint8_t)elementStrides[axis];
    }
    if (!is_valid(&map)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memcpy(memset(tensorMap, 0, sizeof *tensorMap), &map, sizeof map);
    return CUDA_SUCCESS;
}

static cudaError_t find_entry_point(const char *symbol, void **function,
                                    enum cudaDriverEntryPointQueryResult *result)
{
    if (!text_equal(symbol, "cuTensorMapEncodeTiled")) {
        gemmlab_missing(symbol);
    }
    memcpy(function, &(__typeof__(&cuTensorMapEncodeTiled)){cuTensorMapEncodeTiled},
           sizeof *function);
    if (result != NULL) {
        *result = cudaDriverEntryPointSuccess;
    }
    return cudaSuccess;
}

STAND_IN(cudaGetDriverEntryPoint,
         (const char *symbol, void **funcPtr, unsigned long long flags,
          enum cudaDriverEntryPointQueryResult *driverStatus),
         (symbol, funcPtr, flags, driverStatus))
{
    return find_entry_point(symbol, funcPtr, driverStatus);
}

STAND_IN(cudaGetDriverEntryPointByVersion,
         (const char *symbol, void **funcPtr, unsigned cudaVersion, unsigned long long flags,
          enum cudaDriverEntryPointQueryResult *driverStatus),
         (symbol, funcPtr, cudaVersion, flags, driverStatus))
{
    return find_entry_point(symbol, funcPtr, driverStatus);
}
