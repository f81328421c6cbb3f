/* How a process that cannot be checked still tells `hostcann check` so.
 *
 * It may have none of our variables and no way to the log. But the command adopts orphans, so it is
 * always among the process's ancestors, and it listens on a socket that is named after itself. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/status.h"

/* Sends the line that hc_alarm_line gives. False if no command is above this process. */
bool hc_alarm_raise(const char *reason);
/* The log's line for this process not being checked. */
json_t *hc_alarm_line(const char *reason);

/* ---- For the command ---- */

/* Gives a socket that does not block, or -1 with errno set. It renames the process. */
int hc_alarm_listen(void);
/* The line of the next descendant that has raised the alarm, or NULL. */
json_t *hc_alarm_receive(int listener);

/* 0 if it has none that we can see. */
pid_t hc_parent_of(pid_t pid);

/* The program that a process is running. Its stack moves with each exec. */
typedef struct hc_image {
    unsigned long long stack;
    bool is_loading;
} hc_image;

hc_image hc_image_of(pid_t pid);
