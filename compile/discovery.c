// Chooses the launcher, and writes the list.
#include "compile/discovery.h"

#include "compile/discovery_grid.h"
#include "compile/discovery_launchers.h"

#include <string.h>

enum {
    PATH_BYTES = 200,
    CALL_BYTES = 900,
    MAX_ENTRIES = 40, // each may read the whole file again
    COUNT_LINE_BYTES = 40
};

static const char LAST_LINES[] =
    "\nHeaders and classes were not searched. --call can use them too."
    "\nNames cannot tell the precision: give --types tf32 for TF32, or f16,f16,f16 for FP16 sums."
    "\nNor can they tell the layout: give --layout unless A (M x K), B (K x N) and C are "
    "row-major.";

// The list's order. What is most likely wanted comes first, since the end may be cut.
typedef enum {
    RANK_FITTING_LAUNCHER,
    RANK_WHOLE_CALL, // every argument is known
    RANK_PARTIAL_CALL,
    RANK_NAME_ONLY,
    RANK_UNLISTED
} Rank;

typedef struct {
    Match match;
    Rank rank;
} Entry;

static char *write_callee(const Routine *function, const Match *match)
{
    return match->template_arguments == NULL
               ? text_format("%s", function->spelling)
               : text_format("%s<%s>", function->spelling, match->template_arguments);
}

static char *write_call(const Match *match, const char *callee)
{
    return text_format("%s%s(%s)", match->setup != NULL ? match->setup : "", callee,
                       match->arguments != NULL ? match->arguments : "");
}

static void add_options(char **text, const char *call, const Match *match, bool is_square)
{
    if (strlen(call) > CALL_BYTES) {
        text_append(text, "\n    Its call is too long to show.");
        return;
    }
    AUTO_FREE char *printable = text_printable(call);
    AUTO_FREE char *word = text_shell_word(printable);
    text_append(text, "\n    --call %s", word);
    if (match->types != NULL) {
        text_append(text, " --types %s", match->types);
    }
    if (is_square) {
        text_append(text, " --require 'M == N && N == K'");
    }
}

static bool has_dynamic_shared_memory(const Routine *kernel)
{
    return span_find(kernel->body, "extern") < kernel->body.end;
}

static void add_offer(char **text, const Declarations *declarations, const Routine *function,
                      const Match *match)
{
    const bool is_kernel = function->kind == ROUTINE_KERNEL;
    const OwnLaunch own =
        is_kernel ? own_launch_find(declarations, function, match) : (OwnLaunch){0};
    AUTO_FREE char *callee = own.code != NULL ? own.code : write_callee(function, match);
    AUTO_FREE char *unknown = NULL;
    if (own.code == NULL && match->unknown_template_arguments != NULL) {
        text_join(&unknown, ", ", "%s", match->unknown_template_arguments);
    }
    if (own.code == NULL && is_kernel) {
        const char *shape =
            has_dynamic_shared_memory(function) ? "grid, block, shared_bytes" : "grid, block";
        text_append(&callee, "<<<%s>>>", shape);
        text_join(&unknown, ", ", "%s", shape);
    }
    if (match->unknown_arguments != NULL) {
        text_join(&unknown, ", ", "%s", match->unknown_arguments);
    }
    AUTO_FREE char *call = write_call(match, callee);
    add_options(text, call, match, match->is_square || own.is_square);
    if (unknown != NULL) {
        text_append(text, "\n    Fill in: %s.", unknown);
    }
    if (own.code == NULL && own.line > 0) {
        text_append(text, " The file launches it at line %d.", own.line);
    }
    if (own.code != NULL && !own.follows_sizes) {
        text_append(text, "\n    Its grid is fixed: give the --shape that it was written for.");
    } else if (!is_kernel && match->absent_sizes != NULL && match->unknown_arguments == NULL) {
        text_append(text, "\n    It takes no %s: give the --shape that it was written for.",
                    match->absent_sizes);
    }
}

static char *write_entry(const Declarations *declarations, const Routine *function,
                         const Entry *entry)
{
    AUTO_FREE char *name = text_printable(function->spelling);
    char *text = text_format("\n  line %d: %s %s", function->name->line,
                             function->kind == ROUTINE_KERNEL ? "kernel" : "launcher", name);
    if (entry->match.refusal != NULL) {
        text_append(&text, ": %s", entry->match.refusal);
    } else if (!entry->match.has_matrices) {
        text_append(&text, ": it does not take three pointers for A, B and C");
    } else if (entry->rank != RANK_NAME_ONLY) {
        add_offer(&text, declarations, function, &entry->match);
    }
    return text;
}

static Rank rank_call(const Match *match)
{
    if (match->refusal != NULL || !match->has_matrices) {
        return RANK_NAME_ONLY;
    }
    return match->unknown_arguments == NULL ? RANK_WHOLE_CALL : RANK_PARTIAL_CALL;
}

