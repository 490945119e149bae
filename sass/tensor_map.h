// A tensor map as the stand-in for cuTensorMapEncodeTiled writes it. The GPU's own is opaque.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TENSOR_MAP_MARK UINT64_C(0x70616d726f736e74)

enum {
    TENSOR_MAP_AXES = 5,
    TENSOR_MAP_BYTES = 128
};

typedef enum {
    TENSOR_MAP_INTEGER,
    TENSOR_MAP_F16,
    TENSOR_MAP_BF16,
    TENSOR_MAP_F32,
    TENSOR_MAP_TF32,
    TENSOR_MAP_F64
} TensorMapType;

typedef struct {
    uint64_t address;
    uint64_t unused; // CuTe clears a bit of this word
    uint64_t mark;
    uint64_t strides[TENSOR_MAP_AXES]; // in bytes; the first is an element's size
    uint32_t last[TENSOR_MAP_AXES];    // coordinate
    uint16_t box[TENSOR_MAP_AXES];
    uint8_t steps[TENSOR_MAP_AXES];
    uint8_t axes;
    uint8_t type;          // TensorMapType
    uint8_t swizzle_bytes; // 0, 32, 64 or 128
    bool fills_with_nan;
} TensorMap;

_Static_assert(sizeof(TensorMap) <= TENSOR_MAP_BYTES, "it stands in a CUtensorMap");

// Where a swizzle puts the 16 bytes at an address in shared memory. wgmma reads by the same rule.
static inline uint32_t tensor_map_swizzle(uint32_t address, uint32_t swizzle_bytes, uint32_t base)
{
    return swizzle_bytes == 0 ? address
                              : address ^ (((address >> 7) - base) << 4 & (swizzle_bytes - 1));
}
