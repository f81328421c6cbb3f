/* The initialisation of C++'s local statics. A thread that finds one ready makes no call. */
#include <dlfcn.h>

#include "tools/preload/interpose.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the C++ ABI's names
int __cxa_guard_acquire(void *guard);
void __cxa_guard_release(void *guard);
void __cxa_guard_abort(void *guard);

/* One library's functions serve every caller, since they must agree on what a guard holds. */
static void *_Atomic library;
static _Thread_local unsigned depth;
static _Thread_local uint64_t steps_before;

static void *find_in_library(const char *name, void *_Atomic *found) {
    *found = dlsym(library, name);
    return *found;
}

#define FIND_IN_LIBRARY(name)                                                                      \
    static void *_Atomic found;                                                                    \
    __typeof__(&name) real = (__typeof__(&name))(found ? found : find_in_library(#name, &found))

EXPORTED int __cxa_guard_acquire(void *guard) {
    if (!library) {
        void *provider = dlsym(RTLD_NEXT, __func__)
                             ? RTLD_NEXT
                             : find_provider(__func__, __builtin_return_address(0));
        atomic_compare_exchange_strong(&library, &(void *){NULL}, provider);
    }
    FIND_IN_LIBRARY(__cxa_guard_acquire);

    int must_initialise = real(guard);
    if (!must_initialise) HOOKED(hooks->acquire(guard));
    if (must_initialise && depth++ == 0) HOOKED(steps_before = hooks->count_steps());
    return must_initialise;
}

/* Most statics have nothing to do with the device, and announcing those would only hide races. */
EXPORTED void __cxa_guard_release(void *guard) {
    FIND_IN_LIBRARY(__cxa_guard_release);
    depth--;
    HOOKED(if (hooks->count_steps() != steps_before) hooks->announce());
    HOOKED(hooks->release(guard));
    real(guard);
}

EXPORTED void __cxa_guard_abort(void *guard) {
    FIND_IN_LIBRARY(__cxa_guard_abort);
    depth--;
    real(guard);
}
// NOLINTEND(bugprone-reserved-identifier)
