#include "runtime/device.h"

#include "base/alloc.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/settings.h"
#include "runtime/capture.h"
#include "runtime/mailbox.h"
#include "runtime/stream.h"

typedef struct device {
    size_t set_count;
    hc_context *primary;
    LIST_HEAD(, hc_context) contexts; /* each holds a reference until it ends */
    LIST_HEAD(, hc_stream) streams;   /* likewise, until it closes */
    _Atomic uint64_t peers;
} device;

typedef HC_VECTOR(hc_stream *) stream_list;

static device devices[HC_MAX_DEVICES];
/* Neither is held while waiting. The second may be taken under the first. */
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;

hc_status hc_device_check(int64_t id) {
    int count = hc_settings_get()->device_count;
    HC_REQUIRE(id >= 0 && id < count, ACL_ERROR_RT_INVALID_DEVICEID,
               "there is no device %lld: %d are visible (see HOSTCANN_DEVICES and "
               "ASCEND_RT_VISIBLE_DEVICES)",
               (long long)id, count);
    return HC_OK;
}

void hc_device_add_stream(hc_stream *stream) {
    hc_retain(stream);
    pthread_mutex_lock(&streams_lock);
    LIST_INSERT_HEAD(&devices[stream->device].streams, stream, device_link);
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
    LIST_REMOVE(stream, device_link);
    pthread_mutex_unlock(&streams_lock);
    if (stream->handle) hc_handle_close(HC_HANDLE_STREAM, stream->handle);
    hc_release(stream);
}

bool hc_device_stamp_stream(uint32_t id, hc_stamp *stamp) {
    hc_stream *stream = NULL;
    pthread_mutex_lock(&streams_lock);
    for (int i = 0; i < HC_MAX_DEVICES && !stream; i++)
        LIST_FOREACH (stream, &devices[i].streams, device_link)
            if (stream->timeline.id == id) break;
    if (stream) *stamp = hc_timeline_tick(&stream->timeline);
    pthread_mutex_unlock(&streams_lock);
    return stream != NULL;
}

static void drop_list(stream_list *list) {
    for (size_t i = 0; i < list->count; i++) hc_release(list->items[i]);
    hc_free(list->items);
}

/* The streams of one context, or of the whole device if that is NULL. */
static hc_status list_streams(int id, const hc_context *context, stream_list *list) {
    hc_status status = HC_OK;
    hc_stream *stream;
    *list = (stream_list){0};
    pthread_mutex_lock(&streams_lock);
    LIST_FOREACH (stream, &devices[id].streams, device_link) {
        if (context && stream->context != context) continue;
        status = HC_PUSH(list, stream);
        if (status != HC_OK) break;
        hc_retain(stream);
    }
    pthread_mutex_unlock(&streams_lock);
    if (status != HC_OK) drop_list(list);
    return status;
}

static hc_status finish_all(const stream_list *list, int64_t deadline) {
    for (size_t i = 0; i < list->count; i++) HC_TRY(hc_stream_finish(list->items[i], deadline));
    return HC_OK;
}

hc_status hc_device_synchronize(int id, int64_t deadline) {
    stream_list list;
    HC_TRY(list_streams(id, NULL, &list));
    hc_status status = finish_all(&list, deadline);
    /* Newest stream first, so that the code and message are the oldest stream's. */
    for (size_t i = 0, count = status == HC_OK ? list.count : 0; i < count; i++) {
        hc_status failure = list.items[i]->context ? hc_stream_failure(list.items[i], true) : HC_OK;
        if (failure != HC_OK) status = failure;
    }
    drop_list(&list);
    return status;
}

hc_status hc_device_finish(int id) {
    stream_list list;
    HC_TRY(list_streams(id, NULL, &list));
    hc_status status = finish_all(&list, HC_NEVER);
    drop_list(&list);
    return status;
}

hc_status hc_device_abort(int id, int64_t deadline) {
    stream_list list;
    HC_TRY(list_streams(id, NULL, &list));
    for (size_t i = 0; i < list.count; i++)
        hc_stream_cancel(list.items[i], ACL_ERROR_RT_DEVICE_TASK_ABORT);
    hc_status status = finish_all(&list, deadline);
    drop_list(&list);
    return status;
}

hc_device_state hc_device_inspect(int id) {
    hc_device_state state = {0};
    hc_stream *stream;
    pthread_mutex_lock(&streams_lock);
    LIST_FOREACH (stream, &devices[id].streams, device_link) {
        state.busy |= stream->completed < stream->submitted;
        state.failed |= stream->failure != HC_OK;
    }
    pthread_mutex_unlock(&streams_lock);
    return state;
}

static void destroy_context(void *self) {
    hc_release(((hc_context *)self)->default_stream);
    hc_free(self);
}

