/* Queuing a single operator. */
#pragma once

#include "aclop/call.h"
#include "runtime/stream.h"

/* The stream belongs to a context that the caller keeps alive. The outputs of the call get their
 * true shapes. It waits for the stream only if a shape input is in device memory, and then reads
 * that input into the arena. */
hc_status hc_aclop_execute(hc_aclop_call *call, hc_stream *stream, hc_arena *arena);
