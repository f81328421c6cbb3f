/* Devices, and the streams that belong to them. Device numbers are the visible ones, from 0. */
#pragma once

#include "runtime/task.h"

hc_status hc_device_check(int64_t device);
hc_status hc_device_synchronize(int device, int64_t deadline);
/* Waits for one context's streams, or for all if that is NULL. It leaves their failures. */
hc_status hc_device_finish(int device, const struct hc_context *context);
hc_status hc_device_abort(int device, int64_t deadline);
void hc_device_set_peer_access(int device, int peer, bool enabled);
void hc_device_end_peer_access(int device);
bool hc_device_has_peer_access(int device, int peer);

bool hc_device_is_busy(int device);
/* Whether any stream holds a failure, for a call that tells the program. They keep them. */
bool hc_device_report_failures(int device);

void hc_device_add_stream(hc_stream *stream);
void hc_device_wake_helpers(void);
/* Refuses further work, and closes the stream's handle. What is queued still runs. */
void hc_device_close_stream(hc_stream *stream);
void hc_device_close_streams(int device, const struct hc_context *context);
/* As a closed stream is freed. */
void hc_device_forget_stream(hc_stream *stream);
/* An hc_stamp_source over the open streams of all devices. */
bool hc_device_stamp_stream(uint32_t id, hc_stamp *stamp);
