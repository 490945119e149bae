#include "core/shapes.h"

#include "core/csv.h"
#include "core/files.h"
#include "core/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum {
    COLUMN_M,
    COLUMN_N,
    COLUMN_K,
    COLUMN_NAME, // it and those after it are optional
    COLUMN_TRANSA,
    COLUMN_TRANSB,
    COLUMN_COUNT,
} Column;

static const char *const COLUMN_NAMES[COLUMN_COUNT] = {"m", "n", "k", "name", "transa", "transb"};
static const char SEPARATORS[] = ",;\t";
enum {
    MAX_NAME_BYTES = 200,
    MAX_TITLE_LINES = 100
};
#define ABSENT SIZE_MAX

typedef struct {
    size_t places[COLUMN_COUNT];
    size_t width;       // up to the last column that has a name
    size_t least_width; // that a row needs so as to leave out only optional columns
} Header;

// Letter case is free, and so is a separator in "trans_a".
static Column column_named(const char *field)
{
    char word[16] = "";
    for (size_t length = 0; *field != '\0' && length + 1 < sizeof word; field++) {
        if (strchr("_- ", *field) == NULL) {
            word[length++] = *field;
        }
    }
    Column column = 0;
    while (column < COLUMN_COUNT && strcasecmp(word, COLUMN_NAMES[column]) != 0) {
        column++;
    }
    return column;
}

static bool is_header(const CsvRow *row)
{
    bool named[COLUMN_COUNT + 1] = {false};
    for (size_t i = 0; i < row->count; i++) {
        named[column_named(row->fields[i])] = true;
    }
    return named[COLUMN_M] && named[COLUMN_N] && named[COLUMN_K];
}

static bool looks_like_shape(const CsvRow *row)
{
    int numbers = 0;
    for (size_t i = 0; i < row->count; i++) {
        numbers += text_to_integer(row->fields[i], 0, INT64_MAX, &(int64_t){0});
    }
    return numbers >= 3;
}

// The line that the reader is on. The reader goes on to the next.
static char *take_line(CsvReader *reader)
{
    const size_t length = strcspn(reader->at, "\r\n");
    char *line = text_format("%.*s", (int)length, reader->at);
    reader->at += length + text_starts_with(reader->at + length, "\r\n");
    reader->at += *reader->at != '\0';
    reader->line++;
    return line;
}

// A remark is not CSV: its quotes and commas mean nothing.
static bool starts_remark(const char *line)
{
    return line[strspn(line, " ")] == '#';
}

// What a spreadsheet shows for a number that it could not work out, or that did not fit.
static bool starts_with_error_cell(const char *line, char separator)
{
    static const char *const ERRORS[] = {"#N/A",  "#DIV/0!", "#NAME?",  "#NULL!",
                                         "#NUM!", "#REF!",   "#SPILL!", "#VALUE!"};
    const size_t length = strcspn(line, (char[]){separator, '\r', '\n', '\0'});
    bool is_error = length > 2 && strspn(line, "#") == length;
    for (size_t i = 0; i < COUNT(ERRORS); i++) {
        is_error |= length == strlen(ERRORS[i]) && text_starts_with(line, ERRORS[i]);
    }
    return is_error && line[length] == separator;
}

// Leaves the reader on the header, with its separator. What stands above it is a title.
static Status find_header(CsvReader *reader, Error *error)
{
    for (int titles = 0; *reader->at != '\0' && titles < MAX_TITLE_LINES;) {
        CsvReader next = *reader;
        AUTO_FREE char *line = take_line(&next);
        for (const char *separator = SEPARATORS; *separator != '\0'; separator++) {
            AUTO(csv_free_row) CsvRow row = {0};
            if (csv_read_row(&(CsvReader){line, 0, *separator}, &row, error) != STATUS_OK) {
                continue;
            }
            // A column of row numbers may be headed "#".
            if (is_header(&row) && (!starts_remark(line) || text_equal(row.fields[0], "#"))) {
                reader->separator = *separator;
                return STATUS_OK;
            }
            if (looks_like_shape(&row) && !starts_remark(line)) {
                return FAIL(
                    error, STATUS_REFUSED,
                    "this looks like a shape, but no header above it names the columns m, n "
                    "and k");
            }
        }
        titles += line[strspn(line, " ,;\t")] != '\0' && !starts_remark(line);
        *reader = next;
    }
    reader->line = 1;
    return FAIL(error, STATUS_REFUSED,
                "no header names the columns m, n and k, with commas, semicolons or tabs between");
}

