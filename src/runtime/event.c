#include "runtime/event.h"

#include <unistd.h>

#include "base/alloc.h"
#include "memory/pages.h"
#include "memory/share.h"
#include "runtime/capture.h"
#include "runtime/observer.h"
#include "runtime/stream.h"
#include "runtime/value.h"

typedef struct shared_state {
    hc_signal reached; /* first, as what is waited on */
    _Atomic uint64_t recorded;
    _Atomic int32_t recorder_pid;
} shared_state;

/* The page of an external or shared event. It is an allocation so that tasks can hold it. */
typedef struct event_page {
    hc_allocation allocation;
    hc_share *share;
} event_page;

struct hc_event {
    hc_wait_count waits;
    uint32_t flags;
    bool rerecordable;
    event_page *page;
    hc_spinlock lock;
    hc_mark mark;
    hc_capture_edge edge; /* instead of the mark, if the latest record was captured */
};

static void destroy_page(void *self) {
    event_page *page = self;
    if (page->allocation.data) hc_pages_unmap(page->allocation.data, page->allocation.size);
    hc_release(page->share);
    hc_free(page);
}

/* Takes over the share, which is NULL for a private page. */
static hc_status attach_page(hc_event *event, hc_share *share) {
    event->page = hc_object_create(sizeof *event->page, destroy_page);
    if (!event->page) {
        hc_release(share);
        return HC_NO_MEMORY;
    }
    hc_allocation *a = &event->page->allocation;
    a->size = hc_page_size();
    event->page->share = share;
    if (share) return hc_share_map(share, 0, a->size, &a->data);
    a->data = hc_pages_map(a->size, 0, true);
    return a->data ? HC_OK : HC_NO_MEMORY;
}

static hc_place word_of(const hc_event *event) {
    return (hc_place){&event->page->allocation, 0};
}

static shared_state *shared_state_of(const hc_event *event) {
    return event->flags & ACL_EVENT_IPC ? hc_place_data(word_of(event)) : NULL;
}

static void destroy_event(void *self) {
    hc_event *event = self;
    hc_mark_drop(&event->mark);
    hc_release(event->page);
    hc_free(event);
}

static hc_status create(uint32_t flags, bool rerecordable, hc_share *share, hc_event **result) {
    hc_event *event = hc_object_create(sizeof *event, destroy_event);
    if (!event) {
        hc_release(share);
        return HC_NO_MEMORY;
    }
    event->flags = flags;
    event->rerecordable = rerecordable;
    hc_status status =
        flags & (ACL_EVENT_EXTERNAL | ACL_EVENT_IPC) ? attach_page(event, share) : HC_OK;
    if (status == HC_OK)
        *result = event;
    else
        hc_release(event);
    return status;
}

hc_status hc_event_create(uint32_t flags, bool rerecordable, hc_event **event) {
    hc_share *share = NULL;
    if (flags & ACL_EVENT_IPC) HC_TRY(hc_share_create(HC_SHARE_EVENT, hc_page_size(), &share));
    return create(flags, rerecordable, share, event);
}

hc_status hc_event_export(hc_event *event, uint64_t *share_id) {
    HC_REQUIRE(event->flags & ACL_EVENT_IPC, HC_BAD_ARGUMENT,
               "the event was not created with ACL_EVENT_IPC");
    hc_share_publish(event->page->share, true);
    *share_id = event->page->share->id;
    return HC_OK;
}

hc_status hc_event_import(uint64_t share_id, hc_event **event) {
    hc_share *share;
    HC_TRY(hc_share_open(HC_SHARE_EVENT, share_id, &share));
    return create(ACL_EVENT_IPC, true, share, event);
}

/* Takes over the mark. */
static void set_latest(hc_event *event, hc_mark mark, hc_capture_edge edge) {
    hc_spin_lock(&event->lock);
    hc_mark old = event->mark;
    event->mark = mark;
    event->edge = edge;
    hc_spin_unlock(&event->lock);
    hc_mark_drop(&old);
}

static hc_capture_edge get_latest(hc_event *event, hc_mark *mark) {
    hc_spin_lock(&event->lock);
    *mark = hc_mark_copy(&event->mark);
    hc_capture_edge edge = event->edge;
    hc_spin_unlock(&event->lock);
    return edge;
}

static hc_status get_uncaptured(hc_event *event, hc_mark *mark) {
    HC_REQUIRE(!get_latest(event, mark).recording_id, HC_EVENT_CAPTURED,
               "the event was last recorded in a capture, where it only links streams");
    return HC_OK;
}

static hc_value_wait wait_of(const hc_event *event) {
    shared_state *shared = shared_state_of(event);
    if (!shared) return (hc_value_wait){HC_EQUAL, 1, .is_signal = true};
    uint64_t recorded = shared->recorded;
    return (hc_value_wait){HC_AT_LEAST, recorded, shared->recorder_pid, .is_signal = true};
}

static hc_status record_shared(hc_event *event, hc_stream *stream) {
    shared_state *shared = shared_state_of(event);
    HC_TRY(hc_capture_refuse_stream(stream));
    shared->recorder_pid = getpid();
    return hc_value_signal(stream, word_of(event), ++shared->recorded, true);
}

