#include "profiler/cupti/api.h"

#include "compile/places.h"
#include "core/memory.h"

CuptiApi cupti;

#define VIRTUAL_GPU "this is a virtual GPU without profiling: ask its administrator to enable it"

static const struct {
    CUptiResult result;
    const char *cause_and_remedy;
} KNOWN_FAILURES[] = {
    {CUPTI_ERROR_INSUFFICIENT_PRIVILEGES,
     "no permission to read them. Run as root, give the container CAP_PERFMON or CAP_SYS_ADMIN, or "
     "load the driver with NVreg_RestrictProfilingToAdminUsers=0"},
    {CUPTI_ERROR_HARDWARE_BUSY,
     "another program is using them, often DCGM. Pause it with `dcgmi profile --pause`"},
    {CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED,
     "another profiler is attached to this process. Run gemmlab outside ncu or nsys"},
    {CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED, VIRTUAL_GPU},
    {CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES, VIRTUAL_GPU},
    {CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED,
     "confidential computing forbids them. Use a GPU that is not in that mode"},
    {CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED, "a mining card (CMP) has none. Use another GPU"},
    {CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED,
     "they cannot be read on this MIG instance. Use a whole GPU"},
    {CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED, "they cannot be read with SLI on. Turn it off"},
    {CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED,
     "they cannot be read in this WSL. Use WSL 2 with a current Windows and driver, or Linux"},
};

Status cupti_check(CUptiResult result, const char *call, Error *error)
{
    if (result == CUPTI_SUCCESS) {
        return STATUS_OK;
    }
    for (size_t i = 0; i < COUNT(KNOWN_FAILURES); i++) {
        if (KNOWN_FAILURES[i].result == result) {
            return FAIL(error, STATUS_MACHINE, "%s", KNOWN_FAILURES[i].cause_and_remedy);
        }
    }
    const char *name = "an unknown error";
    cupti.cuptiGetResultString(result, &name);
    return FAIL(error, STATUS_MACHINE,
                "%s failed with %s (%d). Check that the driver is at least as new as the toolkit",
                call, name, (int)result);
}

Status cupti_load(Error *error)
{
    static const char *const NAMES[] = {CUPTI_FUNCTIONS(LIBRARY_NAME) NULL};
    char file[32];
    snprintf(file, sizeof file, "libcupti.so.%d", CUDA_VERSION / 1000);
    if (library_load(file, NAMES, &cupti, error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "cannot load CUPTI (%s). %s", error->message,
                    places_remedy());
    }
    return STATUS_OK;
}

Status cupti_attach(const char **chip, Error *error)
{
    static const char *attached_chip;
    if (attached_chip == NULL) {
        TRY(cupti_load(error));
        TRY(CUPTI_CALL(error, cuptiProfilerInitialize,
                       &CUPTI_PARAMS(CUpti_Profiler_Initialize_Params, .pPriv = NULL)));
        CUpti_Device_GetChipName_Params name =
            CUPTI_PARAMS(CUpti_Device_GetChipName_Params, .deviceIndex = (size_t)driver.index);
        TRY(CUPTI_CALL(error, cuptiDeviceGetChipName, &name));
        attached_chip = name.pChipName;
    }
    *chip = attached_chip;
    return STATUS_OK;
}
