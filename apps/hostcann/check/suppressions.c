/* Each line of the file is KIND:PATTERN, or a comment. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "check/findings.h"

static const char *const kinds[] = {"*",
                                    "race",
                                    "host-race",
                                    "use-after-free",
                                    "out-of-bounds",
                                    "uninitialized",
                                    "wrong-device",
                                    "host-access",
                                    "deadlock",
                                    "unreported-failure",
                                    "incomplete",
                                    "leak"};

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    for (char *end = strchr(text, 0); end > text && isspace((unsigned char)end[-1]);) *--end = 0;
    return text;
}

static hc_status parse_line(char *line, suppression_list *list) {
    /* A # within a word is part of it, as in the name of a C++ lambda. */
    for (char *mark = line; (mark = strchr(mark, '#')); mark++)
        if (mark == line || isspace((unsigned char)mark[-1])) {
            *mark = 0;
            break;
        }
    if (!*trim(line)) return HC_OK;
    char *colon = strchr(line, ':');
    HC_REQUIRE(colon && *trim(colon + 1), HC_INVALID, "\"%.80s\" is not KIND:PATTERN", trim(line));
    *colon = 0;
    for (size_t i = 0; i < HC_COUNT(kinds); i++)
        if (strcasecmp(trim(line), kinds[i]) == 0)
            return HC_PUSH(list, (suppression){kinds[i], trim(colon + 1)});
    return hc_fail(HC_INVALID, "\"%.80s\" is not a kind of finding, such as race, leak or *",
                   trim(line));
}

bool read_suppressions(const char *path, suppression_list *list) {
    char *text = NULL; /* the list points into it from now on */
    hc_status status = hc_text_read(path, &text);
    for (int number = 1; status == HC_OK && text; number++) {
        char *line = strsep(&text, strchr(text, '\n') ? "\n" : "\r");
        if (parse_line(line, list) != HC_OK)
            status = hc_fail_within(HC_INVALID, "%s, line %d", path, number);
    }
    if (status != HC_OK) fprintf(stderr, "hostcann check: %s\n", hc_message());
    return status == HC_OK;
}

static bool names(const char *pattern, const json_t *object, const char *key) {
    const char *text = text_of(object, key), *slash = strrchr(text, '/');
    char bare[1024]; /* a C++ function, without its parameters */
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(text, "("), text);
    return *text && (fnmatch(pattern, text, 0) == 0 || fnmatch(pattern, bare, 0) == 0 ||
                     (slash && fnmatch(pattern, slash + 1, 0) == 0));
}

static bool is_in_stack(const char *pattern, const json_t *stack) {
    size_t i;
    const json_t *frame;
    json_array_foreach(stack, i, frame) {
        if (names(pattern, frame, "function") || names(pattern, frame, "file") ||
            names(pattern, frame, "module"))
            return true;
    }
    return false;
}

static bool matches(const char *pattern, const json_t *site) {
    return names(pattern, site, "call") || is_in_stack(pattern, json_object_get(site, "stack")) ||
           is_in_stack(pattern, json_object_get(site, "replay_stack"));
}

/* What was not checked is no bug, so only a line that names its kind hides it. */
static bool covers_kind(const suppression *s, const char *kind) {
    return strcmp(s->kind, "*") == 0 ? strcmp(kind, "incomplete") != 0 : strcmp(s->kind, kind) == 0;
}

bool is_suppressed(const suppression_list *list, const json_t *finding) {
    HC_FOREACH (s, list) {
        size_t i;
        const json_t *site;
        if (!covers_kind(s, text_of(finding, "kind"))) continue;
        json_array_foreach(json_object_get(finding, "sites"), i, site) {
            if (matches(s->pattern, site)) return true;
        }
    }
    return false;
}
