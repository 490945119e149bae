#include "cli/groups.h"

#include "core/text.h"

#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_COUNT = 180,
    DEFAULT_SCALE = 16
};

Status groups_read_shapes(const Options *options, Shapes *shapes, Error *error)
{
    TRY(shapes_read(options->shapes_path, &options->gemm, shapes, error));
    if (shapes->ignored_columns != NULL) {
        AUTO_FREE char *names = text_printable(shapes->ignored_columns);
        fprintf(stderr, "gemmlab: warning: these columns are ignored: %s\n", names);
    }
    if (shapes->ignored_lines != NULL) {
        fprintf(stderr,
                "gemmlab: warning: these lines could be shapes, but start with # and are "
                "ignored: %s\n",
                shapes->ignored_lines);
    }
    return STATUS_OK;
}

static Member member_of(const Gemm *gemm)
{
    return (Member){(int)gemm->m, (int)gemm->n, (int)gemm->k};
}

static Status read_group(const Options *options, Gemm *gemm, Error *error)
{
    AUTO(shapes_free) Shapes shapes = {.allows_empty = true};
    TRY(groups_read_shapes(options, &shapes, error));
    const Shape *first = shapes.shapes;
    AUTO_FREE Member *members = memory_zeroed(shapes.count, sizeof *members);
    for (const Shape *shape = first; shape < first + shapes.count; shape++) {
        if (shape->gemm.layout.transa != first->gemm.layout.transa ||
            shape->gemm.layout.transb != first->gemm.layout.transb) {
            return FAIL(error, STATUS_REFUSED,
                        "%s, line %d: its transposes differ from those of line %d, and one launch "
                        "takes one kind",
                        options->shapes_path, shape->line, first->line);
        }
        members[shape - first] = member_of(&shape->gemm);
    }
    *gemm = gemm_of_group(
        first->gemm, group_make_distinct(basename(options->shapes_path), members, shapes.count));
    return gemm_flops(gemm) > 0
               ? STATUS_OK
               : FAIL(error, STATUS_REFUSED, "%s: every shape has a side of 0, so none has a speed",
                      options->shapes_path);
}

static Status choose_group(const Options *options, Gemm *gemm, Error *error)
{
    if (options_given(options, OPTION_SHAPES)) {
        return read_group(options, gemm, error);
    }
    const Member only = member_of(&options->gemm);
    AUTO_FREE char *name = text_format("of-%dx%dx%d", only.m, only.n, only.k);
    *gemm = gemm_of_group(options->gemm, options->group != NULL ? options->group
                                         : options_given(options, OPTION_SHAPE)
                                             ? group_make(name, &only, 1)
                                             : group_random(DEFAULT_COUNT, DEFAULT_SCALE));
    return STATUS_OK;
}

static size_t count_takers(const Session *session)
{
    size_t count = 0;
    for (size_t i = 0; i < session->count; i++) {
        count += kernel_takes_groups(&session->runs[i].kernel);
    }
    return count;
}

bool groups_are_all(const Session *session)
{
    return session->count > 0 && count_takers(session) == session->count;
}

// Among other kernels, each of which takes a list's shapes one by one, it has no column.
static void dismiss_takers(Session *session)
{
    size_t kept = 0;
    for (size_t i = 0; i < session->count; i++) {
        KernelRun *kernel_run = &session->runs[i];
        if (kernel_takes_groups(&kernel_run->kernel)) {
            fprintf(stderr,
                    "gemmlab: %s is left out: name it alone, and it takes the file as one group\n",
                    kernel_run->kernel.name);
            kernel_close(&kernel_run->kernel);
        } else {
            session->runs[kept++] = *kernel_run;
        }
    }
    session->count = kept;
}

Status groups_assign(const Options *options, Session *session, Error *error)
{
    const bool has_file = options_given(options, OPTION_SHAPES);
    const bool has_group = options_given(options, OPTION_GROUP);
    if (has_group && has_file) {
        return FAIL(error, STATUS_REFUSED, "give --group or --shapes, not both");
    }
    if (options->lists_groups && !(session->is_on_a_list && groups_are_all(session))) {
        return FAIL(error, STATUS_REFUSED, "--group all is for `gemmlab bench grouped`");
    }
    if (has_file && session->is_on_a_list && !groups_are_all(session)) {
        dismiss_takers(session);
        return STATUS_OK;
    }
    if (count_takers(session) == 0) {
        return !has_group && !has_file
                   ? STATUS_OK
                   : FAIL(error, STATUS_REFUSED, "%s gives a group, which only `grouped` takes%s",
                          has_file ? "here --shapes" : "--group",
                          has_file ? ". `gemmlab bench` times any kernel on each shape" : "");
    }
    if (groups_are_all(session) && (has_group || has_file) &&
        options_given(options, OPTION_SHAPE)) {
        return FAIL(error, STATUS_REFUSED, "give --shape or a group, not both");
    }
    session->is_on_a_list = options->lists_groups;
    Gemm gemm;
    TRY(choose_group(options, &gemm, error));
    for (size_t i = 0; i < session->count; i++) {
        Kernel *kernel = &session->runs[i].kernel;
        kernel->grouped = kernel_takes_groups(kernel) ? gemm : kernel->grouped;
    }
    return STATUS_OK;
}

void groups_list(const Gemm *base, Shapes *shapes)
{
    static const int SCALES[] = {8, 16, 32, 64};
    static const size_t COUNTS[] = {27, 180, 300};
    shapes->shapes = memory_zeroed(COUNT(SCALES) * COUNT(COUNTS), sizeof(Shape));
    for (size_t i = 0; i < COUNT(SCALES) * COUNT(COUNTS); i++) {
        const size_t count = COUNTS[i % COUNT(COUNTS)];
        const int scale = SCALES[i / COUNT(COUNTS)];
        shapes->shapes[shapes->count++] =
            (Shape){text_format("%zu problems at scale %d", count, scale), 0,
                    gemm_of_group(*base, group_random(count, scale))};
    }
}
