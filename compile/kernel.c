#include "compile/kernel.h"

#include "compile/places.h"
#include "core/field.h"
#include "core/files.h"
#include "core/record.h"
#include "core/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char CUBLAS_NAME[] = "00_cublas";
static const char ENDING[] = ".cu";
enum {
    NUMBER_LENGTH = 3,
    MAX_ID_PART = 64
}; // "11_"

Status kernel_ladder(json_t **names, Error *error)
{
    AUTO_FREE char *folder = places_own("kernels");
    AUTO(files_free_listing) Listing listing = {0};
    if (files_list(folder, ENDING, &listing, error) != STATUS_OK) {
        return STATUS_MACHINE;
    }
    *names = json_pack("[s]", CUBLAS_NAME);
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        if (isdigit((unsigned char)name[0]) && isdigit((unsigned char)name[1]) && name[2] == '_') {
            json_array_append_new(*names, json_stringn(name, strlen(name) - strlen(ENDING)));
        }
    }
    return STATUS_OK;
}

static int stage_number(const char *name)
{
    return (int)strtol(name, NULL, 10);
}

static char *stage_path(const char *name)
{
    AUTO_FREE char *relative = text_format("kernels/%s%s", name, ENDING);
    return places_own(relative);
}

static bool names_stage(const char *given, const char *name)
{
    int64_t number = 0;
    if (text_to_integer(given, 0, 99, &number)) {
        return number == stage_number(name);
    }
    AUTO_FREE char *path = stage_path(name);
    AUTO_FREE char *given_path = realpath(given, NULL);
    return strcasecmp(given, name) == 0 || strcasecmp(given, name + NUMBER_LENGTH) == 0 ||
           (given_path != NULL && text_equal(given_path, path));
}

Status kernel_open(const char *given, Kernel *kernel, Error *error)
{
    json_auto_t *ladder = NULL;
    TRY(kernel_ladder(&ladder, error));
    kernel->given = text_format("%s", given);
    const char *name = CUBLAS_NAME;
    for (size_t i = 0; i < json_array_size(ladder); i++) {
        name = json_string_value(json_array_get(ladder, i));
        if (names_stage(given, name)) {
            AUTO_FREE char *path = stage_path(name);
            kernel->name = text_format("%s", name);
            kernel->stage = stage_number(name);
            return text_equal(name, CUBLAS_NAME) ? STATUS_OK
                                                 : kernel_file_read(path, &kernel->file, error);
        }
    }
    if (strchr(given, '/') == NULL && strchr(given, '.') == NULL) {
        return FAIL(error, STATUS_REFUSED,
                    "unknown kernel '%s': give a stage from 0 to %d, its name (see `gemmlab "
                    "list`), or the path of a .cu file",
                    given, stage_number(name));
    }
    kernel->name = text_format("%s", basename(given));
    kernel->stage = KERNEL_NO_STAGE;
    return kernel_file_read(given, &kernel->file, error);
}

void kernel_close(Kernel *kernel)
{
    free(kernel->given);
    free(kernel->name);
    kernel_file_free(&kernel->file);
}

Status kernel_check_on_cpu(const Kernel *kernel, Error *error)
{
    if (kernel->file == NULL) {
        return FAIL(error, STATUS_REFUSED,
                    "cuBLAS chooses its kernel on the GPU, so there is no machine code to run");
    }
    if (kernel_has_planner(kernel) && kernel->file->planner->copies == COPIES_PREPARED) {
        return FAIL(error, STATUS_REFUSED, "the CPU executor has no TMA and no wgmma");
    }
    return STATUS_OK;
}

static char *changes_of(const Kernel *kernel)
{
    return kernel->configuration.file != NULL ? configuration_changes(&kernel->configuration)
                                              : text_format("%s", "");
}

char *kernel_label(const Kernel *kernel)
{
    AUTO_FREE char *changes = changes_of(kernel);
    return text_format("%s%s%s", kernel->name, *changes != '\0' ? " " : "", changes);
}

// A slug loses characters, so a hash of all that it stands for keeps different things apart.
static void append_id_part(char **id, const char *readable, const char *whole)
{
    AUTO_FREE char *slug = text_slug(readable);
    text_join(id, "-", "%.*s-%06" PRIx64, MAX_ID_PART, slug,
              text_hash(TEXT_HASH_START, whole) >> 40);
}

char *kernel_id(const Kernel *kernel)
{
    char *id = NULL;
    if (kernel->stage == KERNEL_NO_STAGE) {
        AUTO_FREE char *path = realpath(kernel->file->path, NULL);
        AUTO_FREE char *stem = text_format("%.*s", (int)strcspn(kernel->name, "."), kernel->name);
        append_id_part(&id, *stem != '\0' ? stem : "kernel", path != NULL ? path : kernel->given);
    } else {
        id = text_format("%s", kernel->name);
    }
    AUTO_FREE char *changes = changes_of(kernel);
    if (*changes != '\0') {
        append_id_part(&id, changes, changes);
    }
    return id;
}

json_t *kernel_to_json(const Kernel *kernel)
{
    json_t *json = json_object();
    field_set_text(json, "name", kernel->name);
    if (kernel->stage == KERNEL_NO_STAGE) {
        field_set_text(json, "path", kernel->given);
    } else {
        field_set_number(json, "stage", kernel->stage);
    }
    if (kernel->file == NULL) {
        field_set_text(json, "title", "cuBLAS in true FP32");
        return json;
    }
    if (kernel->stage != KERNEL_NO_STAGE) {
        AUTO_FREE char *title = kernel_file_paragraph(kernel->file, 0);
        AUTO_FREE char *idea = kernel_file_paragraph(kernel->file, 1);
        field_set_text(json, "title", title);
        field_set_text(json, "idea", idea);
    }
    if (kernel_has_planner(kernel) && kernel->file->planner->uses_tensor_cores) {
        field_set_text(json, "arithmetic", RECORD_TENSOR_CORES);
    }
    AUTO_FREE char *changes = changes_of(kernel);
    field_set_text(json, "set", changes);
    if (kernel->is_tuned) {
        json_object_set_new(json, "tuned", json_true());
    }
    json_object_set_new(json, "parameters", configuration_parameters(&kernel->configuration));
    if (kernel->binary.source_hash[0] != '\0') {
        field_set_text(json, "source_hash", kernel->binary.source_hash);
    }
    return json;
}
