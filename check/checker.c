#include "check/checker.h"

#include "check/verdict.h"

static Status audit(Device *device, const Region *region, Error *error)
{
    int64_t first = 0;
    TRY(device->does->find_stray(device, region, &first, error));
    return first == INT64_MAX ? STATUS_OK : verdict_on_stray_write(region, first, error);
}

static Status judge_member(Device *device, const Operands *operands, Tally *total, Error *error)
{
    // The reference reads A and B, so they are audited first.
    TRY(audit(device, &operands->a, error));
    TRY(audit(device, &operands->b, error));
    Tally tally = {0};
    TRY(operands->c.count > 0 ? device->does->compare(device, operands, &tally, error) : STATUS_OK);
    TRY(verdict_on_values(operands, &tally, error));
    accuracy_merge(total, &tally);
    return audit(device, &operands->c, error);
}

Status checker_judge(const Matrices *matrices, json_t *check, Error *error)
{
    Tally total = {0};
    for (size_t i = 0; i < matrices->member_count; i++) {
        TRY(verdict_blame_member(
            &matrices->gemm, i,
            judge_member(matrices->device, &matrices->members[i], &total, error), error));
    }
    if (check != NULL) {
        verdict_describe(&total, check);
    }
    return matrices->workspace.count > 0 ? audit(matrices->device, &matrices->workspace, error)
                                         : STATUS_OK;
}

static void describe_warnings(const Device *device, json_t *check)
{
    json_t *warnings = json_array();
    const char *place = NULL;
    json_t *sentence = NULL;
    json_object_foreach(device->warnings, place, sentence) {
        json_array_append(warnings, sentence);
    }
    json_object_set_new(check, "warnings", warnings);
}

Status checker_run(const Matrices *matrices, OpenCall *call, json_t *check, Error *error)
{
    TRY(matrices_reset_outputs(matrices, error));
    const Status status = call_run(call, error);
    if (check != NULL && json_object_size(matrices->device->warnings) > 0) {
        describe_warnings(matrices->device, check);
    }
    TRY(status);
    return checker_judge(matrices, check, error);
}

Status checker_run_fully(Matrices *matrices, OpenCall *call, json_t *check, Error *error)
{
    TRY(checker_run(matrices, call, check, error));
    if (!call->call->keeps_state) {
        return STATUS_OK;
    }
    call->shows_output = false;
    TRY(matrices_renew(matrices, error));
    const Status status = checker_run(matrices, call, NULL, error);
    if (status != STATUS_OK) {
        error_prefix(error, "it was right at first, but not in a second call with other values in "
                            "the same matrices");
    }
    return status;
}

Status checker_measure(const Matrices *matrices, OpenCall *call, double *relative_error,
                       Error *error)
{
    Tally tally = {0};
    TRY(matrices_reset_outputs(matrices, error));
    TRY(call_run(call, error));
    TRY(matrices->device->does->compare(matrices->device, matrices->members, &tally, error));
    *relative_error = verdict_relative_error(&tally);
    return STATUS_OK;
}
