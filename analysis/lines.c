#include "analysis/lines.h"

#include "compile/source_names.h"
#include "core/field.h"
#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_QUOTED_BYTES = 200
};

typedef struct {
    int file, line;
    bool is_inlined;
    size_t last_instruction;
    const CountedLaunch *last_launch;
    double ffma;
    Totals totals;
} Line;

typedef struct {
    Line *lines; // in order of file and line
    size_t count;
} Lines;

static void free_lines(Lines *lines)
{
    free(lines->lines);
}

static Line *find_line(Lines *lines, const Place *place)
{
    size_t at = 0;
    while (at < lines->count &&
           (lines->lines[at].file != place->file ? lines->lines[at].file < place->file
                                                 : lines->lines[at].line < place->line)) {
        at++;
    }
    if (at == lines->count || lines->lines[at].file != place->file ||
        lines->lines[at].line != place->line) {
        lines->lines = memory_grow(lines->lines, lines->count, sizeof(Line));
        memmove(lines->lines + at + 1, lines->lines + at, (lines->count++ - at) * sizeof(Line));
        lines->lines[at] = (Line){.file = place->file, .line = place->line};
    }
    return &lines->lines[at];
}

double lines_shared_wavefronts(const Totals totals)
{
    return totals[TALLY_SHARED_LOAD_WAVEFRONTS] + totals[TALLY_SHARED_STORE_WAVEFRONTS] +
           totals[TALLY_SHARED_OTHER_WAVEFRONTS];
}

static void put_counts(json_t *object, const Totals totals, double ffma)
{
    const struct {
        const char *key;
        double value;
    } counts[] = {
        {"instructions", totals[TALLY_EXECUTED]},
        {"ffma", ffma},
        {"shared_wavefronts", lines_shared_wavefronts(totals)},
        {"shared_wavefronts_ideal", totals[TALLY_SHARED_LOAD_IDEAL] +
                                        totals[TALLY_SHARED_STORE_IDEAL] +
                                        totals[TALLY_SHARED_OTHER_IDEAL]},
        {"shared_load_wavefronts", totals[TALLY_SHARED_LOAD_WAVEFRONTS]},
        {"shared_load_wavefronts_ideal", totals[TALLY_SHARED_LOAD_IDEAL]},
        {"shared_store_wavefronts",
         totals[TALLY_SHARED_STORE_WAVEFRONTS] + totals[TALLY_SHARED_OTHER_WAVEFRONTS]},
        {"shared_store_wavefronts_ideal",
         totals[TALLY_SHARED_STORE_IDEAL] + totals[TALLY_SHARED_OTHER_IDEAL]},
        {"global_load_sectors", totals[TALLY_GLOBAL_LOAD_SECTORS]},
        {"global_load_sectors_ideal", totals[TALLY_GLOBAL_LOAD_IDEAL]},
        {"global_store_sectors", totals[TALLY_GLOBAL_STORE_SECTORS]},
        {"global_store_sectors_ideal", totals[TALLY_GLOBAL_STORE_IDEAL]},
    };
    for (size_t i = 0; i < COUNT(counts); i++) {
        field_set_number(object, counts[i].key, round(counts[i].value));
    }
}

static void put_source(json_t *object, const char *source, int line)
{
    for (int skipped = 1; skipped < line && source != NULL; skipped++) {
        source = strchr(source, '\n');
        source = source != NULL ? source + 1 : NULL;
    }
    source = source != NULL ? source + strspn(source, " \t") : "";
    const size_t length = strcspn(source, "\r\n");
    AUTO_FREE char *text =
        text_format("%.*s", (int)(length < MAX_QUOTED_BYTES ? length : MAX_QUOTED_BYTES), source);
    field_set_text(object, "source", text);
}

static json_t *lines_to_json(const Kernel *kernel, const json_t *files, const Lines *lines)
{
    json_t *array = json_array();
    AUTO_FREE char *source = NULL;
    for (size_t i = 0; i < lines->count; i++) {
        const Line *line = &lines->lines[i];
        const char *file = json_string_value(json_array_get(files, (size_t)line->file));
        if (i == 0 || line->file != line[-1].file) {
            free(source);
            source = source_names_read(kernel, file); // the counts stand without it
        }
        json_t *object = json_object();
        field_set_text(object, "file", file);
        field_set_number(object, "line", line->line);
        json_object_set_new(object, "inlined", json_boolean(line->is_inlined));
        put_source(object, source, line->line);
        put_counts(object, line->totals, line->ffma);
        json_array_append_new(array, object);
    }
    return array;
}

