#include "cli/commands.h"

#include "compile/nvcc.h"
#include "compile/places.h"
#include "core/field.h"
#include "core/files.h"
#include "core/process.h"
#include "core/text.h"
#include "profiler/jobs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void note(json_t *checks, const char *name, bool present, const char *detail)
{
    json_array_append_new(checks, json_pack("{s:s, s:b, s:o}", "name", name, "present", present,
                                            "detail", field_string(detail)));
}

static Status try_compiling(const char *folder, const char **toolkit, Error *error)
{
    AUTO_FREE char *path = text_format("%s/probe.cu", folder);
    TRY(nvcc_version(toolkit, error));
    TRY(files_write(path, "__global__ void probe() {}\n", error));
    return nvcc_run(folder, "-cubin -std=c++17 -arch=sm_75 probe.cu -o probe.cubin", NULL, error);
}

static Status try_disassembling(const char *folder, Error *error)
{
    AUTO(process_free) ProcessResult run = {0};
    const Process nvdisasm = {.arguments = (const char *[]){"nvdisasm", "-c", "probe.cubin", NULL},
                              .folder = folder};
    if (process_run(&nvdisasm, &run, error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "%s. %s", error->message, places_remedy());
    }
    return run.exit_status == 0 && strstr(run.output, "EXIT") != NULL
               ? STATUS_OK
               : FAIL(error, STATUS_MACHINE, "it cannot read nvcc's code, and must be as new: %s",
                      text_trim(run.errors));
}

// A toolkit that is there may still not work with this g++ or C library. No cache answers for it.
static Status examine_toolkit(json_t *checks, Error *error)
{
    char folder[] = NVCC_FOLDER_PREFIX "XXXXXX";
    if (mkdtemp(folder) == NULL) {
        return FAIL(error, STATUS_MACHINE, "cannot create %s: %s", folder, strerror(errno));
    }
    const char *toolkit = NULL;
    const bool compiles = try_compiling(folder, &toolkit, error) == STATUS_OK;
    note(checks, "nvcc", compiles, compiles ? toolkit : error->message);
    if (compiles) {
        const bool reads = try_disassembling(folder, error) == STATUS_OK;
        note(checks, "nvdisasm", reads, reads ? "reads nvcc's code" : error->message);
    }
    files_remove_tree(folder);
    return STATUS_OK;
}

static void examine_tools(json_t *checks)
{
    Error error;
    if (examine_toolkit(checks, &error) != STATUS_OK) {
        note(checks, "nvcc", false, error.message);
    }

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
