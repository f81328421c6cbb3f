/* libhostcann_preload.so stands between a program and the C library, so that the checker sees how
 * threads order themselves and what memory they hand to the kernel. It does nothing until the
 * checker attaches, which is never in a process that does not load hostcann. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct hc_preload_hooks {
    /* What a thread did before releasing an object comes before what follows acquiring it. */
    void (*release)(const void *object);
    void (*acquire)(const void *object);
    /* Another address for the same bytes, which no guard covers. */
    void *(*unguarded)(const void *address);
    void (*touched)(const void *address, size_t size, bool writes);
    /* For SIGSEGV and SIGTRAP. False passes it on to the program. */
    bool (*handle_signal)(int number, siginfo_t *info, void *context);
    /* All guarded memory lies between these. */
    _Atomic uintptr_t guarded_from, guarded_to;
} hc_preload_hooks;

/* The library exports one of these as `hc_preload`. */
typedef struct hc_preload_interface {
    void (*attach)(const hc_preload_hooks *hooks);
    /* Says whether this thread is in hostcann's own code, where no hook is called. New threads
     * inherit it. Gives what it was. */
    bool (*set_inside)(bool is_inside);
} hc_preload_interface;
