#include "base/alloc.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool watching;
static _Atomic uint64_t seen, failing_number;

static bool permitted(size_t size) {
    if (size > PTRDIFF_MAX) return false;
    if (!atomic_load_explicit(&watching, memory_order_relaxed)) return true;
    return ++seen != failing_number;
}

static void *checked(void *memory, size_t size) {
    if (!memory) hc_message_set("out of host memory: cannot allocate %zu bytes", size);
    return memory;
}

void *hc_alloc_uninitialized(size_t size) {
    return checked(permitted(size) ? malloc(size ? size : 1) : NULL, size);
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

void *hc_realloc(void *memory, size_t size) {
    return checked(permitted(size) ? realloc(memory, size ? size : 1) : NULL, size);
}

char *hc_strdup(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = hc_alloc_uninitialized(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void hc_free(void *memory) {
    free(memory);
}

hc_status hc_array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return HC_OK;
    size_t grown = HC_MAX(needed, *capacity ? *capacity * 2 : 4);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = hc_realloc(memory, saturating_product(grown, item_size));
    if (!memory) return HC_NO_MEMORY;
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return HC_OK;
}

void hc_alloc_watch(uint64_t failing) {
    seen = 0;
    failing_number = failing;
    watching = true;
}

uint64_t hc_alloc_unwatch(void) {
    watching = false;
    return seen;
}
