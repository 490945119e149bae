// The checker against mutants of the stages. Each has one barrier, wait or fence of the source
// removed, or one bound shifted, wherever the compiler has put it. They are made in the cached
// disassembly, which is what the CPU executor runs, so none needs a compilation and none can reach
// a GPU.
#include "core/files.h"
#include "core/memory.h"
#include "tests/support.h"

#include <glob.h>
#include <stdio.h>

#define NOTHING "ERRBAR ;"

// An instruction that holds `from` becomes `to`, or only has that part replaced.
typedef struct {
    const char *from, *to;
    const char *source; // that the line of a bound must hold
} Mutation;

static const Mutation MUTATIONS[] = {
    {"BAR.SYNC", NOTHING, NULL},
    {"DEPBAR.LE", NOTHING, NULL},
    {"UCGABAR_WAIT", NOTHING, NULL},
    {"UCGABAR_ARV", NOTHING, NULL},
    {"BAR.ARV", NOTHING, NULL},
    {"MEMBAR", NOTHING, NULL},
    {"FENCE", NOTHING, NULL},
    {"WARPGROUP.ARRIVE", NOTHING, NULL},
    {"ACQBULK", NOTHING, NULL},
    {"SYNCS.ARRIVE", NOTHING, NULL},
    {"TRYWAIT P0,", "PLOP3.LUT P0, PT, PT, PT, PT, 0x80, 0x0 ;", NULL},
    {"TRYWAIT P1,", "PLOP3.LUT P1, PT, PT, PT, PT, 0x80, 0x0 ;", NULL},
    {"TRYWAIT P2,", "PLOP3.LUT P2, PT, PT, PT, PT, 0x80, 0x0 ;", NULL},
    {"ISETP.GE", "ISETP.GT", "view.rows && col < view.cols"},
    {"ISETP.LT", "ISETP.LE", "view.rows && col < view.cols"},
    {"ISETP.GE", "ISETP.GT", ">= M"},
    {"ISETP.GE", "ISETP.GT", "< M"},
};

// Mutants that are right, by their stage, their instruction and a part of one of their source
// lines.
static const struct {
    const char *stages, *from, *source;
} HARMLESS[] = {
    {"12 17", "DEPBAR", "async_wait<0>();"}, // nothing follows, and the hardware waits at the exit
    {"15 17", "BAR.", "TURN_BARRIER"},       // turns at the tensor cores are only for speed
    {"15 17", "", "::close();"}, // producers and consumers each wait, and either keeps the block
    {"15 17", "MEMBAR", "::set_up("}, // fence.mbarrier_init has released all that is needed
    {"15 17", "ISETP", "contains(piece.c, 0, col)"}, // a tile beside C reads and writes nothing
    {"6 7 8 9 10 11 12", "ISETP", "TILE_COLS - 1)"}, // such an N also fails the test of alignment
    {"15 17", "ISETP.GE", "__ldg(run)"},        // what is left of an aligned row is never 1 or 5
    {"15 17", "FENCE", "mbarrier.init"},        // ptxas writes it, whatever the source says
    {"15 17", "WARPGROUP.ARRIVE", "wgmma.f"},   // and puts this one back where the source lacks it
    {"16", "BAR.", "the last of the old ones"}, // a product's barriers stand between, unlike walk's
    {"17", "BAR.", "// it has been read"},    // its problems' tile has one band, unlike stage 15's
    {"15 17", "MEMBAR", "fence.proxy.async"}, // no source can have its FENCE without this
    // Only the library lets a call's first launch start early. Its client's late writer tries that.
    {"13 14", "ACQBULK", "begin_product("},
    {"15 17", "ACQBULK", "kernels/split_"},
};

static bool is_instruction(const char *line)
{
    return text_starts_with(line + strspn(line, " \t"), "/*");
}

