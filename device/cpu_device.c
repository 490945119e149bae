#include "device/cpu_device.h"

#include "core/occupancy.h"
#include "core/parallel.h"
#include "core/text.h"
#include "device/cpu_reference.h"
#include "device/worker.h"
#include "sass/runner.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

static const double MOST_MATRIX_BYTES = 0x1p30;
enum {
    PATTERN_FLOATS = 1 << 14,
    MOST_PARTS = 64 // fixed, so that no result depends on the number of cores
};

// Mapped, so that only the pages that are used take memory.
typedef struct HostBlock {
    void *data;
    size_t bytes;
} HostBlock;

static Status allocate(Device *device, MemoryRequest request, uint64_t *address, Error *error)
{
    CpuDevice *cpu = cpu_device_of(device);
    const bool is_pattern = cpu->only_counts && request.is_matrix;
    const size_t bytes = is_pattern ? PATTERN_FLOATS * sizeof(float) : request.bytes + 1;
    void *data = is_pattern || (double)request.bytes <= device->gpu->memory_bytes
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                     : MAP_FAILED;
    if (data == MAP_FAILED) {
        return FAIL(error, STATUS_REFUSED, "there is no room for the %" PRIu64 " bytes of %s",
                    request.bytes, request.name);
    }
    cpu->blocks = memory_grow(cpu->blocks, cpu->block_count, sizeof(HostBlock));
    cpu->blocks[cpu->block_count++] = (HostBlock){data, bytes};
    for (int i = 0; i < PATTERN_FLOATS && is_pattern; i++) {
        ((float *)data)[i] = sinf((float)i + 1);
    }
    *address = address_space_add(&cpu->memory,
                                 (Allocation){.name = request.name,
                                              .data = data,
                                              .size = request.bytes,
                                              .pattern_bytes = is_pattern ? bytes : 0,
                                              .is_read_only = request.is_read_only,
                                              .is_result = request.is_matrix,
                                              .indexing = request.indexing},
                                 request.offset);
    return *address != 0
               ? STATUS_OK
               : FAIL(error, STATUS_REFUSED, "the CPU executor takes at most %d allocations",
                      ADDRESS_SPACE_MOST_ALLOCATIONS);
}

// Its range is not used again, so a later access is known for what it is.
static void release(Device *device, uint64_t address)
{
    Allocation *allocation = address_space_find(&cpu_device_of(device)->memory, address);
    if (allocation != NULL && allocation->pattern_bytes == 0) {
        madvise(allocation->data, allocation->size, MADV_DONTNEED);
        *allocation = (Allocation){.name = "memory that was freed", .address = address};
    }
}

Status cpu_device_locate(const CpuDevice *cpu, uint64_t address, uint64_t bytes, bool to_write,
                         uint8_t **host, Error *error)
{
    const Allocation *allocation = address_space_find(&cpu->memory, address);
    const char *verb = to_write ? "writes" : "reads";
    if (allocation == NULL) {
        return FAIL_AS(ERROR_FAULT, error, STATUS_WRONG,
                       "it %s address 0x%" PRIx64 ", which is in no allocation", verb, address);
    }
    const uint64_t offset = address - allocation->address;
    const bool is_inside = offset <= allocation->size && bytes <= allocation->size - offset;
    if (!is_inside || (to_write && allocation->is_read_only)) {
        return FAIL_AS(ERROR_FAULT, error, STATUS_WRONG,
                       "%s: it %s %" PRIu64 " bytes at byte %" PRId64 " of %s, which has %" PRIu64,
                       is_inside ? "an input is changed" : "out of bounds", verb, bytes,
                       (int64_t)offset, allocation->name, allocation->size);
    }
    *host = allocation->pattern_bytes == 0 ? allocation->data + offset : NULL;
    return STATUS_OK;
}

static Status write_bytes(Device *device, uint64_t to, const void *from, size_t bytes, Error *error)
{
    uint8_t *host = NULL;
    TRY(cpu_device_locate(cpu_device_of(device), to, bytes, true, &host, error));
    if (host != NULL) {
        memmove(host, from, bytes);
    }
    return STATUS_OK;
}

static Status read_bytes(Device *device, void *to, uint64_t from, size_t bytes, Error *error)
{
    uint8_t *host = NULL;
    TRY(cpu_device_locate(cpu_device_of(device), from, bytes, false, &host, error));
    if (host != NULL) {
        memmove(to, host, bytes);
    }
    return STATUS_OK;
}

