#include "memory/heap.h"

#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/poison.h"
#include "base/settings.h"
#include "base/sync.h"
#include "memory/budget.h"
#include "memory/pages.h"

/* First touch of fresh pages costs a hundred times their reuse, so freed blocks are kept. */
#define CACHE_LIMIT ((size_t)512 << 20)
#define LARGEST_BLOCK ((size_t)1 << 46)

/* Sizes are rounded up to a size class. The two bits after the leading one choose it. */
enum { CLASS_BITS = 2, CLASSES_PER_DOUBLING = 1 << CLASS_BITS };
enum { CLASS_COUNT = 48 * CLASSES_PER_DOUBLING };

typedef struct block {
    hc_allocation allocation;
    char *pages; /* the allocation's data, unless an observer has moved that */
    size_t capacity;
    size_t charged;
    hc_share *share;
    struct block *next_cached;
} block;

static hc_spinlock cache_lock;
static block *free_lists[CLASS_COUNT];
static size_t cached_bytes;

static int floor_log2(size_t size) {
    assert(size > 0);
    return 63 - __builtin_clzll(size);
}

static size_t capacity_for(size_t size) {
    size_t class_step = ((size_t)1 << floor_log2(size)) / CLASSES_PER_DOUBLING;
    return hc_round_up(size, HC_MAX(class_step, hc_page_size()));
}

static block **free_list_for(size_t capacity) {
    int doubling = floor_log2(capacity);
    size_t within_doubling = (capacity >> (doubling - CLASS_BITS)) % CLASSES_PER_DOUBLING;
    size_t size_class = (size_t)doubling * CLASSES_PER_DOUBLING + within_doubling;
    assert(size_class < CLASS_COUNT);
    return &free_lists[size_class];
}

/* These two need the cache's lock. */
static void push_cached(block *b) {
    block **list = free_list_for(b->capacity);
    b->next_cached = *list;
    *list = b;
    cached_bytes += b->capacity;
}

static block *pop_cached(block **list) {
    block *b = *list;
    if (!b) return NULL;
    *list = b->next_cached;
    cached_bytes -= b->capacity;
    return b;
}

static void unmap_block(block *b) {
    hc_registry_remove(&b->allocation);
    hc_unpoison(b->pages, b->capacity);
    hc_pages_unmap(b->pages, b->capacity);
    hc_release(b->share);
    hc_free(b);
}

/* Takes out the largest cached block while the cache is over a limit. */
static block *take_surplus(size_t limit) {
    block *b = NULL;
    hc_spin_lock(&cache_lock);
    if (cached_bytes > limit)
        for (int size_class = CLASS_COUNT - 1; size_class >= 0 && !b; size_class--)
            b = pop_cached(&free_lists[size_class]);
    hc_spin_unlock(&cache_lock);
    return b;
}

static void trim_cache(size_t limit) {
    for (block *surplus; (surplus = take_surplus(limit));) unmap_block(surplus);
}

static void refund(block *b) {
    hc_budget_refund(b->allocation.device, b->charged);
    b->charged = 0;
}

static void destroy_block(void *self) {
    block *b = self;
    refund(b);
    if (b->share) {
        unmap_block(b);
        return;
    }

    hc_poison(b->pages, b->capacity);
    hc_spin_lock(&cache_lock);
    push_cached(b);
    hc_spin_unlock(&cache_lock);

    trim_cache(CACHE_LIMIT);
}

static block *reuse_or_map(size_t capacity) {
    hc_spin_lock(&cache_lock);
    block *b = pop_cached(free_list_for(capacity));
    hc_spin_unlock(&cache_lock);
    if (b) {
        assert(b->capacity == capacity);
        hc_registry_remove(&b->allocation); /* it was still listed, as freed */
        return b;
    }

    b = hc_alloc(sizeof *b);
    if (!b) return NULL;
    b->capacity = capacity;
    b->pages = hc_pages_map(capacity, 0, true);
    if (!b->pages &&
        hc_host_limit(RLIMIT_AS) != SIZE_MAX) { /* the cache may be what is in the way */
        trim_cache(0);
        b->pages = hc_pages_map(capacity, 0, true);
    }
    if (b->pages) return b;
    hc_free(b);
    return NULL;
}

