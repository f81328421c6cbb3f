/* Device allocations that another process exported. */
#pragma once

#include "base/status.h"

/* Importing an id again gives the same address, and needs its own close. */
hc_status hc_import_open(uint64_t id, int device, void **address);
/* False if this process has not imported the id. */
bool hc_import_close(uint64_t id);