static Status read_header(const CsvRow *row, Header *header, Shapes *shapes, Error *error)
{
    *header = (Header){.width = row->count};
    memset(header->places, 0xff, sizeof header->places);
    for (size_t i = 0; i < row->count; i++) {
        const Column column = column_named(row->fields[i]);
        if (column < COLUMN_COUNT && header->places[column] != ABSENT) {
            return FAIL(error, STATUS_REFUSED, "two columns are named %s", COLUMN_NAMES[column]);
        }
        if (column < COLUMN_COUNT) {
            header->places[column] = i;
        } else if (*row->fields[i] != '\0' && i < MAX_TITLE_LINES) {
            text_join(&shapes->ignored_columns, ", ", "%.40s", row->fields[i]);
        }
        header->least_width =
            column < COLUMN_NAME || column == COLUMN_COUNT ? i + 1 : header->least_width;
    }
    return STATUS_OK;
}

static const char *field_of(const CsvRow *row, const Header *header, Column column)
{
    return header->places[column] < row->count ? row->fields[header->places[column]] : "";
}

// A spreadsheet may add ".0". With three digits after it, a point or a comma could mark thousands.
static Status read_side(const char *field, Column column, int least, int64_t *side, Error *error)
{
    const size_t digits = strspn(field, "0123456789");
    const char *rest = field + digits;
    AUTO_FREE char *whole = text_format("%.*s", (int)digits, field);
    const bool is_whole =
        *rest == '\0' ||
        (strchr(".,", *rest) != NULL && (text_equal(rest + 1, "0") || text_equal(rest + 1, "00")));
    if (!is_whole || !text_to_integer(whole, least, GEMM_MAX_SIDE, side)) {
        return FAIL(error, STATUS_REFUSED,
                    "%s is '%.40s': give a whole number from %d to %" PRId64 ", in digits alone",
                    COLUMN_NAMES[column], field, least, GEMM_MAX_SIDE);
    }
    return STATUS_OK;
}

static Status read_transpose(const char *field, Column column, bool *is_transposed, Error *error)
{
    static const char *const WORDS[][2] = {
        {"n", "t"}, {"n", "c"}, {"0", "1"}, {"false", "true"}, {"no", "yes"}};
    for (size_t i = 0; i < 2 * COUNT(WORDS); i++) {
        if (strcasecmp(field, WORDS[i / 2][i % 2]) == 0) {
            *is_transposed = i % 2 == 1;
            return STATUS_OK;
        }
    }
    return *field == '\0' ? STATUS_OK
                          : FAIL(error, STATUS_REFUSED, "%s is '%.40s': give N or T",
                                 COLUMN_NAMES[column], field);
}

static bool is_digits(const char *field)
{
    return *field != '\0' && field[strspn(field, "0123456789")] == '\0';
}

// A comma that marks thousands moves the later fields along, which goes unseen where a row may
// leave out its last column. The signs are a leading zero, and a number where that column has a
// name.
static Status check_thousands(const CsvReader *reader, const char *line, const CsvRow *row,
                              const Header *header, Error *error)
{
    const bool has_spilled = header->places[COLUMN_NAME] >= header->least_width &&
                             is_digits(field_of(row, header, COLUMN_NAME));
    for (Column column = COLUMN_M; column <= COLUMN_K && reader->separator == ','; column++) {
        const char *head = field_of(row, header, column);
        const size_t next = header->places[column] + 1;
        const char *tail = next < row->count ? row->fields[next] : "";
        if (!is_digits(head) || strlen(head) > 3 || *head == '0' || !is_digits(tail) ||
            strlen(tail) != 3 || (*tail != '0' && !has_spilled)) {
            continue;
        }
        AUTO_FREE char *number = text_format("%s,%s", head, tail);
        if (memmem(line, (size_t)(reader->at - line), number, strlen(number)) != NULL) {
            return FAIL(error, STATUS_REFUSED,
                        "%s could be one number: write %s%s, or put a space after the comma if "
                        "there are two",
                        number, head, tail);
        }
    }
    return STATUS_OK;
}