/* The block has `room` for at least its size. */
static hc_status create(hc_memory_kind kind, int device, size_t size, size_t room, block **result) {
    assert(kind == HC_MEMORY_DEVICE || kind == HC_MEMORY_PINNED);
    size_t charge = kind == HC_MEMORY_DEVICE ? size : 0;
    HC_TRY(hc_budget_charge(device, charge));

    block *b = NULL;
    if (size > LARGEST_BLOCK)
        hc_message_set("%zu bytes is more than any host has", size);
    else if (!hc_alloc_refuses())
        b = reuse_or_map(capacity_for(room));
    if (!b) {
        hc_budget_refund(device, charge);
        return HC_DEVICE_FULL;
    }

    hc_allocation *a = &b->allocation;
    hc_object_init(&a->object, destroy_block);
    a->kind = kind;
    a->device = device;
    a->address = a->data = b->pages;
    a->size = size;
    a->device_mapped = kind == HC_MEMORY_PINNED && hc_settings_get()->is_board;
    b->charged = charge;

    hc_unpoison(a->data, size);
    hc_poison(a->data + size, b->capacity - size);
    *result = b;
    return HC_OK;
}

hc_status hc_heap_alloc(hc_memory_kind kind, int device, size_t size, void **address) {
    block *b;
    HC_TRY(create(kind, device, size, size, &b));
    hc_status status = hc_registry_add(&b->allocation);
    if (status == HC_OK)
        *address = b->allocation.address;
    else
        hc_release(b);
    return status;
}

hc_status hc_heap_free(hc_memory_kind kind, void *address) {
    hc_allocation *allocation;
    HC_TRY(hc_registry_retire(address, kind, &allocation));
    refund((block *)allocation);
    hc_release(allocation);
    return HC_OK;
}

static hc_status create_place(int device, size_t size, size_t room, hc_place *place) {
    block *b;
    HC_TRY(create(HC_MEMORY_DEVICE, device, HC_MAX(size, 1), HC_MAX(room, 1), &b));
    *place = (hc_place){.allocation = &b->allocation}; /* never listed, so no caller can name it */
    return HC_OK;
}

hc_status hc_heap_alloc_place(int device, size_t size, hc_place *place) {
    return create_place(device, size, size, place);
}

/* Pages cost nothing until they are touched. So sizes far apart share one class, and one block
 * serves them all, where each class of their own would be touched for the first time and kept. */
enum { WORK_GROWTH = 4 };
#define MOST_WORK_ROOM (CACHE_LIMIT / 2)

/* A larger block that is idle will do. If there is none, the work has outgrown any smaller one. */
static size_t choose_work_room(size_t size) {
    size_t least = MOST_WORK_ROOM;
    while (least / WORK_GROWTH >= size) least /= WORK_GROWTH;

    hc_spin_lock(&cache_lock);
    size_t room = least;
    while (room <= MOST_WORK_ROOM && !*free_list_for(room)) room *= WORK_GROWTH;
    bool is_cached = room <= MOST_WORK_ROOM;
    block *outgrown = is_cached ? NULL : pop_cached(free_list_for(least / WORK_GROWTH));
    hc_spin_unlock(&cache_lock);

    if (outgrown) unmap_block(outgrown);
    return is_cached ? room : least;
}

hc_status hc_heap_alloc_work(int device, size_t size, hc_place *place) {
    if (size < HC_HUGE_PAGE || size > MOST_WORK_ROOM || hc_host_limit(RLIMIT_AS) != SIZE_MAX)
        return hc_heap_alloc_place(device, size, place);
    return create_place(device, size, choose_work_room(size), place);
}

/* Copies the data into the share, and then maps the share over it. */
static hc_status move_into(const hc_share *share, char *data) {
    char *copy = NULL;
    HC_TRY(hc_share_map(share, 0, share->size, &copy));
    memcpy(copy, data, share->size);
    hc_pages_unmap(copy, share->size);
    return hc_share_map(share, 0, share->size, &data);
}

hc_status hc_heap_share(hc_allocation *allocation, hc_share **share) {
    assert(allocation->kind == HC_MEMORY_DEVICE);
    block *b = (block *)allocation;
    if (!b->share) {
        hc_share *fresh;
        HC_TRY(hc_share_create(HC_SHARE_MEMORY, allocation->size, &fresh));
        hc_status status = move_into(fresh, allocation->data);
        if (status != HC_OK) {
            hc_release(fresh);
            return status;
        }
        b->share = fresh;
    }

    *share = b->share;
    return HC_OK;
}
