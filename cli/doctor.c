#include "cli/commands.h"

#include "compile/nvcc.h"
#include "core/field.h"
#include "core/process.h"
#include "core/text.h"
#include "profiler/jobs.h"

#include <string.h>

static void note(json_t *checks, const char *name, bool present, const char *detail)
{
    json_array_append_new(checks, json_pack("{s:s, s:b, s:o}", "name", name, "present", present,
                                            "detail", field_string(detail)));
}

static void examine_tools(json_t *checks)
{
    Error error;
    const char *toolkit = NULL;
    const bool has_nvcc = nvcc_version(&toolkit, &error) == STATUS_OK;
    note(checks, "nvcc", has_nvcc, has_nvcc ? toolkit : error.message);

    AUTO(process_free) ProcessResult run = {0};
    const bool has_gnuplot =
        process_run(&(Process){.arguments = (const char *[]){"gnuplot", "--version", NULL}}, &run,
                    &error) == STATUS_OK;
    note(checks, "gnuplot", has_gnuplot,
         has_gnuplot ? text_trim(run.output)
                     : "reports will have no plots. Install gnuplot (Debian: gnuplot-nox)");
}

static void examine_gpu(Session *session, json_t *checks)
{
    Error error;
    json_auto_t *identity = NULL;
    if (session_run(session, job_identify, NULL, &GEMM_DEFAULT, &identity, &error) != STATUS_OK) {
        AUTO_FREE char *detail = text_format(
            "%s. Measuring needs an NVIDIA GPU of sm_75 or later and its driver; in a container, "
            "pass the GPU in (docker run --gpus all)",
            error.message);
        note(checks, "GPU", false, detail);
        return;
    }
    AUTO_FREE char *gpu =
        text_format("%s (sm_%.0f, %.0f SMs)", field_text(identity, "gpu.name"),
                    field_number(identity, "gpu.sm"), field_number(identity, "gpu.sm_count"));
    note(checks, "GPU", true, gpu);

    json_auto_t *versions = NULL;
    const bool has_cublas =
        session_run(session, job_versions, NULL, &GEMM_DEFAULT, &versions, &error) == STATUS_OK;
    note(checks, "cuBLAS", has_cublas,
         has_cublas ? field_text(versions, "conditions.cublas") : error.message);
    const bool has_nvml = field_has(versions, "conditions.driver");
    note(checks, "NVML", has_nvml,
         has_nvml ? field_text(versions, "conditions.driver")
                  : "records will lack clock and power. libnvidia-ml.so.1 comes with the driver");

    json_auto_t *nothing = NULL;
    const bool has_counters = session_run(session, job_probe_counters, NULL, &GEMM_DEFAULT,
                                          &nothing, &error) == STATUS_OK;
    note(checks, "counters", has_counters, has_counters ? "readable" : error.message);
}

Status command_doctor(const Options *options, Error *error)
{
    (void)error;
    AUTO(session_close) Session session = {.method = options->method};
    json_auto_t *checks = json_array();
    examine_tools(checks);
    examine_gpu(&session, checks);
    if (options_given(options, OPTION_JSON)) {
        commands_print_json(json_pack("{s:O}", "checks", checks));
        return STATUS_OK;
    }
    size_t index = 0;
    const json_t *check = NULL;
    json_array_foreach(checks, index, check) {
        printf("%-8s %-9s %s\n", json_is_true(field_get(check, "present")) ? "ok" : "MISSING",
               field_text(check, "name"), field_text(check, "detail"));
    }
    return STATUS_OK;
}
