/* Plain device and pinned allocations. Any thread may call these. None waits for queued work.
 * Allocating fails with HC_DEVICE_FULL, whether it is the device or the host that is short. */
#pragma once

#include "memory/registry.h"
#include "memory/share.h"

/* `kind` is HC_MEMORY_DEVICE or HC_MEMORY_PINNED. Addresses are page-aligned. */
hc_status hc_heap_alloc(hc_memory_kind kind, int device, size_t size, void **address);
/* Refunds the device's budget at once. The memory lasts until its last place is closed. */
hc_status hc_heap_free(hc_memory_kind kind, void *address);
/* Device memory for our own use, which lasts until the place and its copies are closed. */
hc_status hc_heap_alloc_place(int device, size_t size, hc_place *place);
/* The same for a brief use, which comes again and again with other sizes. */
hc_status hc_heap_alloc_work(int device, size_t size, hc_place *place);

/* Moves a device allocation into shareable memory at the same address. Nothing may be touching
 * it meanwhile. The allocation owns the share. */
hc_status hc_heap_share(hc_allocation *allocation, hc_share **share);
