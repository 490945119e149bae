// The manual and the course: their links, their excerpts of code, and their answers.
#include "compile/kernel.h"
#include "compile/places.h"
#include "tests/support.h"

#include <ctype.h>
#include <glob.h>
#include <libgen.h>
#include <unistd.h>

static const char LESSONS[] = "docs/course/*.md";
static const char GAP[] = "// ...";

// Returns the sum of what `visit` returns.
static int for_each_page(const char *pattern, int (*visit)(const char *path))
{
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    int sum = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        sum += visit(found.gl_pathv[i]);
    }
    globfree(&found);
    return sum;
}

// The text between the next two marks, or NULL. `*at` moves past them.
static char *next_between(const char **at, const char *opening, const char *closing)
{
    const char *start = strstr(*at, opening);
    if (start == NULL) {
        return NULL;
    }
    start += strlen(opening);
    *at = strstr(start, closing);
    assert_non_null(*at);
    char *between = FORMAT("%.*s", (int)(*at - start), start);
    *at += strlen(closing) - 1;
    return between;
}

// Each run of white space becomes one space.
static const char *squeeze(const char *text)
{
    char *copy = FORMAT("%s", text);
    char *to = copy;
    for (; *text != '\0'; text++) {
        if (!isspace((unsigned char)*text) || !isspace((unsigned char)text[1])) {
            *to++ = (char)(isspace((unsigned char)*text) ? ' ' : *text);
        }
    }
    *to = '\0';
    return text_trim(copy);
}

static const char *beside(const char *page, const char *target)
{
    return *target == '\0' ? page : FORMAT("%s/%s", dirname(FORMAT("%s", page)), target);
}

// As GitHub makes them from the headings, each between two '#'.
static const char *anchors_of(const char *page)
{
    char *anchors = text_format("#");
    const char *at = support_read(page);
    for (const char *heading; (heading = next_between(&at, "# ", "\n")) != NULL;) {
        for (; *heading != '\0'; heading++) {
            if (isalnum((unsigned char)*heading) || strchr(" -_", *heading) != NULL) {
                text_append(&anchors, "%c", *heading == ' ' ? '-' : tolower(*heading));
            }
        }
        text_append(&anchors, "#");
    }
    return support_keep(anchors);
}

// In code, a lambda looks like a link.
static const char *without_code_blocks(const char *text)
{
    char *rest = FORMAT("%s", text);
    char *prose = text_format("%s", "");
    bool is_fenced = false;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        is_fenced ^= text_starts_with(line, "```");
        text_append(&prose, "%s\n", is_fenced || text_starts_with(line, "    ") ? "" : line);
    }
    assert_false(is_fenced);
    return support_keep(prose);
}

static int check_links(const char *page)
{
    int count = 0;
    const char *at = without_code_blocks(support_read(page));
    for (char *anchor; (anchor = next_between(&at, "](", ")")) != NULL; count++) {
        if (text_starts_with(anchor, "https://")) {
            continue;
        }
        const char *target = beside(page, strsep(&anchor, "#"));
        assert_string_equal(support_exists(target) ? "" : target, "");
        if (anchor != NULL && text_ends_with(target, ".html")) {
            assert_true(support_exists(beside(page, FORMAT("records/%s.json", anchor))));
        } else if (anchor != NULL) {
            assert_contains(anchors_of(target), FORMAT("#%s#", anchor));
        }
    }
    return count;
}

TEST(every_link_leads_somewhere)
{
    assert_true(for_each_page("{README,docs/*,docs/course/*,reports/h[12]00/*}.md", check_links) >
                200);
}

static int check_excerpts(const char *page)
{
    int count = 0;
    const char *at = support_read(page);
    const char *code_at = at;
    for (char *code; (code = next_between(&code_at, "```cuda\n", "\n```")) != NULL; count++) {
        const char *name = next_between(&at, "\nFrom [`", "`]");
        assert_non_null(name);
        const char *source = squeeze(support_read(name));
        for (char *gap; code != NULL; code = gap != NULL ? gap + strlen(GAP) : NULL) {
            gap = strstr(code, GAP);
            const char *part =
                squeeze(gap != NULL ? FORMAT("%.*s", (int)(gap - code), code) : code);
            assert_contains(source, part);
            source = strstr(source, part);
        }
    }
    return count;
}

TEST(the_excerpts_are_those_of_the_sources)
{
    assert_true(for_each_page(LESSONS, check_excerpts) >= 16);
}

// "$ " starts a command and "> " goes on with it. Any other line is a part of its output.
static int check_transcripts(const char *page)
{
    int answers = 0;
    const char *at = support_read(page);
    for (char *rest; (rest = next_between(&at, "```console\n", "\n```")) != NULL;) {
        const ProcessResult *run = NULL;
        while (rest != NULL) {
            const char *line = strsep(&rest, "\n");
            if (!text_starts_with(line, "$ ")) {
                assert_contains(squeeze(run != NULL ? run->output : ""), line);
                answers++;
                continue;
            }
            const char *command = FORMAT("cd \"$0\" && %s", line + 2);
            while (rest != NULL && *rest == '>') {
                command = FORMAT("%s\n%s", command, strsep(&rest, "\n") + 2);
            }
            run = assert_status(RUN("sh", "-c", command, support_path("")), 0);
        }
    }
    return answers;
}

TEST(the_answers_are_what_the_commands_print)
{
    support_hide_gpu();
    assert_int_equal(symlink(support_keep(places_own("build")), support_path("build")), 0);
    assert_int_equal(symlink(support_keep(places_own("kernels")), support_path("kernels")), 0);
    assert_int_equal(symlink(support_keep(places_own("course")), support_path("course")), 0);
    assert_true(for_each_page(LESSONS, check_transcripts) >= 20);
}

TEST(every_stage_has_a_lesson_with_an_exercise)
{
    json_auto_t *ladder = NULL;
    Error error;
    assert_ok(kernel_ladder(&ladder, &error), error);
    for (size_t i = 0; i < json_array_size(ladder); i++) {
        const char *name = json_string_value(json_array_get(ladder, i));
        assert_contains(support_read(FORMAT("docs/course/%s.md", name)), "\n## Exercise\n");
        assert_contains(support_read("docs/course/README.md"), FORMAT("(%s.md)", name));
    }
}

// The sentence links to the page whose speed it gives.
static int check_speed(const char *page)
{
    const char *at = support_read(page);
    const char *speed = next_between(&at, "On an H100 it [runs at ", "](../../reports/h100/");
    if (speed == NULL) {
        return 0;
    }
    const char *report = support_read(FORMAT("reports/h100%.*s", (int)strcspn(at, ")"), at));
    assert_contains(report, FORMAT("**%s", speed));
    assert_contains(support_read(page), "\n![");
    return 1;
}

TEST(each_kernels_lesson_has_a_picture_and_the_reports_speed)
{
    assert_int_equal(for_each_page(LESSONS, check_speed), 18 + 6);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(every_link_leads_somewhere),
        CASE(the_excerpts_are_those_of_the_sources),
        LONG(the_answers_are_what_the_commands_print),
        CASE(each_kernels_lesson_has_a_picture_and_the_reports_speed),
        CASE(every_stage_has_a_lesson_with_an_exercise),
    };
    return RUN_CASES(cases);
}
