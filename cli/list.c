#include "cli/commands.h"

#include "core/field.h"
#include "core/text.h"

static void print_stage(const json_t *stage)
{
    printf("%2.0f  %-18s %s", field_number(stage, "stage"), field_text(stage, "name"),
           field_text(stage, "title"));
    if (field_has(stage, "needs_sm")) {
        printf(" (sm_%.0f %s)", field_number(stage, "needs_sm"),
               json_is_true(field_get(stage, "needs_that_sm")) ? "only" : "and later");
    }
    AUTO_FREE char *parameters = field_pairs(json_object_get(stage, "parameters"), ",");
    if (*parameters != '\0') {
        printf("\n%23s%s", "", parameters);
    }
    putchar('\n');
}

Status command_list(const Options *options, Error *error)
{
    AUTO(session_close) Session session = {0};
    TRY(session_add(&session, "all", &options->settings, error));
    json_auto_t *stages = json_array();
    for (size_t i = 0; i < session.count; i++) {
        const Kernel *kernel = &session.runs[i].kernel;
        const Directive *needs =
            kernel->file != NULL ? kernel_file_find(kernel->file, DIRECTIVE_NEEDS) : NULL;
        json_t *stage = kernel_to_json(kernel);
        json_object_del(stage, "set");
        if (needs != NULL) {
            field_set_number(stage, "needs_sm", needs->sm);
            json_object_set_new(stage, "needs_that_sm", json_boolean(needs->is_specific));
        }
        json_array_append_new(stages, stage);
        if (!options_given(options, OPTION_JSON)) {
            print_stage(stage);
        }
    }
    if (options_given(options, OPTION_JSON)) {
        commands_print_json(json_pack("{s:O}", "stages", stages));
    }
    return STATUS_OK;
}
