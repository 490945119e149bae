#include "core/error.h"

#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>

void error_write(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    TEXT_COPY(error->message, message);
    error->kind = ERROR_PLAIN;
}

void error_prefix(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *context = text_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *message = text_format("%s: %s", context, error->message);
    TEXT_COPY(error->message, message);
}
