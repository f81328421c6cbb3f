/* Where the checker and the fault injector see calls begin and end. */
#pragma once

#include "base/status.h"

/* Set as the library loads. */
extern bool hc_calls_are_watched;

/* A failure stands in for the call. */
hc_status hc_watched_call_begin(const char *name);
void hc_watched_call_end(hc_status status);
