// Shared memory by address, in PTX. Stages 1 to 11 do without it, and so compile for AMD's GPUs
// too.
#pragma once

// Shared memory's own 32-bit address. A main loop that keeps these adds one number to move on to
// the next stage, where pointers would have it work out the window's base again.
__device__ __forceinline__ unsigned shared_address(const void *smem)
{
    return unsigned(__cvta_generic_to_shared(smem));
}

__device__ __forceinline__ void shared_load4(float *registers, unsigned address)
{
    asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(registers[0]), "=f"(registers[1]), "=f"(registers[2]), "=f"(registers[3])
                 : "r"(address)
                 : "memory");
}

__device__ __forceinline__ float2 shared_load2(unsigned address)
{
    float2 pair;
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
                 : "=f"(pair.x), "=f"(pair.y)
                 : "r"(address)
                 : "memory");
    return pair;
}

__device__ __forceinline__ float shared_load(unsigned address)
{
    float value;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address) : "memory");
    return value;
}

__device__ __forceinline__ void shared_store(unsigned address, float value)
{
    asm volatile("st.shared.f32 [%0], %1;" ::"r"(address), "f"(value) : "memory");
}
