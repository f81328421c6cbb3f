/* How the program's threads order themselves, as the preloaded library reports it.
 *
 * A lock is a release and an acquire of one object, and gives exact order. Futures, latches and
 * local statics are read with a plain load if they are ready, so only the writer is seen. What it
 * knew is then *announced*: taken to be known to every thread. */
#pragma once

#include "base/clock.h"
#include "tools/check/site.h"
#include "tools/preload/preload.h"

/* Fills in the hooks for threads. */
void hc_threads_attach(hc_preload_hooks *hooks);

/* Whether the program's code may ever have run on two threads. */
bool hc_threads_are_several(void);
void hc_threads_note_another(void);
/* This thread has made a call. */
void hc_threads_note_caller(void);

/* Whether this thread's next step is ordered after the stamp. Needs the checker's lock. */
bool hc_threads_is_after(hc_stamp stamp);
/* Whether this thread, whose access to memory has that site, is a worker of some library's pool.
 * Those hand over work through plain stores, so nothing can be said of their order. */
bool hc_threads_is_pool_worker(const hc_site *site);