// Adds "kernels/ring.cuh:68: barrier_wait(full(), parity);", for a line of the listing that names
// it.
static void describe_place(char **text, const char *line)
{
    const char *end = strstr(line, "\", line ");
    const char *name = end;
    while (name[-1] != '/' && name[-1] != '"') {
        name--;
    }
    AUTO_FREE char *path = text_format("kernels/%.*s", (int)(end - name), name);
    const long number = strtol(end + strlen("\", line "), NULL, 10);
    AUTO_FREE char *whole = NULL;
    const char *source =
        files_read(path, 1 << 20, &whole, NULL, &(Error){0}) == STATUS_OK ? whole : "";
    for (long i = 1; i < number && strchr(source, '\n') != NULL; i++) {
        source = strchr(source, '\n') + 1;
    }
    source += strspn(source, " ");
    text_append(text, "%s:%ld: %.*s\n", path, number, (int)strcspn(source, "\n"), source);
}

typedef struct {
    char **lines;
    size_t count;
    const char **origins; // for each line that the present mutation fits, its source lines
} Disassembly;

static void find_origins(Disassembly *listing, const Mutation *mutation)
{
    size_t chain = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const bool is_place = strstr(listing->lines[i], "//## File") != NULL;
        chain =
            is_place && (i == 0 || strstr(listing->lines[i - 1], "//## File") == NULL) ? i : chain;
        listing->origins[i] = NULL;
        if (is_instruction(listing->lines[i]) &&
            strstr(listing->lines[i], mutation->from) != NULL) {
            AUTO_FREE char *origin = text_format("%s", "");
            for (size_t at = chain; strstr(listing->lines[at], "//## File") != NULL; at++) {
                describe_place(&origin, listing->lines[at]);
            }
            if (mutation->source == NULL || strstr(origin, mutation->source) != NULL) {
                listing->origins[i] = FORMAT("%s", origin);
            }
        }
    }
}

static void write_mutant(const char *path, Disassembly *listing, const Mutation *mutation,
                         const char *origin)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (size_t i = 0; i < listing->count; i++) {
        const char *line = listing->lines[i];
        if (listing->origins[i] == NULL || !text_equal(listing->origins[i], origin)) {
            fprintf(file, "%s\n", line);
            continue;
        }
        const bool is_whole = text_ends_with(mutation->to, ";");
        const char *at = is_whole ? strstr(line, "*/") + 2 : strstr(line, mutation->from);
        fprintf(file, "%.*s%s%s\n", (int)(at - line), line, mutation->to,
                is_whole ? "" : at + strlen(mutation->from));
    }
    assert_int_equal(fclose(file), 0);
}

static bool is_harmless(const char *stage, const Mutation *mutation, const char *origin)
{
    bool found = false;
    for (size_t i = 0; i < COUNT(HARMLESS); i++) {
        found |= strstr(FORMAT(" %s ", HARMLESS[i].stages), FORMAT(" %s ", stage)) != NULL &&
                 text_starts_with(mutation->from, HARMLESS[i].from) &&
                 strstr(origin, HARMLESS[i].source) != NULL;
    }
    return found;
}

typedef struct {
    const char *stage;
    const char *problems[32]; // options of check, on any of which a mutant may be caught
    const char *large; // with several tiles for a block; only for a mutant that the others reach
} Subject;

typedef struct {
    int caught, harmless, unreached, missed;
} Score;

static int check(const Subject *subject)
{
    int status = STATUS_OK;
    for (size_t i = 0;
         i < COUNT(subject->problems) && subject->problems[i] != NULL && status == STATUS_OK; i++) {
        AUTO_FREE char *command =
            text_format("build/gemmlab check %s --on cpu --gpu h100 --json %s", subject->stage,
                        subject->problems[i]);
        const ProcessResult *run = RUN("sh", "-c", command);
        // No stage has a warning, so one that a mutant gets has caught it.
        const bool warns = strstr(run->output, "may have exited") != NULL ||
                           strstr(run->output, "put fence.proxy.async") != NULL;
        status = warns ? STATUS_WRONG : run->exit_status;
    }
    return status;
}

