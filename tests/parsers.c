#include "tests/parsers.h"

#include "compile/discovery.h"
#include "core/text.h"
#include "device/emulator.h"
#include "sass/counts.h"
#include "sass/hazards.h"

#include <string.h>

Status parsers_try_kernel_file(const char *text, Error *error)
{
    AUTO(kernel_file_free) KernelFile *file = NULL;
    static const Settings NONE;
    Configuration configuration;
    Launch launch;
    Gpu gpu;
    TRY(gpu_by_name("h100", &gpu, error));
    TRY(kernel_file_parse("k.cu", text, &file, error));
    TRY(configuration_make(file, &NONE, &configuration, error));
    if (file->planner != NULL) {
        return executable_plan(&(Kernel){.file = file, .configuration = configuration},
                               &GEMM_DEFAULT, &gpu, &(Plan){0}, error);
    }
    return configuration_plan(&configuration, &GEMM_DEFAULT, &gpu, &(Resources){0}, &launch, error);
}

Status parsers_try_listing(const char *instructions, Error *error)
{
    enum {
        SIDE = 4,
        INSTRUCTION_LIMIT = 2000
    };
    AUTO_FREE char *listing = text_format("\t.section\t.text.k,\n%s", instructions);
    AUTO(emulator_close) Emulator emulator = {.sm = 90};
    emulator.cubin.banks[0] = (Bytes){memory_zeroed(0x240, 1), 0x240};
    TRY(program_parse(listing, "k", &emulator.program, error));

    const Plan plan = {.steps[0].launch = {{1, 1, 1}, {40, 1, 1}, 4096}, .step_count = 1};
    AUTO(emulator_close_grid) Grid grid;
    emulator_open_grid(&emulator, &GEMM(SIDE, SIDE, SIDE, 1, 0), &plan, 0, INSTRUCTION_LIMIT,
                       &grid);
    float matrix[SIDE * SIDE] = {0};
    for (Range range = RANGE_A; range <= RANGE_C; range++) {
        grid.buffers[range].data = (uint8_t *)matrix;
    }
    AUTO(machine_free) Machine *machine = machine_new(&grid);
    AUTO(counts_free) Counts *counts = counts_new(&emulator.program, 0);
    AUTO(hazards_free) Hazards *hazards = hazards_new(machine);
    machine->counts = counts;
    machine->hazards = hazards;
    return machine_run_block(machine, 0, error);
}

Status parsers_try_discovery(const char *text, Error *error)
{
    AUTO(discovery_free) Discovery discovery;
    discovery_make("k.cu", text, &discovery);
    if (strlen(discovery.listing) >= DISCOVERY_LISTING_BYTES) {
        abort();
    }
    return discovery.call != NULL ? STATUS_OK
                                  : FAIL(error, STATUS_REFUSED, "%s", discovery.listing);
}
