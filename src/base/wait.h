/* The one place where a call blocks the program's thread, and so where it can be interrupted.
 * No lock that another thread needs in order to end the wait may be held. */
#pragma once

#include <poll.h>

#include "base/sync.h"

typedef enum hc_host_wait_kind {
    HC_HOST_WAITS_FOR_OTHER,
    HC_HOST_WAITS_FOR_STREAM,
    HC_HOST_WAITS_FOR_EVENT,
} hc_host_wait_kind;

typedef struct hc_host_wait {
    /* For a stream or an event, tools call this too, so it must take no lock and change nothing. */
    bool (*is_over)(void *context);
    /* Optional. Before each sleep: asks whoever ends the wait to post the notification. */
    void (*will_sleep)(void *context);
    void *context;
    hc_notification *notification; /* NULL if nobody can post one, and the wait must poll */
    int64_t deadline;
    bool is_uninterruptible;

    /* For tools. */
    hc_host_wait_kind kind;
    uint32_t stream_id;
} hc_host_wait;

/* Gives HC_OK, HC_INTERRUPTED, or HC_WAIT_TIMEOUT with no message. */
hc_status hc_host_wait_run(const hc_host_wait *wait);
/* The same for poll(2), until any descriptor is ready. With none, it sleeps until the deadline. */
hc_status hc_host_wait_poll(struct pollfd *descriptors, size_t count, int64_t deadline);

/* For a call that works for long on the program's thread. Gives HC_OK or HC_INTERRUPTED. */
hc_status hc_host_check_interrupt(void);

/* While the calling thread waits, it calls this about ten times a second. True ends the wait with
 * HC_INTERRUPTED, and leaves the awaited work as it is. NULL, the default, is Python's
 * handling of signals (python_signals.h). */
void hc_host_wait_set_interrupt_check(bool (*is_interrupted)(void));
