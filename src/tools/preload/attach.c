#include <dlfcn.h>
#include <link.h>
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

static struct link_map *module_at(const void *address) {
    Dl_info info;
    struct link_map *module = NULL;
    return address && dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

static bool was_loaded_before(const struct link_map *a, const struct link_map *b) {
    while (b && b != a) b = b->l_prev;
    return b != NULL;
}

static void *handle_of(const struct link_map *module) {
    return module && *module->l_name ? dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* A module is bound to the global scope as that was when it loaded, or else to what it links. */
void *find_provider(const char *name, const void *caller) {
    const struct link_map *global = module_at(dlsym(RTLD_NEXT, name)), *module = module_at(caller);
    void *scope = global && was_loaded_before(global, module) ? NULL : handle_of(module);
    const struct link_map *linked = scope ? module_at(dlsym(scope, name)) : NULL;
    if (scope) dlclose(scope);

    void *provider = linked && linked != global ? handle_of(linked) : global ? RTLD_NEXT : NULL;
    dlerror(); /* the program must not find ours */
    return provider;
}

static void attach(const hc_preload_hooks *given) {
    find_cxx_library();
    take_over_signals();
    hooks = given;
}

static bool set_inside(bool is_inside) {
    bool was_inside = inside;
    inside = is_inside;
    return was_inside;
}

EXPORTED const hc_preload_interface hc_preload = {.attach = attach,
                                                  .set_inside = set_inside,
                                                  .restore_variables = restore_variables,
                                                  .has_started_threads = has_started_threads,
                                                  .find_heap_block = find_heap_block,
                                                  .test_runner = test_runner};
