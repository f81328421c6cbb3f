/* Pinned pages are guarded against host code from when a task that uses them is queued until a host
 * thread has waited for it.
 *
 * With several threads, one may touch them before another's task or after another's wait. So a
 * guard then lingers as a *watch*, and a new buffer or a new thread brings one too. A watch sees
 * only the next few accesses, since each costs a fault. */
#pragma once

#include "tools/check/shadow.h"
#include "tools/preload/preload.h"

/* One access by host code. */
typedef struct hc_touch {
    hc_shape shape;
    bool writes;
    const void *instruction; /* that faulted, or NULL */
    hc_actor actor;          /* hc_touch_actor finds it when it is first needed */
} hc_touch;

hc_actor hc_touch_actor(hc_touch *touch);

/* ---- These need the checker's lock. ---- */

/* Of pinned memory. Ending may be repeated, or be of any other. */
void hc_guards_begin(hc_shadow *shadow);
void hc_guards_end(hc_shadow *shadow);

void hc_guards_add(hc_shadow *shadow, const hc_access *access, hc_actor actor, hc_stamp stamp);
void hc_guards_lift_witnessed(void);
/* A thread is starting, and may be given any of the latest buffers. */
void hc_guards_watch_latest(void);
/* A stream has finished a task, so it is now certain what that task was ordered after. */
void hc_guards_settle(const hc_moment *moment);

/* Reports the touch if it races with a task. */
void hc_guards_check(hc_shadow *shadow, hc_touch *touch);
/* What the guards allow on a page, as for mprotect. */
int hc_guards_protection(const hc_shadow *shadow, size_t page);
/* Guards a page again that was opened for one instruction. */
void hc_guards_restore(hc_shadow *shadow, size_t page);

/* ---- For the preloaded library ---- */

extern hc_preload_hooks hc_check_hooks; /* guard.c keeps its bounds up to date */
void hc_guards_unwatch(void);
