/* Running a program and its children under the checker. */
#pragma once

#include "check/findings.h"

typedef struct supervision {
    char **command;
    const char *schedule, *faults; /* or NULL */
    /* If not 0, the program runs unattended: with no input or output, and killed at the limit. */
    double most_seconds;
} supervision;

typedef struct outcome {
    int status; /* as a shell gives it */
    int signal;
    bool has_started, has_timed_out;
    double seconds;
} outcome;

outcome supervise(const supervision *plan, findings *found);
