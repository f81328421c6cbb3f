/* libhostcann_preload.so stands between a program and the C library, so that the checker sees how
 * threads order themselves and what memory they hand to the kernel. In a process that does not load
 * hostcann, it only passes the checker's variables on to the programs that the process starts. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The variables whose names begin so are passed on. */
#define HC_CHECK_PREFIX "HOSTCANN_CHECK_"
/* With the name of a list such as LD_PRELOAD after it: an item that the list must have. */
#define HC_CHECK_ITEM_PREFIX HC_CHECK_PREFIX "IN_"

/* The pid of the process that is running tests, for those that it starts. */
#define HC_CHECK_RUNNER HC_CHECK_PREFIX "RUNNER"

typedef struct hc_preload_hooks {
    /* ---- Threads ---- */

    /* What a thread did before releasing an object comes before what follows acquiring it. */
    void (*release)(const void *object);
    void (*acquire)(const void *object);
    /* Any thread may learn of what this one has done, and make no call as it does. */
    void (*announce)(void);
    /* This thread has been looking at some word that others change. */
    void (*polled)(void);
    /* It rises whenever this thread does or learns something that the checker knows of. */
    uint64_t (*count_steps)(void);
    void (*starts_thread)(void);
    /* What the first gives is passed to the second, on a thread that this one hands work to. */
    const void *(*origin)(void);
    void (*works_for)(const void *origin);
    /* For condition variables and semaphores. */
    void (*sleeps_on)(const void *object);
    void (*wakes)(const void *object);
    /* Each is called before the function, and again after it. */
    void (*reads_eventfd)(int fd, bool has_returned);
    void (*writes_eventfd)(int fd, bool has_returned);

    /* ---- Memory ---- */

    /* Another address for the same bytes, which no guard covers. */
    void *(*unguarded)(const void *address);
    void (*touched)(const void *address, size_t size, bool writes);
    /* The kernel may be about to use any memory that no task does. */
    void (*unwatch)(void);
    /* For SIGSEGV and SIGTRAP. False passes it on to the program. */
    bool (*handle_signal)(int number, siginfo_t *info, void *context);
    /* All guarded memory lies between these. */
    _Atomic uintptr_t guarded_from, guarded_to;

    /* ---- The process ---- */

    /* A test has ended, and all its findings must now be in the log. */
    void (*settle)(void);
    /* The process is leaving by _exit, which runs no destructor. */
    void (*exits)(void);
} hc_preload_hooks;

/* The library exports one of these as `hc_preload`. */
typedef struct hc_preload_interface {
    void (*attach)(const hc_preload_hooks *hooks);
    /* Says whether this thread is in hostcann's own code, where no hook is called. New threads
     * inherit it. Gives what it was. */
    bool (*set_inside)(bool is_inside);
    /* Puts back those of the checker's variables that this process has removed. */
    void (*restore_variables)(void);
    /* Whether the program has, even before there were hooks. */
    bool (*has_started_threads)(void);
    /* The start of the block from malloc that has the address, or NULL if none is known. */
    const char *(*find_heap_block)(const void *address, size_t *size);
    /* The pid of the process whose tests this one is part of, or 0. */
    int (*test_runner)(void);
} hc_preload_interface;
