#include "sass/unwritten.h"

#include "core/memory.h"

// A wide operand has further registers after the one that it names.
void unwritten_open(Unwritten *unwritten, const Program *program)
{
    int most = 0;
    for (size_t i = 0; i < program->count * COUNT(program->instructions->sources); i++) {
        const Operand *source = &program->instructions[i / 4].sources[i % 4];
        const bool is_register =
            source->kind == OPERAND_REGISTER && source->index < REGISTER_UNIFORM;
        most = is_register && source->index > most ? source->index : most;
    }
    unwritten->register_count = most + 4;
}

void unwritten_start(Unwritten *unwritten, Cluster *cluster)
{
    unwritten->spoiled_store = NULL;
    for (int i = 0; i < cluster->size * cluster->blocks[0]->warp_count; i++) {
        Row *registers = cluster->blocks[i % cluster->size]->warps[i / cluster->size].registers;
        for (int index = 0; index < unwritten->register_count; index++) {
            EACH_LANE(lane) {
                registers[index][lane] = UNWRITTEN_MARK | UNWRITTEN_REGISTER | (uint32_t)index;
            }
        }
    }
}

void unwritten_mark(uint8_t *shared, uint32_t address, int bytes, ptrdiff_t instruction)
{
    const uint32_t mark = UNWRITTEN_MARK | (uint32_t)instruction;
    for (uint32_t at = address; at < address + (uint32_t)bytes; at++) {
        shared[at] = (uint8_t)(mark >> at % 4 * 8);
    }
}

// A register may be stored as mere padding, so it counts only in a result.
void unwritten_look_at_store(Unwritten *unwritten, const Machine *machine,
                             const Instruction *instruction, const Transfer *transfer)
{
    const Access *access = &transfer->access;
    const int words =
        access->kind == ACCESS_STORE || access->kind == ACCESS_ATOMIC ? access->bytes / 4 : 0;
    for (int word = 0; word < words && unwritten->spoiled_store == NULL; word++) {
        EACH_LANE_OF(lane, access->lanes) {
            const uint32_t value =
                machine->warp->registers[instruction->sources[1].index + word][lane];
            if (unwritten_is_mark(value) &&
                ((value & UNWRITTEN_REGISTER) != 0
                     ? memory_find(machine, access->addresses[lane])->is_result
                     : value % UNWRITTEN_REGISTER < machine->grid->program->count)) {
                unwritten->spoiled_store = instruction;
                unwritten->mark = value;
            }
        }
    }
}

static const Instruction *first_reader(const Program *program, uint32_t index,
                                       const Instruction *otherwise)
{
    for (size_t i = 0; i < program->count * COUNT(program->instructions->sources); i++) {
        const Operand *source = &program->instructions[i / 4].sources[i % 4];
        if (source->kind == OPERAND_REGISTER && source->index == index) {
            return &program->instructions[i / 4];
        }
    }
    return otherwise;
}

void unwritten_report(const Unwritten *unwritten, Machine *machine)
{
    const Program *program = machine->grid->program;
    if (unwritten->spoiled_store == NULL) {
        return;
    }
    const bool is_register = (unwritten->mark & UNWRITTEN_REGISTER) != 0;
    const uint32_t index = unwritten->mark % UNWRITTEN_REGISTER;
    AUTO_FREE char *store = program_describe_place(program, unwritten->spoiled_store);
    machine_fail(machine,
                 is_register ? first_reader(program, index, unwritten->spoiled_store)
                             : &program->instructions[index],
                 STATUS_WRONG,
                 "it reads %s that nothing wrote, and the value reaches the store at %s",
                 is_register ? "a variable" : "shared memory", store);
}
