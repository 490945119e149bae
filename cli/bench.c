#include "cli/commands.h"

#include "analysis/report/bench_results.h"
#include "analysis/report/gnuplot.h"
#include "cli/groups.h"
#include "core/field.h"
#include "core/files.h"
#include "core/progress.h"
#include "core/shapes.h"
#include "core/text.h"
#include "tuning/winners.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

// A list has many shapes, and its mean is steadier than any one of them.
static const double LIST_TIME_LIMIT_S = 0.5;

static Status check_options(const Options *options, Error *error)
{
    static const struct {
        uint64_t both;
        const char *names;
    } EXCLUSIVE[] = {{OPTION(SHAPE) | OPTION(SHAPES), "--shape or --shapes"},
                     {OPTION(JSON) | OPTION(CSV), "--json or --csv"},
                     {OPTION(LIST) | OPTION(PLOT), "--list or --plot"}};
    for (size_t i = 0; i < COUNT(EXCLUSIVE); i++) {
        if ((options->given & EXCLUSIVE[i].both) == EXCLUSIVE[i].both) {
            return FAIL(error, STATUS_REFUSED, "give %s, not both", EXCLUSIVE[i].names);
        }
    }
    if (options->operand_count == 0 && !options_given(options, OPTION_LIST)) {
        return FAIL(error, STATUS_REFUSED, "bench takes KERNEL..., as in: gemmlab bench 11 12");
    }
    AUTO_FREE char *plot = text_format("%s", options->plot_path != NULL ? options->plot_path : "");
    if (*plot != '\0' && (!text_ends_with(plot, ".svg") || access(dirname(plot), W_OK) != 0)) {
        return FAIL(error, STATUS_REFUSED,
                    "--plot: '%s' is not an .svg file in a folder that you can write in",
                    options->plot_path);
    }
    return STATUS_OK;
}

static void keep_shard(Shapes *shapes, Shard shard)
{
    size_t kept = 0;
    for (size_t i = 0; i < shapes->count; i++) {
        if ((int64_t)i % shard.count == shard.index - 1) {
            shapes->shapes[kept++] = shapes->shapes[i];
        } else {
            free(shapes->shapes[i].name);
        }
    }
    shapes->count = kept;
}

static Status read_shapes(const Options *options, const Session *session, Shapes *shapes,
                          Error *error)
{
    if (!session->is_on_a_list) {
        const Gemm gemm = groups_are_all(session) ? session->runs[0].kernel.grouped : options->gemm;
        shapes->shapes = memory_zeroed(1, sizeof(Shape));
        shapes->shapes[shapes->count++] = (Shape){text_format("%s", ""), 0, gemm};
        return !options_given(options, OPTION_SHARD)
                   ? STATUS_OK
                   : FAIL(error, STATUS_REFUSED,
                          "--shard splits a list of shapes: give --shapes, or for `grouped` "
                          "--group all");
    }
    if (options->lists_groups) {
        groups_list(&options->gemm, shapes);
    } else {
        TRY(groups_read_shapes(options, shapes, error));
    }
    keep_shard(shapes, options->shard);
    return shapes->count > 0 ? STATUS_OK
                             : FAIL(error, STATUS_REFUSED,
                                    "this shard has no shape: there are more shards than shapes");
}

// What a listed shape and each of its results start with.
static json_t *describe_shape(const Shape *shape)
{
    json_t *json = gemm_to_json(&shape->gemm);
    field_set_text(json, "name", shape->name);
    field_set_text(json, "transa", shape->gemm.layout.transa ? "T" : "N");
    field_set_text(json, "transb", shape->gemm.layout.transb ? "T" : "N");
    return json;
}

static void list_shapes(const Options *options, const Shapes *shapes)
{
    json_auto_t *listed = json_array();
    for (size_t i = 0; i < shapes->count; i++) {
        // JSON has a group's problems inside it. A table of one group has a row for each.
        const Shape *shape = &shapes->shapes[i];
        const bool is_opened = !options_given(options, OPTION_JSON) && !options->lists_groups;
        for (size_t row = 0; row < (is_opened ? gemm_count_members(&shape->gemm) : 1); row++) {
            const Gemm gemm = is_opened ? gemm_member(&shape->gemm, row) : shape->gemm;
            json_array_append_new(listed, describe_shape(&(Shape){shape->name, shape->line, gemm}));
        }
    }
    if (options_given(options, OPTION_JSON)) {
        commands_print_json(json_pack("{s:O}", "shapes", listed));
        return;
    }
    AUTO_FREE char *text = options_given(options, OPTION_CSV) ? bench_results_csv(listed, false)
                                                              : bench_results_table(listed, 0);
    fputs(text, stdout);
}

