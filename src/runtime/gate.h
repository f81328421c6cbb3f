/* The gate that all running tasks are inside. Shutting it stills every device between tasks. */
#pragma once

#include <stdbool.h>

void hc_gate_enter(void);
bool hc_gate_try_enter(void);
void hc_gate_leave(void);
/* Whoever runs many tasks in a row looks at this between them. */
bool hc_gate_closing(void);

void hc_gate_shut(void);
void hc_gate_reopen(void);