typedef struct {
    const Grid *grid;
    GlobalHazards *hazards;
    size_t parts;
    atomic_size_t first_failed; // part
    Status statuses[MOST_PARTS];
    Error errors[MOST_PARTS];
} Parts;

// Stops once an earlier part has failed, so the fault that is reported is always the first.
static void run_part(size_t part, void *context)
{
    Parts *parts = context;
    AUTO(runner_free) Runner runner = {.grid = parts->grid, .hazards = parts->hazards};
    const int64_t clusters = grid_clusters(parts->grid);
    for (int64_t next = parallel_part_start(clusters, part, parts->parts);
         next < parallel_part_start(clusters, part + 1, parts->parts) && part < parts->first_failed;
         next = runner.next) {
        parts->statuses[part] = runner_run(&runner, next, next + 1, &parts->errors[part]);
        worker_count_blocks((runner.next - next) * grid_cluster_size(parts->grid));
        size_t first = parts->first_failed;
        while (parts->statuses[part] != STATUS_OK && part < first &&
               !atomic_compare_exchange_weak(&parts->first_failed, &first, part)) {
        }
    }
}

Status cpu_device_run_grid(CpuDevice *cpu, const KernelLaunch *launch, const LoadedKernel *kernel,
                           Grid *grid, Error *error)
{
    (void)launch;
    const int64_t clusters = grid_clusters(grid);
    cpu->hazards = cpu->ignores_hazards ? NULL : global_hazards_new(grid, cpu->hazards);
    AUTO_FREE Parts *parts = memory_zeroed(1, sizeof *parts);
    parts->grid = grid;
    parts->hazards = cpu->only_counts ? NULL : cpu->hazards;
    parts->parts = modules_blocks_interact(kernel) ? 1
                   : clusters < MOST_PARTS         ? (size_t)clusters
                                                   : MOST_PARTS;
    parts->first_failed = MOST_PARTS;
    worker_expect_blocks(launch_blocks(&grid->launch));
    parallel_for(parts->parts, run_part, parts);
    worker_expect_blocks(0);
    if (parts->first_failed == MOST_PARTS) {
        return STATUS_OK;
    }
    *error = parts->errors[parts->first_failed];
    return parts->statuses[parts->first_failed];
}

Status cpu_device_run_cluster(const Grid *grid, int64_t cluster, Error *error)
{
    AUTO(global_hazards_free) GlobalHazards *hazards = global_hazards_new(grid, NULL);
    AUTO(runner_free) Runner runner = {.grid = grid, .hazards = hazards};
    return runner_run(&runner, cluster, cluster + 1, error);
}

// 64 instructions of a lane for each multiply-add of the block's share, and room for a large tile
// on a small problem. Blocks that take their work from a counter may leave it all to one.
static uint64_t block_budget(const CpuDevice *cpu, const LoadedKernel *kernel, const Launch *launch)
{
    const double sharers =
        modules_blocks_may_claim_work(kernel) ? 1 : (double)launch_blocks(launch);
    const double budget = 2e7 + cpu->flops / sharers + 4096.0 * cpu->depth;
    return cpu->instruction_limit > 0 ? (uint64_t)cpu->instruction_limit
           : budget < 1e18            ? (uint64_t)budget
                                      : UINT64_MAX;
}

static Status launch_kernel(Device *device, const KernelLaunch *launch, Error *error)
{
    // The deadline is for the host's code. Here the budget of instructions takes its place.
    AUTO(worker_resume) const WorkerWatch paused = worker_pause();
    CpuDevice *cpu = cpu_device_of(device);
    const LoadedKernel *kernel = NULL;
    TRY(modules_find_kernel(&cpu->modules, launch->binary, &kernel, error));
    if (launch->attributes.is_cooperative && cpu->sync_workspace == 0) {
        TRY(allocate(device, (MemoryRequest){.name = "the grid's barrier", .bytes = 256},
                     &cpu->sync_workspace, error));
    }
    const Resources *resources = &launch->binary->resources;
    AUTO(grid_free)
    Grid grid = {.program = &kernel->program,
                 .kernel = &kernel->code,
                 .memory = &cpu->memory,
                 .sm = device->gpu->sm,
                 .launch = launch->launch,
                 .attributes = launch->attributes,
                 .block_budget = block_budget(cpu, kernel, &launch->launch),
                 .only_counts = cpu->only_counts,
                 .registers = resources->registers,
                 .sm_count = device->gpu->sm_count,
                 .resident_blocks =
                     (int64_t)device->gpu->sm_count *
                     occupancy_blocks_per_sm(device->gpu, &launch->launch, resources),
                 .sync_workspace = launch->attributes.is_cooperative ? cpu->sync_workspace : 0,
                 .warnings = device->warnings};
    grid_bind(&grid, launch->arguments);
    return cpu->run(cpu, launch, kernel, &grid, error);
}

