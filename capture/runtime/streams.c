// Streams, events and waits. The stand-in has done all work by the time that its call returns.
#include "capture/runtime/runtime.h"

// It only has to differ from the others, and from the numbers of CUDA's own streams.
static void *new_handle(void)
{
    static uintptr_t last = 0x100;
    return (void *)++last;
}

// clang-format off
#define SUCCEEDS { return cudaSuccess; }
#define GIVES(place, value) { *(place) = (value); return cudaSuccess; }

STAND_IN(cudaStreamCreate, (cudaStream_t *pStream), (pStream)) GIVES(pStream, new_handle())
STAND_IN(cudaStreamCreateWithFlags, (cudaStream_t *pStream, unsigned flags), (pStream, flags)) GIVES(pStream, new_handle())
STAND_IN(cudaStreamCreateWithPriority, (cudaStream_t *pStream, unsigned flags, int priority), (pStream, flags, priority)) GIVES(pStream, new_handle())
STAND_IN(cudaStreamDestroy, (cudaStream_t stream), (stream)) SUCCEEDS
STAND_IN(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags)) SUCCEEDS
STAND_IN(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *pCaptureStatus), (stream, pCaptureStatus)) GIVES(pCaptureStatus, cudaStreamCaptureStatusNone)

STAND_IN(cudaEventCreate, (cudaEvent_t *event), (event)) GIVES(event, new_handle())
STAND_IN(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags), (event, flags)) GIVES(event, new_handle())
STAND_IN(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), (event, stream)) SUCCEEDS
STAND_IN(cudaEventDestroy, (cudaEvent_t event), (event)) SUCCEEDS
STAND_IN(cudaEventElapsedTime, (float *ms, cudaEvent_t start, cudaEvent_t end), (ms, start, end)) GIVES(ms, 0)

HOST_STAND_IN(cudaDeviceSynchronize, (void), ()) SUCCEEDS
HOST_STAND_IN(cudaStreamSynchronize, (cudaStream_t stream), (stream)) SUCCEEDS
HOST_STAND_IN(cudaStreamQuery, (cudaStream_t stream), (stream)) SUCCEEDS
HOST_STAND_IN(cudaEventSynchronize, (cudaEvent_t event), (event)) SUCCEEDS
HOST_STAND_IN(cudaEventQuery, (cudaEvent_t event), (event)) SUCCEEDS
    // clang-format on
