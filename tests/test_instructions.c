// The CPU executor's half arithmetic, conversions, atomics and tensor cores, against a GPU's.
#include "compile/places.h"
#include "core/files.h"
#include "device/driver.h"
#include "sass/runner.h"
#include "tests/probe_inputs.h"
#include "tests/support.h"

#include <inttypes.h>

enum {
    RECORDED_BLOCKS = 40,
    COMPARED_BLOCKS = 840,
};
static const char RECORDED[] = "tests/data/instruction_results.csv";
static const char HEADER[] = "probe,whole_numbers,all\n";

typedef struct {
    int sm;
    const char *cubin, *listing;
} Probes;

static Probes compile(int sm)
{
    const char *cubin = support_path(FORMAT("%d.cubin", sm));
    assert_status(RUN("nvcc", "-cubin", FORMAT("-arch=sm_%d", sm), "tests/kernels/instructions.cu",
                      "-o", cubin),
                  0);
    return (Probes){sm, cubin, assert_status(RUN("nvdisasm", "-c", cubin), 0)->output};
}

// Moves `*at` on to the next kernel of the listing, and gives its name. NULL after the last.
static const char *next_probe(const char **at)
{
    static const char HEADING[] = "\t.section\t.text.";
    *at = strstr(*at + 1, HEADING);
    const char *name = *at != NULL ? *at + strlen(HEADING) : NULL;
    return name != NULL ? FORMAT("%.*s", (int)strcspn(name, ","), name) : NULL;
}

static size_t bytes_of(int blocks, int words)
{
    return (size_t)blocks * (size_t)words * sizeof(uint32_t);
}

// m8n8k4 is made of FFMAs on most GPUs, and the executor's FFMA passes a NaN's payload on.
static void unify_nans(const char *name, uint32_t *outputs, int blocks)
{
    for (int i = 0; text_starts_with(name, "mma_884") && i < blocks * PROBE_OUTPUT_WORDS; i++) {
        outputs[i] = isnan(format_float(outputs[i])) ? FLOAT_NAN : outputs[i];
    }
}

static Status execute(const Probes *probes, const char *name, const uint32_t *inputs, int blocks,
                      uint32_t *outputs, Error *error)
{
    AUTO(address_space_free) AddressSpace memory = {0};
    AUTO(cubin_free) Cubin cubin = {0};
    AUTO(cubin_free_kernel) CubinKernel kernel = {0};
    AUTO(program_free) Program program = {0};
    TRY(cubin_load(probes->cubin, &memory, &cubin, error));
    TRY(cubin_find_kernel(&cubin, name, &kernel, error));
    TRY(program_parse(probes->listing, name, &program, error));
    const Allocation in = {.name = "the inputs",
                           .data = (uint8_t *)inputs,
                           .size = bytes_of(blocks, PROBE_INPUT_WORDS)};
    const Allocation out = {.name = "the outputs",
                            .data = (uint8_t *)outputs,
                            .size = bytes_of(blocks, PROBE_OUTPUT_WORDS)};
    memset(outputs, 0, out.size);
    AUTO(grid_free)
    Grid grid = {.program = &program,
                 .kernel = &kernel,
                 .memory = &memory,
                 .sm = probes->sm,
                 .launch = {{blocks, 1, 1}, {LANES, 1, 1}, 0},
                 .block_budget = UINT64_MAX};
    grid_bind(&grid, (void *[]){&(uint64_t){address_space_add(&memory, in, 0)},
                                &(uint64_t){address_space_add(&memory, out, 0)},
                                &(uint32_t){PROBE_PARAMETER}});
    AUTO(runner_free) Runner runner = {.grid = &grid};
    TRY(runner_run(&runner, 0, grid_clusters(&grid), error));
    unify_nans(name, outputs, blocks);
    return STATUS_OK;
}

