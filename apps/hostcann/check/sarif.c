#include "check/sarif.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/findings.h"
#include "check/stacks.h"
#include "tools/check/kinds.h"

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "%SRCROOT%"

/* With a slash at its end. */
static char root[PATH_MAX + 1];

static json_t *uri_of(const char *scheme, const char *path) {
    char uri[sizeof "file://" + (size_t)3 * PATH_MAX];
    char *end = stpcpy(uri, scheme);
    for (size_t i = 0; path[i] && i < PATH_MAX; i++) {
        unsigned char byte = (unsigned char)path[i];
        bool is_plain = (byte < 0x80 && isalnum(byte)) || strchr("/-._~", byte);
        end += sprintf(end, is_plain ? "%c" : "%%%02X", byte);
    }
    return json_stringn(uri, (size_t)(end - uri));
}

static json_t *artifact_of(const char *file) {
    char resolved[PATH_MAX];
    if (realpath(file, resolved)) file = resolved;
    if (strncmp(file, root, strlen(root)) == 0) file += strlen(root);
    if (*file == '/') return json_pack("{so}", "uri", uri_of("file://", file));
    return json_pack("{so ss}", "uri", uri_of("", file), "uriBaseId", ROOT_ID);
}

/* In a message, brackets make a link and braces a placeholder. */
static json_t *message_of(const char *first, const char *separator, const char *second) {
    json_t *plain = json_sprintf("%s%s%s", first, separator, second);
    char *text = hc_alloc(2 * json_string_length(plain) + 1), *end = text;
    for (const char *c = json_string_value(plain); text && c && *c; c++) {
        if (*c == '[' || *c == ']') *end++ = '\\';
        if (*c == '{' || *c == '}') *end++ = *c;
        *end++ = *c;
    }

    json_t *message = json_pack("{ss}", "text", text);
    hc_free(text);
    json_decref(plain);
    return message;
}

static json_t *location_of(const json_t *frame) {
    json_t *location = json_object();
    if (*text_of(frame, "file") && number_of(frame, "line") > 0)
        json_object_set_new(location, "physicalLocation",
                            json_pack("{so s{sI}}", "artifactLocation",
                                      artifact_of(text_of(frame, "file")), "region", "startLine",
                                      (json_int_t)number_of(frame, "line")));
    if (*text_of(frame, "function"))
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ss}]", "name", text_of(frame, "function")));
    return location;
}

static json_t *caption_of(const json_t *site) {
    return message_of(text_of(site, "role"), ": ", text_of(site, "call"));
}

static json_t *stack_of(const json_t *site) {
    json_t *frames = json_array();
    size_t i;
    const json_t *frame;
    json_array_foreach(json_object_get(site, "stack"), i, frame) {
        json_array_append_new(frames, json_pack("{so sO*}", "location", location_of(frame),
                                                "module", json_object_get(frame, "module")));
    }
    return json_pack("{so so}", "message", caption_of(site), "frames", frames);
}

/* The site's innermost line in the program's own source, or NULL. */
static json_t *program_location_of(const json_t *site) {
    size_t i;
    const json_t *frame;
    json_array_foreach(json_object_get(site, "stack"), i, frame) {
        if (!is_program_line(frame)) continue;
        json_t *location = location_of(frame);
        json_object_set_new(location, "message", caption_of(site));
        return location;
    }
    return NULL;
}

/* Of two that race, it is the second that should have waited. */
static json_t *main_location_of(const json_t *finding) {
    const json_t *sites = json_object_get(finding, "sites");
    bool is_race = is_of_kind(finding, "race") || is_of_kind(finding, "host-race");
    json_t *location = is_race ? program_location_of(json_array_get(sites, 1)) : NULL;
    for (size_t i = 0; !location && i < json_array_size(sites); i++)
        location = program_location_of(json_array_get(sites, i));
    return location;
}

static json_t *result_of(const json_t *finding) {
    json_t *related = json_array(), *stacks = json_array();
    size_t i;
    const json_t *site;
    json_array_foreach(json_object_get(finding, "sites"), i, site) {
        /* The schema wants the members of both lists to differ. */
        json_t *location = program_location_of(site), *stack = stack_of(site);
        json_object_set_new(location, "id", json_integer((json_int_t)i));
        json_object_set_new(stack, "properties", json_pack("{sI}", "site", (json_int_t)i));
        json_array_append_new(related, location);
        json_array_append_new(stacks, stack);
    }

    json_t *message = message_of(text_of(finding, "message"), ". ", text_of(finding, "suggestion"));
    return json_pack("{ss ss so sI s[o*] so so}", "ruleId", text_of(finding, "kind"), "level",
                     text_of(finding, "severity"), "message", message, "occurrenceCount",
                     (json_int_t)number_of(finding, "count"), "locations",
                     main_location_of(finding), "relatedLocations", related, "stacks", stacks);
}

static json_t *rule_of(const char *name) {
    const hc_finding_kind *kind = hc_finding_kind_named(name);
    return json_pack("{ss s{ss}}", "id", name, "shortDescription", "text",
                     kind ? kind->summary : name);
}

json_t *sarif_log(const json_t *list) {
    char folder[PATH_MAX];
    bool is_below_top = getcwd(folder, sizeof folder) && strcmp(folder, "/") != 0;
    snprintf(root, sizeof root, "%s/", is_below_top ? folder : "");

    json_t *results = json_array(), *rules = json_array(), *listed = json_object();
    bool is_complete = true;
    size_t i;
    const json_t *finding;
    json_array_foreach(list, i, finding) {
        const char *kind = text_of(finding, "kind");
        if (!json_object_get(listed, kind)) json_array_append_new(rules, rule_of(kind));
        json_object_set_new(listed, kind, json_true());
        json_array_append_new(results, result_of(finding));
        if (is_gap(finding) && is_error(finding)) is_complete = false;
    }
    json_decref(listed);

    json_t *driver =
        json_pack("{ss ss so}", "name", "hostcann check", "version", HC_VERSION, "rules", rules);
    json_t *run = json_pack("{s{so} s[{sb}] s{s{so}} so}", "tool", "driver", driver, "invocations",
                            "executionSuccessful", is_complete, "originalUriBaseIds", ROOT_ID,
                            "uri", uri_of("file://", root), "results", results);
    return json_pack("{ss ss s[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run);
}
