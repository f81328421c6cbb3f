/* Capture: diverting the work of streams into a recording, or into a task group's update.
 *
 * One lock covers all of it, and none of these waits. A capture that fails to end is discarded. */
#pragma once

#include "runtime/recording.h"

/* An event recorded in a capture. */
typedef struct hc_capture_edge {
    uint64_t recording_id; /* 0 for none */
    size_t index;
} hc_capture_edge;

hc_status hc_capture_begin(hc_stream *stream, const hc_thread *thread, aclmdlRICaptureMode mode);
hc_status hc_capture_end(hc_stream *stream, const hc_thread *thread, void **handle);
aclmdlRICaptureStatus hc_capture_status(hc_stream *stream, void **handle);
/* The stream is going away. */
void hc_capture_abandon(hc_stream *stream);

hc_status hc_capture_record(hc_stream *stream, hc_capture_edge *edge);
/* An empty edge stands for an event that was recorded outside any capture. */
hc_status hc_capture_await(hc_stream *stream, hc_capture_edge edge);
/* Takes over a reference, and keeps it for as long as the stream's graph. */
hc_status hc_capture_keep(hc_stream *stream, void *object);

hc_status hc_capture_group_begin(hc_stream *stream);
hc_status hc_capture_group_end(hc_stream *stream, void **handle);
hc_status hc_capture_update_begin(hc_stream *stream, hc_segment *group);
hc_status hc_capture_update_end(hc_stream *stream);

/* For blocking device work, which a graph would silently lack. Capture modes decide. */
hc_status hc_capture_refuse_blocking(const hc_thread *thread);