// Each program numbers its files in its own way. Returns their numbers among the call's.
static int *number_files(const Program *program, json_t *files)
{
    int *numbers = memory_zeroed(program->file_count, sizeof *numbers);
    for (size_t i = 0; i < program->file_count; i++) {
        json_auto_t *name = json_string_nocheck(program->files[i]);
        size_t number = 0;
        while (number < json_array_size(files) &&
               !json_equal(json_array_get(files, number), name)) {
            number++;
        }
        if (number == json_array_size(files)) {
            json_array_append(files, name);
        }
        numbers[i] = (int)number;
    }
    return numbers;
}

static void credit(Line *line, const CountedLaunch *launch, size_t index)
{
    const Instruction *instruction = &launch->model.kernel->program.instructions[index];
    const double *totals = launch->counts.instructions[index];
    if (line->last_instruction == index && line->last_launch == launch) {
        return; // a line may stand twice in one chain
    }
    line->last_instruction = index;
    line->last_launch = launch;
    const bool is_ffma = instruction->opcode != NULL && instruction->opcode->role == ROLE_FFMA &&
                         !instruction->is_uniform;
    line->ffma += is_ffma ? launch->repeats * totals[TALLY_LANES] : 0;
    for (int kind = 0; kind < TALLY_COUNT; kind++) {
        line->totals[kind] += launch->repeats * totals[kind];
    }
}

static void add_launch(const CountedLaunch *launch, json_t *files, Lines *lines, Line *all)
{
    const Program *program = &launch->model.kernel->program;
    AUTO_FREE int *numbers = number_files(program, files);
    for (size_t i = 0; i < program->count; i++) {
        credit(all, launch, i);
        for (int at = program->instructions[i].place;
             at >= 0 && launch->counts.instructions[i][TALLY_EXECUTED] > 0;
             at = program->places[at].caller) {
            const Place *place = &program->places[at];
            Line *line = find_line(lines, &(Place){numbers[place->file], place->line, -1});
            line->is_inlined |= place->caller >= 0;
            credit(line, launch, i);
        }
    }
}

void lines_describe(const Kernel *kernel, const CountedCall *call, json_t *analysis)
{
    AUTO(free_lines) Lines lines = {0};
    json_auto_t *files = json_array();
    Line all = {0};
    free(number_files(&call->main->model.kernel->program, files)); // its files come first
    for (size_t i = 0; i < call->count; i++) {
        add_launch(&call->launches[i], files, &lines, &all);
    }
    put_counts(analysis, all.totals, all.ffma);
    json_object_set_new(analysis, "lines", lines_to_json(kernel, files, &lines));
}

const Place *lines_own_place(const Program *program, const Instruction *instruction,
                             const char *own_file)
{
    const Place *place = instruction->place >= 0 ? &program->places[instruction->place] : NULL;
    while (place != NULL && place->caller >= 0 &&
           !text_equal(program->files[place->file], own_file)) {
        place = &program->places[place->caller];
    }
    return place;
}

const Place *lines_heaviest(const Program *program, const double *amounts, const char *own_file)
{
    AUTO(free_lines) Lines lines = {0};
    const Place *heaviest = NULL;
    double most = 0;
    for (size_t i = 0; i < program->count; i++) {
        const Place *place =
            amounts[i] > 0 ? lines_own_place(program, &program->instructions[i], own_file) : NULL;
        if (place != NULL) {
            const double sum = find_line(&lines, place)->totals[0] += amounts[i];
            heaviest = sum > most ? place : heaviest;
            most = fmax(most, sum);
        }
    }
    return heaviest;
}

// The opcode, with the width of an access.
static char *short_mnemonic(const Instruction *instruction)
{
    char *name = program_mnemonic(instruction);
    name[strcspn(name, ".")] = '\0';
    if (instruction->opcode != NULL && instruction->opcode->pipe == PIPE_MEMORY) {
        text_append(&name, ".%d", 8 * program_access_bytes(instruction));
    }
    return name;
}

