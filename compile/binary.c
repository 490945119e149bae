#include "compile/binary.h"

#include "compile/cache.h"
#include "compile/nvcc.h"
#include "core/field.h"
#include "core/text.h"

#include <inttypes.h>
#include <string.h>

static const char SGEMM_SIGNATURE[] = "iiifppfp";

Status binary_check_target(const KernelFile *file, int sm, Error *error)
{
    const Directive *needs = kernel_file_find(file, DIRECTIVE_NEEDS);
    if (needs != NULL && (needs->is_specific ? sm != needs->sm : sm < needs->sm)) {
        return FAIL(error, STATUS_MACHINE, "it needs sm_%d%s for %s, and this GPU is sm_%d",
                    needs->sm, needs->is_specific ? "" : " or later", needs->reason, sm);
    }
    return STATUS_OK;
}

// The file is never edited: its constants go before it, and the choice of kernel after it.
static char *wrap_source(const Configuration *configuration)
{
    const KernelFile *file = configuration->file;
    AUTO_FREE char *name = text_slug(basename(file->path));
    AUTO_FREE char *macro_guards = text_format("%s", "");
    char *source = text_format("%s", "");
    for (size_t i = 0; i < file->directive_count; i++) {
        const Directive *directive = &file->directives[i];
        if ((directive->kind != DIRECTIVE_PARAM && directive->kind != DIRECTIVE_LET) ||
            directive->needs_shape) {
            continue;
        }
        const Symbol *symbol = &configuration->symbols[directive->symbol];
        const bool fits_int = symbol->value >= INT32_MIN && symbol->value <= INT32_MAX;
        text_append(&source, "#line %d \"%s\"\n[[maybe_unused]] constexpr %s %s = %" PRId64 ";\n",
                    directive->line, name, fits_int ? "int" : "long long", symbol->name,
                    symbol->value);
        // A macro of the same name would silently win over the constant.
        text_append(&macro_guards,
                    "#ifdef %1$s\n#line %2$d\n#error %1$s is set by a gemmlab directive: remove "
                    "its #define\n#endif\n",
                    symbol->name, directive->line);
    }
    text_append(&source, "#line 1 \"%s\"\n%s\n\n%s", name, file->source, macro_guards);
    const Directive *entry = kernel_file_find(file, DIRECTIVE_ENTRY);
    if (entry != NULL) {
        text_append(&source,
                    "#line %d\n__device__ const void *" NVCC_ENTRY_VARIABLE
                    " = (const void *)%s;\n",
                    entry->line, entry->text);
    }
    return source;
}

static Status choose_function(const KernelFile *file, json_t *summary, const char **name,
                              Error *error)
{
    json_t *kernels = json_object_get(summary, "kernels");
    *name = field_text(summary, "entry");
    if (**name == '\0' && json_object_size(kernels) == 1) {
        *name = json_object_iter_key(json_object_iter(kernels));
    }
    if (**name == '\0') {
        return FAIL(error, STATUS_REFUSED,
                    "it compiles to %zu kernels. Name the __global__ function to run, with its "
                    "arguments if it is a template:\n  // gemmlab: entry sgemm<32>",
                    json_object_size(kernels));
    }
    if (file->planner == NULL &&
        !text_equal(field_text(json_object_get(kernels, *name), "signature"), SGEMM_SIGNATURE)) {
        return FAIL(error, STATUS_REFUSED,
                    "its kernel must take (int M, int N, int K, float alpha, const float *A, "
                    "const float *B, float beta, float *C)");
    }
    return STATUS_OK;
}

static Status compile(const KernelFile *file, const char *source, int sm, Binary *binary,
                      Error *error)
{
    TRY(binary_check_target(file, sm, error));
    const Directive *needs = kernel_file_find(file, DIRECTIVE_NEEDS);
    json_auto_t *summary = NULL;
    TRY(cache_compile(source, file->path, (Target){sm, needs != NULL && needs->is_specific},
                      &summary, error));
    const char *name = NULL;
    TRY(choose_function(file, summary, &name, error));
    if (strlen(name) >= sizeof binary->function) {
        return FAIL(error, STATUS_REFUSED, "its kernel's mangled name is longer than %zu bytes",
                    sizeof binary->function - 1);
    }

    const json_t *kernel = json_object_get(json_object_get(summary, "kernels"), name);
    binary->resources = (Resources){
        .registers = (int)field_number(kernel, "registers"),
        .static_shared_bytes = (int)field_number(kernel, "static_shared_bytes"),
        .spill_bytes = (int)field_number(kernel, "spill_bytes"),
        .max_threads = (int)field_number(kernel, "max_threads"),
    };
    const uint64_t hash =
        text_hash(text_hash(TEXT_HASH_START, file->source), field_text(summary, "includes_hash"));
    AUTO_FREE char *hash_text = text_format("%016" PRIx64, hash);
    TEXT_COPY(binary->source_hash, hash_text);
    TEXT_COPY(binary->function, name);
    TEXT_COPY(binary->cubin, field_text(summary, "cubin"));
    TEXT_COPY(binary->toolkit, field_text(summary, "toolkit"));
    TEXT_COPY(binary->flags, field_text(summary, "flags"));
    return STATUS_OK;
}

// A planner's parameters steer the planner alone, so one cubin serves all their values.
Status binary_compile_entry(const KernelFile *file, const char *entry, int sm, Binary *binary,
                            Error *error)
{
    AUTO_FREE char *name = text_slug(basename(file->path));
    AUTO_FREE char *source = text_format(
        "#line 1 \"%1$s\"\n%2$s\n\n#line %3$d\ntemplate __global__ decltype(%4$s) %4$s;\n", name,
        file->source, kernel_file_find(file, DIRECTIVE_PLANNER)->line, entry);
    return compile(file, source, sm, binary, error);
}

Status binary_compile(const Configuration *configuration, int sm, Binary *binary, Error *error)
{
    const KernelFile *file = configuration->file;
    if (file->planner != NULL) {
        AUTO_FREE char *upload = text_format("upload<%d>", GROUP_SMALL_CHUNK_WORDS);
        return binary_compile_entry(
            file, file->planner->takes_groups ? upload : PLANNER_ADD_PARTS[0], sm, binary, error);
    }
    AUTO_FREE char *source = wrap_source(configuration);
    return compile(file, source, sm, binary, error);
}
