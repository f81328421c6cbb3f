#include "tools/check/origin.h"

#include <stdatomic.h>

enum { SOURCE_BITS = 10 };

/* An object at which threads wait for work. Of two that collide, the later is kept. */
typedef struct source {
    const void *_Atomic object;
    const hc_python_stack *_Atomic last_waker;
} source;

static source sources[1 << SOURCE_BITS];
static _Thread_local const void *awaited;
static _Thread_local const hc_python_stack *adopted;

static source *source_of(const void *object) {
    return &sources[(uintptr_t)object * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SOURCE_BITS)];
}

/* The thread need not have been asleep when it was last given work. */
static const hc_python_stack *client(void) {
    source *s = source_of(awaited);
    const hc_python_stack *waker = awaited && s->object == awaited ? s->last_waker : NULL;
    return waker ? waker : adopted;
}

const hc_python_stack *hc_origin(void) {
    const hc_python_stack *own = hc_python_stack_here();
    if (own && own->reaches_program) return own;

    const hc_python_stack *other = client();
    return other && (other->reaches_program || !own) ? other : own;
}

void hc_origin_adopt(const hc_python_stack *stack) {
    adopted = stack;
    awaited = NULL;
}

void hc_origin_sleeps_on(const void *object) {
    if (!hc_python_is_found() || hc_python_owns(object)) return;
    source *s = source_of(object);
    if (atomic_exchange(&s->object, object) != object) s->last_waker = NULL;
    awaited = object;
}

void hc_origin_wakes(const void *object) {
    source *s = source_of(object);
    if (s->object == object && object != awaited) s->last_waker = hc_origin();
}
