#include "memory/registry.h"

#include "base/sync.h"
#include "memory/pages.h"

static int by_address(const hc_allocation *a, const hc_allocation *b) {
    uintptr_t x = (uintptr_t)a->address, y = (uintptr_t)b->address;
    if (x < y) return y - x < a->size ? 0 : -1; /* ranges that overlap are equal */
    return x - y < b->size ? 0 : 1;
}

RB_HEAD(registry, hc_allocation);
RB_GENERATE_INTERNAL(registry, hc_allocation, node, by_address, __attribute__((unused)) static)

static struct registry registry = RB_INITIALIZER(&registry);
static hc_spinlock lock;
static uint64_t last_id;

static const struct {
    const char *name, *freed_by;
} kinds[] = {
    [HC_MEMORY_DEVICE] = {"device memory", "aclrtFree"},
    [HC_MEMORY_VIRTUAL] = {"reserved addresses", "aclrtReleaseMemAddress"},
    [HC_MEMORY_POOL] = {"pool memory", "hcBlockRelease"},
    [HC_MEMORY_IMPORTED] = {"imported memory", "aclrtIpcMemClose"},
    [HC_MEMORY_PINNED] = {"pinned host memory", "aclrtFreeHost"},
    [HC_MEMORY_REGISTERED] = {"registered host memory", "aclrtHostUnregister"},
};

const char *hc_memory_kind_name(hc_memory_kind kind) {
    return kinds[kind].name;
}

static hc_allocation *find(const void *address) {
    hc_allocation key;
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

static hc_status check_span(const hc_allocation *a, const void *address, size_t span) {
    size_t offset = (size_t)((const char *)address - a->address);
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
    if (a && status == HC_OK)
        *place = hc_place_copy((hc_place){a, 0}, (size_t)((const char *)address - a->address));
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
    return (hc_place){a, place.offset + offset};
}

void hc_place_close(hc_place *place) {
    hc_allocation *a = place->allocation;
    *place = (hc_place){0};
    if (a && a->hooks && --a->open_places == 0) a->hooks->idle(a);
    hc_release(a);
}

hc_status hc_regions_add(hc_regions *regions, hc_place place, size_t size, uint64_t serial) {
    return HC_PUSH(regions,
                   (hc_region){hc_place_copy(place, 0), size, place.allocation->id, serial});
}

hc_status hc_regions_open(int device, hc_regions *regions) {
    hc_regions whole = {0};
    hc_status status = HC_OK;
    hc_allocation *a;
    hc_spin_lock(&lock);
    RB_FOREACH (a, registry, &registry)
        if (status == HC_OK && !a->freed && a->device == device && a->kind <= HC_MEMORY_POOL)
            status = hc_regions_add(&whole, (hc_place){a, 0}, a->size, 0);
    hc_spin_unlock(&lock);
    for (size_t i = 0; i < whole.count && status == HC_OK; i++) {
        a = whole.items[i].place.allocation;
        status = a->hooks ? a->hooks->list(a, regions)
                          : hc_regions_add(regions, (hc_place){a, 0}, a->size, 0);
    }
    hc_regions_close(&whole);
    return status;
}

void hc_regions_close(hc_regions *regions) {
    for (size_t i = 0; i < regions->count; i++) hc_place_close(&regions->items[i].place);
    hc_free(regions->items);
}
