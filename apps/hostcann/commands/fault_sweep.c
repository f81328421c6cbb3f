#include <ctype.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "check/supervise.h"
#include "command.h"

#define USAGE "hostcann fault-sweep [--timeout SECONDS] [--] PROGRAM [ARGUMENT...]"

static const char help[] =
    "usage: " USAGE "\n"
    "Runs a program under the checker once for each of its allocations, with that one failing, "
    "and\n"
    "reports the runs that crashed, hung or leaked. A run has hung after ten times the time of a\n"
    "plain one and at least ten seconds, unless --timeout says otherwise.\n\n"
    "example: hostcann fault-sweep ./app model.om\n";

typedef struct trial {
    outcome result;
    size_t leaks, errors, deadlocks, faults;
    char gap[HC_MESSAGE_SIZE]; /* the first thing that could not be checked, if any */
} trial;

static void count_errors(const findings *found, trial *t) {
    size_t i;
    const json_t *finding;
    json_array_foreach(found->list, i, finding) {
        if (strcmp(text_of(finding, "severity"), "error") != 0) continue;
        if (strcmp(text_of(finding, "kind"), "incomplete") != 0)
            t->errors++;
        else if (!*t->gap)
            snprintf(t->gap, sizeof t->gap, "%s", text_of(finding, "message"));
    }
    for (char *c = t->gap; *c; c++) /* it has a program's name in it */
        if (iscntrl((unsigned char)*c)) *c = '?';
}

static trial try_once(char **command, const char *faults, double most_seconds) {
    findings found = {0};
    findings_begin(&found);
    supervision plan = {.command = command,
                        .faults = faults,
                        .most_seconds = most_seconds,
                        .orphan_seconds = DEFAULT_ORPHAN_SECONDS};
    trial t = {supervise(&plan, &found)};
    count_errors(&found, &t);
    t.leaks = findings_count(&found, "kind", "leak", true);
    t.deadlocks = findings_count(&found, "kind", "deadlock", false);
    t.faults = found.faults;
    findings_end(&found);
    return t;
}

/* A shell gives a crash as 128 plus the signal. Any other high status is what main returned. */
static bool has_crashed(outcome result) {
    const int signals[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV};
    for (size_t i = 0; i < HC_COUNT(signals); i++)
        if (result.status == 128 + signals[i]) return true;
    return result.signal != 0;
}

/* Gives whether it did badly. What a plain run does too is not the fault's doing. */
static bool describe(const char *faults, trial t, trial plain) {
    printf("%s: ", faults);
    if (t.result.has_timed_out || t.deadlocks)
        printf("hung\n");
    else if (has_crashed(t.result))
        printf("crashed: %s\n", strsignal(t.result.status - 128));
    else if (t.errors > plain.errors)
        printf("went wrong: the checker found %zu more errors\n", t.errors - plain.errors);
    else if (*t.gap)
        printf("was not checked in full: %s\n", t.gap);
    else if (t.leaks > plain.leaks)
        printf("leaked %zu more than a plain run\n", t.leaks - plain.leaks);
    else
        return printf("ended with status %d\n", t.result.status), false;
    return true;
}

static int sweep(char **command, double timeout) {
    enum { PLAIN_LIMIT = 24 * 3600 };
    trial plain = try_once(command, "", timeout ? timeout : PLAIN_LIMIT);
    if (!plain.result.has_started) return plain.result.status;
    if (plain.result.status != 0) {
        fprintf(stderr, "hostcann fault-sweep: even with no fault, the program %s\n",
                plain.result.has_timed_out ? "runs out of time"
                                           : "fails: try it under hostcann check");
        return 1;
    }
    if (*plain.gap) {
        fprintf(stderr, "hostcann fault-sweep: even with no fault, %s\n", plain.gap);
        return 1;
    }

    size_t runs = 0, bad = 0;
    for (;; runs++) {
        char faults[32];
        snprintf(faults, sizeof faults, "alloc:%zu", runs + 1);
        trial t =
            try_once(command, faults, timeout ? timeout : 10 * HC_MAX(plain.result.seconds, 1));
        if (!t.result.has_started) return t.result.status;
        /* A run that never came to its fault ends the sweep, and so must have been whole. */
        if (t.faults == 0 && *t.gap) {
            fprintf(stderr, "hostcann fault-sweep: stopping early at %s: %s\n", faults, t.gap);
            return 1;
        }
        if (t.faults == 0) break;
        bad += describe(faults, t, plain);
        fflush(stdout);
    }
    printf("%zu of %zu runs crashed, hung, leaked or went wrong.\n", bad, runs);
    if (bad) printf("To see one: HOSTCANN_FAULT=alloc:N hostcann check PROGRAM\n");
    return bad > 0;
}

static int sweep_main(int argc, char **argv) {
    static const struct option options[] = {
        {"timeout", required_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'}, {0}};
    double timeout = 0;
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        char *end;
        if (option == 'h') return fputs(help, stdout) < 0;
        if (option == '?') return USAGE_ERROR;
        if ((timeout = strtod(optarg, &end)) > 0 && !*end) continue;
        fprintf(stderr, "hostcann fault-sweep: --timeout is \"%s\", but must be seconds\n", optarg);
        return USAGE_ERROR;
    }
    if (optind == argc) return fputs("usage: " USAGE "\n", stderr), USAGE_ERROR;
    return sweep(argv + optind, timeout);
}

const subcommand fault_sweep_command = {
    "fault-sweep", USAGE, "Fails each of a program's allocations in turn.", help, sweep_main};
