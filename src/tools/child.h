/* Starting programs and waiting for them, for `hostcann check`, `hostcann launch` and `msprof`.
 * All three keep to the same rules for signals:
 *
 * - SIGINT, SIGTERM, SIGHUP and SIGQUIT are requests to stop. They do not end the supervisor, which
 *   passes each on, unless the terminal has sent it to the child too.
 * - One that was ignored from the start, as under nohup, stays ignored.
 * - A child starts with the mask and the ignored signals that the supervisor had.
 * - A child with a process group of its own is signalled as a group.
 * - However the supervisor ends, no child and no descendant outlives it (janitor.h).
 *
 * A process has one supervisor at a time. Its other threads must block these signals, as hostcann's
 * do. Calls that can fail give 0 or an errno value, and print nothing. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Exit statuses, as a shell gives them. */
enum { HC_EXIT_CANNOT_RUN = 126, HC_EXIT_NOT_FOUND = 127, HC_EXIT_BY_SIGNAL = 128 };
/* In place of a descriptor: /dev/null. */
enum { HC_NULL_DEVICE = -1 };

typedef struct hc_supervisor {
    int signals;     /* a descriptor that is readable when hc_supervisor_wait has work */
    int stop_signal; /* the latest request to stop, or 0 */
    sigset_t mask_before;
} hc_supervisor;

typedef struct hc_child_plan {
    char *const *command;   /* its first word is looked for in PATH */
    char *const *variables; /* NULL for ours */
    const int *streams;     /* its standard input, output and error, or NULL for ours */
    bool has_own_group;
} hc_child_plan;

/* Until it is reaped, its pid cannot pass to a stranger, and so is safe to signal. */
typedef struct hc_child {
    pid_t pid; /* 0 if it never started, or has been reaped */
    bool has_own_group, has_ended;
    int status; /* once it has ended */
    int signal; /* the one that ended it, or 0 */
} hc_child;

/* Blocks the signals until hc_supervisor_end, which is called only after a success. */
int hc_supervisor_begin(hc_supervisor *supervisor);
void hc_supervisor_end(hc_supervisor *supervisor);
/* Blocks until a signal comes or the time is up; -1 is no limit. Then passes on any request to
 * stop, and notes which children have ended. */
void hc_supervisor_wait(hc_supervisor *supervisor, hc_child *children, size_t count,
                        int timeout_ms);

/* Blocks until the program has replaced the new process. On failure the child has ended, with
 * HC_EXIT_NOT_FOUND or HC_EXIT_CANNOT_RUN. */
int hc_child_start(const hc_supervisor *supervisor, const hc_child_plan *plan, hc_child *child);
/* Even after its end, this reaches what is left of its own group. */
void hc_child_signal(const hc_child *child, int number);
/* Blocks until it has ended. */
void hc_child_reap(hc_child *child);

/* All of that for one program, which shares our streams and process group. */
int hc_child_run(char *const *command, char *const *variables, int *status, int *signal_number);
