#include "memory/registry.h"

#include "base/sync.h"
#include "memory/pages.h"

/* Ranges that overlap are equal, so a search for one byte finds the allocation around it. */
static int by_address(const hc_allocation *a, const hc_allocation *b) {
    uintptr_t a_start = (uintptr_t)a->address, b_start = (uintptr_t)b->address;
    if (a_start < b_start) return b_start - a_start < a->size ? 0 : -1;
    return a_start - b_start < b->size ? 0 : 1;
}

RB_HEAD(registry, hc_allocation);
RB_GENERATE_INTERNAL(registry, hc_allocation, node, by_address, __attribute__((unused)) static)

static struct registry registry = RB_INITIALIZER(&registry);
static hc_spinlock lock;
static uint64_t last_id;

static const struct {
    const char *name, *freed_by;
} kinds[] = {
    [HC_MEMORY_DEVICE] = {.name = "device memory", .freed_by = "aclrtFree"},
    [HC_MEMORY_VIRTUAL] = {.name = "reserved addresses", .freed_by = "aclrtReleaseMemAddress"},
    [HC_MEMORY_POOL] = {.name = "pool memory", .freed_by = "hcBlockRelease"},
    [HC_MEMORY_IMPORTED] = {.name = "imported memory", .freed_by = "aclrtIpcMemClose"},
    [HC_MEMORY_PINNED] = {.name = "pinned host memory", .freed_by = "aclrtFreeHost"},
    [HC_MEMORY_REGISTERED] = {.name = "registered host memory", .freed_by = "aclrtHostUnregister"},
};

const char *hc_memory_kind_name(hc_memory_kind kind) {
    return kinds[kind].name;
}

/* Needs the lock. */
static hc_allocation *find(const void *address) {
    hc_allocation key; /* only these two are read, and zeroing the rest costs every call */
    key.address = (char *)address;
    key.size = 1;
    return RB_FIND(registry, &registry, &key);
}

hc_status hc_registry_add(hc_allocation *allocation) {
    hc_status status = HC_OK;
    HC_NOTIFY(allocation_added, allocation);
    hc_spin_lock(&lock);
    hc_allocation *other = RB_INSERT(registry, &registry, allocation);
    if (other && other != allocation)
        status =
            hc_fail(HC_BAD_ARGUMENT, "%zu bytes at %p overlap the %s at %p", allocation->size,
                    (void *)allocation->address, kinds[other->kind].name, (void *)other->address);
    allocation->id = ++last_id;
    allocation->freed = false;
    hc_spin_unlock(&lock);
    return status;
}

void hc_registry_remove(hc_allocation *allocation) {
    hc_spin_lock(&lock);
    if (find(allocation->address) == allocation) RB_REMOVE(registry, &registry, allocation);
    hc_spin_unlock(&lock);
    if (allocation->object.references == 0) HC_NOTIFY(allocation_ended, allocation);
}

static hc_status check_retirable(const hc_allocation *a, const void *address, hc_memory_kind kind) {
    HC_REQUIRE(a, HC_BAD_ARGUMENT, "%p is not %s: it was never allocated, or is already freed",
               address, kinds[kind].name);
    HC_REQUIRE(!a->freed, HC_BAD_ARGUMENT, "%p is already freed", address);
    HC_REQUIRE(a->kind == kind, HC_BAD_ARGUMENT, "%p is %s, which %s frees", address,
               kinds[a->kind].name, kinds[a->kind].freed_by);
    HC_REQUIRE(a->address == address, HC_BAD_ARGUMENT,
               "%p is %td bytes inside the allocation at %p, not its start", address,
               (const char *)address - a->address, (void *)a->address);
    return HC_OK;
}

hc_status hc_registry_retire(const void *address, hc_memory_kind kind, hc_allocation **allocation) {
    hc_spin_lock(&lock);
    *allocation = find(address);
    hc_status status = check_retirable(*allocation, address, kind);
    if (status == HC_OK) (*allocation)->freed = true;
    bool is_live = *allocation && !(*allocation)->freed;
    hc_spin_unlock(&lock);
    if (status == HC_OK)
        HC_NOTIFY(allocation_changed, *allocation, HC_PART_FREED, 0, (*allocation)->size);
    else if (!is_live)
        HC_NOTIFY(span_named, address, 0, false, &status);
    return status;
}

static hc_place start_of(hc_allocation *a) {
    return (hc_place){.allocation = a};
}

static size_t offset_in(const hc_allocation *a, const void *address) {
    size_t offset = (size_t)((const char *)address - a->address);
    assert(offset < a->size);
    return offset;
}

