/* The program's own host memory, listed so that tasks can hold it as they do pinned memory. */
#pragma once

#include "memory/registry.h"

hc_status hc_host_register(void *address, size_t size, int device, bool device_mapped);
hc_status hc_host_unregister(void *address);
