// Reads of an input through the read-only path. The compiler cannot tell that a Work's pointers are
// global.
#pragma once

#include "edges.cuh"

__device__ __forceinline__ float read(Matrix matrix, int row, int col)
{
    return contains(matrix, row, col) ? __ldg(address(matrix, row, col)) : 0.0f;
}

// If ALIGNED, the matrix's rows are whole runs of 16 bytes.
template <bool ALIGNED> __device__ __forceinline__ float4 read4(Matrix matrix, int row, int col)
{
    if (ALIGNED) {
        const float4 *run = reinterpret_cast<const float4 *>(address(matrix, row, col));
        return contains(matrix, row, col) ? __ldg(run) : float4{};
    }
    return {read(matrix, row, col), read(matrix, row, col + 1), read(matrix, row, col + 2),
            read(matrix, row, col + 3)};
}
