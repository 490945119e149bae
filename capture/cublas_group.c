#include "capture/cublas_group.h"

#include "core/memory.h"

static void add_member(CublasGroup *group, const Gemm *member)
{
    const int at = group->count++;
    group->transa[at] = member->layout.transb ? CUBLAS_OP_T : CUBLAS_OP_N;
    group->transb[at] = member->layout.transa ? CUBLAS_OP_T : CUBLAS_OP_N;
    group->m[at] = (int)member->n;
    group->n[at] = (int)member->m;
    group->k[at] = (int)member->k;
    group->lda[at] = (int)gemm_stride(member, MATRIX_B);
    group->ldb[at] = (int)gemm_stride(member, MATRIX_A);
    group->ldc[at] = (int)gemm_stride(member, MATRIX_C);
    group->sizes[at] = 1;
    group->alpha[at] = member->alpha;
    group->beta[at] = member->beta;
}

Status cublas_group_open(const Gemm *gemm, const uint64_t *pointers, CublasGroup *group,
                         Error *error)
{
    const size_t count = gemm->group->count;
    int **numbers[] = {&group->m,   &group->n,   &group->k,    &group->lda,
                       &group->ldb, &group->ldc, &group->sizes};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        *numbers[i] = memory_zeroed(count, sizeof(int));
    }
    group->transa = memory_zeroed(count, sizeof *group->transa);
    group->transb = memory_zeroed(count, sizeof *group->transb);
    group->alpha = memory_zeroed(count, sizeof *group->alpha);
    group->beta = memory_zeroed(count, sizeof *group->beta);

    AUTO_FREE uint64_t *kept = memory_zeroed(3 * count, sizeof *kept);
    for (size_t i = 0; i < count; i++) {
        const Gemm member = gemm_member(gemm, i);
        if (gemm_flops(&member) > 0) {
            for (MatrixName matrix = MATRIX_A; matrix <= MATRIX_C; matrix++) {
                kept[matrix * count + (size_t)group->count] = pointers[matrix * count + i];
            }
            add_member(group, &member);
        }
    }
    TRY(DRIVER_CALL(error, cuMemAlloc, &group->b, 3 * count * sizeof *kept));
    group->a = group->b + count * sizeof *kept;
    group->c = group->a + count * sizeof *kept;
    return DRIVER_CALL(error, cuMemcpyHtoD, group->b, kept, 3 * count * sizeof *kept);
}

void cublas_group_close(CublasGroup *group)
{
    void *arrays[] = {group->transa, group->transb, group->m,   group->n,
                      group->k,      group->lda,    group->ldb, group->ldc,
                      group->sizes,  group->alpha,  group->beta};
    for (size_t i = 0; i < COUNT(arrays); i++) {
        free(arrays[i]);
    }
    driver_free(&group->b);
}
