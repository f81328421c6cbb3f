#include "media/channel.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/wait.h"
#include "memory/heap.h"
#include "runtime/callback.h"
#include "runtime/stream.h"

/* For how long callbacks may lie unfetched before a call that waits for them gives up. */
enum { PATIENCE_SECONDS = 5 };

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, hc_media_channel) numbered; /* each with a reference */
static atomic_int running_callbacks;

/* ---- Numbers ---- */

static hc_media_channel *look_up(hc_channel_kind kind, int number, int device) {
    hc_media_channel *c;
    LIST_FOREACH (c, &numbered, link)
        if (c->settings.kind == kind && c->settings.number == number &&
            (device < 0 || c->stream->device == device))
            return c;
    return NULL;
}

static hc_status list_locked(hc_media_channel *channel) {
    hc_channel_settings *settings = &channel->settings;
    int device = channel->stream->device;
    if (settings->number == HC_ANY_NUMBER) {
        settings->number = 0;
        while (look_up(settings->kind, settings->number, device)) settings->number++;
        HC_REQUIRE(settings->number < HC_CHANNEL_NUMBERS, HC_OVER_LIMIT,
                   "all %d channels are in use", HC_CHANNEL_NUMBERS);
    }

    HC_REQUIRE(!look_up(settings->kind, settings->number, device), HC_ALREADY_INITIALIZED,
               "channel %d is in use already on device %d", settings->number, device);
    LIST_INSERT_HEAD(&numbered, channel, link);
    hc_retain(channel);
    return HC_OK;
}

static void unlist(hc_media_channel *channel) {
    pthread_mutex_lock(&list_lock);
    bool is_listed = look_up(channel->settings.kind, channel->settings.number,
                             channel->stream->device) == channel;
    if (is_listed) LIST_REMOVE(channel, link);
    pthread_mutex_unlock(&list_lock);
    if (is_listed) hc_release(channel);
}

hc_status hc_media_channel_find(hc_dvpp_version version, hc_channel_kind kind, int number,
                                int device, hc_media_channel **channel) {
    pthread_mutex_lock(&list_lock);
    hc_media_channel *found = look_up(kind, number, device);
    *channel = found && found->settings.version == version ? hc_retain(found) : NULL;
    pthread_mutex_unlock(&list_lock);

    HC_REQUIRE(*channel, HC_BAD_HANDLE, "channel %d has not been created", number);
    return HC_OK;
}

/* ---- Lifetime ---- */

static void destroy_channel(void *self) {
    hc_media_channel *channel = self;
    assert(channel->live_count == 0);
    hc_video_codec_destroy(channel->video);
    hc_release(channel->stream);
    if (channel->descriptor >= 0) close(channel->descriptor);
    hc_moment_drop(&channel->after_callbacks);
    pthread_mutex_destroy(&channel->lock);
    hc_free(channel);
}

static hc_status set_up(hc_media_channel *channel, hc_context *context) {
    const hc_channel_settings *settings = &channel->settings;
    bool encodes = settings->kind == HC_ENCODER_CHANNEL;
    if (hc_is_video(settings->codec))
        HC_TRY(encodes ? hc_video_encoder_create(settings->codec, &settings->video, &channel->video)
                       : hc_video_decoder_create(settings->codec, &channel->video));

    if (encodes && !settings->callback) {
        channel->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
        HC_REQUIRE(channel->descriptor >= 0, HC_SYSTEM_CALL_FAILED,
                   "the channel cannot have a descriptor: %s", strerror(errno));
    }

    HC_TRY(hc_stream_create(context, context->device, &channel->stream));
    if (settings->callback) HC_TRY(hc_callback_subscribe(settings->thread, channel->stream));
    return settings->number == HC_UNNUMBERED ? HC_OK : HC_LOCKED(&list_lock, list_locked(channel));
}

