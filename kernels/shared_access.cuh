// 128-bit accesses to shared memory. The address must be a multiple of 16 bytes.
#pragma once

// The access itself is made by the caller, so that line-by-line counts name the caller's line.
__device__ __forceinline__ float4 &as_float4(float *smem)
{
    return *reinterpret_cast<float4 *>(smem);
}

__device__ __forceinline__ const float4 &as_float4(const float *smem)
{
    return *reinterpret_cast<const float4 *>(smem);
}

__device__ __forceinline__ void unpack(float *registers, float4 four)
{
    registers[0] = four.x;
    registers[1] = four.y;
    registers[2] = four.z;
    registers[3] = four.w;
}

// Stores four values down a column, which takes four 32-bit stores.
__device__ __forceinline__ void shared_store_column(float *smem, int stride, float4 four)
{
    smem[0 * stride] = four.x;
    smem[1 * stride] = four.y;
    smem[2 * stride] = four.z;
    smem[3 * stride] = four.w;
}
