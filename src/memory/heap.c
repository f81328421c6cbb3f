#include "memory/heap.h"

#include <string.h>

#include "base/alloc.h"
#include "base/poison.h"
#include "base/sync.h"
#include "memory/budget.h"
#include "memory/pages.h"

/* First touch of fresh pages costs a hundred times their reuse, so freed blocks are kept. */
#define CACHE_LIMIT ((size_t)512 << 20)
#define LARGEST_BLOCK ((size_t)1 << 46)

enum { CLASSES_PER_DOUBLING = 4, CLASS_COUNT = 48 * CLASSES_PER_DOUBLING };

typedef struct block {
    hc_allocation allocation;
    char *pages; /* the allocation's data, unless an observer has moved that */
    size_t capacity;
    size_t charged;
    hc_share *share;
    struct block *next_cached;
} block;

static hc_spinlock cache_lock;
static block *cache[CLASS_COUNT];
static size_t cached_bytes;

static size_t capacity_for(size_t size) {
    size_t power = (size_t)1 << (63 - __builtin_clzll(size));
    return hc_round_up(size, HC_MAX(power / CLASSES_PER_DOUBLING, hc_page_size()));
}

static block **shelf(size_t capacity) {
    int log = 63 - __builtin_clzll(capacity);
    return &cache[(size_t)log * CLASSES_PER_DOUBLING +
                  (capacity >> (log - 2)) % CLASSES_PER_DOUBLING];
}

static void unmap_block(block *b) {
    hc_registry_remove(&b->allocation);
    hc_unpoison(b->pages, b->capacity);
    hc_pages_unmap(b->pages, b->capacity);
    hc_release(b->share);
    hc_free(b);
}

/* Takes out the largest cached block while the cache is over its limit. */
static block *take_surplus(void) {
    block *b = NULL;
    hc_spin_lock(&cache_lock);
    for (size_t i = CLASS_COUNT; cached_bytes > CACHE_LIMIT && !b && i-- > 0;) {
        b = cache[i];
        if (!b) continue;
        cache[i] = b->next_cached;
        cached_bytes -= b->capacity;
    }
    hc_spin_unlock(&cache_lock);
    return b;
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
    b->next_cached = *shelf(b->capacity);
    *shelf(b->capacity) = b;
    cached_bytes += b->capacity;
    hc_spin_unlock(&cache_lock);
    while ((b = take_surplus())) unmap_block(b);
}

static block *obtain(size_t capacity) {
    hc_spin_lock(&cache_lock);
    block *b = *shelf(capacity);
    if (b) {
        *shelf(capacity) = b->next_cached;
        cached_bytes -= capacity;
    }
    hc_spin_unlock(&cache_lock);
    if (b) {
        hc_registry_remove(&b->allocation);
        return b;
    }
    b = hc_alloc(sizeof *b);
    if (!b) return NULL;
    b->capacity = capacity;
    b->pages = hc_pages_map(capacity, 0, true);
    if (b->pages) return b;
    hc_free(b);
    return NULL;
}

static hc_status create(hc_memory_kind kind, int device, size_t size, block **result) {
    size_t charge = kind == HC_MEMORY_DEVICE ? size : 0;
    HC_TRY(hc_budget_charge(device, charge));
    HC_REQUIRE(size <= LARGEST_BLOCK, HC_DEVICE_FULL, "%zu bytes is more than any host has", size);
    block *b = hc_alloc_refuses() ? NULL : obtain(capacity_for(size));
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
    a->device_mapped = false;
    b->charged = charge;
    hc_unpoison(a->data, size);
    hc_poison(a->data + size, b->capacity - size);
    *result = b;
    return HC_OK;
}

hc_status hc_heap_alloc(hc_memory_kind kind, int device, size_t size, void **address) {
    block *b;
    HC_TRY(create(kind, device, size, &b));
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

hc_status hc_heap_alloc_place(int device, size_t size, hc_place *place) {
    block *b;
    HC_TRY(create(HC_MEMORY_DEVICE, device, HC_MAX(size, 1), &b));
    *place = (hc_place){&b->allocation, 0}; /* never listed, so that no caller can name it */
    return HC_OK;
}

hc_status hc_heap_share(hc_allocation *allocation, hc_share **share) {
    block *b = (block *)allocation;
    if (!b->share) {
        hc_share *fresh;
        char *staging = NULL;
        HC_TRY(hc_share_create(HC_SHARE_MEMORY, allocation->size, &fresh));
        hc_status status = hc_share_map(fresh, 0, fresh->size, &staging);
        if (status == HC_OK) {
            memcpy(staging, allocation->data, fresh->size);
            hc_pages_unmap(staging, fresh->size);
            staging = allocation->data;
            status = hc_share_map(fresh, 0, fresh->size, &staging);
        }
        if (status != HC_OK) {
            hc_release(fresh);
            return status;
        }
        b->share = fresh;
    }
    *share = b->share;
    return HC_OK;
}
