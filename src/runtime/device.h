/* Devices, their contexts, and the streams that belong to them. Device numbers are the visible
 * ones, from 0. */
#pragma once

#include "runtime/task.h"

enum { HC_OPTION_COUNT = ACL_OPT_STRONG_CONSISTENCY + 1 };

typedef struct hc_context {
    hc_object object;
    int device;
    void *handle;
    hc_stream *default_stream;
    atomic_bool ended;
    _Atomic int64_t options[HC_OPTION_COUNT]; /* value + 1, or 0 if unset */
    LIST_ENTRY(hc_context) link;
} hc_context;

hc_status hc_device_check(int64_t device);
hc_status hc_device_set(hc_thread *thread, int device);
hc_status hc_device_reset(int device, bool force);
bool hc_device_is_active(int device);
hc_status hc_device_synchronize(int device, int64_t deadline);
/* Waits as that does, and leaves failures for a synchronise to report. */
hc_status hc_device_finish(int device);
hc_status hc_device_abort(int device, int64_t deadline);
void hc_device_set_peer_access(int device, int peer, bool enabled);
bool hc_device_has_peer_access(int device, int peer);

typedef struct hc_device_state {
    bool busy, failed;
} hc_device_state;

hc_device_state hc_device_inspect(int device);

/* The new context becomes the thread's current one. */
hc_status hc_context_create(hc_thread *thread, int device, void **handle);
hc_status hc_context_destroy(hc_context *context);
hc_status hc_context_make_current(hc_thread *thread, hc_context *context);
hc_status hc_context_current(const hc_thread *thread, hc_context **context);

void hc_device_add_stream(hc_stream *stream);
/* Refuses further work, and closes the stream's handle. What is queued still runs. */
void hc_device_close_stream(hc_stream *stream);
/* An hc_stamp_source over the open streams of all devices. */
bool hc_device_stamp_stream(uint32_t id, hc_stamp *stamp);