hc_status hc_media_channel_open(hc_context *context, const hc_channel_settings *settings,
                                size_t size, hc_media_channel **result) {
    assert(size >= sizeof(hc_media_channel));
    hc_media_channel *channel = hc_object_create(size, destroy_channel);
    if (!channel) return HC_NO_MEMORY;

    channel->settings = *settings;
    channel->descriptor = -1;
    pthread_mutex_init(&channel->lock, NULL);
    STAILQ_INIT(&channel->awaiting_frames);
    STAILQ_INIT(&channel->finished);
    STAILQ_INIT(&channel->lent);

    hc_status status = set_up(channel, context);
    if (status == HC_OK) {
        *result = channel;
        return HC_OK;
    }
    if (channel->stream) hc_device_close_stream(channel->stream);
    hc_release(channel);
    return status;
}

static hc_media_request *pop(hc_media_channel *channel, hc_media_requests *queue) {
    pthread_mutex_lock(&channel->lock);
    hc_media_request *request = STAILQ_FIRST(queue);
    if (request) STAILQ_REMOVE_HEAD(queue, link);

    if (request && queue == &channel->finished) {
        channel->load.finished--;
        if (channel->descriptor >= 0) eventfd_read(channel->descriptor, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&channel->lock);
    return request;
}

static void drop_all(hc_media_channel *channel, hc_media_requests *queue) {
    for (hc_media_request *request; (request = pop(channel, queue));) hc_release(request);
}

void hc_media_channel_drop_finished(hc_media_channel *channel) {
    drop_all(channel, &channel->finished);
}

void hc_media_channel_close(hc_media_channel *channel) {
    pthread_mutex_lock(&channel->lock);
    channel->is_closed = true;
    pthread_mutex_unlock(&channel->lock);
    hc_notification_post(&channel->changed);

    /* Dropping a callback sets a message, and the caller may be about to report another. */
    char message[HC_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", hc_message());
    unlist(channel);
    hc_device_close_stream(channel->stream);
    hc_message_set("%s", message);

    hc_stream_finish_uninterrupted(channel->stream);
    drop_all(channel, &channel->awaiting_frames);
    drop_all(channel, &channel->finished);
    drop_all(channel, &channel->lent);
}

/* ---- Callbacks ---- */

static void call_back(void *context) {
    hc_media_channel *channel = context;
    hc_media_request *request = pop(channel, &channel->finished);
    if (request) {
        running_callbacks++;
        channel->settings.callback(request);
        running_callbacks--;

        pthread_mutex_lock(&channel->lock);
        channel->callback_count++;
        hc_moment_drop(&channel->after_callbacks);
        channel->after_callbacks = hc_timeline_moment(&hc_thread_current()->timeline);
        pthread_mutex_unlock(&channel->lock);
    }
    hc_release(request);
}

void hc_media_request_count_as_sent(hc_media_request *request) {
    pthread_mutex_lock(&request->channel->lock);
    request->unfinished_bytes = request->bytes.size;
    request->channel->load.unfinished_bytes += request->unfinished_bytes;
    request->channel->load.unfinished++;
    pthread_mutex_unlock(&request->channel->lock);
}

/* Needs the channel's lock. */
static void discount(hc_media_request *request) {
    if (!request->unfinished_bytes) return;
    request->channel->load.unfinished_bytes -= request->unfinished_bytes;
    request->channel->load.unfinished--;
    request->unfinished_bytes = 0;
}

hc_channel_load hc_media_channel_load(hc_media_channel *channel) {
    pthread_mutex_lock(&channel->lock);
    hc_channel_load load = channel->load;
    pthread_mutex_unlock(&channel->lock);
    return load;
}

void hc_media_request_finish(hc_media_request *request, const hc_moment *moment) {
    hc_media_channel *channel = request->channel;
    hc_job *job = request->job;
    request->job = NULL;
    request->moment = hc_moment_copy(moment);
    hc_place_close(&request->output);

    pthread_mutex_lock(&channel->lock);
    STAILQ_INSERT_TAIL(&channel->finished, request, link);
    channel->load.finished++;
    discount(request);
    if (channel->descriptor >= 0) eventfd_write(channel->descriptor, 1);
    pthread_mutex_unlock(&channel->lock);
    hc_notification_post(&channel->changed);
    if (!job) return;

    /* Posting fails only once the channel is closing, and that drops the request. */
    job->moment = hc_moment_copy(moment);
    hc_callback_post(job);
    hc_release(job);
}

/* ---- Waiting ---- */

typedef struct channel_wait {
    hc_media_channel *channel;
    size_t most_live;
} channel_wait;

static bool has_few_enough(void *context) {
    const channel_wait *w = context;
    pthread_mutex_lock(&w->channel->lock);
    bool is_over = w->channel->live_count <= w->most_live || w->channel->is_closed;
    pthread_mutex_unlock(&w->channel->lock);
    return is_over;
}

static hc_status wait_until(channel_wait *w, bool (*is_over)(void *context), int64_t deadline) {
    return hc_host_wait_run(&(hc_host_wait){.is_over = is_over,
                                            .context = w,
                                            .notification = &w->channel->changed,
                                            .deadline = deadline});
}

/* The callbacks' own thread must run them itself. In one, it cannot wait for that one to return. */
static hc_status serve_callbacks(channel_wait *w) {
    if (hc_thread_current()->in_callback) return HC_OK;
    while (!has_few_enough(w)) {
        hc_status status = hc_callback_process(hc_now() + HC_MILLISECOND);
        if (status != HC_CALLBACK_TIMEOUT) HC_TRY(status);
    }
    return HC_OK;
}

/* Never 0 while callbacks are due, and it changes with each that runs. */
static uint64_t backlog_mark(hc_media_channel *channel) {
    pthread_mutex_lock(&channel->lock);
    uint64_t mark = channel->load.finished ? channel->callback_count + 1 : 0;
    pthread_mutex_unlock(&channel->lock);
    return mark;
}

static hc_status wait_for_callbacks(channel_wait *w) {
    uint64_t thread = w->channel->settings.thread;
    if (thread == (uint64_t)pthread_self()) return serve_callbacks(w);

    for (;;) {
        uint64_t before = backlog_mark(w->channel);
        hc_status status = wait_until(w, has_few_enough, hc_now() + PATIENCE_SECONDS * HC_SECOND);
        if (status != HC_WAIT_TIMEOUT) return status;

        bool is_stalled = before && backlog_mark(w->channel) == before && running_callbacks == 0;
        HC_REQUIRE(!is_stalled, HC_NO_CALLBACK_THREAD,
                   "callbacks are due, and the channel's thread, %#llx, has not called "
                   "aclrtProcessReport for %d s",
                   (unsigned long long)thread, PATIENCE_SECONDS);
    }
}

hc_status hc_media_channel_await_callbacks(hc_media_channel *channel) {
    HC_TRY(hc_stream_synchronize(channel->stream, HC_NEVER));
    HC_TRY(wait_for_callbacks(&(channel_wait){.channel = channel}));

    pthread_mutex_lock(&channel->lock);
    hc_timeline_witness(&hc_thread_current()->timeline, &channel->after_callbacks);
    pthread_mutex_unlock(&channel->lock);
    return HC_OK;
}

static hc_status wait_for_room(hc_media_channel *channel, int64_t deadline) {
    channel_wait w = {.channel = channel, .most_live = HC_CHANNEL_DEPTH - 1};
    if (has_few_enough(&w)) return HC_OK;
    if (channel->settings.callback) return wait_for_callbacks(&w);

    hc_status status = wait_until(&w, has_few_enough, deadline);
    HC_REQUIRE(status != HC_WAIT_TIMEOUT, HC_TRY_AGAIN,
               "the channel is full: %d results have yet to be fetched", HC_CHANNEL_DEPTH);
    return status;
}

/* ---- Requests ---- */

hc_status hc_media_request_create(hc_media_channel *channel, int64_t deadline, size_t size,
                                  void (*destroy)(void *self), hc_media_request **result) {
    assert(size >= sizeof(hc_media_request));
    HC_TRY(hc_stream_report_failure(channel->stream));
    HC_TRY(wait_for_room(channel, deadline));
    hc_media_request *request = hc_object_create(size, destroy);
    if (!request) return HC_NO_MEMORY;

    request->channel = hc_retain(channel);
    pthread_mutex_lock(&channel->lock);
    channel->live_count++;
    pthread_mutex_unlock(&channel->lock);

    if (channel->settings.callback) {
        request->job = hc_job_create(channel->stream, call_back, channel);
        if (!request->job) {
            hc_release(request);
            return HC_NO_MEMORY;
        }
        request->job->held = hc_retain(channel);
    }
    *result = request;
    return HC_OK;
}

void hc_media_request_free(void *self) {
    hc_media_request *request = self;
    hc_media_channel *channel = request->channel;
    if (request->owns_bytes) hc_heap_free(HC_MEMORY_DEVICE, request->bytes.data);
    hc_place_close(&request->output);
    hc_moment_drop(&request->moment);
    hc_release(request->job);

    pthread_mutex_lock(&channel->lock);
    discount(request);
    hc_free(request);
    channel->live_count--;
    pthread_mutex_unlock(&channel->lock);
    hc_notification_post(&channel->changed);
    hc_release(channel);
}

hc_status hc_media_request_outcome(const hc_media_request *request) {
    return request->status == HC_OK ? HC_OK : hc_fail(request->status, "%s", request->message);
}

/* ---- Fetching results ---- */

typedef struct fetch {
    channel_wait wait;
    hc_media_request *request;
    bool is_closed;
} fetch;

static bool try_to_fetch(void *context) {
    fetch *f = context;
    hc_media_channel *channel = f->wait.channel;
    f->request = pop(channel, &channel->finished);

    pthread_mutex_lock(&channel->lock);
    f->is_closed = channel->is_closed;
    pthread_mutex_unlock(&channel->lock);
    return f->request || f->is_closed;
}

hc_status hc_media_channel_take(hc_media_channel *channel, int64_t deadline,
                                hc_media_request **request) {
    HC_TRY(hc_stream_report_failure(channel->stream));
    fetch f = {.wait = {.channel = channel}};
    hc_status status = wait_until(&f.wait, try_to_fetch, deadline);
    HC_REQUIRE(status != HC_WAIT_TIMEOUT, HC_WAIT_TIMEOUT, "no result came within the timeout");
    HC_TRY(status);
    HC_REQUIRE(f.request, HC_BAD_HANDLE, "the channel has been destroyed");

    hc_timeline_witness(&hc_thread_current()->timeline, &f.request->moment);
    *request = f.request;
    return HC_OK;
}

void hc_media_channel_lend(hc_media_channel *channel, hc_media_request *request) {
    pthread_mutex_lock(&channel->lock);
    bool is_kept = !channel->is_closed;
    if (is_kept) STAILQ_INSERT_TAIL(&channel->lent, request, link);
    pthread_mutex_unlock(&channel->lock);
    if (!is_kept) hc_release(request);
}

hc_status hc_media_channel_take_back(hc_media_channel *channel, const void *bytes) {
    hc_media_request *request;
    pthread_mutex_lock(&channel->lock);
    STAILQ_FOREACH(request, &channel->lent, link)
    if (request->bytes.data == bytes) break;
    if (request) STAILQ_REMOVE(&channel->lent, request, hc_media_request, link);
    pthread_mutex_unlock(&channel->lock);

    HC_REQUIRE(request, HC_INVALID, "%p is not a stream that the channel has given out", bytes);
    hc_release(request);
    return HC_OK;
}
