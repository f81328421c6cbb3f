/* Hooks allocate, so none may run while the allocator holds a lock of its own. glibc's locks are
 * not seen, but UCX takes one under malloc, and jemalloc uses plain mutexes. */
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "tools/preload/interpose.h"

static uintptr_t jemalloc_start, jemalloc_size;
/* Otherwise these are tail calls, since a sanitizer goes by who called it. */
static bool wraps;

static int note_segment(struct dl_phdr_info *module, size_t size, void *function) {
    (void)size;
    for (int i = 0; *module->dlpi_name && i < module->dlpi_phnum; i++) {
        uintptr_t start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        if ((uintptr_t)function - start >= module->dlpi_phdr[i].p_memsz) continue;
        jemalloc_start = start;
        jemalloc_size = module->dlpi_phdr[i].p_memsz;
    }
    return 0;
}

__attribute__((constructor)) static void find_allocator(void) {
    /* Have these looked up now. dlerror calls them, and a look-up from there frees its message. */
    free(calloc(1, 1));
    void *volatile block = malloc(1);
    free(realloc(block, 2));

    wraps = !dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size");
    void *marker = dlsym(RTLD_DEFAULT, "mallctl");
    if (marker) dl_iterate_phdr(note_segment, marker);
    dlerror(); /* the program must not find ours */
}

bool is_in_allocator(const void *instruction) {
    return (uintptr_t)instruction - jemalloc_start < jemalloc_size;
}

/* `block` is what it has made, and `before` is done first. */
#define UNHOOKED(type, name, before, block, parameters, ...)                                       \
    EXPORTED type name parameters {                                                                \
        FIND_REAL(name);                                                                           \
        if (!wraps) return real(__VA_ARGS__);                                                      \
        before;                                                                                    \
        bool was_inside = inside;                                                                  \
        inside = true;                                                                             \
        type result = real(__VA_ARGS__);                                                           \
        inside = was_inside;                                                                       \
        remember_block(block, size);                                                               \
        return result;                                                                             \
    }

UNHOOKED(void *, malloc, , result, (size_t size), size)
UNHOOKED(void *, realloc, forget_block(old), result, (void *old, size_t size), old, size)
UNHOOKED(void *, memalign, , result, (size_t alignment, size_t size), alignment, size)
UNHOOKED(void *, aligned_alloc, , result, (size_t alignment, size_t size), alignment, size)
UNHOOKED(int, posix_memalign, , result == 0 ? *out : NULL,
         (void **out, size_t alignment, size_t size), out, alignment, size)

/* Looking a function up may itself call these two, and copes if they do nothing. */
static _Thread_local bool is_looking_up;

static void *look_up_once(const char *name, void *_Atomic *found) {
    if (*found || is_looking_up) return *found;
    is_looking_up = true;
    find_next(name, found);
    is_looking_up = false;
    return *found;
}

EXPORTED void *calloc(size_t count, size_t size) {
    static void *_Atomic found;
    __typeof__(&calloc) real = (__typeof__(&calloc))look_up_once("calloc", &found);
    if (!real) return NULL;
    if (!wraps) return real(count, size);
    bool was_inside = inside;
    inside = true;
    void *result = real(count, size);
    inside = was_inside;
    remember_block(result, count * size);
    return result;
}

EXPORTED void free(void *memory) {
    static void *_Atomic found;
    __typeof__(&free) real = (__typeof__(&free))look_up_once("free", &found);
    if (real && wraps) {
        forget_block(memory);
        bool was_inside = inside;
        inside = true;
        real(memory);
        inside = was_inside;
    } else if (real) {
        real(memory);
    }
}
