/* Where the checker and the fault injector see calls begin and end. */
#pragma once

#include "base/status.h"

/* As the library loads. Tools report a task's status as the code that `code_of` gives. */
void hc_tools_attach(int32_t code_of(hc_status));
extern int32_t (*hc_tool_code_of)(hc_status status);

/* Set as the library loads. */
extern bool hc_calls_are_watched;

/* A failure stands in for the call. */
hc_status hc_watched_call_begin(const char *name);
void hc_watched_call_end(hc_status status);
