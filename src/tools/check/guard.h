/* The host's own accesses. Pinned pages are guarded from when a task that uses them is queued until
 * a host thread has waited for it. Device memory and freed memory always fault. */
#pragma once

#include "tools/check/shadow.h"
#include "tools/preload/preload.h"

/* These four need the checker's lock. */
void hc_guards_add(hc_shadow *shadow, const hc_access *access, hc_actor actor, hc_stamp stamp);
void hc_guards_drop(hc_shadow *shadow);
void hc_guards_lift_witnessed(void);
/* A stream has finished a task, so it is now certain what that task was ordered after. */
void hc_guards_settle(const hc_moment *moment);

/* The preloaded library's hooks, of which guard.c keeps the bounds up to date. */
extern hc_preload_hooks hc_check_hooks;
void *hc_guards_bypass(const void *address);
void hc_guards_touched(const void *address, size_t size, bool writes);
bool hc_guards_handle_signal(int number, siginfo_t *info, void *context);
