#include "analysis/report/bench_results.h"

#include "analysis/report/embedded.h"
#include "analysis/report/gnuplot.h"
#include "core/csv.h"
#include "core/field.h"
#include "core/gemm.h"
#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static json_t *summarize_kernel(const json_t *results, size_t kernel, size_t kernels)
{
    const json_t *first = json_array_get(results, kernel);
    json_t *worst = NULL;
    double logarithms = 0;
    int timed = 0;
    for (size_t i = kernel; i < json_array_size(results); i += kernels) {
        json_t *result = json_array_get(results, i);
        const double ratio = field_number(result, "vs_cublas");
        if (ratio > 0) {
            logarithms += log(ratio);
            timed++;
            worst = field_number(worst, "vs_cublas") <= ratio ? worst : result;
        }
    }
    json_t *summary =
        json_pack("{s:O, s:O, s:O*, s:i, s:i}", "kernel", field_get(first, "kernel"), "label",
                  field_get(first, "label"), "arithmetic", field_get(first, "arithmetic"), "shapes",
                  (int)(json_array_size(results) / kernels), "timed", timed);
    if (worst != NULL) {
        const Gemm gemm = gemm_from_json(worst);
        json_t *shape = gemm_to_json(&gemm);
        json_object_set(shape, "name", field_get(worst, "name"));
        json_object_set(shape, "vs_cublas", field_get(worst, "vs_cublas"));
        field_set_number(summary, "geometric_mean", exp(logarithms / timed));
        json_object_set_new(summary, "worst", shape);
    }
    return summary;
}

json_t *bench_results_summary(const json_t *results, size_t kernels)
{
    json_t *summaries = json_array();
    for (size_t kernel = 0; kernel < kernels; kernel++) {
        json_array_append_new(summaries, summarize_kernel(results, kernel, kernels));
    }
    return summaries;
}

static char *describe_shape(const json_t *result)
{
    const Gemm gemm = gemm_from_json(result);
    return gemm_describe(&gemm);
}

static char *label_with_arithmetic(const json_t *summary)
{
    char *label = text_printable(field_text(summary, "label"));
    if (field_has(summary, "arithmetic")) {
        text_append(&label, " (%s)", field_text(summary, "arithmetic"));
    }
    return label;
}

static void add_summary(char **table, const json_t *summary)
{
    AUTO_FREE char *label = label_with_arithmetic(summary);
    text_append(table, "%s: ", label);
    if (!field_has(summary, "worst")) {
        text_append(table, "no shape was timed\n");
        return;
    }
    AUTO_FREE char *worst = describe_shape(field_get(summary, "worst"));
    text_append(table, "geometric mean %.3f over %.0f of %.0f shapes; worst %.3f at %s\n",
                field_number(summary, "geometric_mean"), field_number(summary, "timed"),
                field_number(summary, "shapes"), field_number(summary, "worst.vs_cublas"), worst);
}

static int column_width(const json_t *result)
{
    return (int)fmax((double)strlen(field_text(result, "label")),
                     (double)strlen("000.000 00.000x"));
}

static void add_cell(char **table, const json_t *result)
{
    AUTO_FREE char *cell =
        field_has(result, "gflops")
            ? text_format("%.3f %6.3fx", field_number(result, "gflops") / 1000,
                          field_number(result, "vs_cublas"))
            : text_format("%s", field_has(result, "wrong") ? "WRONG" : "skipped");
    text_append(table, "  %*s", column_width(result), cell);
}

