/* What one run's processes report through: the folder, its log, and the alarm. A session owns all
 * three, and closing it removes the folder. The processes write the state while we read it. */
#pragma once

#include <limits.h>

#include "check/findings.h"
#include "tools/check/folder.h"

typedef struct session {
    char outer_folder[PATH_MAX], folder[PATH_MAX + 64];
    FILE *log;
    hc_check_state *state;
    int alarm;
} session;

/* False, having said why, if it cannot. Close it either way. */
bool session_open(session *s);
/* Takes in what has been reported since the last call. */
void session_read(session *s, findings *found);
/* Once the run is over: adds a finding for all that the state shows was not checked. */
void session_find_gaps(const session *s, bool has_processes_left, findings *found);
void session_close(session *s);
