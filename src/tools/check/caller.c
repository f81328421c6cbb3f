#include "tools/check/caller.h"

#include <string.h>
#include <unistd.h>

#include "tools/check/check.h"
#include "tools/check/guard.h"
#include "tools/check/order.h"
#include "tools/check/queries.h"
#include "tools/check/schedule.h"
#include "tools/check/task_queue.h"
#include "tools/check/threads.h"
#include "tools/check/watchdog.h"

typedef struct call_state {
    hc_actor actor; /* its sequence is 0 outside a call */
    uint64_t clock_before;
} call_state;

typedef struct caller {
    LIST_ENTRY(caller) link;
    hc_actor waiter;
    const hc_host_wait *wait;
} caller;

_Atomic uint64_t hc_check_progress;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, caller) callers;
static bool has_record;
static pthread_key_t exit_key;
static _Thread_local caller *self;
static _Thread_local call_state call, interrupted_calls[4];
static _Thread_local size_t callback_depth;

hc_actor hc_actor_here(const hc_site *site) {
    static _Atomic uint64_t last_sequence;
    const hc_thread *thread = hc_thread_current();
    return (hc_actor){.site = site,
                      .stream = HC_HOST,
                      .thread = thread ? thread->os_id : (uint32_t)gettid(),
                      .sequence = ++last_sequence};
}

hc_actor hc_caller(void) {
    return call.actor.sequence ? call.actor : hc_actor_here(NULL);
}

static void end_caller(void *ending) {
    bool was_inside = hc_check_preload->set_inside(true);
    pthread_mutex_lock(&lock);
    LIST_REMOVE((caller *)ending, link);
    pthread_mutex_unlock(&lock);
    hc_task_queue_leave();
    hc_free(ending);
    self = NULL;
    hc_check_preload->set_inside(was_inside);
}

static void create_key(void) {
    pthread_key_create(&exit_key, end_caller);
}

static void enrol(void) {
    hc_threads_note_caller();
    hc_task_queue_enrol();

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    pthread_mutex_lock(&lock);
    if (!has_record) hc_own_record_claim();
    has_record = true;
    pthread_mutex_unlock(&lock);
    hc_watchdog_start();

    self = hc_check_alloc(sizeof *self);
    if (!self) return;
    pthread_setspecific(exit_key, self);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&callers, self, link);
    pthread_mutex_unlock(&lock);
}

void hc_callers_forget(void) {
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&callers);
    has_record = false;
    if (self) pthread_setspecific(exit_key, NULL);
    self = NULL;
}

/* The thread may have waited for something. */
static void catch_up(hc_thread *thread) {
    hc_check_lock();
    hc_order_catch_up(&thread->timeline);
    hc_guards_lift_witnessed();
    if (!hc_threads_are_several()) hc_written_report_certain();
    hc_check_unlock();
    hc_order_publish_thread(HC_ALL_HOST_THREADS);
    if (hc_task_queue_is_served_here()) hc_order_publish_thread(HC_ANNOUNCED);
}

void hc_caller_call_began(const char *name, hc_slot *slots, hc_status *status) {
    (void)slots;
    if (*status != HC_OK) return; /* this process cannot use the runtime */
    hc_check_preload->set_inside(true);
    if (!self) enrol();
    /* A task queue's ring has no lock, so its thread is taken to be ordered with all others. */
    hc_task_queue_call_begins(name);
    hc_order_collect_thread(HC_ANNOUNCED);
    if (hc_task_queue_is_served_here()) hc_order_collect_thread(HC_ALL_HOST_THREADS);

    hc_check_progress++;
    call = (call_state){.actor = hc_actor_here(hc_site_of_call(name)),
                        .clock_before = hc_thread_current()->timeline.now};
    if (strstr(name, "Query"))
        hc_schedule_nudge();
    else
        hc_queries_interrupt();
}

void hc_caller_call_ended(const char *name, const hc_slot *slots, int32_t code) {
    (void)slots;
    if (!call.actor.sequence) return;
    hc_bounds_conclude_call(code != 0);

    hc_thread *thread = hc_thread_current();
    if (thread && thread->timeline.now != call.clock_before) catch_up(thread);
    hc_task_queue_call_ended(name, code == 0);
    call = (call_state){0};
    hc_check_preload->set_inside(false);
}

static call_state *interrupted_call(void) {
    return &interrupted_calls[callback_depth % HC_COUNT(interrupted_calls)];
}

void hc_caller_callback_began(void) {
    hc_check_preload->set_inside(true);
    *interrupted_call() = call;
    callback_depth++;
    hc_threads_note_another();
    call = (call_state){0};

    hc_thread *thread = hc_thread_current();
    if (thread) catch_up(thread);
    hc_check_preload->set_inside(false);
}

void hc_caller_callback_ended(const hc_stamp *waiter) {
    hc_check_preload->set_inside(true);
    callback_depth--;
    call = *interrupted_call();

    hc_thread *thread = hc_thread_current();
    if (!thread || !waiter) return;
    hc_moment now = hc_timeline_moment(&thread->timeline);
    hc_check_lock();
    hc_order_merge(*waiter, &now);
    hc_check_unlock();
    hc_moment_drop(&now);
}

static void set_wait(const hc_host_wait *wait) {
    if (!self) return;
    pthread_mutex_lock(&lock);
    self->waiter = call.actor;
    self->wait = wait;
    pthread_mutex_unlock(&lock);
}

void hc_caller_wait_began(const hc_host_wait *wait) {
    set_wait(wait);
    hc_schedule_wake();
}

void hc_caller_wait_ended(void) {
    set_wait(NULL);
}

void hc_callers_visit(void (*visit)(void *, hc_actor, const hc_host_wait *), void *context) {
    const caller *each;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (each, &callers, link) visit(context, each->waiter, each->wait);
    pthread_mutex_unlock(&lock);
}
