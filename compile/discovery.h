// Finds what could be called in a file that does not say. It reads the file's own text, and neither
// its headers nor what its macros expand to.
#pragma once

enum {
    DISCOVERY_LISTING_BYTES = 3000
};

typedef struct {
    char *call;    // for --call, if exactly one launcher fits; else NULL
    char *types;   // that launcher's --types, or NULL for f32
    char *listing; // the kernels and launchers, with options to paste; under the limit above
} Discovery;

void discovery_make(const char *path, const char *source, Discovery *discovery);
void discovery_free(Discovery *discovery);
