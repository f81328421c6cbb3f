/* Device allocations that another process exported. Any thread may call these. They take a mutex,
 * and never wait for the exporter. The memory counts against its budget, and not ours. */
#pragma once

#include "base/status.h"

/* Importing an id again gives the same address, and needs its own close. Fails as
 * hc_share_open does. */
hc_status hc_import_open(uint64_t id, int device, void **address);
/* False if this process has not imported the id. Open places keep the memory mapped. */
bool hc_import_close(uint64_t id);
