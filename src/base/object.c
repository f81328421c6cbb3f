#include "base/object.h"

#include "base/alloc.h"

void *hc_object_create(size_t size, void (*destroy)(void *self)) {
    hc_object *object = hc_alloc(size);
    if (object) hc_object_init(object, destroy);
    return object;
}

void hc_release(void *self) {
    hc_object *object = self;
    if (!object) return;
    long before = atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel);
    assert(before > 0);
    if (before == 1) object->destroy(self);
}
