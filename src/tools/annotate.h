/* Marks and ranges, from mstx and from aclprof's stamps. With a stream, the device's time of
 * passing that point is recorded too, by a task. Nothing here fails: what cannot be recorded is
 * lost. */
#pragma once

#include "runtime/stream.h"

void hc_annotate_mark(const char *domain, const char *message, hc_stream *stream);
/* Gives 0 if no tool wants it. Ids fit in 32 bits. */
uint32_t hc_annotate_start(const char *domain, const char *message, hc_stream *stream);
void hc_annotate_end(uint64_t id);
