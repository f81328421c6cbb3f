/* Catching the host's own accesses: as faults, or in the functions that take a buffer. Device
 * memory and freed memory always fault, and pinned memory where guard.h says. */
#pragma once

#include <signal.h>

#include "base/status.h"

/* The preloaded library's hooks `unguarded`, `touched` and `handle_signal`. */
void *hc_host_access_bypass(const void *address);
void hc_host_access_whole(const void *address, size_t size, bool writes);
bool hc_host_access_handle_signal(int number, siginfo_t *info, void *context);

/* Takes back the pages that let a test go on past an access that would have ended the program.
 * Needs the checker's lock. */
void hc_host_access_end_test(void);
