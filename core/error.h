// How every function reports failure: a status that becomes the exit status, and one message.
#pragma once

typedef enum {
    STATUS_OK = 0,
    STATUS_WRONG = 1,   // the kernel is wrong
    STATUS_REFUSED = 2, // bad usage or refused input
    STATUS_MACHINE = 3, // the machine lacks something
} Status;

// How a kernel's run ended, where that is what failed.
typedef enum {
    ERROR_PLAIN, // it ran to its end, or this is not about a run
    ERROR_FAULT, // it was stopped: a bad access, a crash, or something that the executor lacks
    ERROR_HANG,
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[4096];
} Error;

__attribute__((format(printf, 2, 3))) void error_write(Error *error, const char *format, ...);

// Puts context before the message that is already there. The kind stays.
__attribute__((format(printf, 2, 3))) void error_prefix(Error *error, const char *format, ...);

// A macro, so that static analysis sees which status comes back.
#define FAIL(error, status, ...) (error_write((error), __VA_ARGS__), (Status)(status))

#define FAIL_AS(its_kind, error, status, ...) \
    (error_write((error), __VA_ARGS__), (error)->kind = (its_kind), (Status)(status))

#define TRY(call) \
    do { \
        const Status tried = (call); \
        if (tried != STATUS_OK) { \
            return tried; \
        } \
    } while (0)
