#include "profiler/domain.h"

#include "core/field.h"
#include "core/text.h"

#include <inttypes.h>

enum {
    AXES = 3,
    AXIS_K = 2,
    LONGEST_PIPELINE = 7, // in steps along K. It has no factor in common with any unit
    LONGEST_UNIT = 4096,
    DEEP = 4300,
    LONG = 9000
};
static const double MOST_FLOPS = 0x1p31; // of a problem that probes for a limit

static Gemm with_sides(const Gemm *like, const int64_t sides[AXES])
{
    Gemm gemm = *like;
    gemm.m = sides[0];
    gemm.n = sides[1];
    gemm.k = sides[2];
    gemm.alpha = 1;
    gemm.beta = 0;
    return gemm;
}

static bool is_allowed(const Kernel *kernel, const Gemm *like, const int64_t sides[AXES],
                       const Gpu *gpu)
{
    const Gemm gemm = with_sides(like, sides);
    return call_plan(kernel, &gemm, gpu, &(Plan){0}, &(Error){0}) == STATUS_OK;
}

// The smallest cube comes first, since rules may tie the sides to each other.
bool domain_of_rules(const Kernel *kernel, const Gemm *like, const Gpu *gpu, Domain *domain)
{
    int64_t cube = 1;
    while (cube <= LONGEST_UNIT && !is_allowed(kernel, like, (int64_t[]){cube, cube, cube}, gpu)) {
        cube++;
    }
    *domain = (Domain){.units = {cube, cube, cube}};
    for (int axis = 0; axis < AXES && cube <= LONGEST_UNIT; axis++) {
        domain->units[axis] = 1;
        while (!is_allowed(kernel, like, domain->units, gpu)) {
            domain->units[axis]++;
        }
    }
    return cube <= LONGEST_UNIT;
}

typedef struct {
    Session *session;
    const Kernel *kernel;
    Status status; // other than a verdict
    Error *error;
} Prober;

static bool is_right(Prober *prober, Gemm gemm, bool strictly)
{
    json_auto_t *result = NULL;
    Error error;
    if (prober->status != STATUS_OK || gemm_flops(&gemm) > MOST_FLOPS) {
        return false;
    }
    const Status status = (strictly ? session_check_strictly : session_check)(
        prober->session, prober->kernel, &gemm, &result, &error);
    if (status == STATUS_MACHINE) {
        prober->status = status;
        *prober->error = error;
    }
    return status == STATUS_OK;
}

static bool is_right_with_side(Prober *prober, const Gemm *like, const Domain *domain, int axis,
                               int64_t side)
{
    Domain changed = *domain;
    changed.units[axis] = side;
    return is_right(prober, with_sides(like, changed.units), false);
}

// A side of an odd number of smaller units shows whether those do.
static void shrink(Prober *prober, const Gemm *like, int axis, Domain *domain)
{
    static const int64_t DIVISORS[] = {3, 2};
    int64_t *unit = &domain->units[axis];
    for (size_t i = 0; i < COUNT(DIVISORS); i++) {
        while (*unit % DIVISORS[i] == 0) {
            const int64_t count = axis == AXIS_K ? LONGEST_PIPELINE : *unit % 3 != 0 ? 3 : 5;
            if (!is_right_with_side(prober, like, domain, axis, *unit / DIVISORS[i] * count)) {
                break;
            }
            *unit /= DIVISORS[i];
        }
    }
}

// For a side that did not shrink at all, no odd multiple has yet been seen to work.
static void try_powers(Prober *prober, const Gemm *like, int axis, Domain *domain)
{
    int64_t *unit = &domain->units[axis];
    Gemm longest = with_sides(like, domain->units);
    longest.k *= 3;
    domain->needs_power[axis] = (*unit & (*unit - 1)) == 0 && gemm_flops(&longest) <= MOST_FLOPS &&
                                !is_right_with_side(prober, like, domain, axis, 3 * *unit) &&
                                is_right_with_side(prober, like, domain, axis, 2 * *unit);
    while (domain->needs_power[axis] && *unit > 1 &&
           is_right_with_side(prober, like, domain, axis, *unit / 2)) {
        *unit /= 2;
    }
}

