/* The order that the runtime's clocks cannot know at submission.
 *
 * A task's clock is fixed when it is queued. But a value wait, a callback or a collective only
 * learns as it runs what it came after. Those lessons are kept by stream, and apply to every moment
 * that knows the stream to have got that far. All that is ordered before a task has run before it
 * starts, so by then its lessons are complete. */
#pragma once

#include "base/clock.h"

/* These three need the checker's lock. */
void hc_order_teach(hc_stamp pupil, const hc_moment *lesson);
bool hc_order_knows(const hc_moment *moment, hc_stamp stamp);
/* Has a host thread witness the lessons of all that it has witnessed. */
void hc_order_catch_up(hc_timeline *host);

/* Meeting points, such as mutexes. Keys that collide only add order. */
void hc_order_publish(uintptr_t key, const hc_moment *moment);
void hc_order_collect(uintptr_t key, void (*visit)(void *context, const hc_moment *),
                      void *context);

/* Where every host thread publishes, for a stream that is let go by a plain store. */
enum { HC_ALL_HOST_THREADS = 1 };
void hc_order_publish_thread(uintptr_t key);