static int check_large(const Subject *subject)
{
    return check(&(Subject){.stage = subject->stage, .problems = {subject->large}});
}

// A trap in its place shows whether the problems reach a mutant at all.
static void try_mutant(const Subject *subject, const char *path, Disassembly *listing,
                       const Mutation *mutation, const char *origin, Score *score)
{
    write_mutant(path, listing, mutation, origin);
    const int status = check(subject);
    if (status != STATUS_OK) {
        assert_int_equal(status, STATUS_WRONG);
        score->caught++;
    } else if (is_harmless(subject->stage, mutation, origin)) {
        score->harmless++;
    } else {
        write_mutant(path, listing, &(Mutation){mutation->from, "BPT.TRAP ;", NULL}, origin);
        const bool is_reached = check(subject) != STATUS_OK;
        write_mutant(path, listing, mutation, origin);
        const bool is_caught = is_reached && check_large(subject) == STATUS_WRONG;
        score->caught += is_caught;
        score->unreached += !is_reached;
        if (is_reached && !is_caught) {
            score->missed++;
            print_message("stage %s passes without its %s of\n%s", subject->stage, mutation->from,
                          origin);
        }
    }
}

static bool is_first_of_origin(const Disassembly *listing, size_t line)
{
    bool is_first = listing->origins[line] != NULL;
    for (size_t i = 0; i < line && is_first; i++) {
        is_first =
            listing->origins[i] == NULL || !text_equal(listing->origins[i], listing->origins[line]);
    }
    return is_first;
}

static void try_listing(const Subject *subject, const char *path, Score *score)
{
    const char *original = support_read(path);
    Disassembly listing = {0};
    for (char *rest = FORMAT("%s", original); rest != NULL;) {
        listing.lines = memory_grow(listing.lines, listing.count, sizeof(char *));
        listing.lines[listing.count++] = strsep(&rest, "\n");
    }
    listing.origins = memory_zeroed(listing.count, sizeof(char *));
    for (const Mutation *mutation = MUTATIONS; mutation < MUTATIONS + COUNT(MUTATIONS);
         mutation++) {
        find_origins(&listing, mutation);
        for (size_t i = 0; i < listing.count; i++) {
            if (is_first_of_origin(&listing, i)) {
                try_mutant(subject, path, &listing, mutation, listing.origins[i], score);
            }
        }
    }
    free(listing.lines);
    free(listing.origins);
    Error error;
    assert_ok(files_write(path, original, &error), error);
}

static void try_subject(const Subject *subject)
{
    const char *cache = support_path(FORMAT("cache%s", subject->stage));
    setenv("XDG_CACHE_HOME", cache, 1);
    assert_int_equal(check(subject), STATUS_OK);
    glob_t listings;
    assert_int_equal(glob(FORMAT("%s/gemmlab/*.sass", cache), 0, NULL, &listings), 0);
    assert_int_equal(check_large(subject), STATUS_OK);
    Score score = {0};
    for (size_t i = 0; i < listings.gl_pathc; i++) {
        try_listing(subject, listings.gl_pathv[i], &score);
    }
    globfree(&listings);
    print_message(
        "stage %s: %d mutants caught, %d harmless, %d in code that these problems do not reach\n",
        subject->stage, score.caught, score.harmless, score.unreached);
    assert_true(score.caught > 0);
    assert_int_equal(score.missed, 0);
}

