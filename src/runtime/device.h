/* Devices, and what is done to all of one's streams. Device numbers are the visible ones, from 0.
 * Nothing here needs memory. The calls that wait fail as hc_stream_finish does. */
#pragma once

#include "runtime/task.h"

/* Fails if the chip would not take the list of visible devices. */
hc_status hc_device_check_order(void);
/* The rest need a number that has passed this. */
hc_status hc_device_check(int64_t device);

/* Waits for one context's streams, or for all if that is NULL. It leaves their failures. */
hc_status hc_device_finish(int device, const struct hc_context *context);
/* Waits for all, clears their failures, and returns that of the oldest stream. */
hc_status hc_device_synchronize(int device, int64_t deadline);
/* Cancels all, and waits. */
hc_status hc_device_abort(int device, int64_t deadline);

bool hc_device_is_busy(int device);
/* Whether any stream holds a failure, for a call that tells the program. They keep them. */
bool hc_device_report_failures(int device);

/* As hc_stream_close, and also ends the stream's capture and its subscription. */
void hc_device_close_stream(hc_stream *stream);
void hc_device_close_streams(int device, const struct hc_context *context);

void hc_device_set_peer_access(int device, int peer, bool is_enabled);
void hc_device_end_peer_access(int device);
bool hc_device_has_peer_access(int device, int peer);
