#include <dlfcn.h>
#include <string.h>

#include "tools/preload/interpose.h"

const hc_preload_hooks *_Atomic hooks;
_Thread_local bool inside;

/* An older glibc would give the condition variables of 2002 unless asked for the later ones. */
void *find_next(const char *name, void *_Atomic *found) {
    void *next = strstr(name, "pthread_cond_") ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : NULL;
    if (!next) next = dlsym(RTLD_NEXT, name);
    *found = next;
    return next;
}

static void attach(const hc_preload_hooks *given) {
    find_allocator();
    take_over_signals();
    hooks = given;
}

static bool set_inside(bool is_inside) {
    bool was_inside = inside;
    inside = is_inside;
    return was_inside;
}

EXPORTED const hc_preload_interface hc_preload = {
    .attach = attach, .set_inside = set_inside, .restore_variables = restore_variables};