TEST(mutants_of_the_ladder_are_caught)
{
    for (int stage = 1; stage <= 12; stage++) {
        try_subject(&(Subject){FORMAT("%d", stage),
                               {"--shape 131x261x101", "--shape 256x256x128", "--shape 255x256x64",
                                "--shape 131x263x103", "--shape 131x262x102", "--shape 131x260x100",
                                "--shape 131x263x107", "--shape 130x262x110", "--shape 129x261x109",
                                "--shape 9x5x5",       "--shape 9x6x6",       "--shape 9x7x7",
                                "--shape 9x5x13",      "--shape 9x6x14",      "--shape 9x7x15",
                                "--shape 9x5x21",      "--shape 9x6x22",      "--shape 9x7x23",
                                "--shape 70x9x70",     "--shape 9x5x1",       "--shape 9x6x2",
                                "--shape 9x7x3",       "--shape 9x4x4",       "--shape 9x5x9",
                                "--shape 9x6x10",      "--shape 9x7x11",      "--shape 9x4x12",
                                "--shape 9x5x17",      "--shape 9x6x18",      "--shape 9x7x19",
                                "--shape 9x4x20"},
                               NULL});
    }
}

TEST(mutants_of_stage_13_are_caught)
{
    try_subject(&(Subject){"13", {"--shape 131x133x300 --set SPLITS=2"}, NULL});
}

TEST(mutants_of_stage_14_are_caught)
{
    try_subject(&(Subject){"14",
                           {"--shape 80x64x640 --set SPLITS=2 --set TILE=3",
                            "--shape 80x60x636 --set SPLITS=2 --set TILE=3"},
                           "--shape 80x64x8000 --set SPLITS=-1 --set TILE=3"});
}

TEST(mutants_of_stage_15_are_caught)
{
    try_subject(&(Subject){
        "15",
        {"--shape 128x128x300 --set SPLITS=1 --set TILE=1",
         "--shape 100x100x100 --set SPLITS=1 --set TILE=1 --fill lopsided",
         "--shape 129x101x100 --set SPLITS=1 --set TILE=1 --fill lopsided",
         "--shape 33x31x33 --set SPLITS=1,TILE=1", "--shape 34x30x34 --set SPLITS=1,TILE=1",
         "--shape 35x31x39 --set SPLITS=1,TILE=1", "--shape 36x29x37 --set SPLITS=1,TILE=1",
         "--shape 37x31x40 --set SPLITS=1,TILE=1", "--shape 38x30x40 --set SPLITS=1,TILE=1",
         "--shape 39x31x35 --set SPLITS=1,TILE=1", "--shape 39x31x36 --set SPLITS=1,TILE=1",
         "--shape 40x71x40 --set SPLITS=1,TILE=1"},
        "--shape 17000x9x200 --set SPLITS=1 --set TILE=1"});
}

TEST(mutants_of_stage_16_are_caught)
{
    try_subject(&(Subject){"16",
                           {"--shape 150x20x130 --set TILE=5", "--shape 16x128x128 --set TILE=5",
                            "--shape 4300x4x40 --set TILE=5,SCHEDULER=1"},
                           NULL});
}

TEST(mutants_of_stage_17_are_caught)
{
    try_subject(&(Subject){
        "17",
        {"--shape 128x31x1100 --trans NT --set SPLITS=1",
         "--shape 128x31x1101 --trans NT --set SPLITS=1", "--shape 128x32x480 --set SPLITS=1",
         "--shape 101x31x301 --set SPLITS=1 --fill lopsided",
         "--shape 129x29x102 --set SPLITS=1 --fill lopsided", "--shape 101x30x103 --set SPLITS=1",
         "--shape 101x31x33 --set SPLITS=1", "--shape 101x31x39 --set SPLITS=1",
         "--shape 101x31x40 --set SPLITS=1", "--shape 101x31x35 --set SPLITS=1",
         "--shape 101x31x34 --set SPLITS=1", "--shape 101x31x36 --set SPLITS=1",
         "--shape 101x31x38 --set SPLITS=1", "--shape 101x29x36 --set SPLITS=1"},
        "--shape 17000x31x400 --set SPLITS=1"});
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        LONG(mutants_of_the_ladder_are_caught), LONG(mutants_of_stage_13_are_caught),
        LONG(mutants_of_stage_14_are_caught),   LONG(mutants_of_stage_15_are_caught),
        LONG(mutants_of_stage_16_are_caught),   LONG(mutants_of_stage_17_are_caught),
    };
    return RUN_CASES(cases);
}
