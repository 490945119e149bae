// The conditions of a measurement, and how they differ between records that stand side by side.
#pragma once

#include <jansson.h>

#define CONDITIONS_DIFFERENCES "differences"

// Notes in each view, under that key and in markdown, where it differs from most of them.
void conditions_note_differences(const json_t *views);

// A table of the conditions that most of the records have.
char *conditions_common_table(const json_t *records);

// A table of all that is needed to repeat one record.
char *conditions_table(const json_t *record);
