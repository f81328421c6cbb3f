/* Attaching the checker to a process, and its last look as that ends. */
#include "tools/check/check.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include "tools/check/caller.h"
#include "tools/check/guard.h"
#include "tools/check/leaks.h"
#include "tools/check/order.h"
#include "tools/check/schedule.h"
#include "tools/check/streams.h"
#include "tools/check/tasks.h"

enum { RESTING_SLOTS = 256 };
#define TIME_TO_FINISH (5 * HC_SECOND)

bool hc_is_checking;
const hc_preload_interface *hc_check_preload;

static void release(const void *object) {
    hc_order_publish_thread((uintptr_t)object);
}

/* A thread that has made no call gets a clock only when there is something to learn. */
static void learn(void *unused, const hc_moment *moment) {
    hc_thread *thread;
    (void)unused;
    if (hc_thread_get(&thread) == HC_OK) hc_timeline_learn(&thread->timeline, moment);
}

static void acquire(const void *object) {
    if (hc_process_usable()) hc_order_collect((uintptr_t)object, learn, NULL);
}

hc_preload_hooks hc_check_hooks = {release, acquire, hc_guards_bypass, hc_guards_touched,
                                   hc_guards_handle_signal};

static void restart_in_child(void) {
    hc_callers_forget();
    hc_watchdog_forget();
    hc_check_unlock();
}

void hc_check_attach(void) {
    hc_check_preload = dlsym(RTLD_DEFAULT, "hc_preload");
    if (!hc_check_preload) {
        hc_check_log(json_pack("{si}", "unchecked", getpid()));
        return;
    }
    backtrace(&(void *){NULL}, 1); /* the first loads a library, which a signal handler must not */
    hc_resting_slots = RESTING_SLOTS;
    hc_memory_watcher = &hc_shadow_observer;
    hc_handle_observer = hc_leaks_note_handle;
    hc_observe(HC_CHECKER, &hc_check_observer);
    pthread_atfork(hc_check_lock, hc_check_unlock, restart_in_child);
    hc_is_checking = true;
    hc_check_preload->attach(&hc_check_hooks);
    hc_check_log(json_pack("{si}", "checked", getpid()));
}

void hc_check_note_fault(void) {
    hc_check_log(json_pack("{si}", "fault", getpid()));
}

static bool has_work_left(void) {
    hc_stream_list list;
    bool has_any = !hc_streams_list_parked(&list);
    for (size_t i = 0; i < list.count; i++) has_any |= list.items[i]->run.check.is_held;
    hc_streams_drop(&list);
    return has_any;
}

/* Work that is still queued is let run, since a task is checked only as it starts. */
__attribute__((destructor)) static void finish(void) {
    if (!hc_is_checking || !hc_process_usable()) return;
    hc_check_preload->set_inside(true);
    hc_schedule_stop();
    for (int64_t until = hc_now() + TIME_TO_FINISH; has_work_left() && hc_now() < until;)
        usleep(200);
    hc_check_lock();
    hc_leaks_report();
    hc_check_unlock();
    hc_findings_flush_counts();
}
