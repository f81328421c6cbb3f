#include "tools/check/streams.h"

#include <stdlib.h>

#include "tools/check/channel.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hc_stream_list busy; /* each holds a reference */
static _Atomic uint64_t submissions;

void hc_streams_note_submission(hc_stream *stream) {
    hc_run_notes *notes = hc_stream_notes(stream);
    pthread_mutex_lock(&lock);
    notes->last_submission = ++submissions;
    if (!notes->is_listed && hc_check_had_memory(HC_PUSH(&busy, stream))) {
        notes->is_listed = true;
        hc_retain(stream);
    }
    pthread_mutex_unlock(&lock);
}

uint64_t hc_streams_submissions(void) {
    return submissions;
}

/* The caller has a reference of its own. */
static void unlist_locked(hc_stream *stream) {
    for (size_t i = 0; i < busy.count; i++) {
        if (busy.items[i] != stream) continue;
        busy.items[i] = busy.items[--busy.count];
        hc_stream_notes(stream)->is_listed = false;
        hc_release(stream);
        return;
    }
}

/* An idle stream leaves the list, unless it has been given more while we looked. */
static hc_stream_activity look_at(hc_stream *stream) {
    const hc_run_notes *notes = hc_stream_notes(stream);
    uint64_t last_submission = notes->last_submission;
    hc_stream_activity state = hc_stream_state(stream);
    if (state != HC_STREAM_IDLE) return state;

    pthread_mutex_lock(&lock);
    if (notes->last_submission == last_submission) unlist_locked(stream);
    pthread_mutex_unlock(&lock);
    return state;
}

static int by_id(const void *left, const void *right) {
    uint32_t a = (*(hc_stream *const *)left)->timeline.id;
    uint32_t b = (*(hc_stream *const *)right)->timeline.id;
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
        hc_stream_activity state = look_at(stream);
        if (state == HC_STREAM_ACTIVE) are_all_parked = false;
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
