#include "analysis/report/gnuplot.h"

#include "core/process.h"
#include "core/text.h"

#include <ctype.h>

Status gnuplot_draw(const char *script, char **svg, Error *error)
{
    // The user's ~/.gnuplot must not change the picture.
    const char *const arguments[] = {"gnuplot", "--default-settings", "/dev/stdin", NULL};
    AUTO(process_free) ProcessResult run = {0};
    TRY(process_run(&(Process){.arguments = arguments, .input = script}, &run, error));
    if (run.exit_status != 0) {
        return FAIL(error, STATUS_MACHINE, "gnuplot failed: %s", text_trim(run.errors));
    }
    *svg = run.output;
    run.output = NULL;
    return STATUS_OK;
}

// What must stand between a character and the next.
static const char *spacer(const unsigned char *at)
{
    // gnuplot 5 would read a fourth digit into an escape that starts with 0, so the string ends.
    if (ispunct(at[0]) && isdigit(at[1])) {
        return "\".\"";
    }
    // gnuplot copies "&#x" and "]]>" into the SVG, where they are markup. This space has no width.
    return (at[0] == '&' && at[1] == '#') || (at[0] == ']' && at[1] == '>') ? "\u200b" : "";
}

// Punctuation is written in octal, so none of it can end the string or start a
// command. Doubling a single quote is not enough: gnuplot misreads one at the start.
char *gnuplot_quote(const char *text)
{
    char *quoted = text_format("\"");
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
        text_append(&quoted, ispunct(*at) ? "\\%03o%s" : "%c%s", iscntrl(*at) ? ' ' : *at,
                    spacer(at));
    }
    text_append(&quoted, "\"");
    return quoted;
}
