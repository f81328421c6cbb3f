/* Virtual memory: addresses reserved apart from the physical memory mapped into them. */
#pragma once

#include "memory/pages.h"
#include "memory/share.h"

#define HC_VIRTUAL_GRANULARITY HC_HUGE_PAGE

typedef struct hc_physical {
    hc_object object;
    int device;
    bool imported; /* and so charged to the exporter */
    atomic_bool was_mapped;
    hc_share *share;
} hc_physical;

hc_status hc_physical_create(int device, size_t size, hc_physical **physical);
hc_status hc_physical_import(int device, uint64_t share_id, hc_physical **physical);

hc_status hc_virtual_reserve(int device, size_t size, size_t alignment, void **address);
hc_status hc_virtual_release(void *address);
hc_status hc_virtual_map(void *address, size_t size, hc_physical *physical, size_t offset);
hc_status hc_virtual_unmap(void *address);