// A kernel needs no call of its own if a launcher with as good a call reaches it.
static void demote_kernels(const Declarations *declarations, Entry *entries, Rank rank)
{
    AUTO_FREE bool *is_reached = memory_zeroed(declarations->routine_count + 1, sizeof *is_reached);
    for (size_t i = 0; i < declarations->routine_count; i++) {
        is_reached[i] = declarations->routines[i].kind == ROUTINE_HOST && entries[i].rank <= rank;
    }
    launchers_flag_reached(declarations, is_reached);
    for (size_t i = 0; i < declarations->routine_count; i++) {
        if (is_reached[i] && declarations->routines[i].kind == ROUTINE_KERNEL &&
            entries[i].rank == rank) {
            entries[i].rank = RANK_NAME_ONLY;
        }
    }
}

// One for each routine.
static Entry *make_entries(const Declarations *declarations)
{
    Entry *entries = memory_zeroed(declarations->routine_count + 1, sizeof *entries);
    AUTO_FREE bool *is_launcher = launchers_find(declarations);
    for (size_t i = 0; i < declarations->routine_count; i++) {
        Entry *entry = &entries[i];
        entry->rank = RANK_UNLISTED;
        if (is_launcher[i] || declarations->routines[i].kind == ROUTINE_KERNEL) {
            match_make(declarations, &declarations->routines[i], &entry->match);
            entry->rank = is_launcher[i] && match_fits(&entry->match) ? RANK_FITTING_LAUNCHER
                                                                      : rank_call(&entry->match);
        }
    }
    demote_kernels(declarations, entries, RANK_WHOLE_CALL);
    demote_kernels(declarations, entries, RANK_PARTIAL_CALL);
    return entries;
}

static char *write_listing(const char *path, bool is_hopeful, const Declarations *declarations,
                           const Entry *entries)
{
    AUTO_FREE char *name = text_printable(path);
    const size_t length = strlen(name);
    const char *tail =
        name + (length > PATH_BYTES ? text_character_start(name, length - PATH_BYTES) : 0);
    AUTO_FREE char *shown = text_format("%s%.*s", tail > name ? "..." : "", PATH_BYTES + 3, tail);
    char *listing = text_format("The kernels and launchers of %s%s:", shown,
                                is_hopeful ? ", under an #if that may need -D" : "");
    const size_t room = DISCOVERY_LISTING_BYTES - sizeof LAST_LINES - COUNT_LINE_BYTES;
    size_t total = 0;
    size_t listed = 0;
    bool is_full = false;
    for (Rank rank = 0; rank < RANK_UNLISTED; rank++) {
        for (size_t i = 0; i < declarations->routine_count; i++) {
            total += entries[i].rank == rank;
            if (entries[i].rank == rank && !is_full) {
                AUTO_FREE char *text =
                    write_entry(declarations, &declarations->routines[i], &entries[i]);
                is_full = listed == MAX_ENTRIES || strlen(listing) + strlen(text) > room;
                text_append(&listing, "%s", is_full ? "" : text);
                listed += !is_full;
            }
        }
    }
    if (total == 0) {
        free(listing);
        listing = text_format("No kernel or launcher was found in %s.", shown);
    } else if (listed < total) {
        text_append(&listing, "\n  and %zu more", total - listed);
    }
    text_append(&listing, "%s", LAST_LINES);
    return listing;
}

// False if there is nothing to list. Nothing is chosen from code that may not be compiled.
static bool discover(const char *path, const char *source, bool is_hopeful, Discovery *discovery)
{
    AUTO(declarations_free) Declarations declarations;
    declarations_read(source, is_hopeful, &declarations);
    AUTO_FREE Entry *entries = make_entries(&declarations);
    *discovery = (Discovery){.listing = write_listing(path, is_hopeful, &declarations, entries)};

    bool has_entries = false;
    size_t fitting = 0;
    size_t chosen = 0;
    for (size_t i = 0; i < declarations.routine_count; i++) {
        has_entries |= entries[i].rank != RANK_UNLISTED;
        if (entries[i].rank == RANK_FITTING_LAUNCHER) {
            fitting++;
            chosen = i;
        }
    }
    if (fitting == 1 && !is_hopeful) {
        const Match *match = &entries[chosen].match;
        AUTO_FREE char *callee = write_callee(&declarations.routines[chosen], match);
        discovery->call = write_call(match, callee);
        discovery->types = match->types != NULL ? text_format("%s", match->types) : NULL;
    }
    for (size_t i = 0; i < declarations.routine_count; i++) {
        match_free(&entries[i].match);
    }
    return has_entries;
}

void discovery_make(const char *path, const char *source, Discovery *discovery)
{
    if (!discover(path, source, false, discovery)) {
        discovery_free(discovery);
        discover(path, source, true, discovery);
    }
}

void discovery_free(Discovery *discovery)
{
    free(discovery->call);
    free(discovery->types);
    free(discovery->listing);
    *discovery = (Discovery){0};
}
