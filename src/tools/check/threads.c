#include "tools/check/threads.h"

#include "runtime/thread.h"
#include "tools/check/caller.h"
#include "tools/check/guard.h"
#include "tools/check/latches.h"
#include "tools/check/order.h"
#include "tools/check/origin.h"
#include "tools/check/task_queue.h"

static atomic_bool are_several;
static _Thread_local bool has_made_calls, has_polled;

static void release(const void *object) {
    hc_order_publish_thread((uintptr_t)object);
    hc_task_queue_released(object);
}

static void acquire(const void *object) {
    if (!hc_process_usable()) return;
    hc_task_queue_acquired(object);
    hc_order_collect_thread((uintptr_t)object);
}

static void announce(void) {
    hc_order_publish_thread(HC_ANNOUNCED);
}

/* The word that it waited for may have been changed by any thread, or by several. */
static void polled(void) {
    has_polled = true;
    if (hc_process_usable()) hc_order_collect_thread(HC_ALL_HOST_THREADS);
}

static uint64_t count_steps(void) {
    const hc_thread *thread = hc_thread_current();
    return thread ? thread->timeline.now : 0;
}

static void starts_thread(void) {
    if (!hc_process_usable()) return;
    are_several = true;
    hc_check_lock();
    hc_guards_watch_latest();
    hc_check_unlock();
}

static const void *origin(void) {
    return hc_origin();
}

static void works_for(const void *stack) {
    hc_origin_adopt(stack);
}

void hc_threads_attach(hc_preload_hooks *hooks) {
    hooks->release = release;
    hooks->acquire = acquire;
    hooks->announce = announce;
    hooks->polled = polled;
    hooks->count_steps = count_steps;
    hooks->starts_thread = starts_thread;
    hooks->origin = origin;
    hooks->works_for = works_for;
    hooks->sleeps_on = hc_origin_sleeps_on;
    hooks->wakes = hc_origin_wakes;
    hooks->reads_eventfd = hc_task_queue_reads_eventfd;
    hooks->writes_eventfd = hc_task_queue_writes_eventfd;

    are_several = hc_check_preload->has_started_threads();
    hc_latches_expose();
}

bool hc_threads_are_several(void) {
    return are_several;
}

void hc_threads_note_another(void) {
    are_several = true;
}

void hc_threads_note_caller(void) {
    has_made_calls = true;
}

bool hc_threads_is_after(hc_stamp stamp) {
    hc_order_collect_thread(HC_ANNOUNCED);
    hc_thread *thread = hc_thread_current();
    if (!thread) return false;

    hc_moment now = hc_timeline_moment(&thread->timeline);
    bool is_after = hc_order_knows(&now, stamp);
    hc_moment_drop(&now);
    return is_after;
}

bool hc_threads_is_pool_worker(const hc_site *site) {
    if (has_made_calls || hc_python_stack_here()) return false;
    return has_polled || !hc_site_reaches_executable(site);
}
