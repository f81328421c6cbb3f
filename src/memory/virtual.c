#include "memory/virtual.h"

#include <string.h>

#include "base/alloc.h"
#include "base/sync.h"
#include "memory/registry.h"

#define LARGEST_RESERVATION ((size_t)1 << 46)

typedef struct mapping {
    size_t offset, size;
    hc_physical *physical;
    uint64_t serial;
} mapping;

/* Pages that the caller has unmapped, and that queued work may still use. */
typedef struct stale_range {
    size_t offset, size;
    void *hold;
} stale_range;

/* One allocation for the whole range, since tensors run across mappings laid end to end. */
typedef struct reservation {
    hc_allocation allocation;
    pthread_mutex_t lock;
    HC_VECTOR(mapping) mappings; /* by offset */
    uint64_t last_serial;
    HC_VECTOR(stale_range) stale; /* with room for one more for each mapping */
} reservation;

/* The index of the first mapping that ends after `offset`. */
static size_t first_after(const reservation *r, size_t offset) {
    size_t low = 0, high = r->mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const mapping *m = &r->mappings.items[middle];
        if (m->offset + m->size <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static hc_status check_mapped(hc_allocation *self, size_t offset, size_t span) {
    reservation *r = (reservation *)self;
    size_t reached = offset, end = offset + span;
    pthread_mutex_lock(&r->lock);
    for (size_t i = first_after(r, offset); i < r->mappings.count && reached < end; i++) {
        const mapping *m = &r->mappings.items[i];
        if (m->offset > reached) break; /* a hole */
        reached = m->offset + m->size;
    }
    pthread_mutex_unlock(&r->lock);

    HC_REQUIRE(reached >= end, HC_BAD_ARGUMENT,
               "the reserved address %p has no memory mapped to it",
               (void *)(self->address + reached));
    return HC_OK;
}

/* Parts of the range may have been mapped anew. */
static void forbid_unmapped(const reservation *r, size_t start, size_t end) {
    for (size_t i = first_after(r, start); start < end; i++) {
        const mapping *next = i < r->mappings.count ? &r->mappings.items[i] : NULL;
        size_t gap_end = next ? HC_MIN(next->offset, end) : end;
        if (start < gap_end) hc_pages_forbid(r->allocation.data + start, gap_end - start);
        start = next ? next->offset + next->size : end;
    }
}

static void drop_stale_pages(hc_allocation *self) {
    reservation *r = (reservation *)self;
    pthread_mutex_lock(&r->lock);
    if (self->open_places == 0) {
        HC_FOREACH (range, &r->stale) {
            forbid_unmapped(r, range->offset, range->offset + range->size);
            hc_release(range->hold);
        }
        r->stale.count = 0;
    }
    pthread_mutex_unlock(&r->lock);
}

static hc_status list_mappings(hc_allocation *self, hc_regions *regions) {
    reservation *r = (reservation *)self;
    hc_status status = HC_OK;
    pthread_mutex_lock(&r->lock);
    for (size_t i = 0; i < r->mappings.count && status == HC_OK; i++) {
        const mapping *m = &r->mappings.items[i];
        hc_place start = {.allocation = self, .offset = m->offset};
        status = hc_regions_add(regions, start, m->size, m->serial);
    }
    pthread_mutex_unlock(&r->lock);
    return status;
}

static const hc_allocation_hooks reservation_hooks = {
    .check = check_mapped,
    .idle = drop_stale_pages,
    .list = list_mappings,
};

static void destroy_reservation(void *self) {
    reservation *r = self;
    hc_registry_remove(&r->allocation);
    assert(r->mappings.count == 0);
    if (r->allocation.data) hc_pages_unmap(r->allocation.data, r->allocation.size);
    HC_FOREACH (range, &r->stale) hc_release(range->hold);
    hc_free(r->stale.items);
    hc_free(r->mappings.items);
    pthread_mutex_destroy(&r->lock);
    hc_free(r);
}

hc_status hc_virtual_reserve(int device, size_t size, size_t alignment, void **address) {
    HC_REQUIRE(size <= LARGEST_RESERVATION, HC_DEVICE_FULL, "%zu bytes is too much to reserve",
               size);
    bool is_power_of_two_or_zero = (alignment & (alignment - 1)) == 0;
    HC_REQUIRE(is_power_of_two_or_zero && alignment <= LARGEST_RESERVATION, HC_BAD_ARGUMENT,
               "the alignment, %zu, is not a usable power of two", alignment);

    reservation *r = hc_object_create(sizeof *r, destroy_reservation);
    if (!r) return HC_NO_MEMORY;
    pthread_mutex_init(&r->lock, NULL);
    hc_allocation *a = &r->allocation;
    a->kind = HC_MEMORY_VIRTUAL;
    a->device = device;
    a->hooks = &reservation_hooks;
    a->size = hc_round_up(size, HC_VIRTUAL_GRANULARITY);
    a->address = a->data = hc_pages_map(a->size, alignment, false);

    hc_status status = a->data ? hc_registry_add(a) : HC_DEVICE_FULL;
    if (status == HC_OK)
        *address = a->address;
    else
        hc_release(r);
    return status;
}

/* Runs with the reservation's lock held, and a place in it open. */
typedef hc_status reservation_action(reservation *r, size_t offset, const void *argument);

static hc_status with_reservation(void *address, reservation_action *action, const void *argument) {
    hc_place place;
    HC_TRY(hc_place_open(address, 0, &place));

    hc_status status;
    if (place.allocation && place.allocation->kind == HC_MEMORY_VIRTUAL) {
        reservation *r = (reservation *)place.allocation;
        pthread_mutex_lock(&r->lock);
        status = action(r, place.offset, argument);
        pthread_mutex_unlock(&r->lock);
    } else {
        status = hc_fail(HC_BAD_ARGUMENT, "%p is not in a reserved range", address);
    }
    hc_place_close(&place);
    return status;
}

static hc_status retire(reservation *r, size_t offset, const void *unused) {
    (void)unused;
    HC_REQUIRE(r->mappings.count == 0, HC_BAD_ARGUMENT,
               "the range still has %zu mappings; unmap them first", r->mappings.count);
    hc_allocation *allocation;
    HC_TRY(hc_registry_retire(r->allocation.address + offset, HC_MEMORY_VIRTUAL, &allocation));
    hc_release(allocation); /* not the last: our caller has a place open */
    return HC_OK;
}

hc_status hc_virtual_release(void *address) {
    return with_reservation(address, retire, NULL);
}

static hc_status add_mapping(reservation *r, size_t offset, const void *argument) {
    const mapping *part = argument; /* of the physical memory */
    HC_TRY(hc_check_granular("offset into the reserved range", offset));
    HC_REQUIRE(part->size <= r->allocation.size - offset, HC_BAD_ARGUMENT,
               "%zu bytes at offset %zu run past the %zu reserved", part->size, offset,
               r->allocation.size);

    size_t i = first_after(r, offset);
    HC_REQUIRE(i == r->mappings.count || r->mappings.items[i].offset >= offset + part->size,
               HC_BAD_ARGUMENT, "%p is mapped already",
               (void *)(r->allocation.address + r->mappings.items[i].offset));

    HC_TRY(HC_RESERVE(&r->mappings, r->mappings.count + 1));
    HC_TRY(HC_RESERVE(&r->stale, r->stale.count + r->mappings.count + 1));
    hc_physical_view view = {
        .start = r->allocation.data + offset, .offset = part->offset, .size = part->size};
    HC_TRY(hc_physical_map(part->physical, view));

    mapping *at = &r->mappings.items[i];
    memmove(at + 1, at, (r->mappings.count - i) * sizeof *at);
    r->mappings.count++;
    *at = (mapping){.offset = offset,
                    .size = part->size,
                    .physical = hc_retain(part->physical),
                    .serial = ++r->last_serial};

    bool is_shared = atomic_exchange(&part->physical->was_mapped, true) ||
                     part->physical->imported || part->physical->device != r->allocation.device;
    HC_NOTIFY(allocation_changed, &r->allocation,
              is_shared ? HC_PART_MAPPED_SHARED : HC_PART_MAPPED, offset, part->size);
    return HC_OK;
}

hc_status hc_virtual_map(void *address, size_t size, hc_physical *physical, size_t offset) {
    size_t available = physical->size;
    HC_TRY(hc_check_granular("size", size));
    HC_TRY(hc_check_granular("offset", offset));
    HC_REQUIRE(offset <= available && size <= available - offset, HC_BAD_ARGUMENT,
               "%zu bytes at offset %zu run past the %zu of the physical memory", size, offset,
               available);

    mapping part = {.offset = offset, .size = size, .physical = physical};
    return with_reservation(address, add_mapping, &part);
}

static hc_status remove_mapping(reservation *r, size_t offset, const void *unused) {
    (void)unused;
    size_t i = first_after(r, offset);
    HC_REQUIRE(i < r->mappings.count && r->mappings.items[i].offset == offset, HC_BAD_ARGUMENT,
               "no mapping starts at %p", (void *)(r->allocation.address + offset));
    mapping *at = &r->mappings.items[i];
    HC_NOTIFY(allocation_changed, &r->allocation, HC_PART_FREED, offset, at->size);
    void *hold = hc_physical_leave(at->physical, r->allocation.data + offset);
    r->stale.items[r->stale.count++] =
        (stale_range){.offset = offset, .size = at->size, .hold = hold};
    hc_release(at->physical);
    r->mappings.count--;
    memmove(at, at + 1, (r->mappings.count - i) * sizeof *at);
    return HC_OK;
}

hc_status hc_virtual_unmap(void *address) {
    return with_reservation(address, remove_mapping, NULL);
}
