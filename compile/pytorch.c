#include "compile/pytorch.h"

#include "core/process.h"
#include "core/text.h"

#include <string.h>

// Importing it would take seconds.
static const char QUESTION[] =
    "import importlib.metadata as m, importlib.util as u, sysconfig as s;"
    "print(u.find_spec('torch').submodule_search_locations[0], s.get_path('include'),"
    "m.version('torch'), sep='\\n')";

bool pytorch_is_wanted(const Error *error)
{
    static const char *const FOLDERS[] = {"torch", "ATen", "c10", "pybind11"};
    bool found = false;
    for (size_t i = 0; i < COUNT(FOLDERS); i++) {
        AUTO_FREE char *complaint = text_format("fatal error: %s/", FOLDERS[i]);
        found |= strstr(error->message, complaint) != NULL;
    }
    return found;
}

Status pytorch_find(Pytorch *pytorch, Error *error)
{
    // In a folder of the user's, a file named like one of these modules would be run.
    const Process python = {.arguments = (const char *[]){"python3", "-c", QUESTION, NULL},
                            .folder = "/"};
    AUTO(process_free) ProcessResult run = {0};
    if (process_run(&python, &run, error) != STATUS_OK || run.exit_status != 0) {
        return FAIL(
            error, STATUS_REFUSED,
            "it includes PyTorch's headers, and the python3 in PATH has no PyTorch. Activate "
            "an environment that has it (pip install torch), or copy the __global__ "
            "functions into a file of their own. Either way, let --call launch a kernel "
            "itself, since gemmlab has no tensors to pass");
    }
    char *rest = run.output;
    TEXT_COPY(pytorch->folder, strsep(&rest, "\n"));
    TEXT_COPY(pytorch->python_headers, rest != NULL ? strsep(&rest, "\n") : "");
    TEXT_COPY(pytorch->version, rest != NULL ? text_trim(rest) : "");
    return STATUS_OK;
}
