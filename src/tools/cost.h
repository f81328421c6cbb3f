/* What a kernel has to do, and what this machine can do. */
#pragma once

#include "ops/op.h"

/* Drops memory from every cache. */
void hc_cache_evict(const void *start, size_t size);

/* On all the compute threads: float32 operations, and bytes read and written, in a nanosecond. */
double hc_peak_operations(void);
double hc_peak_bandwidth(void);
