// Programmatic dependent launch: from sm_90 on, a launch may start before the one before it has
// ended, which hides its latency.
#pragma once

// It may start once every block of this launch has come by here.
__device__ __forceinline__ void let_next_launch_start()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Returns when that launch has ended, and all that it wrote can be read.
__device__ __forceinline__ void wait_for_last_launch()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
