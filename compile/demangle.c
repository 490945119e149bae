#include "compile/demangle.h"

#include "core/process.h"
#include "core/text.h"

char *demangle(const char *name, bool with_parameters)
{
    const char *arguments[] = {"c++filt", "--no-recurse-limit", name,
                               with_parameters ? NULL : "--no-params", NULL};
    AUTO(process_free) ProcessResult run = {0};
    const bool worked =
        process_run(&(Process){.arguments = arguments}, &run, &(Error){0}) == STATUS_OK &&
        run.exit_status == 0;
    return text_format("%s", worked ? text_trim(run.output) : name);
}
