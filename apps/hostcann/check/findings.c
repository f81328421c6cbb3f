#include "check/findings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "check/print.h"
#include "check/stacks.h"

void findings_begin(findings *all) {
    *all = (findings){.suppressions = all->suppressions,
                      .output = all->output,
                      .list = json_array(),
                      .by_place = json_object(),
                      .fails_on_warnings = all->fails_on_warnings,
                      .by_origin = json_object(),
                      .by_runner = json_object()};
}

void findings_end(findings *all) {
    json_decref(all->list);
    json_decref(all->by_place);
    json_decref(all->by_origin);
    json_decref(all->by_runner);
    issue_order_end(&all->issue_order);
}

/* An object, so that it has each finding once. */
static json_t *unanswered_of(findings *all, long long runner) {
    char key[24];
    snprintf(key, sizeof key, "%lld", runner);
    if (!json_object_get(all->by_runner, key))
        json_object_set_new(all->by_runner, key, json_object());
    return json_object_get(all->by_runner, key);
}

static void blame_test(findings *all, json_t *finding, long long runner) {
    if (!runner || !(is_error(finding) || all->fails_on_warnings)) return;
    char identity[24];
    snprintf(identity, sizeof identity, "%p", (void *)finding);
    json_object_set(unanswered_of(all, runner), identity, finding);
}

/* The finding is NULL if it was suppressed. */
static void take_repeats(findings *all, json_t *finding, long long count, long long runner) {
    if (!finding) return;
    json_object_set_new(finding, "count", json_integer(number_of(finding, "count") + count));
    blame_test(all, finding, runner);
}

static void fold_sites(json_t *finding) {
    size_t i;
    json_t *site;
    json_array_foreach(json_object_get(finding, "sites"), i, site) {
        fold_stack(site, "stack");
        fold_stack(site, "replay_stack");
    }
}

/* What a repeat of it would share, even in another process. To be freed. */
static char *place_of(const json_t *finding, bool is_hidden) {
    json_t *place =
        json_pack("[ssb]", text_of(finding, "kind"), text_of(finding, "severity"), is_hidden);
    if (is_gap(finding) || is_of_kind(finding, "float16-overflow"))
        json_array_append(place, json_object_get(finding, "message"));

    size_t i;
    json_t *site;
    json_array_foreach(json_object_get(finding, "sites"), i, site) {
        json_array_append(place, json_object_get(site, "call"));
        json_array_append(place, json_object_get(site, "stack"));
        json_array_append(place, json_object_get(site, "replay_stack"));
    }

    char *text = json_dumps(place, JSON_COMPACT);
    json_decref(place);
    return text;
}

static void take_finding(findings *all, json_t *finding, const char *origin) {
    long long runner = number_of(finding, "runner");
    json_object_del(finding, "runner");
    json_object_del(finding, "id");
    fold_sites(finding);

    bool is_hidden = apply_suppressions(&all->suppressions, finding);
    char *place = place_of(finding, is_hidden);
    json_t *earlier = json_object_get(all->by_place, place);
    if (!earlier) json_object_set(all->by_place, place, finding);
    free(place);

    if (is_hidden) {
        if (!earlier) all->suppressed++;
        json_object_del(all->by_origin, origin);
        return;
    }

    json_object_set(all->by_origin, origin, earlier ? earlier : finding);
    if (earlier) {
        take_repeats(all, earlier, number_of(finding, "count"), runner);
        return;
    }
    json_array_append(all->list, finding);
    blame_test(all, finding, runner);
    if (all->output) print_finding(all->output, finding);
}

/* It has the process's name in place of a call, so that a suppression can match that. */
static json_t *site_of_process(gap about) {
    return json_pack("{ss so sn si si s[]}", "role", "the process", "call",
                     hc_json_string(about.program), "stream", "thread", about.pid, "pid", about.pid,
                     "stack");
}

void findings_add_gap(findings *all, gap about, const char *format, ...) {
    char message[HC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    json_t *sites = json_array();
    if (about.pid) json_array_append_new(sites, site_of_process(about));
    const char *severity = about.is_warning ? "warning" : "error";
    json_t *finding = json_pack("{ss ss si si so so ss}", "kind", "incomplete", "severity",
                                severity, "count", 1, "pid", about.pid, "sites", sites, "message",
                                hc_json_string(message), "suggestion", about.advice);

    take_finding(all, finding, "");
    json_decref(finding);
}

static void take_unchecked(findings *all, const json_t *line) {
    gap about = {.advice = "Have whatever starts it pass on LD_PRELOAD and HOSTCANN_CHECK_*, and "
                           "let it reach TMPDIR.",
                 .pid = (int)number_of(line, "pid"),
                 .program = text_of(line, "name")};
    all->unchecked++;
    findings_add_gap(all, about, "%s was not checked: %s", about.program,
                     text_of(line, "unchecked"));
}

void findings_take_line(findings *all, json_t *line) {
    if (!line) {
        findings_add_gap(all, (gap){.advice = "See that TMPDIR has room."},
                         "a process's report was damaged in the log");
        return;
    }

    char origin[48];
    snprintf(origin, sizeof origin, "%lld %lld", number_of(line, "pid"), number_of(line, "id"));
    if (json_object_get(line, "checked")) all->checked++;
    if (json_object_get(line, "fault")) all->faults++;
    if (json_object_get(line, "unchecked")) take_unchecked(all, line);
    if (json_object_get(line, "repeats"))
        take_repeats(all, json_object_get(all->by_origin, origin), number_of(line, "repeats"),
                     number_of(line, "runner"));
    if (json_object_get(line, "switch") && !issue_order_add(&all->issue_order, line))
        findings_add_gap(all, (gap){.advice = "Check a shorter run."},
                         "there was no memory to compare the ranks' orders of collectives");
    if (json_object_get(line, "kind")) take_finding(all, line, origin);
    json_decref(line);
}

void findings_compare_ranks(findings *all) {
    for (json_t *line; (line = issue_order_find_disagreement(&all->issue_order));)
        findings_take_line(all, line);
}

void findings_answer(findings *all, long long runner, FILE *answer) {
    findings_compare_ranks(all);
    const char *place;
    json_t *finding;
    json_t *unanswered = unanswered_of(all, runner);
    json_object_foreach(unanswered, place, finding) print_finding(answer, finding);
    json_object_clear(unanswered);
}

size_t findings_count(const findings *all, const char *key, const char *value) {
    size_t i, count = 0;
    const json_t *finding;
    json_array_foreach(all->list, i, finding) {
        if (strcmp(text_of(finding, key), value) == 0) count++;
    }
    return count;
}
