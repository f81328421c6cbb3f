/* Attaching the tools that the environment asks for. Each then works through base/observer.h. */
#pragma once

#include "base/status.h"

/* Once, as the library loads, and before any setting is read. */
void hc_tools_attach(int32_t code_of(hc_status));
/* That `code_of`: the number by which the program would know a task's status. */
extern int32_t (*hc_tool_code_of)(hc_status status);
