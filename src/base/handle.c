#include "base/handle.h"

#include "base/alloc.h"
#include "base/observer.h"
#include "base/sync.h"

/* A handle is  0 | generation:32 | kind:7 | index:24.
 * A slot's state is the same but for its low 24 bits, which count pins. Kind 0 is closed. */
#define INDEX_MASK UINT64_C(0xffffff)
#define NO_SLOT UINT64_MAX
#define KIND_SHIFT 24
#define KIND_MASK (UINT64_C(0x7f) << KIND_SHIFT)
#define GENERATION_ONE (UINT64_C(1) << 31)
#define GENERATION_MASK (UINT64_C(0xffffffff) * GENERATION_ONE)

enum { CHUNK_SLOTS = 1024, CHUNK_COUNT = (INDEX_MASK + 1) / CHUNK_SLOTS };

typedef struct slot {
    _Atomic uint64_t state;
    union {
        void *object;
        uint64_t next_free; /* an index, or NO_SLOT */
    };
} slot;

static slot *_Atomic chunks[CHUNK_COUNT]; /* never freed, so any index is safe to look at */
static hc_spinlock free_lock;
static uint64_t first_free = NO_SLOT, slots_used;

static const char *const kind_names[] = {"",
#define X(name, text) text,
                                         HC_HANDLE_KINDS(X)
#undef X
};

const char *hc_handle_kind_name(hc_handle_kind kind) {
    return kind_names[kind];
}

static slot *slot_of(uint64_t bits) {
    uint64_t index = bits & INDEX_MASK;
    slot *chunk = atomic_load_explicit(&chunks[index / CHUNK_SLOTS], memory_order_acquire);
    return chunk ? &chunk[index % CHUNK_SLOTS] : NULL;
}

static hc_status take_index(uint64_t *index) {
    if (hc_alloc_refuses()) return HC_NO_MEMORY;
    if (first_free != NO_SLOT) {
        *index = first_free;
        first_free = slot_of(*index)->next_free;
        return HC_OK;
    }

    HC_REQUIRE(slots_used <= INDEX_MASK, HC_NO_MEMORY, "all %llu handles are in use",
               (unsigned long long)slots_used);
    if (slots_used % CHUNK_SLOTS == 0) {
        slot *chunk = hc_alloc_array(CHUNK_SLOTS, sizeof *chunk);
        if (!chunk) return HC_NO_MEMORY;
        chunks[slots_used / CHUNK_SLOTS] = chunk;
    }
    *index = slots_used++;
    return HC_OK;
}

static uint64_t next_generation(uint64_t bits) {
    return ((bits + GENERATION_ONE) & GENERATION_MASK) | (bits & ~GENERATION_MASK);
}

hc_status hc_handle_open(hc_handle_kind kind, void *object, void **handle) {
    uint64_t index = 0;
    hc_spin_lock(&free_lock);
    hc_status status = take_index(&index);
    hc_spin_unlock(&free_lock);
    if (status != HC_OK) {
        hc_release(object);
        return status;
    }

    slot *s = slot_of(index);
    uint64_t state = next_generation(s->state) | (uint64_t)kind << KIND_SHIFT;
    s->object = object;
    HC_NOTIFY(handle_changed, index, kind);
    atomic_store_explicit(&s->state, state, memory_order_release);
    *handle = (void *)(uintptr_t)(state | index);
    return HC_OK;
}

static void *refuse(hc_handle_kind kind, const void *handle) {
    if (handle)
        hc_message_set("%p is not a live %s: it has ended, or never was one", handle,
                       kind_names[kind]);
    else
        hc_message_set("the %s is NULL", kind_names[kind]);
    return NULL;
}

void *hc_handle_pin(hc_handle_kind kind, const void *handle) {
    uint64_t bits = (uintptr_t)handle;
    slot *s = (bits & KIND_MASK) >> KIND_SHIFT == kind ? slot_of(bits) : NULL;
    if (!s) return refuse(kind, handle);

    uint64_t state = atomic_load_explicit(&s->state, memory_order_relaxed);
    do {
        bool is_current = (state & ~INDEX_MASK) == (bits & ~INDEX_MASK);
        if (!is_current) return refuse(kind, handle);
    } while (!atomic_compare_exchange_weak(&s->state, &state, state + 1));
    return s->object;
}

void hc_handle_unpin(const void *handle) {
    slot *s = slot_of((uintptr_t)handle);
    uint64_t state = atomic_fetch_sub(&s->state, 1) - 1;
    bool is_open = state & KIND_MASK, is_pinned = state & INDEX_MASK;
    if (is_open || is_pinned) return;

    void *object = s->object;
    hc_spin_lock(&free_lock);
    s->next_free = first_free;
    first_free = (uintptr_t)handle & INDEX_MASK;
    hc_spin_unlock(&free_lock);
    hc_release(object);
}

bool hc_handle_close(hc_handle_kind kind, const void *handle) {
    if (!hc_handle_pin(kind, handle)) return false;
    bool won = atomic_fetch_and(&slot_of((uintptr_t)handle)->state, ~KIND_MASK) & KIND_MASK;
    if (won) HC_NOTIFY(handle_changed, (uintptr_t)handle & INDEX_MASK, HC_HANDLE_NONE);
    hc_handle_unpin(handle);
    if (!won) refuse(kind, handle);
    return won;
}

void *hc_handle_renew(const void *handle) {
    uint64_t bits = (uintptr_t)handle, renewed = next_generation(bits);
    atomic_fetch_add(&slot_of(bits)->state, renewed - bits);
    return (void *)(uintptr_t)renewed;
}
