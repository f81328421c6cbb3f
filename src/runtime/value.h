/* Queued stores to, and waits on, a 64-bit word of the program's memory. Both copy the place, and
 * block and fail as hc_stream_submit does. */
#pragma once

#include "runtime/task.h"

hc_status hc_value_write(hc_stream *stream, hc_place word, uint64_t value);
hc_status hc_value_await(hc_stream *stream, hc_place word, hc_condition condition);
