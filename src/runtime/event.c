#include "runtime/event.h"

#include "base/alloc.h"
#include "memory/share.h"
#include "runtime/capture.h"

struct hc_event {
    hc_object object; /* its handle has a reference, and each wait that is still queued */
    uint32_t flags;
    bool is_rerecordable;
    hc_semaphore *semaphore; /* of an external or a shared event */

    hc_spinlock lock;     /* for the latest record, which a shared event does not keep: */
    hc_mark mark;         /* either this, */
    hc_capture_edge edge; /* or this, if it was captured */
};

static bool is_shared(const hc_event *event) {
    return event->flags & ACL_EVENT_IPC;
}

static bool is_timed(const hc_event *event) {
    return event->flags & ACL_EVENT_TIME_LINE;
}

static bool is_external(const hc_event *event) {
    return event->semaphore && !is_shared(event);
}

/* ---- Lifetime ---- */

static void destroy_event(void *self) {
    hc_event *event = self;
    hc_mark_drop(&event->mark);
    hc_release(event->semaphore);
    hc_free(event);
}

/* Takes over the semaphore. */
static hc_status create(uint32_t flags, bool is_rerecordable, hc_semaphore *semaphore,
                        hc_event **result) {
    hc_event *event = hc_object_create(sizeof *event, destroy_event);
    if (!event) {
        hc_release(semaphore);
        return HC_NO_MEMORY;
    }

    event->flags = flags;
    event->is_rerecordable = is_rerecordable;
    event->semaphore = semaphore;
    *result = event;
    return HC_OK;
}

hc_status hc_event_create(uint32_t flags, bool is_rerecordable, hc_event **event) {
    hc_semaphore *semaphore = NULL;
    if (flags & ACL_EVENT_IPC) {
        HC_TRY(hc_semaphore_create_shared(&semaphore));
    } else if (flags & ACL_EVENT_EXTERNAL) {
        semaphore = hc_semaphore_create();
        if (!semaphore) return HC_NO_MEMORY;
    }
    return create(flags, is_rerecordable, semaphore, event);
}

hc_status hc_event_export(hc_event *event, uint64_t *share_id) {
    HC_REQUIRE(is_shared(event), HC_BAD_ARGUMENT, "the event was not created with ACL_EVENT_IPC");
    hc_share_publish(event->semaphore->share, true);
    *share_id = event->semaphore->share->id;
    return HC_OK;
}

hc_status hc_event_import(uint64_t share_id, hc_event **event) {
    hc_semaphore *semaphore;
    HC_TRY(hc_semaphore_open_shared(share_id, &semaphore));
    return create(ACL_EVENT_IPC, true, semaphore, event);
}

/* ---- On streams ---- */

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

hc_status hc_event_record(hc_event *event, hc_stream *stream) {
    if (is_shared(event)) {
        HC_TRY(hc_stream_require_uncaptured(stream));
        return hc_timepoint_queue_signal(stream, hc_semaphore_promise(event->semaphore));
    }
    if (is_external(event))
        HC_TRY(hc_timepoint_queue_signal(stream, hc_once_signalled(event->semaphore)));

    /* An external event has a mark too, for the host to wait for and to time. */
    hc_mark mark = {0};
    hc_capture_edge edge = {0};
    if (!stream->diverted)
        HC_TRY(is_timed(event) ? hc_mark_place_timed(stream, &mark) : hc_mark_place(stream, &mark));
    else if (!is_external(event))
        HC_TRY(hc_capture_record(stream, &edge));
    set_latest(event, mark, edge);
    return HC_OK;
}

hc_status hc_event_reset(hc_event *event, hc_stream *stream) {
    HC_REQUIRE(!is_shared(event), HC_UNSUPPORTED, "a shared event cannot be reset");
    if (is_external(event)) return hc_semaphore_queue_reset(stream, event->semaphore);

    HC_TRY(hc_event_require_classic(event, "resetting"));
    set_latest(event, (hc_mark){0}, (hc_capture_edge){0});
    return HC_OK;
}

