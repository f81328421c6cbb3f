#include "runtime/recording.h"

#include "base/handle.h"
#include "runtime/callback.h"
#include "runtime/device.h"

static void destroy_sequence(void *self) {
    hc_sequence *sequence = self;
    for (size_t i = 0; i < sequence->tasks.count; i++) hc_task_destroy(sequence->tasks.items[i]);
    for (size_t i = 0; i < sequence->holds.count; i++) hc_release(sequence->holds.items[i]);
    hc_free(sequence->tasks.items);
    hc_free(sequence->holds.items);
    hc_free(sequence);
}

hc_sequence *hc_sequence_create(void) {
    return hc_object_create(sizeof(hc_sequence), destroy_sequence);
}

hc_status hc_sequence_append(hc_sequence *sequence, hc_task *task) {
    for (size_t i = 0; i < task->access_count; i++) {
        hc_place place = task->accesses[i].place;
        const hc_allocation_hooks *hooks = place.allocation ? place.allocation->hooks : NULL;
        if (!hooks || !hooks->hold) continue;
        void *hold = NULL;
        HC_TRY(HC_RESERVE(&sequence->holds, sequence->holds.count + 1));
        HC_TRY(hooks->hold(place.allocation, place.offset, &hold));
        sequence->holds.items[sequence->holds.count++] = hold;
    }
    return HC_PUSH(&sequence->tasks, task);
}

static void destroy_segment(void *self) {
    hc_segment *segment = self;
    hc_release(segment->latest);
    hc_release(segment->applied);
    hc_free(segment);
}

hc_segment *hc_segment_create(void) {
    hc_segment *segment = hc_object_create(sizeof *segment, destroy_segment);
    if (!segment) return NULL;
    segment->latest = hc_sequence_create();
    if (segment->latest) return segment;
    hc_release(segment);
    return NULL;
}

static void destroy_recording(void *self) {
    hc_recording *recording = self;
    for (size_t i = 0; i < recording->steps.count; i++)
        hc_release(recording->steps.items[i].segment);
    for (size_t i = 0; i < recording->holds.count; i++) hc_release(recording->holds.items[i]);
    for (size_t i = 0; i < recording->lanes.count; i++) {
        hc_stream *helper = recording->lanes.items[i].helper;
        if (helper) hc_device_close_stream(helper);
        hc_release(helper);
    }
    hc_mark_drop(&recording->last_replay);
    hc_free(recording->steps.items);
    hc_free(recording->holds.items);
    hc_free(recording->lanes.items);
    hc_free(recording->callbacks.items);
    pthread_mutex_destroy(&recording->lock);
    hc_free(recording);
}

hc_status hc_recording_create(int device, hc_recording **result) {
    static _Atomic uint64_t last_id;
    hc_recording *recording = hc_object_create(sizeof *recording, destroy_recording);
    if (!recording) return HC_NO_MEMORY;
    pthread_mutex_init(&recording->lock, NULL);
    recording->id = ++last_id;
    recording->device = device;
    recording->users = 1;
    HC_TRY(hc_handle_open(HC_HANDLE_RECORDING, recording, &recording->handle));
    *result = hc_retain(recording);
    return HC_OK;
}

hc_status hc_recording_on_destroy(hc_recording *recording, void (*function)(void *),
                                  void *argument) {
    pthread_mutex_lock(&recording->lock);
    hc_status status = recording->destroyed ? hc_fail(HC_DESTROYED, "the graph has been destroyed")
                                            : HC_PUSH(&recording->callbacks,
                                                      (hc_destroy_callback){function, argument});
    pthread_mutex_unlock(&recording->lock);
    return status;
}

static void run_callbacks(void *self) {
    hc_recording *recording = self;
    for (size_t i = 0; i < recording->callbacks.count; i++)
        recording->callbacks.items[i].function(recording->callbacks.items[i].argument);
    hc_release(recording);
}

void hc_recording_leave(hc_recording *recording, hc_stream *stream) {
    if (--recording->users > 0 || recording->callbacks.count == 0) return;
    if (stream)
        hc_callback_notify(stream, run_callbacks, hc_retain(recording));
    else
        run_callbacks(hc_retain(recording));
}

hc_status hc_recording_require_ended(const hc_recording *recording) {
    HC_REQUIRE(!recording->capturing, HC_CAPTURE_UNFINISHED, "the graph is still being captured");
    return HC_OK;
}

hc_status hc_recording_destroy(hc_recording *recording) {
    HC_TRY(hc_recording_require_ended(recording));
    if (!hc_handle_close(HC_HANDLE_RECORDING, recording->handle)) return HC_DESTROYED;
    pthread_mutex_lock(&recording->lock);
    recording->destroyed = true;
    pthread_mutex_unlock(&recording->lock);
    for (size_t i = 0; i < recording->steps.count; i++) {
        hc_segment *segment = recording->steps.items[i].segment;
        if (segment && segment->group_handle)
            hc_handle_close(HC_HANDLE_TASK_GROUP, segment->group_handle);
    }
    hc_recording_leave(recording, NULL);
    return HC_OK;
}
