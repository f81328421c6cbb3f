/* Running a program and its children under the checker. */
#pragma once

#include "check/findings.h"

enum { DEFAULT_ORPHAN_SECONDS = 10 };

typedef struct supervision {
    char **command;
    const char *schedule, *faults; /* or NULL */
    /* If not 0, the program runs unattended: with no input or output, and killed at the limit. */
    double most_seconds;
    double orphan_seconds; /* how long to wait for processes that outlive the program */
} supervision;

typedef struct outcome {
    int status; /* as a shell gives it */
    int signal;
    bool has_started, has_timed_out, has_processes_left;
    double seconds;
} outcome;

/* Blocks until the program and its orphans have ended, or the wait for those is over. Whatever
 * could not be checked is among the findings. If the program cannot be started, this says why. */
outcome supervise(const supervision *plan, findings *found);
