/* The events that torch_npu polls for itself. */
#pragma once

#include "base/clock.h"

/* The observer's `queried`. */
void hc_queries_answer(const hc_stamp *stamp, bool *is_complete);
/* At each call that is not a query. */
void hc_queries_interrupt(void);
