/* The order that the runtime's clocks cannot know at submission.
 *
 * A task's clock is fixed when it is queued. But a value wait, a callback or a collective learns
 * only as it runs what it came after. That clock is merged into a log for its stream, and then
 * applies to every moment that knows the stream to have got that far. All that is ordered before a
 * task has run before it starts, so by then the logs have all that it needs. */
#pragma once

#include "base/clock.h"

/* These three need the checker's lock. */
void hc_order_merge(hc_stamp waiter, const hc_moment *cause);
bool hc_order_knows(const hc_moment *moment, hc_stamp stamp);
/* Has a host thread witness what was merged by all that it has witnessed. */
void hc_order_catch_up(hc_timeline *host);

/* Meeting points, such as mutexes. Keys that collide only add order. */
void hc_order_publish(uintptr_t key, const hc_moment *moment);
void hc_order_collect(uintptr_t key, void (*visit)(void *context, const hc_moment *),
                      void *context);

/* For order that passes through plain stores. Every host thread publishes at the first, and every
 * one collects from the second (threads.h). */
enum { HC_ALL_HOST_THREADS = 1, HC_ANNOUNCED = 2 };
void hc_order_publish_thread(uintptr_t key);
void hc_order_collect_thread(uintptr_t key);
