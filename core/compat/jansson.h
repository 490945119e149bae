// Ubuntu 22.04 has jansson 2.13, which lacks the calls that take a key's length.
#pragma once

#include_next <jansson.h>

#if JANSSON_VERSION_HEX < 0x020e00
#include <stdlib.h>
#include <string.h>

static inline json_t *json_object_getn(const json_t *object, const char *key, size_t length)
{
    char *ended = strndup(key, length);
    json_t *value = json_object_get(object, ended);
    free(ended);
    return value;
}

static inline int json_object_setn_new_nocheck(json_t *object, const char *key, size_t length,
                                               json_t *value)
{
    char *ended = strndup(key, length);
    const int result = json_object_set_new_nocheck(object, ended, value);
    free(ended);
    return result;
}

static inline int json_object_setn_new(json_t *object, const char *key, size_t length,
                                       json_t *value)
{
    char *ended = strndup(key, length);
    const int result = json_object_set_new(object, ended, value);
    free(ended);
    return result;
}
#endif
