// Where a kernel is right: the multiples that its sides must be, and what it makes of alpha and
// beta.
#pragma once

#include "profiler/session.h"

typedef struct {
    int64_t units[3];    // of M, N and K
    bool needs_power[3]; // the side must be a power of two, and at least its unit
    int64_t least_k;     // if a pipeline needs more than one unit to fill, else 0
    bool fails_alpha, fails_beta;
    bool reads_c; // when beta is 0
} Domain;

enum {
    DOMAIN_MOST_GEMMS = 8
};

// The smallest units that the kernel's rules allow, in the types and the layout of `like`. It runs
// nothing. False if none are found.
bool domain_of_rules(const Kernel *kernel, const Gemm *like, const Gpu *gpu, Domain *domain);

// Finds it by checks, from a round problem down. `*is_found` is false if it is wrong even there.
Status domain_find(Session *session, const Kernel *kernel, const Gemm *like, Domain *domain,
                   bool *is_found, Error *error);

// For a kernel that has no domain: whether it is right at 256x256x256.
bool domain_has_only_cubes(Session *session, const Kernel *kernel, const Gemm *like);

// Problems with 1, 2, 3 and 5 units along each side, and a deep, a wide and a tall one, as far as
// the rules allow them. One that is too large has some sides cut to one unit. Returns their number.
size_t domain_list_gemms(const Domain *domain, const Kernel *kernel, const Gemm *like,
                         const Gpu *gpu, double most_flops, Gemm gemms[DOMAIN_MOST_GEMMS]);

bool domain_holds(const Domain *domain, const Gemm *gemm);

// A check's `domain`: the members above, `summary`, and `require` unless all units are 1.
json_t *domain_to_json(const Domain *domain);
