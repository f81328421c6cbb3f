#include "runtime/stream_set.h"

#include "base/rules.h"
#include "base/settings.h"
#include "runtime/stream.h"

/* A removed stream keeps its link until it is freed. So a walk that holds one stream can let go of
 * the lock, and needs no memory. */
static LIST_HEAD(, hc_stream) streams[HC_MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void hc_stream_set_add(hc_stream *stream) {
    hc_retain(stream);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&streams[stream->device], stream, set_link);
    stream->is_in_set = true;
    pthread_mutex_unlock(&lock);
}

void hc_stream_set_remove(hc_stream *stream) {
    pthread_mutex_lock(&lock);
    assert(stream->is_in_set);
    stream->is_in_set = false;
    pthread_mutex_unlock(&lock);
    hc_release(stream);
}

void hc_stream_set_forget(hc_stream *stream) {
    pthread_mutex_lock(&lock);
    assert(!stream->is_in_set);
    LIST_REMOVE(stream, set_link);
    pthread_mutex_unlock(&lock);
}

hc_stream *hc_stream_set_next(int device, hc_stream *previous) {
    pthread_mutex_lock(&lock);
    hc_stream *next = previous ? LIST_NEXT(previous, set_link) : LIST_FIRST(&streams[device]);
    while (next && !next->is_in_set) next = LIST_NEXT(next, set_link);
    hc_retain(next);
    pthread_mutex_unlock(&lock);

    hc_release(previous);
    return next;
}

static hc_stream *find_locked(uint32_t id) {
    for (int device = 0; device < HC_MAX_DEVICES; device++) {
        hc_stream *stream;
        LIST_FOREACH (stream, &streams[device], set_link)
            if (stream->is_in_set && stream->timeline.id == id) return stream;
    }
    return NULL;
}

bool hc_stream_set_stamp(uint32_t id, hc_stamp *stamp) {
    pthread_mutex_lock(&lock);
    hc_stream *stream = find_locked(id);
    if (stream) *stamp = hc_timeline_tick(&stream->timeline);
    pthread_mutex_unlock(&lock);
    return stream != NULL;
}

/* ---- The chip's quota ---- */

static _Atomic int64_t quota_used[HC_MAX_DEVICES];

hc_status hc_stream_quota_take(int device) {
    hc_status status =
        hc_rule_at_most(&hc_rule_streams, "the number of this one", ++quota_used[device]);
    if (status != HC_OK) quota_used[device]--;
    return status;
}

void hc_stream_quota_return(int device, size_t count) {
    quota_used[device] -= (int64_t)count;
    assert(quota_used[device] >= 0);
}
