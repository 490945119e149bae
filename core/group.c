#include "core/group.h"

#include "core/field.h"
#include "core/gemm.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANDOM_CHOICES = 64,
    RANDOM_LEAST_SIDE = 24,
    MAX_NAME_BYTES = 48
};

typedef struct Made {
    Group group;
    const struct Made *earlier;
} Made;

static const Made *latest;

int group_latest_serial(void)
{
    return latest != NULL ? latest->group.serial : 0;
}

const Group *group_make(const char *name, const Member *members, size_t count)
{
    char *slug = text_slug(name);
    for (char *at = slug; (at = strchr(at, '_')) != NULL;) {
        *at = '-';
    }
    for (const Made *made = latest; made != NULL; made = made->earlier) {
        if (text_equal(made->group.name, slug) && made->group.count == count &&
            memcmp(made->group.members, members, count * sizeof *members) == 0) {
            free(slug);
            return &made->group;
        }
    }
    Made *made = memory_zeroed(1, sizeof *made);
    Member *copy = memcpy(memory_zeroed(count, sizeof *copy), members, count * sizeof *copy);
    *made = (Made){{slug, copy, count, group_latest_serial() + 1}, latest};
    latest = made;
    return &made->group;
}

static char *spell(const Member *member)
{
    return text_format("%dx%dx%d", member->m, member->n, member->k);
}

const Group *group_make_distinct(const char *name, const Member *members, size_t count)
{
    uint64_t hash = TEXT_HASH_START;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *shape = spell(&members[i]);
        hash = text_hash(hash, shape);
    }
    AUTO_FREE char *slug = text_slug(name);
    AUTO_FREE char *distinct = text_format("%.*s-%06" PRIx64, MAX_NAME_BYTES, slug, hash >> 40);
    return group_make(distinct, members, count);
}

const Group *group_random(size_t count, int scale)
{
    unsigned short seed[3] = {0x330e, (unsigned short)count, (unsigned short)scale};
    AUTO_FREE Member *members = memory_zeroed(count, sizeof *members);
    for (Member *member = members; member < members + count; member++) {
        int *sides[] = {&member->m, &member->n, &member->k};
        for (size_t i = 0; i < COUNT(sides); i++) {
            *sides[i] = scale * (int)(erand48(seed) * RANDOM_CHOICES) + RANDOM_LEAST_SIDE;
        }
    }
    AUTO_FREE char *name = text_format("%zux%d", count, scale);
    return group_make(name, members, count);
}

json_t *group_to_json(const Group *group)
{
    json_t *shapes = json_array();
    for (size_t i = 0; i < group->count; i++) {
        AUTO_FREE char *shape = spell(&group->members[i]);
        json_array_append_new(shapes, json_string(shape));
    }
    return json_pack("{s:s, s:o}", "name", group->name, "shapes", shapes);
}

static bool read_member(const json_t *shape, Member *member)
{
    AUTO_FREE char *copy = text_format("%s", json_is_string(shape) ? json_string_value(shape) : "");
    char *rest = copy;
    int *sides[] = {&member->m, &member->n, &member->k};
    for (size_t i = 0; i < COUNT(sides); i++) {
        int64_t side = 0;
        if (rest == NULL || !text_to_integer(strsep(&rest, "x"), 0, GEMM_MAX_SIDE, &side)) {
            return false;
        }
        *sides[i] = (int)side;
    }
    return rest == NULL;
}

const Group *group_from_json(const json_t *json)
{
    const json_t *shapes = json_object_get(json, "shapes");
    const size_t count = json_array_size(shapes);
    AUTO_FREE Member *members = memory_zeroed(count, sizeof *members);
    bool is_group = count > 0 && *field_text(json, "name") != '\0';
    for (size_t i = 0; i < count && is_group; i++) {
        is_group = read_member(json_array_get(shapes, i), &members[i]);
    }
    return is_group ? group_make(field_text(json, "name"), members, count) : NULL;
}
