#include "device/modules.h"

#include "compile/places.h"
#include "compile/source_names.h"
#include "core/files.h"
#include "core/process.h"
#include "core/text.h"

#include <stdio.h>

enum {
    MAX_LISTING_BYTES = 256 * 1024 * 1024
};

typedef struct Function {
    char *name;
    LoadedKernel loaded;
    struct Function *next;
} Function;

typedef struct Module {
    char *path;
    Cubin cubin;
    Function *functions;
    struct Module *next;
} Module;

// The listing is kept beside its cubin, whose name says what it was made from.
static char *listing_path(const Module *module, const Function *function)
{
    return text_format("%s.%d.sass", module->path, function->loaded.code.symbol);
}

static Status disassemble(const Module *module, const Function *function, char **listing,
                          Error *error)
{
    AUTO_FREE char *symbol = text_format("%d", function->loaded.code.symbol);
    AUTO(process_free) ProcessResult run = {0};
    const Process nvdisasm = {
        .arguments = (const char *[]){"nvdisasm", "-c", "-gi", "-fun", symbol, module->path, NULL}};
    if (process_run(&nvdisasm, &run, error) != STATUS_OK) {
        return FAIL(error, STATUS_MACHINE, "%s. %s", error->message, places_remedy());
    }
    if (run.exit_status != 0) {
        return FAIL(error, STATUS_MACHINE, "nvdisasm failed; it must be as new as nvcc: %s",
                    text_trim(run.errors));
    }
    *listing = text_format("%s", run.output);
    return STATUS_OK;
}

// A listing in the cache that does not cover the code is made again.
static Status read_program(const Module *module, Function *function, Error *error)
{
    Program *program = &function->loaded.program;
    AUTO_FREE char *path = listing_path(module, function);
    AUTO_FREE char *stored = NULL;
    if (files_read(path, MAX_LISTING_BYTES, &stored, NULL, error) == STATUS_OK &&
        program_parse(stored, function->name, program, error) == STATUS_OK &&
        program->count * INSTRUCTION_BYTES == function->loaded.code.code.size) {
        return STATUS_OK;
    }
    program_free(program);
    AUTO_FREE char *listing = NULL;
    TRY(disassemble(module, function, &listing, error));
    if (program_parse(listing, function->name, program, error) != STATUS_OK) {
        error_prefix(error, "cannot read the machine code");
        return STATUS_REFUSED;
    }
    return files_write(path, listing, error);
}

static void free_function(Function **function)
{
    if (*function != NULL) {
        program_free(&(*function)->loaded.program);
        cubin_free_kernel(&(*function)->loaded.code);
        free((*function)->name);
        free(*function);
    }
}

static void free_module(Module **module)
{
    while (*module != NULL && (*module)->functions != NULL) {
        AUTO(free_function) Function *first = (*module)->functions;
        (*module)->functions = first->next;
    }
    if (*module != NULL) {
        cubin_free(&(*module)->cubin);
        free((*module)->path);
        free(*module);
    }
}

static Status find_module(Modules *modules, const char *path, Module **found, Error *error)
{
    for (*found = modules->first; *found != NULL; *found = (*found)->next) {
        if (text_equal((*found)->path, path)) {
            return STATUS_OK;
        }
    }
    AUTO(free_module) Module *module = memory_zeroed(1, sizeof *module);
    *module = (Module){.path = text_format("%s", path), .next = modules->first};
    TRY(cubin_load(path, modules->memory, &module->cubin, error));
    *found = modules->first = module;
    module = NULL;
    return STATUS_OK;
}

Status modules_find_cubin(Modules *modules, const char *path, const Cubin **cubin, Error *error)
{
    Module *module = NULL;
    TRY(find_module(modules, path, &module, error));
    *cubin = &module->cubin;
    return STATUS_OK;
}

Status modules_find_kernel(Modules *modules, const Binary *binary, const LoadedKernel **kernel,
                           Error *error)
{
    Module *module = NULL;
    TRY(find_module(modules, binary->cubin, &module, error));
    for (const Function *found = module->functions; found != NULL; found = found->next) {
        if (text_equal(found->name, binary->function)) {
            *kernel = &found->loaded;
            return STATUS_OK;
        }
    }
    AUTO(free_function) Function *function = memory_zeroed(1, sizeof *function);
    *function = (Function){.name = text_format("%s", binary->function), .next = module->functions};
    TRY(cubin_find_kernel(&module->cubin, function->name, &function->loaded.code, error));
    TRY(read_program(module, function, error));
    Program *program = &function->loaded.program;
    program_restore_nans(program, function->loaded.code.code.data, function->loaded.code.code.size);
    for (size_t i = 0; i < program->file_count && modules->kernel != NULL; i++) {
        AUTO_FREE char *seen = program->files[i];
        program->files[i] = source_names_translate(modules->kernel, binary, seen);
    }
    *kernel = &function->loaded;
    module->functions = function;
    function = NULL;
    return STATUS_OK;
}

void modules_free(Modules *modules)
{
    while (modules->first != NULL) {
        AUTO(free_module) Module *first = modules->first;
        modules->first = first->next;
    }
}

void modules_forget_listings(const Modules *modules)
{
    for (const Module *module = modules->first; module != NULL; module = module->next) {
        for (const Function *at = module->functions; at != NULL; at = at->next) {
            AUTO_FREE char *path = listing_path(module, at);
            remove(path);
        }
    }
}

// Code reaches a variable through the table of addresses in this constant bank.
static bool uses_variables(const Instruction *instruction)
{
    enum {
        ADDRESS_BANK = 4
    };
    bool found = false;
    for (size_t i = 0; i < instruction->source_count; i++) {
        found |= instruction->sources[i].kind == OPERAND_CONSTANT &&
                 instruction->sources[i].bank == ADDRESS_BANK;
    }
    return found;
}

static bool is_global_atomic(const Instruction *instruction)
{
    return instruction->opcode != NULL && instruction->opcode->role == ROLE_GLOBAL_ATOMIC;
}

bool modules_blocks_interact(const LoadedKernel *kernel)
{
    bool found = false;
    for (size_t i = 0; i < kernel->program.count; i++) {
        const Instruction *instruction = &kernel->program.instructions[i];
        found |= is_global_atomic(instruction) || uses_variables(instruction) ||
                 program_can_poll(instruction) ||
                 (instruction->opcode != NULL && instruction->opcode->role == ROLE_BULK_COPY &&
                  HAS(instruction, ADD));
    }
    return found;
}

bool modules_blocks_may_wait(const LoadedKernel *kernel)
{
    enum {
        LONGEST_WAITING_LOOP = 64 // instructions
    };
    int64_t last_poll = -1;
    for (int64_t i = 0; i < (int64_t)kernel->program.count; i++) {
        const Instruction *instruction = &kernel->program.instructions[i];
        const Operand *target = &instruction->sources[0];
        last_poll = program_can_poll(instruction) ? i : last_poll;
        if (target->kind == OPERAND_LABEL && target->value <= last_poll &&
            i - target->value <= LONGEST_WAITING_LOOP) {
            return true;
        }
    }
    return false;
}

bool modules_blocks_may_claim_work(const LoadedKernel *kernel)
{
    bool found = false;
    for (size_t i = 0; i < kernel->program.count; i++) {
        const Instruction *instruction = &kernel->program.instructions[i];
        found |=
            is_global_atomic(instruction) && text_starts_with(instruction->opcode->name, "ATOM");
    }
    return found;
}
