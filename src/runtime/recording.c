#include "runtime/recording.h"

#include "base/handle.h"
#include "runtime/job.h"
#include "runtime/stream_set.h"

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

/* Keeps a pool from giving the task's blocks to others, for as long as the sequence lasts. */
static hc_status hold_memory(hc_sequence *sequence, hc_place place) {
    const hc_allocation_hooks *hooks = place.allocation ? place.allocation->hooks : NULL;
    if (!hooks || !hooks->hold) return HC_OK;

    void *hold = NULL;
    HC_TRY(HC_RESERVE(&sequence->holds, sequence->holds.count + 1));
    HC_TRY(hooks->hold(place.allocation, place.offset, &hold));
    sequence->holds.items[sequence->holds.count++] = hold;
    return HC_OK;
}

hc_status hc_sequence_append(hc_sequence *sequence, hc_task *task) {
    for (size_t i = 0; i < task->access_count; i++)
        HC_TRY(hold_memory(sequence, task->accesses[i].place));

    HC_TRY(HC_PUSH(&sequence->tasks, task));
    if (task->type->launch) sequence->hook_count++;
    return HC_OK;
}

static void destroy_segment(void *self) {
    hc_segment *segment = self;
    hc_release(segment->latest);
    hc_release(segment->applied);
    hc_free(segment->call_numbers.items);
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

hc_sequence *hc_segment_latest(hc_segment *segment) {
    hc_spin_lock(&segment->lock);
    hc_sequence *sequence = hc_retain(segment->latest);
    hc_spin_unlock(&segment->lock);
    return sequence;
}

static hc_sequence *newest_locked(const hc_segment *segment, hc_sequence *other) {
    hc_sequence *applied = segment->applied;
    return hc_retain(applied && applied->version > other->version ? applied : other);
}

hc_sequence *hc_segment_newest(hc_segment *segment, hc_sequence *launched) {
    hc_spin_lock(&segment->lock);
    hc_sequence *sequence = newest_locked(segment, launched);
    hc_spin_unlock(&segment->lock);
    return sequence;
}

hc_status hc_segment_replace(hc_segment *segment, hc_sequence *sequence) {
    hc_spin_lock(&segment->lock);
    hc_sequence *old = segment->latest;
    size_t expected = old->tasks.count;
    bool fits = sequence->tasks.count == expected;
    if (fits) {
        sequence->version = old->version + 1;
        segment->latest = hc_retain(sequence);
    }
    hc_spin_unlock(&segment->lock);

    HC_REQUIRE(fits, HC_TASK_GROUP_MISMATCH, "the group has %zu tasks, and the update has %zu",
               expected, sequence->tasks.count);
    hc_release(old);
    return HC_OK;
}

void hc_segment_apply(hc_segment *segment, hc_sequence *sequence) {
    hc_spin_lock(&segment->lock);
    hc_sequence *old = segment->applied;
    segment->applied = newest_locked(segment, sequence);
    hc_spin_unlock(&segment->lock);
    hc_release(old);
}

static void destroy_recording(void *self) {
    hc_recording *recording = self;
    for (size_t i = 0; i < recording->steps.count; i++)
        hc_release(recording->steps.items[i].segment);
    for (size_t i = 0; i < recording->holds.count; i++) hc_release(recording->holds.items[i]);
    for (size_t i = 0; i < recording->branches.count; i++) {
        hc_stream *helper = recording->branches.items[i].helper;
        if (helper) hc_stream_close(helper);
        hc_release(helper);
    }
    hc_mark_drop(&recording->last_replay);

    hc_free(recording->steps.items);
    hc_free(recording->holds.items);
    hc_free(recording->branches.items);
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
    hc_destroy_callback callback = {.function = function, .argument = argument};
    pthread_mutex_lock(&recording->lock);
    hc_status status = recording->is_destroyed
                           ? hc_fail(HC_DESTROYED, "the graph has been destroyed")
                           : HC_PUSH(&recording->callbacks, callback);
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
        hc_job_notify(stream, run_callbacks, hc_retain(recording));
    else
        run_callbacks(hc_retain(recording));
}

hc_status hc_recording_require_ended(const hc_recording *recording) {
    HC_REQUIRE(!recording->is_capturing, HC_CAPTURE_UNFINISHED,
               "the graph is still being captured");
    return HC_OK;
}

hc_status hc_recording_destroy(hc_recording *recording) {
    HC_TRY(hc_recording_require_ended(recording));
    if (!hc_handle_close(HC_HANDLE_RECORDING, recording->handle)) return HC_DESTROYED;

    pthread_mutex_lock(&recording->lock);
    recording->is_destroyed = true;
    pthread_mutex_unlock(&recording->lock);
    hc_stream_quota_return(recording->device, recording->branches.count);

    for (size_t i = 0; i < recording->steps.count; i++) {
        hc_segment *segment = recording->steps.items[i].segment;
        if (segment && segment->group_handle)
            hc_handle_close(HC_HANDLE_TASK_GROUP, segment->group_handle);
    }
    hc_recording_leave(recording, NULL);
    return HC_OK;
}
