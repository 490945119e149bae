#include "device/library.h"

Status library_load(const char *file, const char *const names[], void *pointers, Error *error)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return FAIL(error, STATUS_MACHINE, "%s", dlerror());
    }
    const char *missing = library_find(library, names, pointers);
    if (missing != NULL) {
        return FAIL(error, STATUS_MACHINE, "%s is too old: it has no %s", file, missing);
    }
    return STATUS_OK;
}
