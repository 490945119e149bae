#include "analysis/report/launch_section.h"

#include "analysis/report/facts.h"
#include "analysis/report/markdown.h"
#include "core/field.h"
#include "core/metrics.h"
#include "core/text.h"

#include <math.h>

// "32 x 32", without the ones at its end.
static char *spell_extents(const json_t *extents)
{
    size_t axes = json_array_size(extents);
    while (axes > 1 && json_number_value(json_array_get(extents, axes - 1)) == 1) {
        axes--;
    }
    char *text = text_format("%s", "");
    for (size_t axis = 0; axis < axes; axis++) {
        text_join(&text, " x ", "%.0f", json_number_value(json_array_get(extents, axis)));
    }
    return text;
}

static char *spell_quantity(const json_t *row, const char *path, Unit unit, const char *mark)
{
    if (!isfinite(field_number(row, path))) {
        return text_format(MARKDOWN_ABSENT);
    }
    AUTO_FREE char *text = metrics_format(field_number(row, path), unit);
    return text_format("%s%s", mark, text);
}

// The analysis of a call that depends on its data, or on its GPU, may have other launches.
static const json_t *find_predicted(const json_t *record, size_t index, const json_t *row)
{
    const json_t *other = json_array_get(field_get(record, "static.launches"), index);
    return json_equal(field_get(other, "name"), field_get(row, "name")) &&
                   json_equal(field_get(other, "grid"), field_get(row, "grid"))
               ? other
               : NULL;
}

static char *tabulate(const json_t *record, const json_t *rows)
{
    const bool has_times = field_has(json_array_get(rows, 0), "time_ns");
    const bool has_predictions = field_has(record, "static.launches");
    char *table =
        text_format("| Kernel | Launches | Grid | Block | Registers | Shared memory | "
                    "Occupancy %s%s",
                    has_times ? "| Time " : "", has_predictions ? "| Time, predicted " : "");
    markdown_end_header(&table, "lr", (size_t)7 + has_times + has_predictions);
    size_t index = 0;
    const json_t *row = NULL;
    json_array_foreach(rows, index, row) {
        markdown_cell(&table, markdown_escape(field_text(row, "name")));
        markdown_cell(&table, text_format("%.0f", field_number(row, "count")));
        markdown_cell(&table, spell_extents(field_get(row, "grid")));
        markdown_cell(&table, spell_extents(field_get(row, "block")));
        markdown_cell(&table, text_format("%.0f", field_number(row, "resources.registers")));
        markdown_cell(&table, text_format("%.0f B", field_number(row, "resources.shared_bytes")));
        markdown_cell(&table, spell_quantity(row, "resources.occupancy", UNIT_SHARE, ""));
        if (has_times) {
            markdown_cell(&table, spell_quantity(row, "time_ns", UNIT_NANOSECONDS, ""));
        }
        if (has_predictions) {
            markdown_cell(&table,
                          spell_quantity(find_predicted(record, index, row), "predicted_time_ns",
                                         UNIT_NANOSECONDS, FACTS_PREDICTED_MARK));
        }
        markdown_end_row(&table);
    }
    return table;
}

// NULL unless the record is of host code.
static char *describe_host(const json_t *record, bool is_measured, bool escape)
{
    if (!field_has(record, "kernel.call")) {
        return NULL;
    }
    AUTO_FREE char *names = field_join(
        field_get(record, is_measured ? "timing.host_calls" : "static.host_calls"), ", ");
    json_auto_t *values = json_object();
    markdown_put(values, "host_calls", escape ? markdown_escape(names) : text_printable(names));
    const char *passage = !is_measured ? (*names != '\0' ? "host_unpredicted" : NULL)
                          : !field_has(record, "timing.includes_host") ? "host_untimed"
                          : *names != '\0'                             ? "host_timed"
                                                                       : "host_timed_blocking";
    return passage != NULL ? markdown_passage(passage, values) : NULL;
}

char *launch_section_markdown(const json_t *record)
{
    const json_t *rows =
        field_get(record, field_has(record, "launches") ? "launches" : "static.launches");
    AUTO_FREE char *host = describe_host(record, !field_has(record, "predicted"), true);
    if (json_array_size(rows) == 0) {
        return host != NULL ? text_format("## Launches\n\n%s", host) : NULL;
    }
    AUTO_FREE char *table = tabulate(record, rows);
    AUTO_FREE char *several =
        json_array_size(rows) > 1 ? markdown_passage("launches_several", NULL) : NULL;
    AUTO_FREE char *timed = field_has(json_array_get(rows, 0), "time_ns")
                                ? markdown_passage("launches_timed", NULL)
                                : NULL;
    char *text = text_format("## Launches\n\n%s\n", table);
    const char *notes[] = {host, several, timed};
    for (size_t i = 0; i < COUNT(notes); i++) {
        text_append(&text, "%s%s", notes[i] != NULL ? notes[i] : "", notes[i] != NULL ? "\n" : "");
    }
    return text;
}

char *launch_section_text(const json_t *record)
{
    char *text = NULL;
    size_t index = 0;
    const json_t *row = NULL;
    json_array_foreach(field_get(record, "static.launches"), index, row) {
        AUTO_FREE char *name = text_printable(field_text(row, "name"));
        AUTO_FREE char *grid = spell_extents(field_get(row, "grid"));
        AUTO_FREE char *block = spell_extents(field_get(row, "block"));
        AUTO_FREE char *time = spell_quantity(row, "predicted_time_ns", UNIT_NANOSECONDS, "");
        const double count = field_number(row, "count");
        text_append(&text, "%.0f launch%s of %s, with a grid of %s and blocks of %s: %s.\n", count,
                    count == 1 ? "" : "es", name, grid, block, time);
    }
    AUTO_FREE char *host = text != NULL ? describe_host(record, false, false) : NULL;
    if (host != NULL) {
        text_append(&text, "%s\n", host);
    }
    return text;
}
