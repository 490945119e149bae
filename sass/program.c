#include "sass/program.h"

#include "core/text.h"
#include "sass/decode.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 16384,
    MAX_FILES = 1024,
    IMMEDIATE_OFFSET_BYTES = 4 // in an instruction
};

typedef struct {
    Program *program;
    json_t *labels;
    size_t chain_start; // the first place of the source lines that were read last
    bool in_chain;
} Reader;

static int file_index(Program *program, const char *name)
{
    for (size_t i = 0; i < program->file_count; i++) {
        if (text_equal(program->files[i], name)) {
            return (int)i;
        }
    }
    program->files = memory_grow(program->files, program->file_count, sizeof *program->files);
    program->files[program->file_count] = text_format("%s", name);
    return (int)program->file_count++;
}

// A run of such lines goes from the innermost inlined function out to the kernel.
static Status read_place(Reader *reader, char *text, Error *error)
{
    static const char AFTER_NAME[] = "\", line ";
    Program *program = reader->program;
    char *end = strstr(text, AFTER_NAME);
    if (end == NULL) {
        return FAIL(error, STATUS_REFUSED, "a source line has no number");
    }
    if (!reader->in_chain) {
        reader->chain_start = program->place_count;
    } else {
        program->places[program->place_count - 1].caller = (int)program->place_count;
    }
    if (program->place_count - reader->chain_start == PROGRAM_MAX_INLINING ||
        program->file_count == MAX_FILES) {
        return FAIL(error, STATUS_REFUSED,
                    "it is inlined more than %d deep, or from more than %d files",
                    PROGRAM_MAX_INLINING, MAX_FILES);
    }
    *end = '\0';
    const long line = strtol(end + strlen(AFTER_NAME), NULL, 10);
    program->places = memory_grow(program->places, program->place_count, sizeof *program->places);
    program->places[program->place_count++] =
        (Place){file_index(program, text), line > 0 && line < INT32_MAX ? (int)line : 0, -1};
    reader->in_chain = true;
    return STATUS_OK;
}

static Status read_instruction(Reader *reader, char *text, Error *error)
{
    Program *program = reader->program;
    char *end = NULL;
    const unsigned long long address = strtoull(text, &end, 16);
    char *semicolon = strrchr(end, ';');
    if (!text_starts_with(end, "*/") || semicolon == NULL ||
        address != program->count * INSTRUCTION_BYTES) {
        return FAIL(error, STATUS_REFUSED, "instruction %zu is malformed", program->count);
    }
    if (program->count == PROGRAM_MAX_INSTRUCTIONS) {
        return FAIL(error, STATUS_REFUSED, "it has more than %d instructions",
                    PROGRAM_MAX_INSTRUCTIONS);
    }
    *semicolon = '\0';
    char *remark = strstr(end, "(*"); // such as the list of a BRX's targets
    if (remark != NULL) {
        *remark = '\0';
    }
    program->instructions = memory_grow(program->instructions, program->count, sizeof(Instruction));
    program->instructions[program->count++] = (Instruction){
        .text = text_format("%s", text_trim(end + strlen("*/"))),
        .place = program->place_count > 0 ? (int)reader->chain_start : -1,
    };
    reader->in_chain = false;
    return STATUS_OK;
}

static Status read_line(Reader *reader, char *line, Error *error)
{
    static const char PLACE[] = "//## File \"";
    if (text_starts_with(line, PLACE)) {
        return read_place(reader, line + strlen(PLACE), error);
    }
    if (text_starts_with(line, "/*") && isxdigit((unsigned char)line[2])) {
        return read_instruction(reader, line + 2, error);
    }
    if (text_ends_with(line, ":")) {
        json_object_setn_new_nocheck(reader->labels, line, strlen(line) - 1,
                                     json_integer((json_int_t)reader->program->count));
    }
    return STATUS_OK;
}

Status program_parse(const char *listing, const char *function, Program *program, Error *error)
{
    *program = (Program){0};
    AUTO_FREE char *heading = text_format("\t.section\t.text.%s,", function);
    const char *at = strstr(listing, heading);
    json_auto_t *labels = json_object();
    Reader reader = {.program = program, .labels = labels};
    while (at != NULL && (at = strchr(at, '\n')) != NULL &&
           !text_starts_with(++at, "\t.section\t")) {
        char line[MAX_LINE_BYTES];
        const size_t length = strcspn(at, "\n");
        if (length >= sizeof line) {
            return FAIL(error, STATUS_REFUSED, "a line is longer than %d bytes", MAX_LINE_BYTES);
        }
        text_copy(line, length + 1, at);
        TRY(read_line(&reader, text_trim(line), error));
    }
    if (program->count == 0) {
        return FAIL(error, STATUS_REFUSED, "it has no code for %s", function);
    }
    for (size_t i = 0; i < program->count; i++) {
        decode_instruction(&program->instructions[i], labels);
    }
    return STATUS_OK;
}

