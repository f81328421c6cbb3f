#include "base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* From this size on, glibc at first gives a block a mapping of its own. */
enum { MAPPED_SIZE = 128 << 10 };

_Thread_local bool hc_free_leaves_no_trace;
atomic_bool hc_alloc_is_audited;
static atomic_bool watching;
static _Atomic uint64_t seen, first_failing, last_failing;
static _Atomic int64_t balance;

static bool is_due_to_fail(void) {
    if (!atomic_load_explicit(&watching, memory_order_relaxed)) return false;
    uint64_t number = ++seen;
    return number >= first_failing && number <= last_failing;
}

static void *reallocate(void *old, size_t size) {
    void *memory = NULL;
    if (size <= PTRDIFF_MAX && !is_due_to_fail())
        memory = old ? realloc(old, size ? size : 1) : malloc(size ? size : 1);
    if (!memory) {
        hc_message_set("out of host memory: cannot allocate %zu bytes", size);
        errno = ENOMEM;
    }
    if (hc_alloc_is_audited && memory && !old) balance++;
    return memory;
}

void *hc_alloc_uninitialized(size_t size) {
    return reallocate(NULL, size);
}

void *hc_alloc(size_t size) {
    /* glibc's calloc bypasses the per-thread cache that makes small blocks quick. */
    void *memory = hc_alloc_uninitialized(size);
    if (memory) explicit_bzero(memory, size);
    return memory;
}

static size_t saturating_product(size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

void *hc_alloc_array(size_t count, size_t size) {
    return hc_alloc(saturating_product(count, size));
}

char *hc_strdup(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = hc_alloc_uninitialized(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void hc_free(void *memory) {
    if (hc_alloc_is_audited && memory) balance--;
    if (hc_free_leaves_no_trace && malloc_usable_size(memory) >= MAPPED_SIZE) {
        void *shrunk = realloc(memory, 1);
        if (shrunk) memory = shrunk;
    }
    free(memory);
}

hc_status hc_array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return HC_OK;
    size_t grown = HC_MAX(needed, *capacity ? *capacity * 2 : 4);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocate(memory, saturating_product(grown, item_size));
    if (!memory) return HC_NO_MEMORY;

    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return HC_OK;
}

void hc_alloc_watch(uint64_t first, uint64_t last) {
    seen = 0;
    first_failing = first;
    last_failing = last;
    watching = true;
}

uint64_t hc_alloc_unwatch(void) {
    watching = false;
    return seen;
}

int64_t hc_alloc_balance(void) {
    return balance;
}

bool hc_alloc_refuses(void) {
    if (!hc_alloc_is_audited || !is_due_to_fail()) return false;
    hc_message_set("out of host memory");
    errno = ENOMEM;
    return true;
}
