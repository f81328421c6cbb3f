#include <float.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "check/supervise.h"
#include "command.h"
#include "tools/child.h"

#define USAGE "hostcann fault-sweep [--timeout SECONDS] [--] PROGRAM [ARGUMENT...]"

static const char help[] =
    "usage: " USAGE "\n"
    "Runs a program under the checker once for each of its allocations, with that one failing,\n"
    "and reports the runs that crashed, hung or leaked. A run has hung after ten times the time "
    "of\n"
    "a plain one and at least ten seconds, unless --timeout says otherwise.\n\n"
    "example: hostcann fault-sweep ./app model.om\n";

typedef struct run_report {
    outcome result;
    size_t leaks, errors, deadlocks, faults;
    char gap[HC_MESSAGE_SIZE]; /* the first thing that could not be checked, if any */
} run_report;

static void count_findings(const findings *found, run_report *run) {
    size_t i;
    const json_t *finding;
    json_array_foreach(found->list, i, finding) {
        if (is_of_kind(finding, "leak")) run->leaks += (size_t)number_of(finding, "count");
        if (is_of_kind(finding, "deadlock")) run->deadlocks++;
        if (!is_error(finding)) continue;

        if (!is_gap(finding))
            run->errors++;
        else if (!*run->gap)
            hc_text_escape(text_of(finding, "message"), run->gap, sizeof run->gap);
    }
    run->faults = found->faults;
}

static run_report run_once(char **command, const char *faults, double most_seconds) {
    findings found = {0};
    findings_begin(&found);
    supervision plan = {.command = command,
                        .faults = faults,
                        .most_seconds = most_seconds,
                        .orphan_seconds = DEFAULT_ORPHAN_SECONDS};
    run_report run = {.result = supervise(&plan, &found)};

    count_findings(&found, &run);
    findings_end(&found);
    return run;
}

/* A shell gives a crash as 128 plus the signal. Any other high status is what main returned. */
static bool has_crashed(outcome result) {
    const int signals[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV};
    for (size_t i = 0; i < HC_COUNT(signals); i++)
        if (result.status == HC_EXIT_BY_SIGNAL + signals[i]) return true;
    return result.signal != 0;
}

/* Gives whether it did badly. What a plain run does too is not the fault's doing. */
static bool describe(const char *faults, const run_report *run, const run_report *plain) {
    printf("%s: ", faults);
    if (run->result.has_timed_out || run->deadlocks) {
        printf("hung\n");
    } else if (has_crashed(run->result)) {
        printf("crashed: %s\n", strsignal(run->result.status - HC_EXIT_BY_SIGNAL));
    } else if (run->errors > plain->errors) {
        printf("went wrong: the checker found %zu more errors\n", run->errors - plain->errors);
    } else if (*run->gap) {
        printf("was not checked in full: %s\n", run->gap);
    } else if (run->leaks > plain->leaks) {
        printf("leaked %zu more than a plain run\n", run->leaks - plain->leaks);
    } else {
        printf("ended with status %d\n", run->result.status);
        return false;
    }
    return true;
}

/* NULL if there is nothing. */
static const char *what_is_wrong_with(const run_report *plain) {
    if (plain->result.status == 0) return *plain->gap ? plain->gap : NULL;
    return plain->result.has_timed_out ? "the program runs out of time"
                                       : "the program fails: try it under hostcann check";
}

/* A timeout of 0 is chosen from the plain run's time. */
static int sweep(char **command, double timeout) {
    enum { PLAIN_TIMEOUT = 24 * 3600 };
    run_report plain = run_once(command, "", timeout > 0 ? timeout : PLAIN_TIMEOUT);
    if (!plain.result.has_started) return plain.result.status;
    const char *problem = what_is_wrong_with(&plain);
    if (problem) {
        fprintf(stderr, "hostcann fault-sweep: even with no fault, %s\n", problem);
        return EXIT_FAILURE;
    }
    if (timeout == 0) timeout = 10 * HC_MAX(plain.result.seconds, 1);

    size_t runs = 0, bad_runs = 0;
    for (;; runs++) {
        char faults[32];
        snprintf(faults, sizeof faults, "alloc:%zu", runs + 1);
        run_report run = run_once(command, faults, timeout);
        if (!run.result.has_started) return run.result.status;

        /* A run that never came to its fault ends the sweep, and so must have been whole. */
        if (run.faults == 0 && *run.gap) {
            fprintf(stderr, "hostcann fault-sweep: stopping early at %s: %s\n", faults, run.gap);
            return EXIT_FAILURE;
        }
        if (run.faults == 0) break;

        if (describe(faults, &run, &plain)) bad_runs++;
        fflush(stdout);
    }

    printf("%zu of %zu runs crashed, hung, leaked or went wrong.\n", bad_runs, runs);
    if (bad_runs == 0) return EXIT_SUCCESS;
    printf("To see one: HOSTCANN_FAULT=alloc:N hostcann check PROGRAM\n");
    return EXIT_FAILURE;
}

static int sweep_main(int argc, char **argv) {
    static const struct option options[] = {
        {"timeout", required_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'}, {0}};
    double timeout = 0;
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'h') return show_help(help);
        if (option != 't') return USAGE_ERROR;
        if (parse_real(optarg, DBL_MIN, INFINITY, &timeout)) continue;
        fprintf(stderr, "hostcann fault-sweep: --timeout is \"%s\", but must be seconds\n", optarg);
        return USAGE_ERROR;
    }
    if (optind == argc) return refuse_usage("usage: " USAGE "\n");

    return sweep(argv + optind, timeout);
}

const subcommand fault_sweep_command = {
    .name = "fault-sweep",
    .usage = USAGE,
    .purpose = "Fails each of a program's allocations in turn.",
    .help = help,
    .main = sweep_main,
};
