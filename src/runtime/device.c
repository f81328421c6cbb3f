#include "runtime/device.h"

#include "base/rules.h"
#include "base/settings.h"
#include "runtime/callback.h"
#include "runtime/capture.h"
#include "runtime/stream_set.h"

static _Atomic uint64_t peers[HC_MAX_DEVICES]; /* a bit for each device that it may access */

hc_status hc_device_check_order(void) {
    const hc_settings *settings = hc_settings_get();
    const int *ids = settings->physical_id;
    for (int i = 1; i < settings->device_count; i++)
        if (ids[i] < ids[i - 1])
            HC_OBEY(&hc_rule_device_order, false, "%d comes after %d", ids[i], ids[i - 1]);
    return HC_OK;
}

hc_status hc_device_check(int64_t device) {
    HC_TRY(hc_device_check_order());
    int count = hc_settings_get()->device_count;
    HC_REQUIRE(device >= 0 && device < count, HC_NO_SUCH_DEVICE,
               "there is no device %lld: %d are visible (see HOSTCANN_DEVICES and "
               "ASCEND_RT_VISIBLE_DEVICES)",
               (long long)device, count);
    return HC_OK;
}

static hc_status finish_all(int device, const struct hc_context *context, int64_t deadline) {
    HC_FOREACH_STREAM (stream, device) {
        if (context && stream->context != context) continue;
        hc_status status = hc_stream_finish(stream, deadline);
        if (status == HC_OK) continue;
        hc_release(stream);
        return status;
    }
    return HC_OK;
}

hc_status hc_device_finish(int device, const struct hc_context *context) {
    return finish_all(device, context, HC_NEVER);
}

hc_status hc_device_synchronize(int device, int64_t deadline) {
    HC_TRY(finish_all(device, NULL, deadline));

    hc_status status = HC_OK;
    HC_FOREACH_STREAM (stream, device) {
        bool is_helper = !stream->context;
        hc_status failure = is_helper ? HC_OK : hc_stream_report_failure(stream);
        if (failure != HC_OK) status = failure;
    }
    return status;
}

hc_status hc_device_abort(int device, int64_t deadline) {
    HC_FOREACH_STREAM (stream, device) hc_stream_cancel(stream, HC_DEVICE_ABORTED);
    return finish_all(device, NULL, deadline);
}

bool hc_device_is_busy(int device) {
    bool is_busy = false;
    HC_FOREACH_STREAM (stream, device)
        if (stream->completed < stream->submitted) is_busy = true;
    return is_busy;
}

bool hc_device_report_failures(int device) {
    bool has_failed = false;
    HC_FOREACH_STREAM (stream, device) {
        if (stream->failure == HC_OK) continue;
        has_failed = true;
        HC_NOTIFY(failure_reported, stream->failure_id);
    }
    return has_failed;
}

void hc_device_close_stream(hc_stream *stream) {
    hc_stream_close(stream);
    hc_capture_abandon(stream);
    hc_callback_detach(stream);
}

void hc_device_close_streams(int device, const struct hc_context *context) {
    HC_FOREACH_STREAM (stream, device)
        if (stream->context == context) hc_device_close_stream(stream);
}

void hc_device_set_peer_access(int device, int peer, bool is_enabled) {
    uint64_t bit = UINT64_C(1) << peer;
    if (is_enabled)
        peers[device] |= bit;
    else
        peers[device] &= ~bit;
}

void hc_device_end_peer_access(int device) {
    peers[device] = 0;
}

bool hc_device_has_peer_access(int device, int peer) {
    return peers[device] & UINT64_C(1) << peer;
}
