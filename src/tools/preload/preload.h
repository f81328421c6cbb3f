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

typedef struct hc_preload_hooks {
    /* What a thread did before releasing an object comes before what follows acquiring it. */
    void (*release)(const void *object);
    void (*acquire)(const void *object);
    /* Another address for the same bytes, which no guard covers. */
    void *(*unguarded)(const void *address);
    void (*touched)(const void *address, size_t size, bool writes);
    /* For SIGSEGV and SIGTRAP. False passes it on to the program. */
    bool (*handle_signal)(int number, siginfo_t *info, void *context);
    /* The process is leaving by _exit, which runs no destructor. */
    void (*exits)(void);
    /* All guarded memory lies between these. */
    _Atomic uintptr_t guarded_from, guarded_to;
} hc_preload_hooks;

/* The library exports one of these as `hc_preload`. */
typedef struct hc_preload_interface {
    void (*attach)(const hc_preload_hooks *hooks);
    /* Says whether this thread is in hostcann's own code, where no hook is called. New threads
     * inherit it. Gives what it was. */
    bool (*set_inside)(bool is_inside);
    /* Puts back those of the checker's variables that this process has removed. */
    void (*restore_variables)(void);
} hc_preload_interface;
