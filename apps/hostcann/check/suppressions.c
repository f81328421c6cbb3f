#include "check/suppressions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "check/findings.h"
#include "tools/check/kinds.h"

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1])) length--;
    text[length] = 0;
    return text;
}

/* A # within a word is part of it, as in the name of a C++ lambda. */
static void remove_comment(char *line) {
    for (char *c = line; *c; c++) {
        bool starts_word = c == line || isspace((unsigned char)c[-1]);
        if (*c == '#' && starts_word) {
            *c = 0;
            return;
        }
    }
}

static hc_status parse_line(char *line, const char *path, int number, suppression_list *list) {
    remove_comment(line);
    line = trim(line);
    if (!*line) return HC_OK;

    char *colon = strchr(line, ':');
    HC_REQUIRE(colon && colon[1], HC_INVALID, "\"%.80s\" is not KIND:PATTERN", line);
    *colon = 0;
    const char *kind = trim(line), *pattern = trim(colon + 1);

    const hc_finding_kind *named = hc_finding_kind_named(kind);
    HC_REQUIRE(named || strcmp(kind, "*") == 0, HC_INVALID,
               "\"%.80s\" is not a kind of finding, such as race, leak or *", kind);
    return HC_PUSH(list, (suppression){.kind = named ? named->name : "*",
                                       .pattern = pattern,
                                       .path = path,
                                       .line = number});
}

bool read_suppressions(const char *path, suppression_list *list) {
    char *text = NULL; /* the list points into it from now on */
    hc_status status = hc_text_read(path, &text);
    for (int number = 1; status == HC_OK && text; number++) {
        char *line = strsep(&text, strchr(text, '\n') ? "\n" : "\r");
        if (parse_line(line, path, number, list) != HC_OK)
            status = hc_fail_within(HC_INVALID, "%s, line %d", path, number);
    }

    if (status != HC_OK) fprintf(stderr, "hostcann check: %s\n", hc_message());
    return status == HC_OK;
}

/* The whole text, a file's name without its folder, or a C++ function without its parameters. */
static bool matches_field(const char *pattern, const json_t *object, const char *key) {
    const char *text = text_of(object, key);
    if (!*text) return false;
    if (fnmatch(pattern, text, 0) == 0) return true;

    const char *slash = strrchr(text, '/');
    if (slash && fnmatch(pattern, slash + 1, 0) == 0) return true;

    char function[1024];
    snprintf(function, sizeof function, "%.*s", (int)strcspn(text, "("), text);
    return fnmatch(pattern, function, 0) == 0;
}

static bool is_in_stack(const char *pattern, const json_t *stack) {
    size_t i;
    const json_t *frame;
    json_array_foreach(stack, i, frame) {
        if (matches_field(pattern, frame, "function") || matches_field(pattern, frame, "file") ||
            matches_field(pattern, frame, "module"))
            return true;
    }
    return false;
}

static bool matches_site(const char *pattern, const json_t *site) {
    return matches_field(pattern, site, "call") ||
           is_in_stack(pattern, json_object_get(site, "stack")) ||
           is_in_stack(pattern, json_object_get(site, "replay_stack")) ||
           is_in_stack(pattern, json_object_get(site, "folded"));
}

/* What was not checked is no bug, so only a line that names its kind hides it. */
static bool covers_kind(const suppression *s, const json_t *finding) {
    bool is_any_kind = strcmp(s->kind, "*") == 0;
    return is_any_kind ? !is_gap(finding) : is_of_kind(finding, s->kind);
}

static bool matches(const suppression *s, const json_t *finding) {
    if (!covers_kind(s, finding)) return false;
    size_t i;
    const json_t *site;
    json_array_foreach(json_object_get(finding, "sites"), i, site) {
        if (matches_site(s->pattern, site)) return true;
    }
    return false;
}

bool apply_suppressions(suppression_list *list, const json_t *finding) {
    bool is_suppressed = false;
    HC_FOREACH (s, list) {
        if (!matches(s, finding)) continue;
        s->has_matched = true;
        is_suppressed = true;
    }
    return is_suppressed;
}

void list_unused_suppressions(const suppression_list *list) {
    HC_FOREACH (s, list)
        if (!s->has_matched)
            fprintf(
                stderr,
                "hostcann check: unused suppression, which matched nothing: %s:%s (%s, line %d)\n",
                s->kind, HC_PRINTABLE(s->pattern), HC_PRINTABLE(s->path), s->line);
}