hc_status hc_event_record(hc_event *event, hc_stream *stream) {
    if (event->flags & ACL_EVENT_IPC) return record_shared(event, stream);
    if (event->page) HC_TRY(hc_value_signal(stream, word_of(event), 1, false));
    hc_mark mark = {0};
    hc_capture_edge edge = {0};
    if (!stream->diverted)
        HC_TRY(hc_mark_place(stream, &mark));
    else if (!event->page)
        HC_TRY(hc_capture_record(stream, &edge));
    set_latest(event, mark, edge);
    return HC_OK;
}

hc_status hc_event_reset(hc_event *event, hc_stream *stream) {
    HC_REQUIRE(!(event->flags & ACL_EVENT_IPC), HC_UNSUPPORTED, "a shared event cannot be reset");
    if (event->page) return hc_value_signal(stream, word_of(event), 0, false);
    HC_TRY(hc_event_require_classic(event, "resetting"));
    set_latest(event, (hc_mark){0}, (hc_capture_edge){0});
    return HC_OK;
}

hc_status hc_event_await(hc_event *event, hc_stream *stream) {
    if (event->flags & ACL_EVENT_IPC) HC_TRY(hc_capture_refuse_stream(stream));
    if (event->page) return hc_value_await(stream, word_of(event), wait_of(event));
    hc_mark mark;
    hc_capture_edge edge = get_latest(event, &mark);
    bool captured = edge.recording_id || (stream->diverted && mark.fence);
    hc_status status =
        captured ? hc_capture_await(stream, edge) : hc_mark_await(stream, &mark, &event->waits);
    hc_mark_drop(&mark);
    return status;
}

static hc_status sleep_on_mark(const hc_mark *mark, hc_thread *thread, int64_t deadline) {
    if (!mark->fence) return HC_OK;
    HC_REQUIRE(mark->fence->done || !thread->serving ||
                   thread->serving->timeline.slot != mark->moment.stamp.slot,
               HC_BAD_ARGUMENT,
               "a callback cannot wait for an event that its own stream has yet to reach");
    HC_REQUIRE(hc_fence_sleep(mark->fence, deadline), HC_EVENT_TIMEOUT,
               "timed out waiting for the event");
    hc_timeline_witness(&thread->timeline, &mark->moment);
    if (mark->fence->status != HC_OK) HC_TELL_OBSERVERS(failure_reported, mark->fence->failure_id);
    return hc_fence_outcome(mark->fence);
}

static hc_status sleep_on_shared(hc_event *event, hc_thread *thread, int64_t deadline) {
    const hc_signal *reached = &shared_state_of(event)->reached;
    hc_status status = hc_value_sleep(thread, word_of(event), wait_of(event), deadline);
    if (status != HC_OK && status == reached->failure)
        HC_TELL_OBSERVERS(failure_reported, reached->failure_id);
    return status;
}

hc_status hc_event_synchronize(hc_event *event, hc_thread *thread, int64_t deadline) {
    if (event->flags & ACL_EVENT_IPC) return sleep_on_shared(event, thread, deadline);
    hc_mark mark;
    HC_TRY(get_uncaptured(event, &mark));
    hc_status status = sleep_on_mark(&mark, thread, deadline);
    hc_mark_drop(&mark);
    return status;
}

hc_status hc_event_query(hc_event *event, hc_thread *thread, bool *complete) {
    if (event->flags & ACL_EVENT_IPC) {
        hc_status status = hc_value_sleep(thread, word_of(event), wait_of(event), 0);
        *complete = status != HC_EVENT_TIMEOUT;
        return status == HC_RECORDER_ENDED ? status : HC_OK;
    }
    hc_mark mark;
    HC_TRY(get_uncaptured(event, &mark));
    *complete = !mark.fence || mark.fence->done;
    if (*complete) hc_timeline_witness(&thread->timeline, &mark.moment);
    hc_mark_drop(&mark);
    return HC_OK;
}

hc_status hc_event_time(hc_event *event, int64_t *time) {
    HC_REQUIRE(event->flags & ACL_EVENT_TIME_LINE, HC_NO_TIMESTAMP,
               "the event was created without ACL_EVENT_TIME_LINE");
    hc_mark mark;
    HC_TRY(get_uncaptured(event, &mark));
    bool recorded = mark.fence, done = recorded && mark.fence->done;
    if (done) *time = mark.fence->time;
    hc_mark_drop(&mark);
    HC_REQUIRE(done, HC_NO_TIMESTAMP, "the event has no time: %s",
               recorded ? "its stream has not reached it yet" : "it has not been recorded");
    return HC_OK;
}

bool hc_event_has_waiters(const hc_event *event) {
    return event->waits.pending > 0;
}

hc_status hc_event_require_classic(const hc_event *event, const char *what) {
    HC_REQUIRE(!event->rerecordable, HC_UNSUPPORTED,
               "%s does not apply to an event from aclrtCreateEventExWithFlag", what);
    return HC_OK;
}
