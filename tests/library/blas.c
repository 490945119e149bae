#include "tests/library/blas.h"

BlasApi blas;

cublasHandle_t blas_shared_handle(void)
{
    static const char *const NAMES[] = {BLAS_FUNCTIONS(LIBRARY_NAME) NULL};
    static cublasHandle_t handle;
    if (handle == NULL) {
        REQUIRE(dlopen("libcublas.so." LIBRARY_STRING(CUBLAS_VER_MAJOR), RTLD_NOW | RTLD_GLOBAL) !=
                NULL);
        REQUIRE(library_find(RTLD_DEFAULT, NAMES, &blas) == NULL);
        SUCCEED(blas.cublasCreate(&handle));
    }
    return handle;
}
