// The driver's functions that kernels call: printf, and the end of a failed assert. Arguments are
// in the registers from R4 on.
#include "core/text.h"
#include "sass/memory.h"

#include <stdio.h>

enum {
    FIRST_ARGUMENT = 4,
    MOST_TEXT_BYTES = 4096,
    MOST_WIDTH_DIGITS = 3
};

static uint64_t argument(const Machine *machine, uint32_t lane, int index)
{
    Row *registers = &machine->warp->registers[FIRST_ARGUMENT + 2 * index];
    return (uint64_t)registers[1][lane] << 32 | registers[0][lane];
}

// Zeros stand for what lies outside all memory.
static uint64_t read_number(Machine *machine, uint32_t lane, uint64_t address, size_t bytes)
{
    const uint64_t range = address >> ADDRESS_RANGE_BITS;
    const Allocation *allocation = memory_find(machine, address);
    Bytes memory = {0};
    uint64_t offset = (uint32_t)address;
    if (range == RANGE_LOCAL) {
        memory = (Bytes){memory_local_of(machine, lane), GRID_LOCAL_BYTES};
    } else if (range == RANGE_SHARED) {
        memory = (Bytes){machine->shared, machine->shared_end};
        offset &= SHARED_OFFSET_MASK;
    } else if (allocation != NULL && allocation->pattern_bytes == 0) {
        memory = (Bytes){allocation->data, allocation->size};
        offset = address - allocation->address;
    }
    uint64_t value = 0;
    if (offset < memory.size && bytes <= memory.size - offset) {
        memcpy(&value, memory.data + offset, bytes);
    }
    return value;
}

static char *read_text(Machine *machine, uint32_t lane, uint64_t address)
{
    char *text = memory_zeroed(MOST_TEXT_BYTES + 1, 1);
    for (size_t i = 0; i < MOST_TEXT_BYTES && (i == 0 || text[i - 1] != '\0'); i++) {
        text[i] = (char)read_number(machine, lane, address + i, 1);
    }
    return text;
}

// The kernel's format reaches the C library one conversion at a time, put together from known
// parts.
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
// Returns the length of the conversion that starts at `at`, or 0 if it is none.
static size_t convert(Machine *machine, uint32_t lane, const char *at, uint64_t *next,
                      char **output)
{
    size_t length = 1 + strspn(at + 1, "-+ #0");
    const size_t width = strspn(at + length, "0123456789");
    length += width;
    const size_t precision = at[length] == '.' ? 1 + strspn(at + length + 1, "0123456789") : 0;
    length += precision;
    const size_t size_letters = strspn(at + length, "hlz");
    const char letter = at[length + size_letters];
    if (letter == '\0' || strchr("diouxXcpsfFeEgGaA", letter) == NULL ||
        width > MOST_WIDTH_DIGITS || precision > MOST_WIDTH_DIGITS) {
        return 0;
    }
    const bool is_integer = strchr("diouxX", letter) != NULL;
    const size_t bytes = letter == 'c' || (is_integer && strchr("lz", at[length]) == NULL) ? 4 : 8;
    *next = (*next + bytes - 1) / bytes * bytes + bytes;
    const uint64_t value = read_number(machine, lane, *next - bytes, bytes);
    AUTO_FREE char *format =
        text_format("%.*s%s%c", (int)length, at, is_integer && bytes == 8 ? "ll" : "", letter);
    if (letter == 's') {
        AUTO_FREE char *text = read_text(machine, lane, value);
        text_append(output, format, text);
    } else if (letter == 'p') {
        text_append(output, "0x%llx", (unsigned long long)value);
    } else if (bytes == 4) {
        text_append(output, format, (int)value);
    } else if (is_integer) {
        text_append(output, format, (long long)value);
    } else {
        double real = 0;
        memcpy(&real, &value, sizeof real);
        text_append(output, format, real);
    }
    return length + size_letters + 1;
}

static void print(Machine *machine, uint32_t lane)
{
    AUTO_FREE char *format = read_text(machine, lane, argument(machine, lane, 0));
    AUTO_FREE char *output = text_format("%s", "");
    uint64_t next = argument(machine, lane, 1);
    uint32_t conversions = 0;
    for (const char *at = format; *at != '\0';) {
        const size_t length = *at == '%' ? convert(machine, lane, at, &next, &output) : 0;
        if (length == 0) {
            text_append(&output, "%c", *at);
        }
        conversions += length > 0;
        at += length > 0 ? length : text_starts_with(at, "%%") ? 2 : 1;
    }
    machine->warp->registers[FIRST_ARGUMENT][lane] = conversions;
    if (!machine->grid->only_counts) {
        fputs(output, stdout);
        fflush(stdout);
    }
}

SEMANTICS(driver_calls_call)
{
    const uint64_t function = (uint64_t)machine_value(machine, &in->sources[0], 1) << 32 |
                              machine_value(machine, &in->sources[0], 0);
    if (function == DRIVER_PRINTF) {
        EACH_LANE_OF(lane, machine->lanes) {
            print(machine, lane);
        }
    } else if (function == DRIVER_ASSERT) {
        const uint32_t lane = (uint32_t)__builtin_ctz(machine->lanes);
        AUTO_FREE char *text = read_text(machine, lane, argument(machine, lane, 0));
        AUTO_FREE char *printable = text_printable(text);
        AUTO_FREE char *thread =
            machine_describe_thread(machine, machine_warp_index(machine) * LANES + (int)lane);
        machine_fail(machine, in, STATUS_WRONG, "the assertion `%s` fails in %s", printable,
                     thread);
    } else {
        machine_fail(machine, in, STATUS_REFUSED,
                     "it calls a function outside its kernel, such as malloc. Of those, the CPU "
                     "executor has printf and assert");
    }
}
