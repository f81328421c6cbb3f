/* The program's own host memory, listed so that tasks can hold it as they do pinned memory.
 * The program still owns it, so an open place cannot keep it mapped. Neither call waits. */
#pragma once

#include "memory/registry.h"

/* Fails with HC_BAD_ARGUMENT if the range is not mapped, or overlaps other listed memory. */
hc_status hc_host_register(void *address, size_t size, int device, bool device_mapped);
hc_status hc_host_unregister(void *address);
