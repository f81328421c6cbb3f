#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/sync.h"
#include "check/supervise.h"
#include "command.h"

#define USAGE "hostcann check [OPTION...] [--] PROGRAM [ARGUMENT...]"

static const char help[] =
    "usage: " USAGE "\n"
    "Runs a program and its children, and reports their stream and memory bugs. Exits with 1 if\n"
    "there is an error among them, and otherwise as the program did.\n\n"
    "  --json FILE              also write the findings there\n"
    "  --suppressions FILE      leave out those that match a line of KIND:PATTERN\n"
    "  --warnings-as-errors     fail on leaks and on reads of unwritten memory too\n"
    "  --schedule=lazy          run tasks as late as possible, the newest first\n"
    "  --schedule=random[:SEED] run them in a shuffled order that the seed repeats\n\n"
    "example: hostcann check --json findings.json ./app model.om\n";

typedef struct choices {
    const char *json_path;
    bool fails_on_warnings;
    char schedule[24];
} choices;

static bool parse_schedule(const char *text, choices *c) {
    if (strcmp(text, "random") == 0) {
        snprintf(c->schedule, sizeof c->schedule, "%u", (unsigned)(hc_now() % 1000000));
        fprintf(stderr, "hostcann check: repeat this run with --schedule=random:%s\n", c->schedule);
        return true;
    }
    int used = 0;
    if (strcmp(text, "lazy") == 0) return snprintf(c->schedule, sizeof c->schedule, "%s", text) > 0;
    if (sscanf(text, "random:%19[0-9]%n", c->schedule, &used) == 1 && !text[used]) return true;
    fprintf(stderr,
            "hostcann check: --schedule is \"%s\", but must be lazy, random or random:SEED\n",
            text);
    return false;
}

static bool write_json(const char *path, const json_t *list) {
    bool is_written = hc_json_write(path, list) == HC_OK;
    if (!is_written) fprintf(stderr, "hostcann check: %s\n", hc_message());
    return is_written;
}

static int conclude(const choices *c, const findings *found, outcome result) {
    size_t errors = findings_count(found, "severity", "error", false),
           warnings = findings_count(found, "severity", "warning", false);
    if (result.signal)
        fprintf(stderr, "hostcann check: the program ended: %s\n", strsignal(result.signal));
    if (found->unchecked)
        fprintf(stderr,
                "hostcann check: %zu processes were not checked: LD_PRELOAD had been changed\n",
                found->unchecked);
    else if (!found->checked)
        fputs("hostcann check: nothing was checked: no process loaded hostcann's libraries\n",
              stderr);
    fprintf(stderr, "%shostcann check: %zu error%s, %zu warning%s", errors + warnings ? "\n" : "",
            errors, errors == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
    if (found->suppressed) fprintf(stderr, ", %zu suppressed", found->suppressed);
    fputc('\n', stderr);
    if (c->json_path && !write_json(c->json_path, found->list)) return 1;
    return errors || (warnings && c->fails_on_warnings) ? 1 : result.status;
}

static int check_main(int argc, char **argv) {
    static const struct option options[] = {{"json", required_argument, NULL, 'j'},
                                            {"suppressions", required_argument, NULL, 's'},
                                            {"warnings-as-errors", no_argument, NULL, 'w'},
                                            {"schedule", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static findings found;
    choices c = {0};
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'h') return fputs(help, stdout) < 0;
        if (option == 'j') c.json_path = optarg;
        c.fails_on_warnings |= option == 'w';
        if (option == '?' || (option == 'o' && !parse_schedule(optarg, &c)) ||
            (option == 's' && !read_suppressions(optarg, &found.suppressions)))
            return USAGE_ERROR;
    }
    if (optind == argc) return fputs("usage: " USAGE "\n", stderr), USAGE_ERROR;
    found.output = stderr;
    findings_begin(&found);
    if (c.json_path && !write_json(c.json_path, found.list)) return USAGE_ERROR;
    outcome result = supervise(&(supervision){argv + optind, c.schedule}, &found);
    return result.has_started ? conclude(&c, &found, result) : result.status;
}

const subcommand check_command = {"check", USAGE, "Finds a program's stream and memory bugs.", help,
                                  check_main};