static hc_status check_span(const hc_allocation *a, const void *address, size_t span) {
    size_t offset = offset_in(a, address);
    HC_REQUIRE(!a->freed, HC_BAD_ARGUMENT, "%p is %s that has been freed", address,
               kinds[a->kind].name);
    HC_REQUIRE(span <= a->size - offset, HC_BAD_ARGUMENT,
               "%zu bytes at offset %zu run past the end of the %zu bytes of %s at %p", span,
               offset, a->size, kinds[a->kind].name, (void *)a->address);
    return HC_OK;
}

static bool is_in_use(hc_place place) {
    return place.allocation->hooks->check(place.allocation, place.offset, 1) == HC_OK;
}

/* Leaves place->allocation NULL for an address that is not listed. */
static hc_status open_listed(const void *address, size_t span, hc_place *place) {
    *place = (hc_place){0};
    HC_REQUIRE(address, HC_BAD_ARGUMENT, "the address is NULL");

    hc_spin_lock(&lock);
    hc_allocation *a = find(address);
    hc_status status = a ? check_span(a, address, span) : HC_OK;
    if (a && status == HC_OK) *place = hc_place_copy(start_of(a), offset_in(a, address));
    bool starts_in_use = a && !a->freed;
    hc_spin_unlock(&lock);
    if (a && status == HC_OK && a->hooks) status = a->hooks->check(a, place->offset, span);
    if (hc_is_observed()) {
        if (place->allocation && status != HC_OK) starts_in_use = is_in_use(*place);
        HC_NOTIFY(span_named, address, span, starts_in_use, &status);
    }
    if (status != HC_OK) hc_place_close(place);
    return status;
}

hc_status hc_place_open(const void *address, size_t span, hc_place *place) {
    HC_TRY(open_listed(address, span, place));
    if (place->allocation) return HC_OK;

    HC_REQUIRE(hc_pages_exist(address, span), HC_BAD_ARGUMENT,
               "the %zu bytes at %p are not memory of this process; were they freed?", span,
               address);
    place->offset = (uintptr_t)address;
    return HC_OK;
}

hc_status hc_place_open_device(const void *address, size_t span, hc_place *place) {
    HC_TRY(open_listed(address, span, place));
    if (place->allocation && (hc_place_on_device(*place) || place->allocation->device_mapped))
        return HC_OK;
    hc_place_close(place);
    return hc_fail(HC_BAD_ARGUMENT, "%p is not device memory: it is on the host, or has been freed",
                   address);
}

hc_place hc_place_copy(hc_place place, size_t offset) {
    hc_allocation *a = hc_retain(place.allocation);
    if (a && a->hooks) a->open_places++;
    return (hc_place){.allocation = a, .offset = place.offset + offset};
}

void hc_place_close(hc_place *place) {
    hc_allocation *a = place->allocation;
    *place = (hc_place){0};
    if (a && a->hooks) {
        size_t were_open = atomic_fetch_sub(&a->open_places, 1);
        assert(were_open > 0);
        if (were_open == 1) a->hooks->idle(a);
    }
    hc_release(a);
}

hc_status hc_regions_add(hc_regions *regions, hc_place place, size_t size, uint64_t serial) {
    HC_TRY(HC_RESERVE(regions, regions->count + 1));
    regions->items[regions->count++] = (hc_region){.place = hc_place_copy(place, 0),
                                                   .size = size,
                                                   .allocation_id = place.allocation->id,
                                                   .serial = serial};
    return HC_OK;
}

static bool is_own_device_memory(const hc_allocation *a, int device) {
    bool is_own = a->kind != HC_MEMORY_IMPORTED && !hc_is_host_memory(a->kind);
    return is_own && !a->freed && a->device == device;
}

hc_status hc_regions_open(int device, hc_regions *regions) {
    hc_regions whole = {0};
    hc_status status = HC_OK;
    hc_allocation *a;
    hc_spin_lock(&lock);
    RB_FOREACH (a, registry, &registry)
        if (status == HC_OK && is_own_device_memory(a, device))
            status = hc_regions_add(&whole, start_of(a), a->size, 0);
    hc_spin_unlock(&lock);

    /* The hooks take locks of their own. */
    for (size_t i = 0; i < whole.count && status == HC_OK; i++) {
        a = whole.items[i].place.allocation;
        if (a->hooks)
            status = a->hooks->list(a, regions);
        else
            status = hc_regions_add(regions, start_of(a), a->size, 0);
    }
    hc_regions_close(&whole);
    return status;
}

void hc_regions_close(hc_regions *regions) {
    for (size_t i = 0; i < regions->count; i++) hc_place_close(&regions->items[i].place);
    hc_free(regions->items);
}
