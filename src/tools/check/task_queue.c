#include "tools/check/task_queue.h"

#include <string.h>
#include <sys/prctl.h>

#include "runtime/thread.h"
#include "tools/check/backlog.h"
#include "tools/check/origin.h"

enum { MOST_QUEUES = 256 };
/* For one call. The queue's thread may be waiting for something that the held thread has yet to do.
 */
#define PATIENCE (5 * HC_SECOND)
#define PLAN_SUFFIX "GetWorkspaceSize"

typedef struct queue {
    atomic_int fd;                         /* 0 until its thread has first slept */
    const void *_Atomic mutex;             /* NULL until the first item has been added */
    const void *_Atomic held_thread;       /* that is adding an item, or waiting for it */
    const hc_python_stack *_Atomic origin; /* of that item */

    /* Writes to the eventfd: begun, seen as the thread last woke, and dealt with. */
    _Atomic uint64_t written, seen, served;
    _Atomic uint64_t calls;
    atomic_bool is_asleep;
    atomic_bool lags; /* nobody waits for it, until it has caught up */

    hc_notification changed;
    atomic_int waiters;
} queue;

static queue queues[MOST_QUEUES];
static atomic_size_t queue_count;
/* There is one backlog, so the queues take turns at it. */
static queue *_Atomic backlogged;
static pthread_mutex_t backlog_turn = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local queue *served_queue;
static _Thread_local const void *last_released;
static _Thread_local const char *last_plan; /* until an item is added */
static _Thread_local char this_thread;      /* only its address is used */

static queue *end_of_queues(void) {
    return queues + (hc_process_usable() ? HC_MIN(queue_count, MOST_QUEUES) : 0);
}

static void tell_waiters(queue *q) {
    if (q->waiters > 0) hc_notification_post(&q->changed);
}

/* ---- The queue's thread ---- */

void hc_task_queue_enrol(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, "acl_thread") != 0) return;
    size_t index = queue_count++;
    if (index < MOST_QUEUES) served_queue = &queues[index];
}

static void give_up_on(queue *q) {
    q->lags = true;
    q->origin = NULL;
    if (backlogged == q) hc_backlog_flush();
    tell_waiters(q);
}

void hc_task_queue_leave(void) {
    if (served_queue && hc_process_usable()) give_up_on(served_queue);
}

bool hc_task_queue_is_served_here(void) {
    return served_queue != NULL;
}

bool hc_task_queue_lags_here(void) {
    return served_queue && served_queue->lags;
}

static hc_queued_launch next_launch_of(const queue *q) {
    return backlogged == q ? hc_backlog_first() : (hc_queued_launch){0};
}

static void begin_serving(queue *q) {
    hc_queued_launch next = next_launch_of(q);
    if (q->fd) hc_origin_adopt(next.plan ? next.origin : q->origin);
}

static void end_serving(queue *q, const char *name) {
    q->calls++;
    if (strncmp(name, "aclnn", strlen("aclnn")) != 0) return;

    const char *plan = next_launch_of(q).plan;
    size_t length = strlen(name);
    if (!plan || strncmp(plan, name, length) != 0 || strcmp(plan + length, PLAN_SUFFIX) != 0)
        return;
    hc_backlog_advance();
    if (hc_backlog_is_empty()) tell_waiters(q);
}

void hc_task_queue_reads_eventfd(int fd, bool has_returned) {
    queue *q = served_queue;
    if (!q) return;
    if (has_returned) {
        q->is_asleep = false;
        q->seen = q->written;
        return;
    }

    q->served = q->seen;
    q->fd = fd;
    q->lags = false;
    q->is_asleep = true;
    tell_waiters(q);
}

/* ---- Waiting for it ---- */

static bool is_idle(const queue *q) {
    return q->served == q->written && q->is_asleep;
}

static bool holds_no_other_thread(const queue *q) {
    const void *held = q->held_thread;
    return !held || held == &this_thread;
}

/* If the queue is idle, then the item that this thread added was not the launch that it planned. */
static bool has_no_backlog(const queue *q) {
    hc_queued_launch next = next_launch_of(q);
    if (next.thread != &this_thread || !is_idle(q)) return !next.plan;
    if (next_launch_of(q).thread == &this_thread) hc_backlog_advance();
    return has_no_backlog(q);
}

