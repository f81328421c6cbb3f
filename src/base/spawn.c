/* Our own threads. A process ends with its last thread, and ours must not keep it alive once the
 * program's have gone. That can only happen after the main thread has called pthread_exit. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sync.h"

#define LOOK_INTERVAL (100 * HC_MILLISECOND)

/* Each counts a thread only while it certainly exists. */
static _Atomic uint64_t begun_count, ended_count;

typedef struct start {
    void *(*main)(void *);
    void *argument;
} start;

static void count_end(void *unused) {
    (void)unused;
    ended_count++;
}

/* A program's callback may end the thread. */
static void *run_counted(void *self) {
    start s = *(start *)self;
    free(self);
    begun_count++;
    pthread_cleanup_push(count_end, NULL);
    s.main(s.argument);
    pthread_cleanup_pop(true);
    return NULL;
}

static hc_status spawn(const char *name, void *(*main)(void *), void *argument) {
    /* Like the thread's stack, this is not counted as ours. */
    start *s = malloc(sizeof *s);
    if (s) *s = (start){.main = main, .argument = argument};

    sigset_t blocked, previous;
    sigfillset(&blocked);
    /* Faults belong to the thread that caused them. */
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    for (size_t i = 0; i < HC_COUNT(faults); i++) sigdelset(&blocked, faults[i]);

    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    int error = s ? pthread_create(&thread, NULL, run_counted, s) : ENOMEM;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        free(s);
        return hc_fail(HC_NO_THREAD,
                       "cannot start a thread: %s. See the limits on threads (ulimit -u, a "
                       "cgroup's pids.max) and on address space (ulimit -v)",
                       strerror(error));
    }

    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return HC_OK;
}

/* ---- Ending with the program's last thread ---- */

/* Those that are running, or 0 if the main thread is among them. */
static uint64_t count_survivors(void) {
    FILE *file = fopen("/proc/self/status", "re");
    if (!file) return 0;

    bool has_main_ended = false;
    uint64_t threads = 0;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strstr(line, "State:\tZ") == line) has_main_ended = true;
        if (strstr(line, "Threads:") == line) threads = strtoull(strchr(line, ':') + 1, NULL, 10);
    }
    fclose(file);
    return has_main_ended && threads ? threads - 1 : 0; /* Linux still counts the main thread */
}

static bool are_only_ours_left(void) {
    uint64_t begun = begun_count;
    uint64_t survivors = count_survivors();
    return survivors > 0 && survivors == begun - ended_count;
}

static void *end_with_program(void *unused) {
    struct timespec interval = hc_timespec(LOOK_INTERVAL);
    while (!are_only_ours_left()) nanosleep(&interval, NULL);
    exit(0); /* as the C library does for the last thread */
    return unused;
}

static atomic_bool is_main_watched;

static void on_main_exit(void *unused) {
    spawn("hc-exit", end_with_program, unused);
}

/* The forking thread is the child's main thread, and its only one. */
static void forget_threads(void) {
    begun_count = ended_count = 0;
}

__attribute__((constructor)) static void watch_main_thread(void) {
    static pthread_key_t key;
    pthread_atfork(NULL, NULL, forget_threads);
    if (gettid() == getpid() && pthread_key_create(&key, on_main_exit) == 0)
        is_main_watched = pthread_setspecific(key, &key) == 0;
}

hc_status hc_spawn(const char *name, void *(*main)(void *), void *argument) {
    HC_REQUIRE(!hc_alloc_refuses(), HC_NO_THREAD, "cannot start a thread: %s", strerror(ENOMEM));
    HC_TRY(spawn(name, main, argument));

    /* If another thread loaded us, nothing will tell us when the main one ends. */
    if (!atomic_exchange(&is_main_watched, true)) spawn("hc-exit", end_with_program, NULL);
    return HC_OK;
}