static void find_least_k(Prober *prober, const Gemm *like, Domain *domain)
{
    int64_t count = 1;
    while (count < LONGEST_PIPELINE &&
           !is_right_with_side(prober, like, domain, AXIS_K, count * domain->units[AXIS_K])) {
        count++;
    }
    domain->least_k = count > 1 ? count * domain->units[AXIS_K] : 0;
}

bool domain_has_only_cubes(Session *session, const Kernel *kernel, const Gemm *like)
{
    Prober prober = {session, kernel, STATUS_OK, &(Error){0}};
    return is_right(&prober, with_sides(like, (int64_t[]){256, 256, 256}), false);
}

Status domain_find(Session *session, const Kernel *kernel, const Gemm *like, Domain *domain,
                   bool *is_found, Error *error)
{
    // None is square, since a square hides a confusion of M and N.
    static const Domain STARTS[] = {
        {.units = {512, 256, 256}}, {.units = {768, 384, 192}}, {.units = {1024, 512, 512}}};
    Prober prober = {session, kernel, STATUS_OK, error};
    *is_found = false;
    for (size_t i = 0; i < COUNT(STARTS) && !*is_found; i++) {
        *domain = STARTS[i];
        *is_found = is_right(&prober, with_sides(like, domain->units), false);
    }
    if (!*is_found) {
        return prober.status;
    }
    // A kernel may need several steps along K, so K stays long until the others are known.
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t start = domain->units[axis];
        shrink(&prober, like, axis, domain);
        if (domain->units[axis] == start) {
            try_powers(&prober, like, axis, domain);
        }
    }
    find_least_k(&prober, like, domain);
    const Gemm plain = with_sides(
        like, (int64_t[]){2 * domain->units[0], 2 * domain->units[1], 8 * domain->units[2]});
    Gemm scaled = plain;
    Gemm added = plain;
    scaled.alpha = -1.5F;
    added.beta = 3;
    if (is_right(&prober, plain, false)) {
        domain->reads_c = !is_right(&prober, plain, true);
        domain->fails_alpha =
            kernel_file_uses(kernel->file, "alpha") && !is_right(&prober, scaled, false);
        domain->fails_beta =
            kernel_file_uses(kernel->file, "beta") && !is_right(&prober, added, false);
    }
    *is_found = domain->units[0] * domain->units[1] * domain->units[2] > 1 || domain->least_k > 0 ||
                domain->needs_power[0] || domain->needs_power[1] || domain->needs_power[2] ||
                domain->reads_c || domain->fails_alpha || domain->fails_beta;
    return prober.status;
}

// The first side that the domain holds, from `side` on.
static int64_t round_side_up(const Domain *domain, int axis, int64_t side)
{
    const int64_t unit = domain->units[axis];
    const int64_t least = axis == AXIS_K && side < domain->least_k ? domain->least_k : side;
    int64_t power = unit;
    while (power < least) {
        power *= 2;
    }
    return domain->needs_power[axis] ? power : (least + unit - 1) / unit * unit;
}

static Gemm with_counts(const Domain *domain, const Gemm *like, const int64_t counts[AXES])
{
    int64_t sides[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        sides[axis] = round_side_up(domain, axis, counts[axis] * domain->units[axis]);
    }
    return with_sides(like, sides);
}

// Of the sides that have several units, the one with the fewest keeps one. False if there is none.
static bool shorten_a_side(int64_t counts[AXES])
{
    int64_t *fewest = NULL;
    for (int64_t *count = counts; count < counts + AXES; count++) {
        fewest = *count > 1 && (fewest == NULL || *count < *fewest) ? count : fewest;
    }
    if (fewest != NULL) {
        *fewest = 1;
    }
    return fewest != NULL;
}

