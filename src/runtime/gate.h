/* The gate: a lock that every running task shares. Shutting it stops all devices between tasks. */
#pragma once

#include <stdbool.h>

/* Blocks while it is shut. A thread must not enter twice. */
void hc_gate_enter(void);
bool hc_gate_try_enter(void);
void hc_gate_leave(void);
/* Whoever runs many tasks in a row looks at this between them. */
bool hc_gate_closing(void);

/* From outside it. Blocks until every running task has ended or parked. */
void hc_gate_shut(void);
void hc_gate_reopen(void);
