/* What the preloaded library's files share. */
#pragma once

#include <errno.h>
#include <stdatomic.h>

#include "tools/preload/preload.h"

#define EXPORTED __attribute__((visibility("default")))

extern const hc_preload_hooks *_Atomic hooks;
extern _Thread_local bool inside;

void *find_next(const char *name, void *_Atomic *found);
/* For a function whose library Python may have loaded outside the global scope: a handle with which
 * dlsym finds what the caller's code would have been bound to without us, or NULL. */
void *find_provider(const char *name, const void *caller);
void take_over_signals(void);
void restore_variables(void);
int test_runner(void);

bool is_in_allocator(const void *instruction);
void remember_block(const void *block, size_t size);
void forget_block(const void *block);
const char *find_heap_block(const void *address, size_t *size);

void find_cxx_library(void);
bool has_started_threads(void);
/* Pipes, sockets and eventfds order threads too. */
void note_sending(void);
void note_received(int fd);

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
