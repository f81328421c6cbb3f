/* The folder through which checked processes talk to `hostcann check`, and to each other. */
#pragma once

/* Lines of JSON: a finding, or an object with one of the keys "repeats", "checked", "unchecked"
 * and "fault". */
#define HC_CHECK_LOG "log"
/* Once this exists, every process ends itself. */
#define HC_CHECK_END "end"
/* With a pid after it: what a process that has stopped moving is waiting for. */
#define HC_CHECK_STUCK "stuck-"
