/* Small blocks that one thread allocates and another frees, as tasks are. With malloc the two
 * threads would fight over a lock for each block. Here they trade whole batches. Nothing waits. */
#pragma once

#include "base/status.h"

/* Zeroed. Any size works, and the same size must be given back. NULL means HC_NO_MEMORY. */
void *hc_recycled_alloc(size_t size);
void hc_recycled_free(void *block, size_t size);
