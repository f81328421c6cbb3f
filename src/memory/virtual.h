/* Virtual memory: addresses reserved apart from the physical memory mapped into them.
 *
 * Any thread may call these. Each reserved range has a mutex, and nothing waits for queued work. A
 * bad address, size or alignment fails with HC_BAD_ARGUMENT. */
#pragma once

#include "memory/physical.h"

hc_status hc_virtual_reserve(int device, size_t size, size_t alignment, void **address);
/* Fails while anything is mapped there. */
hc_status hc_virtual_release(void *address);
/* The mapping holds a reference to the physical memory. */
hc_status hc_virtual_map(void *address, size_t size, hc_physical *physical, size_t offset);
/* The pages stay until the range's last place is closed, since queued work may use them. */
hc_status hc_virtual_unmap(void *address);