static Status read_shape(const CsvRow *row, const Header *header, int least_side, Shape *shape,
                         Error *error)
{
    if (is_header(row)) {
        return FAIL(error, STATUS_REFUSED, "this is a second header: a file holds one table");
    }
    if (row->count > header->width || row->written_count < header->least_width) {
        return FAIL(error, STATUS_REFUSED, "it has %zu field%s, and the header has %zu", row->count,
                    row->count == 1 ? "" : "s", header->width);
    }
    Gemm *gemm = &shape->gemm;
    int64_t *sides[] = {&gemm->m, &gemm->n, &gemm->k};
    for (Column column = COLUMN_M; column <= COLUMN_K; column++) {
        TRY(read_side(field_of(row, header, column), column, least_side, sides[column], error));
    }
    bool *transposes[] = {&gemm->layout.transa, &gemm->layout.transb};
    for (Column column = COLUMN_TRANSA; column <= COLUMN_TRANSB; column++) {
        TRY(read_transpose(field_of(row, header, column), column,
                           transposes[column - COLUMN_TRANSA], error));
    }
    const char *name = field_of(row, header, COLUMN_NAME);
    if (strcasecmp(name, "total") == 0 || strcasecmp(name, "sum") == 0) {
        return FAIL(error, STATUS_REFUSED, "this looks like a row of totals: remove or rename it");
    }
    json_auto_t *as_text = json_string(name);
    if (as_text == NULL) {
        return FAIL(error, STATUS_REFUSED, "the name is not UTF-8: save the file as CSV UTF-8");
    }
    if (strlen(name) > MAX_NAME_BYTES) {
        return FAIL(error, STATUS_REFUSED, "the name is longer than %d bytes", MAX_NAME_BYTES);
    }
    shape->name = text_format("%s", name);
    return STATUS_OK;
}

// Notes the remark's line if it would be a shape without its '#'.
static void skip_remark(CsvReader *reader, const Header *header, Shapes *shapes)
{
    const int number = reader->line;
    AUTO_FREE char *line = take_line(reader);
    AUTO(csv_free_row) CsvRow row = {0};
    Shape shape = {0};
    Error ignored;
    if (csv_read_row(&(CsvReader){strchr(line, '#') + 1, 0, reader->separator}, &row, &ignored) ==
            STATUS_OK &&
        read_shape(&row, header, 0, &shape, &ignored) == STATUS_OK) {
        text_join(&shapes->ignored_lines, ", ", "%d", number);
    }
    free(shape.name);
}

// `*line` follows along, for the message.
static Status read_table(const char *text, const Gemm *base, Shapes *shapes, int *line,
                         Error *error)
{
    CsvReader reader = {text + text_byte_order_mark(text), 1, ','};
    const Status found = find_header(&reader, error);
    *line = reader.line;
    TRY(found);
    Header header;
    AUTO(csv_free_row) CsvRow names = {0};
    TRY(csv_read_row(&reader, &names, error));
    TRY(read_header(&names, &header, shapes, error));
    while (*reader.at != '\0') {
        *line = reader.line;
        const char *start = reader.at;
        const bool starts_with_side = column_named(names.fields[0]) <= COLUMN_K;
        if (starts_remark(start) &&
            !(starts_with_side && starts_with_error_cell(start, reader.separator))) {
            skip_remark(&reader, &header, shapes);
            continue;
        }
        AUTO(csv_free_row) CsvRow row = {0};
        TRY(csv_read_row(&reader, &row, error));
        // A spreadsheet puts quotes round a remark that has a comma.
        if (row.count == 0 || (row.count == 1 && starts_remark(row.fields[0]))) {
            continue;
        }
        TRY(row.count <= header.width ? check_thousands(&reader, start, &row, &header, error)
                                      : STATUS_OK);
        if (shapes->count == SHAPES_MAX_COUNT) {
            return FAIL(error, STATUS_REFUSED, "a file may hold at most %d shapes",
                        SHAPES_MAX_COUNT);
        }
        Shape shape = {.line = *line, .gemm = *base};
        TRY(read_shape(&row, &header, shapes->allows_empty ? 0 : 1, &shape, error));
        shapes->shapes = memory_grow(shapes->shapes, shapes->count, sizeof shape);
        shapes->shapes[shapes->count++] = shape;
    }
    *line = names.line;
    return shapes->count > 0 ? STATUS_OK
                             : FAIL(error, STATUS_REFUSED, "no shape follows the header");
}

Status shapes_parse(const char *path, const char *text, const Gemm *base, Shapes *shapes,
                    Error *error)
{
    int line = 0;
    const Status status = read_table(text, base, shapes, &line, error);
    if (status != STATUS_OK) {
        error_prefix(error, "%s, line %d", path, line);
    }
    return status;
}

Status shapes_read(const char *path, const Gemm *base, Shapes *shapes, Error *error)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    TRY(files_read(path, SHAPES_MAX_BYTES, &text, &size, error));
    if (strlen(text) != size) {
        return FAIL(error, STATUS_REFUSED,
                    "%s holds zero bytes, so it is UTF-16 or a workbook: save it as CSV UTF-8",
                    path);
    }
    return shapes_parse(path, text, base, shapes, error);
}

void shapes_free(Shapes *shapes)
{
    for (size_t i = 0; i < shapes->count; i++) {
        free(shapes->shapes[i].name);
    }
    free(shapes->shapes);
    free(shapes->ignored_columns);
    free(shapes->ignored_lines);
}