hc_status hc_event_await(hc_event *event, hc_stream *stream) {
    if (is_shared(event)) {
        HC_TRY(hc_stream_require_uncaptured(stream));
        return hc_timepoint_queue_wait(stream, hc_semaphore_last_promise(event->semaphore));
    }
    if (is_external(event))
        return hc_timepoint_queue_wait(stream, hc_once_signalled(event->semaphore));

    hc_mark mark;
    hc_capture_edge edge = get_latest(event, &mark);
    bool involves_capture = edge.recording_id || (stream->diverted && mark.semaphore);
    hc_event *counter = event->is_rerecordable ? NULL : event; /* only the other kind is asked */
    if (!involves_capture) return hc_mark_await_and_drop(stream, &mark, counter);

    hc_mark_drop(&mark);
    return hc_capture_await(stream, edge);
}

/* ---- On the host ---- */

/* The latest record, as a host thread sees it. */
typedef struct record {
    hc_timepoint point; /* with no semaphore if there has been none */
    hc_mark mark;       /* to be dropped. It is empty for a shared event. */
} record;

static hc_status find_record(hc_event *event, record *found) {
    *found = (record){0};
    if (is_shared(event)) {
        found->point = hc_semaphore_last_promise(event->semaphore);
        return HC_OK;
    }

    hc_capture_edge edge = get_latest(event, &found->mark);
    HC_REQUIRE(!edge.recording_id, HC_EVENT_CAPTURED,
               "the event was last recorded in a capture, where it only links streams");
    found->point = hc_once_signalled(found->mark.semaphore);
    return HC_OK;
}

/* Orders the thread after a record that has been reached. */
static void witness(const record *r, hc_thread *thread) {
    if (r->mark.semaphore) {
        hc_timeline_witness(&thread->timeline, &r->mark.moment);
        return;
    }
    hc_moment moment = hc_store_log_latest(&r->point.semaphore->state->value);
    hc_timeline_witness(&thread->timeline, &moment);
    hc_moment_drop(&moment);
}

static hc_status wait_for_record(const record *r, hc_thread *thread, int64_t deadline) {
    bool is_on_own_stream =
        thread->serving && thread->serving->timeline.slot == r->mark.moment.stamp.slot;
    HC_REQUIRE(!is_on_own_stream || hc_mark_is_reached(&r->mark), HC_BAD_ARGUMENT,
               "a callback cannot wait for an event that its own stream has yet to reach");
    HC_TRY(hc_timepoint_wait(r->point, deadline));
    witness(r, thread);

    hc_status status = hc_semaphore_outcome(r->point.semaphore);
    if (status != HC_OK) HC_NOTIFY(failure_reported, r->point.semaphore->state->failure_id);
    return status;
}

hc_status hc_event_synchronize(hc_event *event, hc_thread *thread, int64_t deadline) {
    record r;
    HC_TRY(find_record(event, &r));
    hc_status status = r.point.semaphore ? wait_for_record(&r, thread, deadline) : HC_OK;
    hc_mark_drop(&r.mark);
    return status;
}

hc_status hc_event_query(hc_event *event, hc_thread *thread, bool *is_complete) {
    record r;
    HC_TRY(find_record(event, &r));
    *is_complete = !r.point.semaphore || hc_timepoint_is_reached(r.point);
    hc_status status = *is_complete ? HC_OK : hc_timepoint_check_signaller(r.point);

    HC_NOTIFY(queried, &r.mark.moment.stamp, is_complete);
    if (*is_complete && r.point.semaphore) witness(&r, thread);
    hc_mark_drop(&r.mark);
    return status;
}

hc_status hc_event_time(hc_event *event, int64_t *time) {
    HC_REQUIRE(is_timed(event), HC_NO_TIMESTAMP,
               "the event was created without ACL_EVENT_TIME_LINE");
    record r;
    HC_TRY(find_record(event, &r));

    bool is_recorded = r.mark.semaphore != NULL;
    bool has_time = is_recorded && hc_mark_is_reached(&r.mark);
    if (has_time) *time = r.mark.semaphore->time;
    hc_mark_drop(&r.mark);

    HC_REQUIRE(has_time, HC_NO_TIMESTAMP, "the event has no time: %s",
               is_recorded ? "its stream has not reached it yet" : "it has not been recorded");
    return HC_OK;
}

bool hc_event_has_waiters(hc_event *event) {
    return !hc_is_unique(event);
}

hc_status hc_event_require_classic(const hc_event *event, const char *what) {
    HC_REQUIRE(!event->is_rerecordable, HC_UNSUPPORTED,
               "%s does not apply to an event from aclrtCreateEventExWithFlag", what);
    return HC_OK;
}
