#include "check/print.h"

#include "base/text.h"
#include "check/findings.h"

enum { PRINTED_FRAMES = 10 };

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

void print_finding(FILE *output, const json_t *finding) {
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
