#include "tools/check/task_queue.h"

#include <string.h>
#include <sys/prctl.h>

#include "runtime/thread.h"
#include "tools/check/origin.h"

enum { MOST_QUEUES = 256 };
/* The queue's thread may be waiting for something that the held thread has yet to do. */
#define PATIENCE (5 * HC_SECOND)

typedef struct queue {
    atomic_int fd;                         /* 0 until its thread has first slept */
    const void *_Atomic mutex;             /* NULL until the first item has been added */
    const void *_Atomic adder;             /* the thread whose turn it is, or NULL */
    const hc_python_stack *_Atomic origin; /* of the latest item */

    /* Writes to the eventfd: begun, seen as the thread last woke, and dealt with. */
    _Atomic uint64_t written, seen, served;
    atomic_bool lags; /* nobody waits for it, until it has caught up */
    hc_notification changed;
} queue;

static queue queues[MOST_QUEUES];
static atomic_size_t queue_count;

static _Thread_local queue *served_queue;
static _Thread_local const void *last_released;
static _Thread_local char this_thread; /* only its address is used */

static queue *end_of_queues(void) {
    return queues + (hc_process_usable() ? HC_MIN(queue_count, MOST_QUEUES) : 0);
}

void hc_task_queue_enrol(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, "acl_thread") != 0) return;
    size_t index = queue_count++;
    if (index < MOST_QUEUES) served_queue = &queues[index];
}

void hc_task_queue_leave(void) {
    if (!served_queue) return;
    served_queue->lags = true;
    hc_notification_post(&served_queue->changed);
}

bool hc_task_queue_is_served_here(void) {
    return served_queue != NULL;
}

bool hc_task_queue_lags_here(void) {
    return served_queue && served_queue->lags;
}

static bool is_idle(const queue *q) {
    return q->fd && q->served == q->written;
}

static bool is_free(const queue *q) {
    const void *adder = q->adder;
    return (!adder || adder == &this_thread) && is_idle(q);
}

static void wait_until(queue *q, bool (*is_over)(const queue *)) {
    int64_t deadline = hc_now() + PATIENCE;
    for (;;) {
        uint32_t token = hc_notification_prepare(&q->changed);
        if (is_over(q) || q->lags) return;
        if (hc_notification_await(&q->changed, token, deadline)) continue;
        q->lags = true;
        q->origin = NULL;
    }
}

void hc_task_queue_call_begins(void) {
    if (served_queue) {
        if (served_queue->fd) hc_origin_adopt(served_queue->origin);
        return;
    }

    /* A queue that is still starting would take items without being woken. */
    for (queue *q = queues; q < end_of_queues(); q++)
        if (!q->fd) wait_until(q, is_idle);
}

static void take_turn(queue *q) {
    wait_until(q, is_free);
    q->adder = &this_thread;
    if (!q->lags) q->origin = hc_origin();
}

void hc_task_queue_acquired(const void *object) {
    for (queue *q = queues; q < end_of_queues(); q++)
        if (q->mutex == object && q != served_queue) take_turn(q);
}

void hc_task_queue_released(const void *object) {
    last_released = object;
}

void hc_task_queue_reads_eventfd(int fd, bool has_returned) {
    queue *q = served_queue;
    if (!q) return;
    if (has_returned) {
        q->seen = q->written;
        return;
    }

    q->served = q->seen;
    q->fd = fd;
    q->lags = false;
    hc_notification_post(&q->changed);
}

void hc_task_queue_writes_eventfd(int fd, bool has_returned) {
    for (queue *q = queues; q < end_of_queues(); q++) {
        if (q->fd != fd || q == served_queue) continue;
        if (has_returned) {
            wait_until(q, is_idle);
            q->adder = NULL;
            hc_notification_post(&q->changed);
            continue;
        }

        if (!q->mutex) q->mutex = last_released;
        if (q->adder != &this_thread) take_turn(q);
        q->written++;
    }
}
