/* Every stream of each device. It has a lock of its own, which is never held on return. Nothing
 * here waits, fails or needs memory. */
#pragma once

#include "runtime/task.h"

/* The set takes a reference, and holds it until the stream is removed. */
void hc_stream_set_add(hc_stream *stream);
void hc_stream_set_remove(hc_stream *stream);
/* As a removed stream is freed. */
void hc_stream_set_forget(hc_stream *stream);

/* Trades a reference to one stream, or NULL, for one to the next. The newest comes first. */
hc_stream *hc_stream_set_next(int device, hc_stream *previous);

/* A loop that is left early must release the stream. */
#define HC_FOREACH_STREAM(stream, device)                                                          \
    for (hc_stream *stream = hc_stream_set_next(device, NULL); stream;                             \
         stream = hc_stream_set_next(device, stream))

/* An hc_stamp_source over the streams of all devices. */
bool hc_stream_set_stamp(uint32_t id, hc_stamp *stamp);

/* A chip has only so many streams. Each of the program's takes one, and so does each branch of a
 * captured graph. Helper streams take none. */
hc_status hc_stream_quota_take(int device);
void hc_stream_quota_return(int device, size_t count);
