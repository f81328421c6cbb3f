#include "runtime/device.h"

#include "base/handle.h"
#include "base/settings.h"
#include "runtime/capture.h"
#include "runtime/mailbox.h"
#include "runtime/observer.h"
#include "runtime/stream.h"

typedef struct device {
    /* Newest first. The list has a reference to each until it closes, and its link until it is
     * freed. So a walk that holds one stream can let go of the lock, and needs no memory. */
    LIST_HEAD(, hc_stream) streams;
    _Atomic uint64_t peers;
} device;

static device devices[HC_MAX_DEVICES];
static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER; /* never held while waiting */

hc_status hc_device_check(int64_t id) {
    int count = hc_settings_get()->device_count;
    HC_REQUIRE(id >= 0 && id < count, HC_NO_SUCH_DEVICE,
               "there is no device %lld: %d are visible (see HOSTCANN_DEVICES and "
               "ASCEND_RT_VISIBLE_DEVICES)",
               (long long)id, count);
    return HC_OK;
}

void hc_device_add_stream(hc_stream *stream) {
    hc_retain(stream);
    pthread_mutex_lock(&streams_lock);
    LIST_INSERT_HEAD(&devices[stream->device].streams, stream, device_link);
    stream->is_on_device = true;
    pthread_mutex_unlock(&streams_lock);
}

void hc_device_close_stream(hc_stream *stream) {
    hc_spin_lock(&stream->lock);
    bool already = stream->closed;
    stream->closed = true;
    hc_spin_unlock(&stream->lock);
    if (already) return;
    hc_capture_abandon(stream);
    hc_mailbox_detach(stream);
    pthread_mutex_lock(&streams_lock);
    stream->is_on_device = false;
    pthread_mutex_unlock(&streams_lock);
    if (stream->handle) hc_handle_close(HC_HANDLE_STREAM, stream->handle);
    hc_release(stream);
}

void hc_device_forget_stream(hc_stream *stream) {
    pthread_mutex_lock(&streams_lock);
    LIST_REMOVE(stream, device_link);
    pthread_mutex_unlock(&streams_lock);
}

bool hc_device_stamp_stream(uint32_t id, hc_stamp *stamp) {
    hc_stream *stream = NULL;
    pthread_mutex_lock(&streams_lock);
    for (int i = 0; i < HC_MAX_DEVICES && !stream; i++)
        LIST_FOREACH (stream, &devices[i].streams, device_link)
            if (stream->is_on_device && stream->timeline.id == id) break;
    if (stream) *stamp = hc_timeline_tick(&stream->timeline);
    pthread_mutex_unlock(&streams_lock);
    return stream != NULL;
}

/* Trades a reference to one open stream, or NULL, for one to the next. The streams are those of
 * one context, or of the whole device if that is NULL. */
static hc_stream *next_stream(int id, const struct hc_context *context, hc_stream *previous) {
    pthread_mutex_lock(&streams_lock);
    hc_stream *next =
        previous ? LIST_NEXT(previous, device_link) : LIST_FIRST(&devices[id].streams);
    while (next && (!next->is_on_device || (context && next->context != context)))
        next = LIST_NEXT(next, device_link);
    hc_retain(next);
    pthread_mutex_unlock(&streams_lock);
    hc_release(previous);
    return next;
}

static hc_status finish_all(int id, const struct hc_context *context, int64_t deadline) {
    hc_status status = HC_OK;
    hc_stream *stream = NULL;
    while (status == HC_OK && (stream = next_stream(id, context, stream)))
        status = hc_stream_finish(stream, deadline);
    hc_release(stream);
    return status;
}

hc_status hc_device_synchronize(int id, int64_t deadline) {
    HC_TRY(finish_all(id, NULL, deadline));
    /* Newest stream first, so that the code and message are the oldest stream's. */
    hc_status status = HC_OK;
    for (hc_stream *stream = NULL; (stream = next_stream(id, NULL, stream));) {
        hc_status failure = stream->context ? hc_stream_report_failure(stream) : HC_OK;
        if (failure != HC_OK) status = failure;
    }
    return status;
}

hc_status hc_device_finish(int id, const struct hc_context *context) {
    return finish_all(id, context, HC_NEVER);
}

hc_status hc_device_abort(int id, int64_t deadline) {
    for (hc_stream *stream = NULL; (stream = next_stream(id, NULL, stream));)
        hc_stream_cancel(stream, HC_DEVICE_ABORTED);
    return finish_all(id, NULL, deadline);
}

void hc_device_wake_helpers(void) {
    for (int id = 0; id < HC_MAX_DEVICES; id++)
        for (hc_stream *stream = NULL; (stream = next_stream(id, NULL, stream));)
            if (!stream->context) hc_stream_wake(stream);
}

void hc_device_close_streams(int id, const struct hc_context *context) {
    for (hc_stream *stream = NULL; (stream = next_stream(id, context, stream));)
        hc_device_close_stream(stream);
}

bool hc_device_is_busy(int id) {
    bool is_busy = false;
    for (hc_stream *stream = NULL; (stream = next_stream(id, NULL, stream));)
        is_busy |= stream->completed < stream->submitted;
    return is_busy;
}

bool hc_device_report_failures(int id) {
    bool has_failed = false;
    for (hc_stream *stream = NULL; (stream = next_stream(id, NULL, stream));) {
        if (stream->failure == HC_OK) continue;
        has_failed = true;
        HC_TELL_OBSERVERS(failure_reported, stream->failure_id);
    }
    return has_failed;
}

void hc_device_set_peer_access(int id, int peer, bool enabled) {
    if (enabled)
        devices[id].peers |= UINT64_C(1) << peer;
    else
        devices[id].peers &= ~(UINT64_C(1) << peer);
}

void hc_device_end_peer_access(int id) {
    devices[id].peers = 0;
}

bool hc_device_has_peer_access(int id, int peer) {
    return devices[id].peers >> peer & 1;
}
