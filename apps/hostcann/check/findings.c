#include "check/findings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "check/symbols.h"

enum { PRINTED_FRAMES = 10 };

void findings_begin(findings *all) {
    *all = (findings){.suppressions = all->suppressions,
                      .output = all->output,
                      .list = json_array(),
                      .by_place = json_object(),
                      .by_origin = json_object()};
}

void findings_end(findings *all) {
    json_decref(all->list);
    json_decref(all->by_place);
    json_decref(all->by_origin);
}

/* Names come from the program, and must not drive the terminal. */
static void print_text(FILE *output, const char *before, const char *text) {
    fputs(before, output);
    fputs(HC_PRINTABLE(text), output);
}

static void print_frame(FILE *output, const json_t *frame) {
    const char *function = text_of(frame, "function"), *file = text_of(frame, "file");
    print_text(output, "      ", *function ? function : "?");
    if (*file) {
        print_text(output, "  ", file);
        fprintf(output, ":%lld\n", number_of(frame, "line"));
    } else {
        print_text(output, "  ", text_of(frame, "module"));
        fprintf(output, "+%#llx\n", number_of(frame, "offset"));
    }
}

static void print_stack(FILE *output, const json_t *stack) {
    size_t count = HC_MIN(json_array_size(stack), PRINTED_FRAMES);
    for (size_t i = 0; i < count; i++) print_frame(output, json_array_get(stack, i));
}

static void print_site(FILE *output, const json_t *site, long long main_thread) {
    print_text(output, "  ", text_of(site, "role"));
    print_text(output, ": ", text_of(site, "call"));
    if (json_is_integer(json_object_get(site, "stream")))
        fprintf(output, " on stream %lld", number_of(site, "stream"));
    if (number_of(site, "thread") != main_thread)
        fprintf(output, ", from thread %lld", number_of(site, "thread"));
    fputc('\n', output);

    print_stack(output, json_object_get(site, "stack"));
    const json_t *replay_stack = json_object_get(site, "replay_stack");
    if (replay_stack) {
        fputs("    in a graph that was replayed from\n", output);
        print_stack(output, replay_stack);
    }
}

static void print_finding(FILE *output, const json_t *finding) {
    fprintf(output, "\nhostcann check: %s: %s", text_of(finding, "severity"),
            text_of(finding, "kind"));
    print_text(output, ": ", text_of(finding, "message"));
    if (number_of(finding, "count") > 1)
        fprintf(output, " (%lld times)", number_of(finding, "count"));
    fputc('\n', output);

    size_t i;
    const json_t *site;
    json_array_foreach(json_object_get(finding, "sites"), i, site) {
        print_site(output, site, number_of(finding, "pid"));
    }

    fprintf(output, "  %s\n", text_of(finding, "suggestion"));
    fflush(output);
}

static void add_to_count(json_t *finding, long long more) {
    json_object_set_new(finding, "count", json_integer(number_of(finding, "count") + more));
}

/* Gives what a repeat of it would share, even in another process. To be freed. */
static char *symbolise_sites(json_t *finding) {
    static const char *const stack_keys[] = {"stack", "replay_stack"};
    json_t *place = json_pack("[s]", text_of(finding, "kind"));
    if (is_gap(finding)) json_array_append(place, json_object_get(finding, "message"));

    size_t i;
    json_t *site;
    json_array_foreach(json_object_get(finding, "sites"), i, site) {
        json_array_append(place, json_object_get(site, "call"));
        for (size_t k = 0; k < HC_COUNT(stack_keys); k++) {
            const json_t *recorded = json_object_get(site, stack_keys[k]);
            if (!recorded) continue;
            json_t *stack = symbolise(recorded);
            json_array_append(place, stack);
            json_object_set_new(site, stack_keys[k], stack);
        }
    }

    char *text = json_dumps(place, JSON_COMPACT);
    json_decref(place);
    return text;
}

static void take_new_finding(findings *all, json_t *finding) {
    if (is_suppressed(&all->suppressions, finding)) {
        all->suppressed++;
        return;
    }
    json_array_append(all->list, finding);
    if (all->output) print_finding(all->output, finding);
}

static void take_finding(findings *all, json_t *finding, const char *origin) {
    char *place = symbolise_sites(finding);
    json_object_del(finding, "id");

    json_t *earlier = json_object_get(all->by_place, place);
    if (earlier) {
        add_to_count(earlier, number_of(finding, "count"));
    } else {
        json_object_set(all->by_place, place, finding);
        take_new_finding(all, finding);
    }

    json_object_set(all->by_origin, origin, earlier ? earlier : finding);
    free(place);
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
        add_to_count(json_object_get(all->by_origin, origin), number_of(line, "repeats"));
    if (json_object_get(line, "kind")) take_finding(all, line, origin);
    json_decref(line);
}

size_t findings_count(const findings *all, const char *key, const char *value) {
    size_t i, count = 0;
    const json_t *finding;
    json_array_foreach(all->list, i, finding) {
        if (strcmp(text_of(finding, key), value) == 0) count++;
    }
    return count;
}
