// The part of a page that shows each of a call's launches, and what the host does between them.
#pragma once

#include <jansson.h>

// NULL if the record has no list of launches.
char *launch_section_markdown(const json_t *record);

// The same for the terminal, from the analysis alone.
char *launch_section_text(const json_t *record);