// The name comes last, since only it has no known width.
char *bench_results_table(const json_t *results, size_t kernels)
{
    const size_t step = kernels > 0 ? kernels : 1;
    int width = (int)strlen("shape");
    for (size_t i = 0; i < json_array_size(results); i += step) {
        AUTO_FREE char *shape = describe_shape(json_array_get(results, i));
        width = (int)fmax(width, (double)strlen(shape));
    }
    char *table = text_format("%s%-*s", kernels > 0 ? "TFLOP/s, and times cuBLAS FP32\n" : "",
                              width, "shape");
    for (size_t kernel = 0; kernel < kernels; kernel++) {
        const json_t *result = json_array_get(results, kernel);
        AUTO_FREE char *label = text_printable(field_text(result, "label"));
        text_append(&table, "  %*s", column_width(result), label);
    }
    text_append(&table, "  name\n");
    for (size_t i = 0; i < json_array_size(results); i += step) {
        AUTO_FREE char *shape = describe_shape(json_array_get(results, i));
        AUTO_FREE char *name = text_printable(field_text(json_array_get(results, i), "name"));
        AUTO_FREE char *row = text_format("%-*s", width, shape);
        for (size_t kernel = 0; kernel < kernels; kernel++) {
            add_cell(&row, json_array_get(results, i + kernel));
        }
        text_append(&row, "  %s", name);
        text_append(&table, "%s\n", text_trim(row));
    }
    json_auto_t *summaries = bench_results_summary(results, kernels);
    for (size_t kernel = 0; kernel < kernels; kernel++) {
        text_append(&table, "%s", kernel == 0 ? "\n" : "");
        add_summary(&table, json_array_get(summaries, kernel));
    }
    return table;
}

char *bench_results_csv(const json_t *results, bool has_kernels)
{
    enum {
        SHAPE_COLUMNS = 6
    };
    static const char *const COLUMNS[] = {
        "name",         "m",          "n",      "k",         "transa",
        "transb",       "kernel",     "gflops", "vs_cublas", "error",
        "cublas_error", "arithmetic", "wrong",  "skipped"};
    const size_t columns = has_kernels ? COUNT(COLUMNS) : SHAPE_COLUMNS;
    char *csv = NULL;
    for (size_t column = 0; column < columns; column++) {
        text_join(&csv, ",", "%s", COLUMNS[column]);
    }
    for (size_t i = 0; i < json_array_size(results); i++) {
        AUTO_FREE char *row = NULL;
        for (size_t column = 0; column < columns; column++) {
            const json_t *value = json_object_get(json_array_get(results, i), COLUMNS[column]);
            AUTO_FREE char *field = csv_value_field(value, 6);
            text_append(&row, "%s%s", column > 0 ? "," : "", field);
        }
        text_append(&csv, "\n%s", row);
    }
    text_append(&csv, "\n");
    return csv;
}

char *bench_results_plot(const json_t *results, size_t kernels, const char *gpu_name)
{
    json_auto_t *summaries = bench_results_summary(results, kernels);
    AUTO_FREE char *points = NULL;
    AUTO_FREE char *names = NULL;
    size_t count = 0;
    for (size_t kernel = 0; kernel < kernels; kernel++) {
        const json_t *summary = json_array_get(summaries, kernel);
        if (!field_has(summary, "worst")) {
            continue;
        }
        AUTO_FREE char *label = label_with_arithmetic(summary);
        text_append(&label, ": geometric mean %.2f, worst %.2f",
                    field_number(summary, "geometric_mean"),
                    field_number(summary, "worst.vs_cublas"));
        AUTO_FREE char *quoted = gnuplot_quote(label);
        text_append(&names, "name[%zu] = %s\n", ++count, quoted);
        for (size_t i = kernel; i < json_array_size(results); i += kernels) {
            const json_t *result = json_array_get(results, i);
            const Gemm gemm = gemm_from_json(result);
            if (field_has(result, "vs_cublas")) {
                text_append(&points, "%zu %.5e %.5e\n", count, gemm_flops(&gemm),
                            field_number(result, "vs_cublas"));
            }
        }
    }
    AUTO_FREE char *gpu = gnuplot_quote(gpu_name);
    return count == 0
               ? NULL
               : text_format("set encoding utf8\nheading = 'Speed on each shape'\ngpu = %s\n"
                             "longest_name = 0\ncount = %zu\narray name[count]\n%s"
                             "$ratios << END\n%sEND\n%s%s",
                             gpu, count, names, points, EMBEDDED_PLOT_STYLE, EMBEDDED_PLOT_SHAPES);
}