static hc_status create_context_locked(int id, hc_context **result) {
    hc_process_commit();
    hc_context *context = hc_object_create(sizeof *context, destroy_context);
    if (!context) return HC_NO_MEMORY;
    context->device = id;
    hc_status status = hc_stream_create(context, id, &context->default_stream);
    if (status == HC_OK)
        status = hc_handle_open(HC_HANDLE_CONTEXT, hc_retain(context), &context->handle);
    if (status != HC_OK) {
        if (context->default_stream) hc_device_close_stream(context->default_stream);
        hc_release(context);
        return status;
    }
    LIST_INSERT_HEAD(&devices[id].contexts, context, link);
    hc_log(ACL_INFO, "created context %p on device %d", context->handle, id);
    *result = context;
    return HC_OK;
}

/* Waits for the context's work and closes its streams. Its handle is left to the caller. */
static hc_status end_context(hc_context *context) {
    stream_list list;
    HC_TRY(list_streams(context->device, context, &list));
    hc_status status = finish_all(&list, HC_NEVER);
    if (status == HC_OK && !atomic_exchange(&context->ended, true)) {
        for (size_t i = 0; i < list.count; i++) hc_device_close_stream(list.items[i]);
        pthread_mutex_lock(&contexts_lock);
        LIST_REMOVE(context, link);
        pthread_mutex_unlock(&contexts_lock);
        hc_release(context);
    }
    drop_list(&list);
    return status;
}

hc_status hc_context_make_current(hc_thread *thread, hc_context *context) {
    HC_REQUIRE(!context->ended, ACL_ERROR_RT_CONTEXT_NULL,
               "context %p ended when device %d was reset", context->handle, context->device);
    hc_context *previous = thread->context;
    thread->context = hc_retain(context);
    hc_release(previous);
    return HC_OK;
}

hc_status hc_context_current(const hc_thread *thread, hc_context **context) {
    HC_REQUIRE(
        thread->context, ACL_ERROR_RT_CONTEXT_NULL,
        "this thread has no context; call aclrtSetDevice or aclrtSetCurrentContext on it first");
    HC_REQUIRE(!thread->context->ended, ACL_ERROR_RT_CONTEXT_NULL,
               "this thread's context was destroyed, or its device was reset");
    *context = thread->context;
    return HC_OK;
}

hc_status hc_context_create(hc_thread *thread, int id, void **handle) {
    hc_context *context;
    pthread_mutex_lock(&contexts_lock);
    hc_status status = create_context_locked(id, &context);
    if (status == HC_OK) {
        *handle = context->handle;
        status = hc_context_make_current(thread, context);
    }
    pthread_mutex_unlock(&contexts_lock);
    return status;
}

hc_status hc_context_destroy(hc_context *context) {
    pthread_mutex_lock(&contexts_lock);
    bool primary = devices[context->device].primary == context;
    pthread_mutex_unlock(&contexts_lock);
    HC_REQUIRE(!primary, HC_BAD_ARGUMENT, "the default context ends only with aclrtResetDevice");
    HC_TRY(end_context(context));
    return hc_handle_close(HC_HANDLE_CONTEXT, context->handle) ? HC_OK
                                                               : ACL_ERROR_RT_INVALID_HANDLE;
}

hc_status hc_device_set(hc_thread *thread, int id) {
    device *d = &devices[id];
    pthread_mutex_lock(&contexts_lock);
    hc_status status = d->primary ? HC_OK : create_context_locked(id, &d->primary);
    if (status == HC_OK) status = hc_context_make_current(thread, d->primary);
    d->set_count += status == HC_OK;
    pthread_mutex_unlock(&contexts_lock);
    return status;
}

hc_status hc_device_reset(int id, bool force) {
    device *d = &devices[id];
    HC_VECTOR(hc_context *) ending = {0};
    hc_context *context, *primary = NULL;
    hc_status status = HC_OK;
    pthread_mutex_lock(&contexts_lock);
    if (!force && d->set_count > 1) {
        d->set_count--;
    } else {
        size_t count = 0;
        LIST_FOREACH (context, &d->contexts, link) count++;
        status = HC_RESERVE(&ending, count);
        if (status == HC_OK) {
            LIST_FOREACH (context, &d->contexts, link)
                ending.items[ending.count++] = hc_retain(context);
            primary = d->primary;
            d->primary = NULL;
            d->set_count = 0;
            d->peers = 0;
        }
    }
    pthread_mutex_unlock(&contexts_lock);
    if (primary) hc_handle_close(HC_HANDLE_CONTEXT, primary->handle);
    for (size_t i = 0; i < ending.count; i++) {
        if (status == HC_OK) status = end_context(ending.items[i]);
        hc_release(ending.items[i]);
    }
    hc_free(ending.items);
    return status;
}

bool hc_device_is_active(int id) {
    pthread_mutex_lock(&contexts_lock);
    bool active = devices[id].primary != NULL;
    pthread_mutex_unlock(&contexts_lock);
    return active;
}

void hc_device_set_peer_access(int id, int peer, bool enabled) {
    if (enabled)
        devices[id].peers |= UINT64_C(1) << peer;
    else
        devices[id].peers &= ~(UINT64_C(1) << peer);
}

bool hc_device_has_peer_access(int id, int peer) {
    return devices[id].peers >> peer & 1;
}