// Of the loops that hold over half of what the busiest one executes, the shortest.
static bool find_main_loop(const Program *program, const LaunchCounts *counts, size_t *first,
                           size_t *last)
{
    AUTO_FREE double *before = memory_zeroed(program->count + 1, sizeof *before);
    for (size_t i = 0; i < program->count; i++) {
        before[i + 1] = before[i] + counts->instructions[i][TALLY_EXECUTED];
    }
    double most = 0;
    bool found = false;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < program->count; i++) {
            const Instruction *branch = &program->instructions[i];
            const size_t target = (size_t)branch->sources[0].value;
            if (branch->sources[0].kind != OPERAND_LABEL || target > i ||
                counts->instructions[i][TALLY_EXECUTED] == 0) {
                continue;
            }
            const double executed = before[i + 1] - before[target];
            most = fmax(most, executed);
            if (pass == 1 && executed > most / 2 && (!found || i - target < *last - *first)) {
                *first = target;
                *last = i;
                found = true;
            }
        }
    }
    return found;
}

// Sorts an object of opcodes and their counts.
static json_t *rank_mix(json_t *sums)
{
    json_t *mix = json_array();
    const char *name = NULL;
    const json_t *sum = NULL;
    json_object_foreach(sums, name, sum) {
        const double count = round(json_number_value(sum));
        size_t rank = 0;
        while (field_number(json_array_get(mix, rank), "count") >= count) {
            rank++;
        }
        if (count > 0) {
            json_array_insert_new(
                mix, rank, json_pack("{s:s, s:I}", "opcode", name, "count", (json_int_t)count));
        }
    }
    return mix;
}

static void add_to_mix(json_t *sums, const Instruction *instruction, double count)
{
    AUTO_FREE char *name = short_mnemonic(instruction);
    field_set_number(sums, name, json_number_value(json_object_get(sums, name)) + count);
}

json_t *lines_main_loop(const Program *program, const LaunchCounts *counts)
{
    size_t first = 0;
    size_t last = 0;
    if (!find_main_loop(program, counts, &first, &last)) {
        return NULL;
    }
    const double turns = counts->instructions[first][TALLY_EXECUTED];
    json_auto_t *sums = json_object();
    double executed = 0;
    for (size_t i = first; i <= last; i++) {
        add_to_mix(sums, &program->instructions[i],
                   counts->instructions[i][TALLY_EXECUTED] / turns);
        executed += counts->instructions[i][TALLY_EXECUTED];
    }
    return json_pack("{s:I, s:f, s:o}", "instructions", (json_int_t)round(executed / turns),
                     "share", executed / counts->total[TALLY_EXECUTED], "mix", rank_mix(sums));
}

json_t *lines_likely_main_loop(const Program *program)
{
    enum {
        FFMAS_IN_AN_MMA = 32 // at least
    };
    AUTO_FREE double *before = memory_zeroed(program->count + 1, sizeof *before);
    size_t first = 0;
    size_t last = 0;
    double densest = 0;
    for (size_t i = 0; i < program->count; i++) {
        const Instruction *instruction = &program->instructions[i];
        AUTO_FREE char *name = short_mnemonic(instruction);
        before[i + 1] =
            before[i] + (text_ends_with(name, "MMA") ? FFMAS_IN_AN_MMA : text_equal(name, "FFMA"));
        const size_t target = (size_t)instruction->sources[0].value;
        if (instruction->sources[0].kind == OPERAND_LABEL && target < i &&
            (before[i] - before[target]) / (double)(i - target) > densest) {
            densest = (before[i] - before[target]) / (double)(i - target);
            first = target;
            last = i;
        }
    }
    if (densest == 0) {
        return NULL;
    }
    json_auto_t *sums = json_object();
    for (size_t i = first; i <= last; i++) {
        add_to_mix(sums, &program->instructions[i], 1);
    }
    return json_pack("{s:I, s:o}", "instructions", (json_int_t)last - (json_int_t)first + 1, "mix",
                     rank_mix(sums));
}
