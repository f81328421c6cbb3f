/* A process that cleans up after a command, however that ends. It waits in a session of its own
 * for a socket from the command to close. Then it kills every process that the command's children
 * led to, and removes the command's temporary folder.
 *
 * A process has one janitor at a time, and one thread talks to it. */
#pragma once

#include <sys/types.h>

/* Gives 0 or an errno value. */
int hc_janitor_start(void);
/* Returns once it has cleaned up. */
void hc_janitor_finish(void);

/* For a new child of the command, before it runs its program. Adds a variable to its environment,
 * by which its descendants are found even when they have lost their parents. */
void hc_janitor_enrol(void);
/* Before a child is reaped, and its pid can pass to a stranger. */
void hc_janitor_forget(pid_t child);
void hc_janitor_take_folder(const char *path);