static uint64_t fingerprint(const uint32_t *outputs, int blocks)
{
    uint64_t hash = 0;
    for (int i = 0; i < blocks * PROBE_OUTPUT_WORDS; i++) {
        hash = (hash ^ hash >> 31 ^ outputs[i]) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return hash;
}

static char *table_row(const char *name, const uint32_t *outputs)
{
    return FORMAT("%s,%016" PRIx64 ",%016" PRIx64 "\n", name,
                  fingerprint(outputs, PROBE_WHOLE_BLOCKS), fingerprint(outputs, RECORDED_BLOCKS));
}

// Returns how many probes were held against the table.
static int hold_to_the_table(int sm)
{
    const Probes probes = compile(sm);
    const char *table = support_read(RECORDED);
    AUTO_FREE uint32_t *inputs = probe_inputs(RECORDED_BLOCKS);
    AUTO_FREE uint32_t *outputs = memory_zeroed(bytes_of(RECORDED_BLOCKS, PROBE_OUTPUT_WORDS), 1);
    int count = 0;
    for (const char *at = probes.listing, *name = NULL; (name = next_probe(&at)) != NULL;) {
        Error error;
        const Status status = execute(&probes, name, inputs, RECORDED_BLOCKS, outputs, &error);
        if (text_starts_with(name, "refused_")) {
            assert_int_equal(status, STATUS_REFUSED);
            assert_contains(error.message, FORMAT("works on %s data", strchr(name, '_') + 1));
            continue;
        }
        assert_ok(status, error);
        if (!text_starts_with(name, "near_")) {
            char *row = table_row(name, outputs);
            if (sm < 90 && text_starts_with(name, "mma_")) { // their sums round otherwise
                *strrchr(row, ',') = '\0';
            }
            assert_contains(table, FORMAT("\n%s", row));
            count++;
        }
    }
    return count;
}

TEST(the_executor_gives_the_bits_that_hopper_gave)
{
    int rows = -1;
    for (const char *at = support_read(RECORDED); *at != '\0'; at++) {
        rows += *at == '\n';
    }
    assert_int_equal(hold_to_the_table(90), rows);
}

TEST(the_machine_code_of_other_targets_gives_them_too)
{
    static const int TARGETS[] = {75, 80, 86, 89, 100, 120};
    for (size_t i = 0; i < COUNT(TARGETS); i++) {
        support_need_toolkit_for(TARGETS[i] >= 100 ? "b200" : "t4");
        assert_true(hold_to_the_table(TARGETS[i]) > 60);
    }
}

static Status run_on_gpu(CUmodule module, const char *name, CUdeviceptr inputs, uint32_t *outputs,
                         Error *error)
{
    const size_t size = bytes_of(COMPARED_BLOCKS, PROBE_OUTPUT_WORDS);
    AUTO(driver_free) CUdeviceptr results = 0;
    CUfunction function = NULL;
    const CUlaunchConfig launch = {COMPARED_BLOCKS, 1, 1, LANES, 1, 1, 0, NULL, NULL, 0};
    void *arguments[] = {&inputs, &results, &(uint32_t){PROBE_PARAMETER}};
    TRY(DRIVER_CALL(error, cuModuleGetFunction, &function, module, name));
    TRY(DRIVER_CALL(error, cuMemAlloc, &results, size));
    TRY(DRIVER_CALL(error, cuMemcpyHtoD, results, memset(outputs, 0, size), size));
    TRY(DRIVER_CALL(error, cuLaunchKernelEx, &launch, function, arguments, NULL));
    TRY(DRIVER_CALL(error, cuMemcpyDtoH, outputs, results, size));
    unify_nans(name, outputs, COMPARED_BLOCKS);
    return STATUS_OK;
}

// The first word in which a half differs by more than the probe allows, or "".
static const char *first_difference(const char *name, const uint32_t *gpu, const uint32_t *cpu)
{
    const int allowed = text_starts_with(name, "near_");
    for (int i = 0; i < COMPARED_BLOCKS * PROBE_OUTPUT_WORDS; i++) {
        if (abs((int)(gpu[i] >> 16) - (int)(cpu[i] >> 16)) > allowed ||
            abs((int)(gpu[i] & 0xffff) - (int)(cpu[i] & 0xffff)) > allowed) {
            return FORMAT("%s: word %d is %08x on the GPU and %08x on the CPU\n", name, i, gpu[i],
                          cpu[i]);
        }
    }
    return "";
}

// It leaves a new table in build/, to be copied to tests/data when the probes change.
TEST(the_executor_gives_the_bits_of_this_gpu)
{
    support_need_gpu();
    Error error;
    assert_ok(driver_identify(0, &error), error);
    assert_ok(driver_start(&error), error);
    const Probes probes = compile(driver.gpu.sm);
    const size_t input_bytes = bytes_of(COMPARED_BLOCKS, PROBE_INPUT_WORDS);
    AUTO_FREE uint32_t *inputs = probe_inputs(COMPARED_BLOCKS);
    AUTO_FREE uint32_t *gpu = memory_zeroed(bytes_of(COMPARED_BLOCKS, PROBE_OUTPUT_WORDS), 1);
    AUTO_FREE uint32_t *cpu = memory_zeroed(bytes_of(COMPARED_BLOCKS, PROBE_OUTPUT_WORDS), 1);
    AUTO(driver_free) CUdeviceptr gpu_inputs = 0;
    CUmodule module = NULL;
    assert_ok(DRIVER_CALL(&error, cuModuleLoad, &module, probes.cubin), error);
    assert_ok(DRIVER_CALL(&error, cuMemAlloc, &gpu_inputs, input_bytes), error);
    assert_ok(DRIVER_CALL(&error, cuMemcpyHtoD, gpu_inputs, inputs, input_bytes), error);
    AUTO_FREE char *table = text_format("%s", HEADER);
    AUTO_FREE char *differences = text_format("%s", "");
    for (const char *at = probes.listing, *name = NULL; (name = next_probe(&at)) != NULL;) {
        if (!text_starts_with(name, "refused_")) {
            assert_ok(run_on_gpu(module, name, gpu_inputs, gpu, &error), error);
            assert_ok(execute(&probes, name, inputs, COMPARED_BLOCKS, cpu, &error), error);
            text_append(&differences, "%s", first_difference(name, gpu, cpu));
            text_append(&table, "%s", text_starts_with(name, "near_") ? "" : table_row(name, gpu));
        }
    }
    assert_ok(files_write("build/instruction_results.csv", table, &error), error);
    assert_string_equal(differences, "");
}

int main(void)
{
    places_extend_path();
    const struct CMUnitTest cases[] = {
        CASE(the_executor_gives_the_bits_that_hopper_gave),
        LONG(the_machine_code_of_other_targets_gives_them_too),
        LONG(the_executor_gives_the_bits_of_this_gpu),
    };
    return RUN_CASES(cases);
}
