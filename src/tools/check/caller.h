/* Host threads: the call that each is in, and what it is waiting for. */
#pragma once

#include "base/clock.h"
#include "base/observer.h"
#include "base/wait.h"
#include "tools/check/finding.h"

/* The call that this thread is in. */
hc_actor hc_caller(void);
hc_actor hc_actor_here(const hc_site *site);

/* The observer's members of the same names. */
void hc_caller_call_began(const char *name, hc_slot *slots, hc_status *status);
void hc_caller_call_ended(const char *name, const hc_slot *slots, int32_t code);
void hc_caller_wait_began(const hc_host_wait *wait);
void hc_caller_wait_ended(void);
void hc_caller_callback_began(void);
void hc_caller_callback_ended(const hc_stamp *waiter);

/* Each thread that has made a call, with NULL for one that is not waiting. Under a lock. */
void hc_callers_visit(void (*visit)(void *context, hc_actor actor, const hc_host_wait *wait),
                      void *context);
void hc_callers_forget(void); /* in a forked child */

/* Rises with each call and each task, so that it stands still when the process does. */
extern _Atomic uint64_t hc_check_progress;
