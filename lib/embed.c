// Compiles every kernel that the planners can ask for, for each target that the command line names,
// and prints the C file that defines IMAGES.
#include "compile/kernel.h"
#include "compile/places.h"
#include "core/parallel.h"
#include "core/text.h"

#include <stdio.h>

enum {
    MOST_STAGES = 16,
    MOST_ITEMS = 2048,
    NEWEST_SM = 999
};

typedef struct {
    const Kernel *kernel;
    int sm;
    char entry[PLAN_ENTRY_SIZE];
    Binary binary;
    Status status;
    Error error;
} Item;

static Kernel kernels[MOST_STAGES];
static Item items[MOST_ITEMS];
static size_t item_count;

static void add_item(const char *entry, void *context)
{
    if (item_count < MOST_ITEMS) {
        items[item_count] = *(const Item *)context;
        TEXT_COPY(items[item_count].entry, entry);
    }
    item_count++;
}

static void compile_item(size_t index, __attribute__((unused)) void *context)
{
    Item *item = &items[index];
    item->status = binary_compile_entry(item->kernel->file, item->entry, item->sm, &item->binary,
                                        &item->error);
}

static Status list_items(int count, char **targets, Error *error)
{
    for (size_t stage = 0; PLANNERS[stage] != NULL; stage++) {
        AUTO_FREE char *number = text_format("%d", PLANNERS[stage]->stage);
        TRY(kernel_open(number, &kernels[stage], error));
    }
    for (int64_t i = 0, sm = GPU_OLDEST_SM - 1; i < count; i++) {
        if (!text_to_integer(targets[i], sm + 1, NEWEST_SM, &sm)) {
            return FAIL(error, STATUS_REFUSED,
                        "LIB_SM holds '%s': give targets from %d on in ascending order, as in "
                        "LIB_SM='80 90'",
                        targets[i], GPU_OLDEST_SM);
        }
        for (size_t stage = 0; PLANNERS[stage] != NULL; stage++) {
            if (binary_check_target(kernels[stage].file, (int)sm, error) == STATUS_OK) {
                planners_list_entries(PLANNERS[stage], add_item,
                                      &(Item){.kernel = &kernels[stage], .sm = (int)sm});
            }
        }
    }
    return item_count > 0 && item_count <= MOST_ITEMS
               ? STATUS_OK
               : FAIL(error, STATUS_REFUSED, "LIB_SM names no target, or too many");
}

static void print_table(void)
{
    puts("#include \"lib/images.h\"");
    for (size_t i = 0; i < item_count; i++) {
        // In octal, so that no character of the path means anything to C or to the assembler.
        printf("__asm__(\".section .rodata\\n.balign 64\\ncubin_%zu: .incbin \\\"", i);
        for (const char *at = items[i].binary.cubin; *at != '\0'; at++) {
            printf("\\\\%03o", (unsigned char)*at);
        }
        printf("\\\"\\n.previous\");\nextern const char cubin_%zu[];\n", i);
    }
    puts("const Image IMAGES[] = {");
    for (const Item *item = items; item < items + item_count; item++) {
        const Directive *needs = kernel_file_find(item->kernel->file, DIRECTIVE_NEEDS);
        printf("    {%d, %d, %d, \"%s\", \"%s\", cubin_%td},\n", item->kernel->stage, item->sm,
               needs != NULL && needs->is_specific ? item->sm : item->sm / 10 * 10 + 9, item->entry,
               item->binary.function, item - items);
    }
    printf("};\nconst size_t IMAGE_COUNT = %zu;\n", item_count);
}

static Status embed(int count, char **targets, Error *error)
{
    TRY(list_items(count, targets, error));
    fprintf(stderr, "compiling %zu kernels for libgemmlab\n", item_count);
    parallel_for(item_count, compile_item, NULL);
    for (const Item *item = items; item < items + item_count; item++) {
        if (item->status != STATUS_OK) {
            return FAIL(error, item->status, "%s for sm_%d: %s", item->entry, item->sm,
                        item->error.message);
        }
    }
    print_table();
    return fflush(stdout) == 0 ? STATUS_OK : FAIL(error, STATUS_MACHINE, "cannot write the table");
}

int main(int count, char **arguments)
{
    places_extend_path();
    Error error;
    const Status status = embed(count - 1, arguments + 1, &error);
    if (status != STATUS_OK) {
        fprintf(stderr, "gemmlab: %s\n", error.message);
    }
    return (int)status;
}
