#include "lib/blas/vendor.h"

#include <stdint.h>

enum {
    CALLERS = 31 // that a thread remembers
};

// The handle is never closed, so what was found stays loaded.
static void *library_at(const void *address)
{
    Dl_info info;
    return address != NULL && dladdr(address, &info) != 0
               ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
               : NULL;
}

// Among the caller's dependencies, the program's, or else whatever is loaded under the usual name.
static bool find(const void *caller, const char *file, const char *const names[], void *functions)
{
    void *callers = library_at(caller);
    void *known = callers != NULL ? dlsym(callers, names[0]) : NULL;
    known = known != NULL ? known : dlsym(RTLD_DEFAULT, names[0]);
    void *library = known != NULL ? library_at(known) : dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    return library != NULL && library_find(library, names, functions) == NULL;
}

#define FINDER(name, Type, FILE, FUNCTIONS) \
    bool name(const void *caller, Type *found) /* NOLINT(bugprone-macro-parentheses) */ \
    { \
        static const char *const NAMES[] = {FUNCTIONS(LIBRARY_NAME) NULL}; \
        static _Thread_local const void *callers[CALLERS]; \
        static _Thread_local Type remembered[CALLERS]; \
        const size_t slot = (uintptr_t)caller % CALLERS; \
        if (callers[slot] != caller) { \
            const char *file = FILE LIBRARY_STRING(CUBLAS_VER_MAJOR); \
            callers[slot] = find(caller, file, NAMES, &remembered[slot]) ? caller : NULL; \
        } \
        *found = remembered[slot]; \
        return callers[slot] != NULL; \
    }

FINDER(vendor_find_blas, VendorBlas, "libcublas.so.", VENDOR_BLAS_FUNCTIONS)
FINDER(vendor_find_lt, VendorLt, "libcublasLt.so.", VENDOR_LT_FUNCTIONS)
