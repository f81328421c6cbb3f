#include "memory/registered.h"

#include "base/alloc.h"
#include "memory/pages.h"

/* Pinned memory is listed already, so registering it only changes whether kernels may use it. */
static bool remap_pinned(void *address, size_t size, bool device_mapped) {
    hc_place place;
    if (hc_place_open(address, size, &place) != HC_OK) return false;

    hc_allocation *a = place.allocation;
    bool changed = false;
    if (a && a->kind == HC_MEMORY_PINNED)
        changed = atomic_exchange(&a->device_mapped, device_mapped) != device_mapped;
    hc_place_close(&place);
    return changed;
}

static void destroy_registration(void *self) {
    hc_registry_remove(self);
    hc_free(self);
}

hc_status hc_host_register(void *address, size_t size, int device, bool device_mapped) {
    if (remap_pinned(address, size, true)) return HC_OK;
    HC_REQUIRE(hc_pages_exist(address, size), HC_BAD_ARGUMENT,
               "the %zu bytes at %p are not memory of this process", size, address);

    hc_allocation *a = hc_object_create(sizeof *a, destroy_registration);
    if (!a) return HC_NO_MEMORY;
    a->kind = HC_MEMORY_REGISTERED;
    a->device = device;
    a->device_mapped = device_mapped;
    a->address = a->data = address;
    a->size = size;

    hc_status status = hc_registry_add(a);
    if (status != HC_OK) hc_release(a);
    return status;
}

hc_status hc_host_unregister(void *address) {
    if (remap_pinned(address, 1, false)) return HC_OK;

    hc_allocation *allocation;
    HC_TRY(hc_registry_retire(address, HC_MEMORY_REGISTERED, &allocation));
    hc_registry_remove(allocation); /* the memory is the caller's again, and pageable */
    hc_release(allocation);
    return HC_OK;
}
