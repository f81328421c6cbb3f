#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/sync.h"
#include "check/sarif.h"
#include "check/supervise.h"
#include "command.h"

#define USAGE "hostcann check [OPTION...] [--] PROGRAM [ARGUMENT...]"

static const char help[] =
    "usage: " USAGE "\n"
    "Runs a program and its children, and reports their stream and memory bugs. Exits with 1 if\n"
    "there is an error among them. Otherwise it exits as the program did, but never with 0 if\n"
    "something could not be checked.\n\n"
    "  --json FILE              also write the findings there\n"
    "  --sarif FILE             and there, as SARIF 2.1.0 for a code-scanning page\n"
    "  --suppressions FILE      leave out those that match a line of KIND:PATTERN\n"
    "  --warnings-as-errors     fail on leaks and on reads of unwritten memory too\n"
    "  --wait SECONDS           for processes that outlive the program; the default is 10\n"
    "  --schedule=lazy          run tasks as late as possible, the newest first\n"
    "  --schedule=random[:SEED] run them in a shuffled order that the seed repeats\n\n"
    "example: hostcann check --json findings.json ./app model.om\n";

typedef struct choices {
    const char *json_path, *sarif_path;
    char schedule[24];
    double wait_seconds;
} choices;

/* The library takes "lazy", or a seed. */
static bool parse_schedule(const char *text, choices *c) {
    if (strcmp(text, "lazy") == 0) {
        snprintf(c->schedule, sizeof c->schedule, "lazy");
        return true;
    }
    if (strcmp(text, "random") == 0) {
        snprintf(c->schedule, sizeof c->schedule, "%u", (unsigned)(hc_now() % 1000000));
        fprintf(stderr, "hostcann check: repeat this run with --schedule=random:%s\n", c->schedule);
        return true;
    }

    int used = 0;
    if (sscanf(text, "random:%19[0-9]%n", c->schedule, &used) == 1 && !text[used]) return true;
    fprintf(stderr,
            "hostcann check: --schedule is \"%s\", but must be lazy, random or random:SEED\n",
            text);
    return false;
}

static bool parse_wait(const char *text, choices *c) {
    if (parse_real(text, 0, INFINITY, &c->wait_seconds)) return true;
    fprintf(stderr, "hostcann check: --wait is \"%s\", but must be seconds\n", text);
    return false;
}

static bool write_json(const char *path, const json_t *list) {
    bool is_written = hc_json_write(path, list) == HC_OK;
    if (!is_written) fprintf(stderr, "hostcann check: %s\n", hc_message());
    return is_written;
}

static bool write_files(const choices *c, const json_t *list) {
    bool are_written = !c->json_path || write_json(c->json_path, list);
    if (!c->sarif_path) return are_written;
    json_t *log = sarif_log(list);
    are_written &= write_json(c->sarif_path, log);
    json_decref(log);
    return are_written;
}

/* What the files say until the end, and so if this command is killed or the program never
 * starts. */
static bool write_unfinished_files(const choices *c) {
    findings only_gap = {0};
    findings_begin(&only_gap);
    findings_add_gap(&only_gap, (gap){.advice = "See what the command printed, and run it again."},
                     "the check did not finish");
    bool is_written = write_files(c, only_gap.list);
    findings_end(&only_gap);
    return is_written;
}

static void print_summary(const findings *found, outcome result) {
    size_t errors = findings_count(found, "severity", "error");
    size_t warnings = findings_count(found, "severity", "warning");
    if (errors + warnings > 0) fputc('\n', stderr);
    list_unused_suppressions(&found->suppressions);
    if (result.has_processes_left)
        fputs("hostcann check: the program left processes running. What they do from now on is not "
              "checked.\n",
              stderr);

    fprintf(stderr, "hostcann check: %zu error%s, %zu warning%s", errors, errors == 1 ? "" : "s",
            warnings, warnings == 1 ? "" : "s");
    if (found->suppressed) fprintf(stderr, ", %zu suppressed", found->suppressed);
    if (findings_count(found, "kind", "incomplete")) fputs("; the check is incomplete", stderr);
    fputc('\n', stderr);
}

/* A bug comes first, then the program's own failure, and then what was not checked. */
static int exit_status(const findings *found, outcome result) {
    bool has_gap = false;
    size_t i;
    const json_t *finding;
    json_array_foreach(found->list, i, finding) {
        if (!found->fails_on_warnings && !is_error(finding)) continue;
        if (!is_gap(finding)) return EXIT_FAILURE;
        has_gap = true;
    }

    if (result.status != 0) return result.status;
    return has_gap ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int conclude(const choices *c, const findings *found, outcome result) {
    print_summary(found, result);
    if (!write_files(c, found->list)) return EXIT_FAILURE;
    return exit_status(found, result);
}

/* False, having said why, if it is a bad one. */
static bool take_option(int option, choices *c, findings *found) {
    switch (option) {
    case 'j': c->json_path = optarg; return true;
    case 'a': c->sarif_path = optarg; return true;
    case 'w': found->fails_on_warnings = true; return true;
    case 'o': return parse_schedule(optarg, c);
    case 't': return parse_wait(optarg, c);
    case 's': return read_suppressions(optarg, &found->suppressions);
    default: return false;
    }
}

static int check_main(int argc, char **argv) {
    static const struct option options[] = {{"json", required_argument, NULL, 'j'},
                                            {"sarif", required_argument, NULL, 'a'},
                                            {"suppressions", required_argument, NULL, 's'},
                                            {"warnings-as-errors", no_argument, NULL, 'w'},
                                            {"schedule", required_argument, NULL, 'o'},
                                            {"wait", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static findings found;
    choices c = {.wait_seconds = DEFAULT_ORPHAN_SECONDS};
    bool has_bad_option = false;
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'h') return show_help(help);
        if (!take_option(option, &c, &found)) has_bad_option = true;
    }
    if (optind == argc) return refuse_usage("usage: " USAGE "\n");

    /* Even after a bad option, or an earlier run's file would pass for this one's. */
    if (!write_unfinished_files(&c)) return USAGE_ERROR;
    if (has_bad_option) return USAGE_ERROR;

    found.output = stderr;
    findings_begin(&found);
    supervision plan = {
        .command = argv + optind, .schedule = c.schedule, .orphan_seconds = c.wait_seconds};
    outcome result = supervise(&plan, &found);
    return result.has_started ? conclude(&c, &found, result) : result.status;
}

const subcommand check_command = {
    .name = "check",
    .usage = USAGE,
    .purpose = "Finds a program's stream and memory bugs.",
    .help = help,
    .main = check_main,
};
