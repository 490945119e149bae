// cuBLAS and NVML.
#include "tests/fake/fake.h"
#include "tests/kernels/faults.h"

#include <cublas_v2.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *cublasGetStatusString(cublasStatus_t status)
{
    return "injected";
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return "injected";
}

static const double GROUPED_CALL_NS = 5000;
static cublasMath_t math_mode;

static int cublas_fault(void)
{
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    const bool rounds =
        override != NULL ? strcmp(override, "1") == 0 : math_mode == CUBLAS_TF32_TENSOR_OP_MATH;
    return rounds ? FAULT_TF32_INPUTS : FAULT_NONE;
}

// clang-format off
#define CUBLAS(name, parameters, body) FAKE(cublasStatus_t, name, parameters, body)
CUBLAS(cublasCreate, (cublasHandle_t *handle), *handle = (cublasHandle_t)&fake_clock_ns)
CUBLAS(cublasSetStream, (cublasHandle_t handle, cudaStream_t stream), )
CUBLAS(cublasSetWorkspace, (cublasHandle_t handle, void *memory, size_t bytes), )
CUBLAS(cublasSetMathMode, (cublasHandle_t handle, cublasMath_t mode), math_mode = mode)
CUBLAS(cublasGetProperty, (libraryPropertyType part, int *value), *value = 9)
CUBLAS(cublasSgemm, (cublasHandle_t handle, cublasOperation_t op_b, cublasOperation_t op_a, int n, int m, int k,
                     const float *alpha, const float *b, int ldb, const float *a, int lda, const float *beta,
                     float *c, int ldc),
       fake_multiply(&(Operands){m, n, k, *alpha, *beta, fake_matrix(a, lda, op_a != CUBLAS_OP_N),
                                 fake_matrix(b, ldb, op_b != CUBLAS_OP_N), fake_matrix(c, ldc, false), TYPE_F32},
                     cublas_fault()))

// The stand-in multiplies only FP32.
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_b, cublasOperation_t op_a, int n, int m, int k,
                            const void *alpha, const void *b, cudaDataType b_type, int ldb, const void *a,
                            cudaDataType a_type, int lda, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t sum_type, cublasGemmAlgo_t algorithm)
{
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

CUBLAS(cublasSgemmGroupedBatched, (cublasHandle_t handle, const cublasOperation_t op_b[], const cublasOperation_t op_a[],
                                   const int n[], const int m[], const int k[], const float alpha[], const float *const b[],
                                   const int ldb[], const float *const a[], const int lda[], const float beta[],
                                   float *const c[], const int ldc[], int count, const int sizes[]),
       for (int i = 0; i < count; i++) {
           cublasSgemm(handle, op_b[i], op_a[i], n[i], m[i], k[i], &alpha[i], b[i], ldb[i], a[i], lda[i], &beta[i], c[i], ldc[i]);
       }
       fake_clock_ns += GROUPED_CALL_NS)

#define NVML(name, parameters, body) FAKE(nvmlReturn_t, name, parameters, body)
NVML(nvmlInit, (void), )
NVML(nvmlSystemGetDriverVersion, (char *version, unsigned size), snprintf(version, size, "999.0"))
NVML(nvmlDeviceGetHandleByPciBusId, (const char *bus, nvmlDevice_t *device), *device = (nvmlDevice_t)&fake_clock_ns)
NVML(nvmlDeviceGetClockInfo, (nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz), *mhz = fake_is_throttling() ? 700 : 1000)
NVML(nvmlDeviceGetFieldValues, (nvmlDevice_t device, int count, nvmlFieldValue_t *field),
     field->nvmlReturn = NVML_SUCCESS; field->value.uiVal = field->fieldId == NVML_FI_DEV_POWER_INSTANT ? 250000 : 100000)
NVML(nvmlDeviceGetEnforcedPowerLimit, (nvmlDevice_t device, unsigned *mw), *mw = 300000)
NVML(nvmlDeviceGetTemperature, (nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *degrees), *degrees = 50)
NVML(nvmlDeviceGetCurrentClocksEventReasons, (nvmlDevice_t device, unsigned long long *reasons),
     *reasons = fake_is_throttling() ? nvmlClocksEventReasonSwPowerCap : nvmlClocksEventReasonGpuIdle)
// clang-format on
