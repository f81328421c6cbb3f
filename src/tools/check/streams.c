#include "tools/check/streams.h"

#include <stdlib.h>

#include "tools/check/channel.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hc_stream_list busy; /* each holds a reference */
static _Atomic uint64_t submissions;

void hc_streams_note_submission(hc_stream *stream) {
    stream->run.check.last_submission = ++submissions;
    if (stream->run.check.is_listed) return;
    pthread_mutex_lock(&lock);
    stream->run.check.is_listed = hc_check_had_memory(HC_PUSH(&busy, stream));
    if (stream->run.check.is_listed) hc_retain(stream);
    pthread_mutex_unlock(&lock);
}

uint64_t hc_streams_submissions(void) {
    return submissions;
}

/* Under the stream's lock. The caller has a reference of its own. */
static void unlist(hc_stream *stream) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < busy.count && stream->run.check.is_listed; i++) {
        if (busy.items[i] != stream) continue;
        busy.items[i] = busy.items[--busy.count];
        stream->run.check.is_listed = false;
        hc_release(stream);
    }
    pthread_mutex_unlock(&lock);
}

static int by_id(const void *left, const void *right) {
    uint32_t a = (*(hc_stream *const *)left)->timeline.id,
             b = (*(hc_stream *const *)right)->timeline.id;
    return (a > b) - (a < b);
}

static bool look_once(hc_stream_list *list) {
    *list = (hc_stream_list){0};
    pthread_mutex_lock(&lock);
    bool are_all_parked = HC_RESERVE(list, busy.count) == HC_OK;
    for (size_t i = 0; are_all_parked && i < busy.count; i++)
        list->items[list->count++] = hc_retain(busy.items[i]);
    pthread_mutex_unlock(&lock);
    for (size_t i = list->count; i-- > 0;) {
        hc_stream *stream = list->items[i];
        hc_spin_lock(&stream->lock);
        hc_stream_state state = stream->state;
        if (state == HC_STREAM_IDLE) unlist(stream);
        hc_spin_unlock(&stream->lock);
        are_all_parked &= state != HC_STREAM_ACTIVE;
        if (state == HC_STREAM_PARKED) continue;
        hc_release(stream);
        list->items[i] = list->items[--list->count];
    }
    if (list->count) qsort(list->items, list->count, sizeof *list->items, by_id);
    return are_all_parked;
}

/* Twice, since a stream that has been looked at may be woken by one that then parks. */
bool hc_streams_list_parked(hc_stream_list *list) {
    if (!look_once(list)) return false;
    hc_streams_drop(list);
    return look_once(list);
}

void hc_streams_drop(hc_stream_list *list) {
    while (list->count) hc_release(list->items[--list->count]);
    hc_free(list->items);
}