static void compile_ahead(const Session *session, const Shapes *shapes)
{
    AUTO_FREE Gemm *gemms = memory_zeroed(shapes->count, sizeof *gemms);
    for (size_t i = 0; i < shapes->count; i++) {
        gemms[i] = shapes->shapes[i].gemm;
    }
    for (size_t i = 0; i < session->count; i++) {
        if (!session->runs[i].is_skipped) {
            call_compile_ahead(&session->runs[i].kernel, gemms, shapes->count, &session->gpu);
        }
    }
}

// Appends a result for each kernel. In a list, a shape that a kernel refuses is only skipped.
static Status time_shape(const Options *options, Session *session, const Shape *shape,
                         json_t *results, Error *error)
{
    json_auto_t *records = NULL;
    if (session->is_on_a_list && !options_given(options, OPTION_UNTUNED)) {
        TRY(winners_apply(session, &shape->gemm, error));
    }
    TRY(profile_time(session, &shape->gemm, options->command_line, &records, error));
    if (!session->is_on_a_list) {
        profile_find_faults(session, records);
    }
    const Status status = commands_tell_of_faults(session, records, error);
    json_auto_t *output = commands_results(session, records);
    for (size_t i = 0; i < session->count; i++) {
        json_t *result = json_array_get(json_object_get(output, "results"), i);
        const Kernel *kernel = &session->runs[i].kernel;
        // A column's label holds for all shapes, and a tuned configuration for one.
        AUTO_FREE char *label =
            kernel->is_tuned ? text_format("%s", kernel->name) : kernel_label(kernel);
        const Shape own = {shape->name, shape->line, kernel_gemm(kernel, &shape->gemm)};
        json_object_update_new(result, describe_shape(&own));
        field_set_text(result, "label", label);
        json_array_append(results, result);
    }
    if (!session->is_on_a_list && (options->given & (OPTION(JSON) | OPTION(CSV))) == 0) {
        commands_print_speeds(session, records);
    }
    return status;
}

static Status write_plot(const char *path, const Session *session, const json_t *results,
                         Error *error)
{
    AUTO_FREE char *script = bench_results_plot(results, session->count, session->gpu.name);
    AUTO_FREE char *svg = NULL;
    if (script == NULL) {
        return FAIL(error, STATUS_REFUSED, "there is no plot, since no kernel has a speed");
    }
    TRY(gnuplot_draw(script, &svg, error));
    return files_write(path, svg, error);
}

static void print_results(const Options *options, const Session *session, json_t *results)
{
    AUTO_FREE char *text = NULL;
    if (options_given(options, OPTION_JSON)) {
        commands_print_json(json_pack("{s:o, s:O, s:o}", "gpu", gpu_to_json(&session->gpu),
                                      "results", results, "summary",
                                      bench_results_summary(results, session->count)));
    } else if (options_given(options, OPTION_CSV)) {
        text = bench_results_csv(results, true);
    } else if (session->is_on_a_list) {
        commands_print_method(session,
                              options->lists_groups ? "random groups" : options->shapes_path);
        text = bench_results_table(results, session->count);
    }
    fputs(text != NULL ? text : "", stdout);
}

Status command_bench(const Options *options, Error *error)
{
    AUTO(shapes_free) Shapes shapes = {0};
    AUTO(session_close)
    Session session = {.is_on_a_list =
                           options_given(options, OPTION_SHAPES) || options->lists_groups};
    TRY(check_options(options, error));
    TRY(commands_open_session(options, &session, error));
    TRY(read_shapes(options, &session, &shapes, error));
    if (options_given(options, OPTION_LIST)) {
        list_shapes(options, &shapes);
        return STATUS_OK;
    }
    TRY(commands_prepare_tuned(options, &session, error));
    TRY(session_require_gpu(&session, error));
    compile_ahead(&session, &shapes);
    if (session.is_on_a_list && !options_given(options, OPTION_TIME_LIMIT)) {
        session.method.time_limit_s = LIST_TIME_LIMIT_S;
    }

    // If the machine fails on the way, what has been measured is still printed.
    json_auto_t *results = json_array();
    Status status = STATUS_OK;
    for (size_t i = 0; i < shapes.count && status <= STATUS_WRONG; i++) {
        if (session.is_on_a_list) {
            AUTO_FREE char *shape = gemm_describe(&shapes.shapes[i].gemm);
            progress_show("shape %zu of %zu: %s", i + 1, shapes.count, shape);
        }
        const Status of_shape = time_shape(options, &session, &shapes.shapes[i], results, error);
        status = of_shape != STATUS_OK ? of_shape : status;
    }
    progress_clear();
    if (json_array_size(results) > 0) {
        print_results(options, &session, results);
    }
    if (status <= STATUS_WRONG && options->plot_path != NULL) {
        const Status plotted = write_plot(options->plot_path, &session, results, error);
        status = status == STATUS_OK ? plotted : status;
    }
    return status;
}