static Status wait_for_nothing(Device *device, Error *error)
{
    (void)error;
    global_hazards_free(&cpu_device_of(device)->hazards); // no later launch overlaps these
    return STATUS_OK;
}

static uint64_t find_variable(Device *device, const Binary *binary, const char *name)
{
    const Cubin *cubin = NULL;
    return modules_find_cubin(&cpu_device_of(device)->modules, binary->cubin, &cubin,
                              &(Error){0}) == STATUS_OK
               ? cubin_find_variable(cubin, name)
               : 0;
}

static Status admit(Device *device, const Gemm *gemm, int64_t workspace_bytes, Error *error)
{
    double bytes = (double)workspace_bytes;
    for (MatrixName matrix = MATRIX_A; matrix <= MATRIX_C; matrix++) {
        bytes += (double)gemm_span(gemm, matrix) * type_bytes(gemm_type(gemm, matrix));
    }
    if (!cpu_device_of(device)->only_counts &&
        ((gemm_flops(gemm) / 2 > CPU_DEVICE_MOST_MULTIPLY_ADDS &&
          !cpu_device_of(device)->runs_a_sample) ||
         bytes > MOST_MATRIX_BYTES)) {
        return FAIL(
            error, STATUS_REFUSED,
            "a check on the CPU takes at most 2^32 multiply-adds and 1 GiB of matrices: choose a "
            "smaller shape");
    }
    return STATUS_OK;
}

Region cpu_device_on_host(const CpuDevice *cpu, const Region *region)
{
    const uint64_t address = (uint64_t)region->data;
    const Allocation *allocation = address_space_find(&cpu->memory, address);
    Region moved = *region;
    moved.data = allocation->data + (address - allocation->address);
    return moved;
}

static Status fill(Device *device, const Region *region, Error *error)
{
    (void)error;
    if (!cpu_device_of(device)->only_counts) {
        cpu_reference_fill(cpu_device_on_host(cpu_device_of(device), region));
    }
    return STATUS_OK;
}

static Status find_stray(Device *device, const Region *region, int64_t *index, Error *error)
{
    (void)error;
    const Allocation *allocation =
        address_space_find(&cpu_device_of(device)->memory, (uint64_t)region->data);
    *index = allocation->is_read_only
                 ? INT64_MAX
                 : cpu_reference_find_stray(cpu_device_on_host(cpu_device_of(device), region));
    return STATUS_OK;
}

static Status compare(Device *device, const Operands *operands, Tally *tally, Error *error)
{
    (void)error;
    Operands moved = *operands;
    moved.a = cpu_device_on_host(cpu_device_of(device), &operands->a);
    moved.b = cpu_device_on_host(cpu_device_of(device), &operands->b);
    moved.c = cpu_device_on_host(cpu_device_of(device), &operands->c);
    cpu_reference_compare(&moved, tally);
    return STATUS_OK;
}

void cpu_device_open(CpuDevice *cpu, const Gpu *gpu, const Kernel *kernel)
{
    static const DeviceFunctions FUNCTIONS = {
        allocate,      release, write_bytes, read_bytes, launch_kernel, wait_for_nothing,
        find_variable, admit,   fill,        find_stray, compare};
    *cpu = (CpuDevice){.device = {&FUNCTIONS, gpu, false, json_object()},
                       .modules = {kernel, &cpu->memory, NULL},
                       .run = cpu_device_run_grid};
}

void cpu_device_close(CpuDevice *cpu)
{
    for (size_t i = 0; i < cpu->block_count; i++) {
        munmap(cpu->blocks[i].data, cpu->blocks[i].bytes);
    }
    free(cpu->blocks);
    global_hazards_free(&cpu->hazards);
    json_decref(cpu->device.warnings);
    modules_free(&cpu->modules);
    address_space_free(&cpu->memory);
}
