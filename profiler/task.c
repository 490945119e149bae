#include "profiler/task.h"

#include "core/memory.h"
#include "planning/group_call.h"

const char *const FILL_NAMES[] = {[FILL_UNIFORM] = "uniform",   [FILL_NORMAL] = "normal",
                                  [FILL_POSITIVE] = "positive", [FILL_LOGNORMAL] = "lognormal",
                                  [FILL_SCALED] = "scaled",     [FILL_LOPSIDED] = "lopsided",
                                  [FILL_SPECIAL] = "special",   NULL};
const char *const CACHE_POLICY_NAMES[] = {[CACHE_COLD] = "cold", [CACHE_WARM] = "warm", NULL};

static Region region(const Task *task, size_t index, MatrixName matrix)
{
    const Gemm member = gemm_member(&task->gemm, index);
    const int64_t stride = gemm_stride(&member, matrix);
    const bool is_transposed[] = {member.layout.transa, member.layout.transb, false};
    const uint64_t key = ((uint64_t)index << 40) + (uint64_t)task->method.seed * 4 + matrix + 1;
    return (Region){.name = "ABC"[matrix],
                    .rows = matrix == MATRIX_B ? member.k : member.m,
                    .cols = matrix == MATRIX_A ? member.k : member.n,
                    .row_stride = is_transposed[matrix] ? 1 : stride,
                    .col_stride = is_transposed[matrix] ? stride : 1,
                    .count = gemm_span(&member, matrix),
                    .contents = {accuracy_scramble(key), matrix == MATRIX_C && task->poison_c
                                                             ? FILL_POISON
                                                             : task->method.fill}};
}

static Operands member_operands(const Task *task, size_t index)
{
    const Gemm member = gemm_member(&task->gemm, index);
    return (Operands){member.m,
                      member.n,
                      member.k,
                      member.alpha,
                      member.beta,
                      region(task, index, MATRIX_A),
                      region(task, index, MATRIX_B),
                      region(task, index, MATRIX_C)};
}

static Region poisoned(char name, int64_t count)
{
    return (Region){NULL, name, 1, count, count, 1, count, 0, {0, FILL_POISON}};
}

Operands task_operands(const Task *task)
{
    const Gemm *gemm = &task->gemm;
    return gemm->group == NULL ? member_operands(task, 0)
                               : (Operands){.a = poisoned('a', gemm_span(gemm, MATRIX_A)),
                                            .b = poisoned('b', gemm_span(gemm, MATRIX_B)),
                                            .c = poisoned('c', gemm_span(gemm, MATRIX_C))};
}

Operands *task_members(const Task *task, const Operands *whole)
{
    const size_t count = gemm_count_members(&task->gemm);
    Operands *members = memory_zeroed(count, sizeof *members);
    if (task->gemm.group == NULL) {
        *members = *whole;
        return members;
    }
    const Addresses addresses = {(uint64_t)whole->a.data, (uint64_t)whole->b.data,
                                 (uint64_t)whole->c.data, 0};
    AUTO_FREE uint64_t *pointers = group_call_pointers(&task->gemm, addresses);
    for (size_t i = 0; i < count; i++) {
        members[i] = member_operands(task, i);
        Region *regions[] = {&members[i].a, &members[i].b, &members[i].c};
        for (size_t matrix = 0; matrix < COUNT(regions); matrix++) {
            regions[matrix]->data = (float *)pointers[matrix * count + i];
            regions[matrix]->guard_count = GEMM_GROUP_GAP;
        }
    }
    return members;
}

Region task_workspace(const Task *task)
{
    return poisoned('W', task->executable.plan.workspace_bytes / (int64_t)sizeof(float));
}
