// What `gemmlab check` prints about one kernel.
#pragma once

#include "profiler/session.h"

// `result` is that of full_check_run.
void check_text_print(const Session *session, const char *label, const json_t *result);
