/* The launches that a task queue has yet to make, and what the program has done to its tensors'
 * blocks since it queued each. Those changes wait their turn, so a launch finds the blocks as they
 * were when it was queued. These take the checker's lock, unless they say that they need it. */
#pragma once

#include "tools/check/finding.h"
#include "tools/check/python.h"

typedef struct hc_queued_launch {
    const char *plan; /* the call that planned it, or NULL if there is no launch */
    const hc_python_stack *origin;
    const void *thread;
} hc_queued_launch;

/* False if memory has run out. */
bool hc_backlog_add_launch(hc_queued_launch launch);
/* Needs the lock. A size of 0 releases the block. False if nothing is ahead of the change, and so
 * the caller should make it now. */
bool hc_backlog_add_change(const void *address, size_t size, hc_actor actor);

/* Takes no lock. */
bool hc_backlog_is_empty(void);
hc_queued_launch hc_backlog_first(void);
/* The first launch has been made, so the changes before the next take effect. */
void hc_backlog_advance(void);
/* Forgets the launches, and makes all the changes. */
void hc_backlog_flush(void);
