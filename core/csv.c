#include "core/csv.h"

#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char NO_BREAK_SPACE[] = "\xc2\xa0";

static size_t space_length(const CsvReader *reader, const char *at)
{
    if (text_starts_with(at, NO_BREAK_SPACE)) {
        return strlen(NO_BREAK_SPACE);
    }
    return *at == ' ' || (*at == '\t' && reader->separator != '\t');
}

static void skip_spaces(CsvReader *reader)
{
    while (space_length(reader, reader->at) > 0) {
        reader->at += space_length(reader, reader->at);
    }
}

static size_t line_ending_length(const char *at)
{
    return at[0] == '\r' && at[1] == '\n' ? 2 : at[0] == '\r' || at[0] == '\n';
}

static bool ends_field(const CsvReader *reader)
{
    return *reader->at == '\0' || *reader->at == reader->separator ||
           line_ending_length(reader->at) > 0;
}

// Copies from `start` to `end` without the spaces round it. In quotes, two quotes are one.
static char *copy_field(const CsvReader *reader, const char *start, const char *end, bool is_quoted)
{
    char *field = memory_zeroed((size_t)(end - start) + 1, 1);
    size_t length = 0;
    size_t kept = 0;
    for (const char *at = start; at < end;) {
        const size_t space = space_length(reader, at);
        const size_t step = space > 0 ? space : 1;
        if ((space == 0 || length > 0) && line_ending_length(at) < 2) {
            memcpy(field + length, at, step);
            length += step;
        }
        kept = space == 0 ? length : kept;
        at += step + (is_quoted && *at == '"');
    }
    field[kept] = '\0';
    return field;
}

static Status read_field(CsvReader *reader, char **field, Error *error)
{
    skip_spaces(reader);
    const bool is_quoted = *reader->at == '"';
    const char *start = reader->at += is_quoted;
    while (is_quoted ? reader->at[0] != '"' || reader->at[1] == '"' : !ends_field(reader)) {
        if (*reader->at == '\0') {
            return FAIL(error, STATUS_REFUSED, "a quote is never closed");
        }
        reader->line += line_ending_length(reader->at) == 1;
        reader->at += 1 + (is_quoted && *reader->at == '"');
    }
    *field = copy_field(reader, start, reader->at, is_quoted);
    reader->at += is_quoted;
    skip_spaces(reader);
    return ends_field(reader)
               ? STATUS_OK
               : FAIL(error, STATUS_REFUSED,
                      "text follows a closing quote: write a quote inside quotes as two");
}

Status csv_read_row(CsvReader *reader, CsvRow *row, Error *error)
{
    *row = (CsvRow){.line = reader->line};
    for (bool has_more = true; has_more; reader->at += has_more) {
        row->fields = memory_grow(row->fields, row->written_count, sizeof *row->fields);
        char **field = &row->fields[row->written_count++];
        *field = NULL;
        TRY(read_field(reader, field, error));
        row->count = **field != '\0' ? row->written_count : row->count;
        has_more = *reader->at == reader->separator;
    }
    reader->at += line_ending_length(reader->at);
    reader->line++;
    return STATUS_OK;
}

void csv_free_row(CsvRow *row)
{
    for (size_t i = 0; i < row->written_count; i++) {
        free(row->fields[i]);
    }
    free(row->fields);
    *row = (CsvRow){0};
}

char *csv_text_field(const char *text)
{
    const bool looks_like_formula = *text != '\0' && strchr("=+-@\t\r", *text) != NULL;
    const bool looks_like_remark = text[strspn(text, " ")] == '#';
    if (!looks_like_formula && !looks_like_remark && strpbrk(text, ",;\"\t\r\n") == NULL) {
        return text_format("%s", text);
    }
    char *field = text_format("\"%s", looks_like_formula ? "'" : "");
    for (const char *at = text; *at != '\0'; at++) {
        text_append(&field, *at == '"' ? "\"%c" : "%c", *at);
    }
    text_append(&field, "\"");
    return field;
}

char *csv_value_field(const json_t *value, int digits)
{
    if (!json_is_number(value)) {
        return csv_text_field(json_is_string(value) ? json_string_value(value) : "");
    }
    // JSON may write a count as 10 or as 10.0.
    const double number = json_number_value(value);
    return json_is_integer(value) || (number == floor(number) && fabs(number) <= 0x1p53)
               ? text_format("%.0f", number)
               : text_format("%.*g", digits, number);
}
