/* What the preloaded library's files share. */
#pragma once

#include <errno.h>
#include <stdatomic.h>

#include "tools/preload/preload.h"

#define EXPORTED __attribute__((visibility("default")))

extern const hc_preload_hooks *_Atomic hooks;
extern _Thread_local bool inside;

void *find_next(const char *name, void *_Atomic *found);
void take_over_signals(void);
void restore_variables(void);
void find_allocator(void);
bool is_in_allocator(const void *instruction);

/* Declares `real`: the function that this one stands in front of. */
#define FIND_REAL(name)                                                                            \
    static void *_Atomic found;                                                                    \
    __typeof__(&name) real = (__typeof__(&name))(found ? found : find_next(#name, &found))

/* Runs a statement that calls a hook, if hooks are wanted. */
#define HOOKED(statement)                                                                          \
    do {                                                                                           \
        if (!hooks || inside) break;                                                               \
        int saved_errno = errno;                                                                   \
        inside = true;                                                                             \
        statement;                                                                                 \
        inside = false;                                                                            \
        errno = saved_errno;                                                                       \
    } while (0)
