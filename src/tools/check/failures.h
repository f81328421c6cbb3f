/* Failures of queued work that no call has given to the program. */
#pragma once

#include "runtime/task.h"

/* The observer's members of the same names. */
void hc_failures_failed(hc_failure_id id, hc_status status, const hc_task *task, const hc_run *run);
void hc_failures_hidden(hc_failure_id id, hc_failure_id earlier);
void hc_failures_reported(hc_failure_id id);

/* As the process ends: each that is left is a finding. */
void hc_failures_report(void);
