/* Reference counting. An hc_object is the first member of whatever it counts. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct hc_object {
    atomic_long references;
    void (*destroy)(void *self);
} hc_object;

static inline void hc_object_init(hc_object *object, void (*destroy)(void *self)) {
    atomic_init(&object->references, 1);
    object->destroy = destroy;
}

/* Both accept NULL. */
static inline void *hc_retain(void *self) {
    hc_object *object = self;
    if (object) atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return self;
}

/* Quicker, for one that no other thread can reach yet. */
static inline void hc_retain_unshared(void *self) {
    hc_object *object = self;
    long references = atomic_load_explicit(&object->references, memory_order_relaxed);
    atomic_store_explicit(&object->references, references + 1, memory_order_relaxed);
}

void hc_release(void *self);

/* Whether the caller's reference is the only one. */
static inline bool hc_is_unique(void *self) {
    return atomic_load_explicit(&((hc_object *)self)->references, memory_order_acquire) == 1;
}

/* A zeroed object of `size` bytes with one reference. `destroy` ends with hc_free. */
void *hc_object_create(size_t size, void (*destroy)(void *self));
