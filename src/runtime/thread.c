#include "runtime/thread.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/settings.h"

enum { USABLE, FORKED, EXITING };

static atomic_int process_state;
static pthread_key_t exit_key;
static _Thread_local hc_thread *current;

static void end_thread(void *self) {
    hc_thread *thread = self;
    current = NULL;
    if (process_state != USABLE) return;
    hc_release(thread->context);
    hc_timeline_end(&thread->timeline);
    hc_free(thread);
}

static void create_exit_key(void) {
    pthread_key_create(&exit_key, end_thread);
}

static hc_status begin_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    HC_TRY(hc_settings_check());

    hc_thread *thread = hc_alloc(sizeof *thread);
    if (!thread) return HC_NO_MEMORY;
    hc_status status = hc_timeline_init(&thread->timeline);
    if (status != HC_OK) {
        hc_free(thread);
        return status;
    }

    thread->os_id = (uint32_t)gettid();
    pthread_setspecific(exit_key, thread);
    current = thread;
    return HC_OK;
}

hc_status hc_thread_get(hc_thread **thread) {
    int state = atomic_load_explicit(&process_state, memory_order_relaxed);
    HC_REQUIRE(state != FORKED, HC_FORKED,
               "this process was forked after the runtime was initialised, and cannot use it; "
               "fork before aclInit, or start workers with exec or spawn");
    HC_REQUIRE(state != EXITING, HC_NOT_INITIALIZED, "the process is exiting");

    if (!current) HC_TRY(begin_thread());
    *thread = current;
    return HC_OK;
}

hc_thread *hc_thread_current(void) {
    return hc_process_usable() ? current : NULL;
}

static void mark_forked(void) {
    process_state = FORKED;
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, mark_forked);
}

void hc_process_commit(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
}

bool hc_process_usable(void) {
    return process_state == USABLE;
}

void hc_process_mark_exiting(void) {
    process_state = EXITING;
}