size_t domain_list_gemms(const Domain *domain, const Kernel *kernel, const Gemm *like,
                         const Gpu *gpu, double most_flops, Gemm gemms[DOMAIN_MOST_GEMMS])
{
    const int64_t *units = domain->units;
    int64_t counts[DOMAIN_MOST_GEMMS][AXES] = {{1, 1, 1},
                                               {2, 3, 5},
                                               {3, 5, 2},
                                               {5, 2, 3},
                                               {3, 3, 3},
                                               {1, 1, DEEP / units[2] + 1},
                                               {1, LONG / units[1] + 1, 2},
                                               {LONG / units[0] + 1, 1, 2}};
    size_t count = 0;
    for (size_t i = 0; i < DOMAIN_MOST_GEMMS; i++) {
        Gemm gemm = with_counts(domain, like, counts[i]);
        while (gemm_flops(&gemm) > most_flops && shorten_a_side(counts[i])) {
            gemm = with_counts(domain, like, counts[i]);
        }
        gemm.alpha =
            i == 1 && !domain->fails_alpha && kernel_file_uses(kernel->file, "alpha") ? -1.5F : 1;
        gemm.beta = i == 1 && !domain->fails_beta && kernel_file_uses(kernel->file, "beta") ? 3 : 0;
        if (gemm_flops(&gemm) <= most_flops &&
            is_allowed(kernel, like, (int64_t[]){gemm.m, gemm.n, gemm.k}, gpu)) {
            gemms[count++] = gemm;
        }
    }
    return count;
}

bool domain_holds(const Domain *domain, const Gemm *gemm)
{
    return round_side_up(domain, 0, gemm->m) == gemm->m &&
           round_side_up(domain, 1, gemm->n) == gemm->n &&
           round_side_up(domain, AXIS_K, gemm->k) == gemm->k &&
           (gemm->alpha == 1 || !domain->fails_alpha) && (gemm->beta == 0 || !domain->fails_beta);
}

// "M and N are multiples of 128 and K of 32", or NULL.
static char *spell_units(const int64_t units[AXES])
{
    char *text = NULL;
    for (int axis = 0; axis < AXES; axis++) {
        AUTO_FREE char *names = NULL;
        int alike = 0;
        bool is_first = true;
        for (int other = 0; other < AXES; other++) {
            if (units[other] == units[axis]) {
                is_first &= other >= axis;
                text_join(&names,
                          other + 1 < AXES && units[AXES - 1] == units[axis] ? ", " : " and ", "%c",
                          "MNK"[other]);
                alike++;
            }
        }
        if (is_first && units[axis] > 1) {
            text_join(&text, " and ", "%s%s of %" PRId64, names,
                      text != NULL ? ""
                      : alike > 1  ? " are multiples"
                                   : " is a multiple",
                      units[axis]);
        }
    }
    return text;
}

static char *spell_sides(const Domain *domain)
{
    char *text = spell_units(domain->units);
    AUTO_FREE char *powers = NULL;
    for (int axis = 0; axis < AXES; axis++) {
        if (domain->needs_power[axis]) {
            text_join(&powers, " and ", "%c", "MNK"[axis]);
        }
    }
    if (powers != NULL) {
        text_join(&text, ", and ", "%s %s of two", powers,
                  powers[1] != '\0' ? "are powers" : "is a power");
    }
    if (domain->least_k > 0) {
        text_join(&text, ", and ", "K is at least %" PRId64, domain->least_k);
    }
    return text;
}

static char *write_rule(const Domain *domain)
{
    char *rule = NULL;
    for (int axis = 0; axis < AXES; axis++) {
        const char side = "MNK"[axis];
        if (domain->units[axis] > 1) {
            text_join(&rule, " && ", "%c %% %" PRId64 " == 0", side, domain->units[axis]);
        }
        if (domain->needs_power[axis]) {
            text_join(&rule, " && ", "(%c & (%c - 1)) == 0", side, side);
        }
    }
    if (domain->least_k > 0) {
        text_join(&rule, " && ", "K >= %" PRId64, domain->least_k);
    }
    return rule;
}

json_t *domain_to_json(const Domain *domain)
{
    AUTO_FREE char *sides = spell_sides(domain);
    AUTO_FREE char *summary =
        sides != NULL ? text_format("is right when %s", sides) : text_format("takes any shape");
    text_append(&summary, "%s%s%s", domain->fails_alpha ? "; needs alpha = 1" : "",
                domain->fails_beta ? "; needs beta = 0" : "",
                domain->reads_c ? "; reads C when beta is 0" : "");
    AUTO_FREE char *rule = write_rule(domain);
    return json_pack("{s:I, s:I, s:I, s:b, s:b, s:b, s:s, s:s*}", "m_unit",
                     (json_int_t)domain->units[0], "n_unit", (json_int_t)domain->units[1], "k_unit",
                     (json_int_t)domain->units[2], "fails_alpha", domain->fails_alpha, "fails_beta",
                     domain->fails_beta, "reads_c", domain->reads_c, "summary", summary, "require",
                     rule);
}
