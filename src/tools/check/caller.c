#include "tools/check/caller.h"

#include <string.h>
#include <unistd.h>

#include "runtime/callback.h"
#include "tools/check/check.h"
#include "tools/check/guard.h"
#include "tools/check/order.h"
#include "tools/check/schedule.h"
#include "tools/check/streams.h"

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
    return (hc_actor){site, NULL, HC_HOST, thread ? thread->os_id : (uint32_t)gettid(),
                      ++last_sequence};
}

hc_actor hc_caller(void) {
    return call.actor.sequence ? call.actor : hc_actor_here(NULL);
}

static void end_caller(void *ending) {
    bool was_inside = hc_check_preload->set_inside(true);
    pthread_mutex_lock(&lock);
    LIST_REMOVE((caller *)ending, link);
    pthread_mutex_unlock(&lock);
    hc_free(ending);
    self = NULL;
    hc_check_preload->set_inside(was_inside);
}

static void create_key(void) {
    pthread_key_create(&exit_key, end_caller);
}

static void enrol(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    pthread_mutex_lock(&lock);
    if (!has_record) hc_own_record_claim();
    has_record = true;
    pthread_mutex_unlock(&lock);
    hc_watchdog_start();

    if (!(self = hc_check_alloc(sizeof *self))) return;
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
static void take_in_news(hc_thread *thread) {
    hc_check_lock();
    hc_order_catch_up(&thread->timeline);
    hc_guards_lift_witnessed();
    hc_check_unlock();
    hc_order_publish_thread(HC_ALL_HOST_THREADS);
}

void hc_check_call_begin(const char *name) {
    hc_check_preload->set_inside(true);
    if (!self) enrol();
    hc_check_progress++;
    call = (call_state){hc_actor_here(hc_site_of_call(name)), hc_thread_current()->timeline.now};
    if (strstr(name, "Query")) hc_schedule_nudge();
}

void hc_check_call_end(hc_status status) {
    hc_thread *thread = hc_thread_current();
    if (!call.actor.sequence) return;
    hc_bounds_conclude_call(status);
    if (thread && thread->timeline.now != call.clock_before) take_in_news(thread);
    call = (call_state){0};
    hc_check_preload->set_inside(false);
}

void hc_caller_calls_back(const hc_job *job, bool has_returned) {
    hc_thread *thread = hc_thread_current();
    hc_check_preload->set_inside(true);
    call_state *outer =
        &interrupted_calls[(callback_depth -= has_returned) % HC_COUNT(interrupted_calls)];
    if (!has_returned) {
        callback_depth++;
        *outer = call;
        call = (call_state){0};
        if (thread) take_in_news(thread);
        hc_check_preload->set_inside(false);
        return;
    }
    call = *outer;
    if (!thread || !job->blocks_stream) return;
    hc_moment now = hc_timeline_moment(&thread->timeline);
    hc_check_lock();
    hc_order_teach(job->moment.stamp, &now);
    hc_check_unlock();
    hc_moment_drop(&now);
}

void hc_caller_waits(const hc_host_wait *wait) {
    if (!self) return;
    pthread_mutex_lock(&lock);
    self->waiter = call.actor;
    self->wait = wait;
    pthread_mutex_unlock(&lock);
    if (wait) hc_schedule_wake();
}

void hc_callers_visit(void (*visit)(void *, hc_actor, const hc_host_wait *), void *context) {
    const caller *each;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (each, &callers, link) visit(context, each->waiter, each->wait);
    pthread_mutex_unlock(&lock);
}
