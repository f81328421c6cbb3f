/* Buffers, and the queues that pass them from one pipe to another. */
#pragma once

#include "ascendc/core.h"

/* As a block ends. */
void hc_buffers_check_freed(hc_core *core);