void program_restore_nans(Program *program, const uint8_t *code, size_t code_bytes)
{
    for (size_t i = 0; i < program->count && i < code_bytes / INSTRUCTION_BYTES; i++) {
        Instruction *instruction = &program->instructions[i];
        for (size_t source = 0; source < instruction->source_count; source++) {
            if (isnan(instruction->sources[source].real)) {
                uint32_t bits = 0;
                memcpy(&bits, code + i * INSTRUCTION_BYTES + IMMEDIATE_OFFSET_BYTES, sizeof bits);
                instruction->sources[source].value = bits;
            }
        }
    }
}

void program_free(Program *program)
{
    for (size_t i = 0; i < program->count; i++) {
        free(program->instructions[i].text);
    }
    for (size_t i = 0; i < program->file_count; i++) {
        free(program->files[i]);
    }
    free(program->instructions);
    free(program->places);
    free(program->files);
    *program = (Program){0};
}

char *program_mnemonic(const Instruction *instruction)
{
    const char *text = instruction->text;
    if (*text == '@') {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text_format("%.*s", (int)strcspn(text, " "), text);
}

char *program_describe_unknown(const Instruction *instruction)
{
    // The first part of a mnemonic that fits names the type.
    static const char *const TYPES[][2] = {
        {"E2M1", "FP4"},     {"E2M3", "FP6"},  {"E3M2", "FP6"},   {"E4M3", "FP8"},
        {"E5M2", "FP8"},     {"S4.", "INT4"},  {"U4.", "INT4"},   {"IMMA", "INT8"},
        {"IGMMA", "INT8"},   {"DMMA", "FP64"}, {"BMMA", "1-bit"}, {"BGMMA", "1-bit"},
        {"MMA.SP", "sparse"}};
    AUTO_FREE char *mnemonic = program_mnemonic(instruction);
    for (size_t i = 0; i < COUNT(TYPES); i++) {
        if (strstr(mnemonic, TYPES[i][0]) != NULL) {
            return text_format("`%s` works on %s data. The CPU executor takes dense matrices of "
                               "FP32, TF32, FP16 and BF16",
                               instruction->text, TYPES[i][1]);
        }
    }
    static const char *const BLACKWELL[][2] = {{"UTC", "tcgen05"},
                                               {"LDTM", "tensor memory"},
                                               {"STTM", "tensor memory"},
                                               {"UVIRTCOUNT", "tensor memory"},
                                               {"UGETNEXTWORKID", "cluster launch control"},
                                               {"QMMA", "block-scaled MMA"},
                                               {"OMMA", "block-scaled MMA"}};
    for (size_t i = 0; i < COUNT(BLACKWELL); i++) {
        if (text_starts_with(mnemonic, BLACKWELL[i][0])) {
            return text_format("`%s` is Blackwell's %s. The CPU executor follows what Hopper has",
                               instruction->text, BLACKWELL[i][1]);
        }
    }
    return text_format("the CPU executor does not know `%s`", instruction->text);
}

char *program_describe_place(const Program *program, const Instruction *instruction)
{
    if (instruction->place < 0) {
        return text_format("an unknown line");
    }
    const Place *innermost = &program->places[instruction->place];
    const Place *outermost = innermost;
    while (outermost->caller >= 0) {
        outermost = &program->places[outermost->caller];
    }
    char *text = NULL;
    AUTO_FREE char *callers = NULL;
    for (int at = instruction->place; at >= 0; at = program->places[at].caller) {
        const Place *place = &program->places[at];
        if (place->file == outermost->file) {
            text_join(text == NULL ? &text : &callers, ", ", "%s:%d",
                      basename(program->files[place->file]), place->line);
        }
    }
    AUTO_FREE char *details = NULL;
    if (innermost->file != outermost->file) {
        text_join(&details, ", ", "in %s:%d", basename(program->files[innermost->file]),
                  innermost->line);
    }
    if (callers != NULL) {
        text_join(&details, ", ", "called from %s", callers);
    }
    if (details != NULL) {
        text_append(&text, " (%s)", details);
    }
    return text;
}
