/* The address registry: which allocation an address belongs to. Tasks reach memory only through
 * the places opened here, and an open place keeps its memory mapped whatever the caller frees.
 *
 * Any thread may call these, and none waits for queued work. The registry has one spinlock, which
 * is not held while a hook or an observer runs. A bad address fails with HC_BAD_ARGUMENT. */
#pragma once

#include <bsd/sys/tree.h>

#include "base/alloc.h"
#include "base/object.h"
#include "base/observer.h"

typedef enum hc_memory_kind {
    HC_MEMORY_DEVICE,
    HC_MEMORY_VIRTUAL,
    HC_MEMORY_POOL,
    HC_MEMORY_IMPORTED,
    HC_MEMORY_PINNED,
    HC_MEMORY_REGISTERED,
} hc_memory_kind;

typedef struct hc_allocation hc_allocation;

typedef struct hc_regions hc_regions;

/* For allocations that are only usable in parts. */
typedef struct hc_allocation_hooks {
    /* Fails unless all of the span is in use. */
    hc_status (*check)(hc_allocation *self, size_t offset, size_t span);
    /* The last open place has just closed. */
    void (*idle)(hc_allocation *self);
    /* Optional. Gives an object, or NULL, that stops the part from being reused while it lives. */
    hc_status (*hold)(hc_allocation *self, size_t offset, void **hold);
    /* Calls hc_regions_add for each part that is in use. */
    hc_status (*list)(hc_allocation *self, hc_regions *regions);
} hc_allocation_hooks;

struct hc_allocation {
    hc_object object;
    uint64_t id; /* never reused */
    hc_memory_kind kind;
    int device;                /* for host memory, the device that was current */
    atomic_bool device_mapped; /* host memory that kernels may use */
    bool freed;                /* still listed, so that a late use gets a precise message */
    char *address;             /* the caller's view */
    char *data;                /* the tasks' view */
    size_t size;
    const hc_allocation_hooks *hooks;
    atomic_size_t open_places; /* counted only if there are hooks */
    RB_ENTRY(hc_allocation) node;
    void *slots[HC_TOOL_COUNT];
};

const char *hc_memory_kind_name(hc_memory_kind kind);

static inline bool hc_is_host_memory(hc_memory_kind kind) {
    return kind >= HC_MEMORY_PINNED;
}

/* Lists the allocation as live under a new id. Fails if it overlaps another. The registry holds
 * no reference: the one that the allocation starts with belongs to its eventual free. */
hc_status hc_registry_add(hc_allocation *allocation);
void hc_registry_remove(hc_allocation *allocation);
/* Marks as freed the allocation of this kind that starts at `address`, and hands over its first
 * reference. */
hc_status hc_registry_retire(const void *address, hc_memory_kind kind, hc_allocation **allocation);

typedef struct hc_place {
    hc_allocation *allocation; /* NULL for pageable memory */
    size_t offset;             /* for pageable memory, the address */
} hc_place;

/* The place holds a reference until it is closed. Fails if the span is freed, unmapped, or runs
 * past the end of its allocation, and then leaves nothing to close. */
hc_status hc_place_open(const void *address, size_t span, hc_place *place);
/* The same, for memory that a kernel is to use. */
hc_status hc_place_open_device(const void *address, size_t span, hc_place *place);
/* Another place, `offset` bytes further into the same memory. */
hc_place hc_place_copy(hc_place place, size_t offset);
/* Zeroes the place, and does nothing to one that is zeroed. It may destroy the allocation. */
void hc_place_close(hc_place *place);

/* A live allocation, or a live part of one. The two numbers never name another. */
typedef struct hc_region {
    hc_place place;
    size_t size;
    uint64_t allocation_id, serial;
} hc_region;

struct hc_regions {
    hc_region *items;
    size_t count, capacity;
};

/* All the memory that the program has on a device. Close it even after a failure. */
hc_status hc_regions_open(int device, hc_regions *regions);
void hc_regions_close(hc_regions *regions);
hc_status hc_regions_add(hc_regions *regions, hc_place place, size_t size, uint64_t serial);

static inline void *hc_place_data(hc_place place) {
    return place.allocation ? place.allocation->data + place.offset : (void *)place.offset;
}

static inline bool hc_place_on_device(hc_place place) {
    return place.allocation && !hc_is_host_memory(place.allocation->kind);
}
