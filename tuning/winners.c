#include "tuning/winners.h"

#include "compile/places.h"
#include "core/field.h"
#include "core/files.h"
#include "core/progress.h"
#include "core/record.h"
#include "core/text.h"
#include "tuning/space.h"

#include <inttypes.h>
#include <libgen.h>

char *winners_key(const Session *session, const Kernel *kernel, const Gemm *gemm)
{
    const Binary *binary = &kernel->binary;
    const bool is_predicted = session->gpu_status != STATUS_OK;
    // The time model, and what a planner makes of its parameters, belong to gemmlab's version.
    const char *version = is_predicted || kernel_has_planner(kernel) ? GEMMLAB_VERSION : "";
    AUTO_FREE char *shape = gemm_describe(gemm);
    AUTO_FREE char *all = text_format("%s\n%s\n%s\n%s\n%d\n%s\n%d\n%s", binary->source_hash,
                                      binary->toolkit, binary->flags, session->gpu.name,
                                      session->gpu.sm_count, shape, is_predicted, version);
    return text_format("%016" PRIx64, text_hash(TEXT_HASH_START, all));
}

static char *winner_path(const Session *session, const Kernel *kernel, const Gemm *gemm)
{
    AUTO_FREE char *cache = places_cache();
    AUTO_FREE char *key = winners_key(session, kernel, gemm);
    return text_format("%s/winners/%s.json", cache, key);
}

Status winners_store(const Session *session, const Kernel *kernel, const Gemm *gemm,
                     json_t *parameters, Error *error)
{
    AUTO_FREE char *path = winner_path(session, kernel, gemm);
    AUTO_FREE char *folder = text_format("%s", path);
    json_auto_t *winner = json_pack("{s:o, s:o, s:o, s:O}", "kernel", field_string(kernel->name),
                                    "gpu", field_string(session->gpu.name), "problem",
                                    gemm_to_json(gemm), "parameters", parameters);
    AUTO_FREE char *text = field_dump(winner);
    TRY(files_make_folder(dirname(folder), error));
    return files_write(path, text, error);
}

static Status configure(const Session *session, Kernel *kernel, json_t *parameters, Error *error)
{
    TRY(space_configure(kernel, parameters, error));
    return binary_compile(&kernel->configuration, session->gpu.sm, &kernel->binary, error);
}

static Status apply(const Session *session, Kernel *kernel, const Gemm *gemm, Error *error)
{
    json_auto_t *none = json_object();
    TRY(kernel->is_tuned ? configure(session, kernel, none, error) : STATUS_OK);
    kernel->is_tuned = false;
    AUTO_FREE char *path = winner_path(session, kernel, gemm);
    json_auto_t *winner = json_load_file(path, 0, NULL);
    if (!json_is_object(field_get(winner, "parameters"))) {
        return STATUS_OK;
    }
    AUTO_FREE char *shape = gemm_describe(gemm);
    if (configure(session, kernel, field_get(winner, "parameters"), error) != STATUS_OK) {
        error_prefix(error, "the tuned configuration in %s cannot be used, so remove it", path);
        return STATUS_REFUSED;
    }
    AUTO_FREE char *changes = configuration_changes(&kernel->configuration);
    kernel->is_tuned = *changes != '\0';
    progress_clear();
    fprintf(stderr, "gemmlab: %s is tuned for %s, to %s%s\n", kernel->name, shape,
            kernel->is_tuned ? changes : "its defaults",
            kernel->is_tuned ? " (--untuned runs its defaults)" : "");
    return STATUS_OK;
}

Status winners_apply(Session *session, const Gemm *gemm, Error *error)
{
    for (KernelRun *kernel_run = session->runs; kernel_run < session->runs + session->count;
         kernel_run++) {
        if (kernel_run->is_named && !kernel_run->is_skipped && !kernel_run->has_settings &&
            kernel_run->kernel.file != NULL) {
            const Gemm own = kernel_gemm(&kernel_run->kernel, gemm);
            TRY(apply(session, &kernel_run->kernel, &own, error));
        }
    }
    return STATUS_OK;
}
