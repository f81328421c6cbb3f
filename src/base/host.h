/* What this process may use of the host. Each call looks anew. */
#pragma once

#include "base/status.h"

/* The cores that its affinity and its control groups allow. At least 1. */
int hc_host_cores(void);
/* The host's memory, or its control groups' limit if that is less. */
size_t hc_host_memory(void);
/* The soft limit of an RLIMIT_ resource, or SIZE_MAX. */
size_t hc_host_limit(int resource);
/* Linux kills a process that makes a file pass its limit, even one in memory. So ask this first.
 * The failure names the limit. */
hc_status hc_host_check_file_size(size_t size, hc_status failure);
