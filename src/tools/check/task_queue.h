/* torch_npu's task queue: the program's threads put work into a ring, and a thread named acl_thread
 * takes it out and makes the calls.
 *
 * Left alone, that thread is behind by an amount that depends on timing. Meanwhile the program has
 * moved to other lines, freed the tensors and touched their pinned memory. There are two cures.
 *
 * - Most items launch an operator that the adding thread has just planned. Those go into the
 * backlog (backlog.h), and the thread goes on until it makes a call that could tell.
 * - For any other item, the adding thread is held until its calls have been made.
 *
 * The queue is seen from outside. Its thread sleeps on an eventfd, and whoever adds an item locks a
 * mutex, unlocks it, and then writes to the eventfd if the thread is asleep. */
#pragma once

#include "base/status.h"

/* At a thread's first call, and as it ends. */
void hc_task_queue_enrol(void);
void hc_task_queue_leave(void);
/* At each call. The first comes before its site is taken. */
void hc_task_queue_call_begins(const char *name);
void hc_task_queue_call_ended(const char *name, bool has_succeeded);
/* Waits until the calls for all that this thread has queued have been made. No lock may be held. */
void hc_task_queue_catch_up(void);

/* Whether this thread serves a queue. */
bool hc_task_queue_is_served_here(void);
/* Whether it does, and was so slow that the program went ahead. */
bool hc_task_queue_lags_here(void);

/* From the preloaded library's hooks. */
void hc_task_queue_acquired(const void *object);
void hc_task_queue_released(const void *object);
void hc_task_queue_reads_eventfd(int fd, bool has_returned);
void hc_task_queue_writes_eventfd(int fd, bool has_returned);