static void wait_until(queue *q, bool (*is_over)(const queue *)) {
    if (is_over(q)) return;
    uint64_t calls = q->calls;
    q->waiters++;
    for (int64_t deadline = hc_now() + PATIENCE;;) {
        uint32_t token = hc_notification_prepare(&q->changed);
        if (is_over(q) || q->lags) break;
        if (hc_notification_await(&q->changed, token, deadline)) continue;

        if (q->calls == calls) give_up_on(q);
        calls = q->calls;
        deadline = hc_now() + PATIENCE;
    }
    q->waiters--;
}

static void finish_held_item(queue *q) {
    wait_until(q, is_idle);
    q->held_thread = NULL;
    tell_waiters(q);
}

void hc_task_queue_catch_up(void) {
    if (served_queue || queue_count == 0 || !hc_process_usable()) return;
    /* Holding the turn keeps other threads from adding to what it waits for. */
    pthread_mutex_lock(&backlog_turn);
    if (backlogged) wait_until(backlogged, has_no_backlog);
    pthread_mutex_unlock(&backlog_turn);
}

/* ---- The program's threads ---- */

static bool is_plan(const char *name) {
    size_t length = strlen(name), suffix_length = strlen(PLAN_SUFFIX);
    return length > suffix_length && strcmp(name + length - suffix_length, PLAN_SUFFIX) == 0;
}

/* Those that neither name a tensor's memory, nor order this thread with a stream. A query that
 * does the second catches up for itself. */
static bool may_overtake_launches(const char *name) {
    static const char *const prefixes[] = {
        "aclCreate", "a tensor's",  "aclDestroy",           "aclGet",
        "aclrtGet",  "aclrtMalloc", "aclrtQueryEventStatus"};
    for (size_t i = 0; i < HC_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return is_plan(name);
}

void hc_task_queue_call_begins(const char *name) {
    if (served_queue) {
        begin_serving(served_queue);
        return;
    }

    for (queue *q = queues; q < end_of_queues(); q++) {
        /* A queue that is still starting would take items without being woken. */
        if (!q->fd) wait_until(q, is_idle);
        /* Its thread was awake for another reason, and so this one was not held. */
        if (q->held_thread == &this_thread) finish_held_item(q);
    }

    if (queue_count == 0 || may_overtake_launches(name)) return;
    last_plan = NULL;
    hc_task_queue_catch_up();
}

void hc_task_queue_call_ended(const char *name, bool has_succeeded) {
    if (served_queue)
        end_serving(served_queue, name);
    else if (queue_count > 0 && has_succeeded && is_plan(name))
        last_plan = name;
}

static bool add_to_backlog(queue *q, const char *plan) {
    hc_queued_launch launch = {.plan = plan, .origin = hc_origin(), .thread = &this_thread};
    pthread_mutex_lock(&backlog_turn);
    if (backlogged && backlogged != q) wait_until(backlogged, has_no_backlog);
    backlogged = q;
    bool is_added = !q->lags && hc_backlog_add_launch(launch);
    pthread_mutex_unlock(&backlog_turn);
    return is_added;
}

static void begin_item(queue *q) {
    const char *plan = last_plan;
    last_plan = NULL;
    wait_until(q, holds_no_other_thread);
    if (q->held_thread == &this_thread) finish_held_item(q);

    if (plan && q->mutex && add_to_backlog(q, plan)) return;

    hc_task_queue_catch_up();
    wait_until(q, is_idle);
    q->held_thread = &this_thread;
    if (!q->lags) q->origin = hc_origin();
}

void hc_task_queue_acquired(const void *object) {
    for (queue *q = queues; q < end_of_queues(); q++)
        if (q->mutex == object && q != served_queue) begin_item(q);
}

void hc_task_queue_released(const void *object) {
    last_released = object;
}

void hc_task_queue_writes_eventfd(int fd, bool has_returned) {
    for (queue *q = queues; q < end_of_queues(); q++) {
        if (q->fd != fd || q == served_queue) continue;
        if (has_returned) {
            if (q->held_thread == &this_thread) finish_held_item(q);
            continue;
        }

        if (!q->mutex) {
            begin_item(q);
            q->mutex = last_released;
        }
        q->written++;
    }
}
