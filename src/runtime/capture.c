#include "runtime/capture.h"

#include "base/handle.h"
#include "base/rules.h"
#include "runtime/context.h"
#include "runtime/replay.h"
#include "runtime/stream_set.h"

typedef struct hc_group_update {
    hc_segment *group;
    hc_sequence *replacement;
} hc_group_update;

/* Capture is rare and quick, so one lock covers all of it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, hc_recording) active; /* each holds a reference */
static atomic_size_t active_count;

static hc_branch *branch_of(const hc_stream *stream) {
    return &stream->recording->branches.items[stream->branch];
}

static bool in_group(const hc_stream *stream) {
    const hc_segment *open = stream->recording ? branch_of(stream)->open : NULL;
    return open && open->group_handle;
}

static hc_status require_capturing(const hc_stream *stream) {
    HC_REQUIRE(stream->recording, HC_STREAM_NOT_CAPTURING, "stream %u is not capturing",
               stream->timeline.id);
    HC_REQUIRE(!stream->recording->is_invalidated, HC_CAPTURE_INVALIDATED,
               "an earlier error invalidated the capture on stream %u", stream->timeline.id);
    return HC_OK;
}

/* ---- Storing tasks ---- */

static hc_status open_segment(hc_stream *stream) {
    hc_step step = {.kind = HC_STEP_RUN, .branch = stream->branch, .segment = hc_segment_create()};
    if (!step.segment || HC_PUSH(&stream->recording->steps, step) != HC_OK) {
        hc_release(step.segment);
        return HC_NO_MEMORY;
    }
    branch_of(stream)->open = step.segment;
    return HC_OK;
}

static hc_status store_in_recording(hc_stream *stream, hc_task *task) {
    HC_TRY(require_capturing(stream));
    if (!branch_of(stream)->open) HC_TRY(open_segment(stream));

    hc_segment *segment = branch_of(stream)->open;
    HC_TRY(HC_RESERVE(&segment->call_numbers, segment->call_numbers.count + 1));
    HC_TRY(hc_sequence_append(segment->latest, task));
    segment->call_numbers.items[segment->call_numbers.count++] = stream->recording->call_count++;
    return HC_OK;
}

static hc_status store_locked(hc_stream *stream, hc_task *task, bool *is_taken) {
    if (!stream->diverted) return HC_OK;
    if (stream->update)
        HC_TRY(hc_sequence_append(stream->update->replacement, task));
    else
        HC_TRY(store_in_recording(stream, task));

    HC_NOTIFY(captured, task);
    *is_taken = true;
    return HC_OK;
}

static hc_status store(hc_stream *stream, hc_task *task, bool *is_taken) {
    return HC_LOCKED(&lock, store_locked(stream, task, is_taken));
}

static void start_diverting(hc_stream *stream) {
    stream->divert = store;
    stream->diverted = true;
}

/* ---- Beginning and ending ---- */

static hc_status add_branch(hc_recording *recording, hc_stream *stream) {
    HC_REQUIRE(stream != stream->context->default_stream, HC_CAPTURE_OF_DEFAULT_STREAM,
               "the default stream cannot be captured");
    HC_TRY(HC_RESERVE(&recording->branches, recording->branches.count + 1));
    HC_TRY(hc_stream_quota_take(recording->device));

    recording->branches.items[recording->branches.count++] = (hc_branch){.captured = stream};
    stream->recording = recording;
    stream->branch = recording->branches.count - 1;
    start_diverting(stream);
    return HC_OK;
}

static void release_branch(hc_branch *branch) {
    if (!branch->captured) return;
    branch->captured->recording = NULL;
    branch->captured->diverted = false;
    branch->captured = NULL;
}

/* The caller inherits the list's reference. */
static hc_recording *stop(hc_recording *recording) {
    for (size_t i = 0; i < recording->branches.count; i++)
        release_branch(&recording->branches.items[i]);
    LIST_REMOVE(recording, link);
    active_count--;
    return recording;
}

/* Without the lock, since it runs the program's callbacks. */
static void discard(hc_recording *recording) {
    recording->is_capturing = false;
    hc_recording_destroy(recording);
    hc_release(recording);
}

static hc_status begin(hc_recording *recording, hc_stream *stream) {
    HC_REQUIRE(!stream->diverted, HC_STREAM_CAPTURING, "stream %u is capturing already",
               stream->timeline.id);
    HC_TRY(add_branch(recording, stream));
    LIST_INSERT_HEAD(&active, recording, link);
    active_count++;
    return HC_OK;
}

hc_status hc_capture_begin(hc_stream *stream, const hc_thread *thread, aclmdlRICaptureMode mode) {
    HC_OBEY(&hc_rule_capture, false, "stream %u was to begin one", stream->timeline.id);

    hc_recording *recording;
    HC_TRY(hc_recording_create(stream->device, &recording));
    recording->mode = mode;
    recording->thread_id = thread->timeline.id;
    recording->is_capturing = true;

    hc_status status = HC_LOCKED(&lock, begin(recording, stream));
    if (status != HC_OK) discard(recording);
    return status;
}

/* Walks backwards from the end of branch 0, noting which branches and edges lead there. */
static hc_status check_joined(const hc_recording *recording) {
    size_t branch_count = recording->branches.count;
    bool *branch_leads = hc_alloc(branch_count + recording->edge_count);
    if (!branch_leads) return HC_NO_MEMORY;
    bool *edge_leads = branch_leads + branch_count;

    size_t stray = 0; /* branch 0 never is one */
    branch_leads[0] = true;
    for (size_t i = recording->steps.count; i-- > 0;) {
        const hc_step *step = &recording->steps.items[i];
        if (step->kind == HC_STEP_WAIT) edge_leads[step->edge] |= branch_leads[step->branch];
        if (step->kind == HC_STEP_RECORD) branch_leads[step->branch] |= edge_leads[step->edge];
        if (step->kind == HC_STEP_RUN && !branch_leads[step->branch]) stray = step->branch;
    }
    for (size_t branch = 1; branch < branch_count; branch++)
        if (!branch_leads[branch]) stray = branch;
    hc_free(branch_leads);

    HC_REQUIRE(
        !stray, HC_CAPTURE_UNJOINED,
        "stream %u joined the capture, and the first stream never waited for the end of its work",
        recording->branches.items[stray].captured->timeline.id);
    return HC_OK;
}

static hc_status complete(hc_recording *recording) {
    for (size_t i = 0; i < recording->branches.count; i++) {
        hc_branch *branch = &recording->branches.items[i];
        HC_REQUIRE(!in_group(branch->captured), HC_TASK_GROUP_STATE,
                   "stream %u still has a task group open", branch->captured->timeline.id);
        if (i > 0) HC_TRY(hc_stream_create(NULL, branch->captured->device, &branch->helper));
    }
    return check_joined(recording);
}

/* Sets *ended if the capture is over, even when it has failed. */
static hc_status end(hc_stream *stream, const hc_thread *thread, hc_recording **ended) {
    hc_recording *recording = stream->recording;
    hc_status status = require_capturing(stream);
    if (!recording) return status;
    HC_REQUIRE(stream->branch == 0, HC_CAPTURE_UNMATCHED,
               "the capture did not begin on stream %u, so it cannot end there",
               stream->timeline.id);
    HC_REQUIRE(recording->mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED ||
                   recording->thread_id == thread->timeline.id,
               HC_CAPTURE_UNMATCHED,
               "only a relaxed capture can end on another thread than it began on");

    if (status == HC_OK) status = complete(recording);
    *ended = stop(recording);
    return status;
}

hc_status hc_capture_end(hc_stream *stream, const hc_thread *thread, void **handle) {
    hc_recording *recording = NULL;
    hc_status status = HC_LOCKED(&lock, end(stream, thread, &recording));
    *handle = NULL;
    if (!recording) return status;
    if (status != HC_OK) {
        discard(recording);
        return status;
    }

    *handle = recording->handle;
    recording->is_capturing = false;
    hc_release(recording);
    return HC_OK;
}

aclmdlRICaptureStatus hc_capture_status(hc_stream *stream, void **handle) {
    aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    pthread_mutex_lock(&lock);
    const hc_recording *recording = stream->recording;
    *handle = recording ? recording->handle : NULL;
    if (recording)
        status = recording->is_invalidated ? ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED
                                           : ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE;
    pthread_mutex_unlock(&lock);
    return status;
}

static hc_group_update take_update(hc_stream *stream) {
    hc_group_update update = {0};
    if (!stream->update) return update;
    update = *stream->update;
    hc_free(stream->update);
    stream->update = NULL;
    stream->diverted = false;
    return update;
}

void hc_capture_abandon(hc_stream *stream) {
    if (!stream->diverted) return;

    hc_recording *ended = NULL;
    pthread_mutex_lock(&lock);
    hc_group_update update = take_update(stream);
    if (stream->recording && stream->branch == 0) {
        ended = stop(stream->recording);
    } else if (stream->recording) {
        stream->recording->is_invalidated = true;
        release_branch(branch_of(stream));
    }
    pthread_mutex_unlock(&lock);

    hc_release(update.group);
    hc_release(update.replacement);
    if (ended) discard(ended);
}

/* ---- Events ---- */

static hc_status add_edge_step(hc_stream *stream, hc_step_kind kind, size_t edge) {
    HC_REQUIRE(!stream->update && !in_group(stream), HC_TASK_GROUP_EVENT,
               "events cannot be used inside a task group");
    HC_TRY(require_capturing(stream));
    HC_TRY(HC_PUSH(&stream->recording->steps,
                   (hc_step){.kind = kind, .branch = stream->branch, .edge = edge}));
    branch_of(stream)->open = NULL;
    return HC_OK;
}

static hc_status record(hc_stream *stream, hc_capture_edge *edge) {
    hc_recording *recording = stream->recording;
    HC_TRY(add_edge_step(stream, HC_STEP_RECORD, recording ? recording->edge_count : 0));
    *edge = (hc_capture_edge){.recording_id = stream->recording->id,
                              .index = stream->recording->edge_count++};
    return HC_OK;
}

hc_status hc_capture_record(hc_stream *stream, hc_capture_edge *edge) {
    return HC_LOCKED(&lock, record(stream, edge));
}

static hc_status await(hc_stream *stream, hc_capture_edge edge) {
    hc_recording *source;
    LIST_FOREACH (source, &active, link)
        if (source->id == edge.recording_id) break;

    if (stream->recording && stream->recording != source) {
        stream->recording->is_invalidated = true;
        return hc_fail(HC_CAPTURE_DEPENDENCY,
                       "stream %u is capturing, and the event was recorded outside that capture",
                       stream->timeline.id);
    }

    if (!stream->diverted) {
        HC_REQUIRE(source, HC_EVENT_CAPTURED,
                   "the event was last recorded in a capture that has ended");
        HC_TRY(add_branch(source, stream));
    }
    return add_edge_step(stream, HC_STEP_WAIT, edge.index);
}

hc_status hc_capture_await(hc_stream *stream, hc_capture_edge edge) {
    return HC_LOCKED(&lock, await(stream, edge));
}

hc_status hc_capture_keep(hc_stream *stream, void *object) {
    hc_status status = HC_OK;
    pthread_mutex_lock(&lock);
    bool wanted = stream->diverted;
    if (stream->update) status = HC_PUSH(&stream->update->replacement->holds, object);
    if (stream->recording) status = HC_PUSH(&stream->recording->holds, object);
    pthread_mutex_unlock(&lock);
    if (!wanted || status != HC_OK) hc_release(object);
    return status;
}

/* ---- Task groups ---- */

static hc_status group_begin(hc_stream *stream) {
    HC_TRY(require_capturing(stream));
    HC_REQUIRE(!in_group(stream), HC_TASK_GROUP_STATE, "a task group is open already");
    HC_TRY(open_segment(stream));
    hc_segment *group = branch_of(stream)->open;
    return hc_handle_open(HC_HANDLE_TASK_GROUP, hc_retain(group), &group->group_handle);
}

hc_status hc_capture_group_begin(hc_stream *stream) {
    return HC_LOCKED(&lock, group_begin(stream));
}

static hc_status group_end(hc_stream *stream, void **handle) {
    HC_TRY(require_capturing(stream));
    HC_REQUIRE(in_group(stream), HC_TASK_GROUP_STATE, "no task group is open");
    *handle = branch_of(stream)->open->group_handle;
    branch_of(stream)->open = NULL;
    return HC_OK;
}

hc_status hc_capture_group_end(hc_stream *stream, void **handle) {
    return HC_LOCKED(&lock, group_end(stream, handle));
}

static hc_status update_begin(hc_stream *stream, hc_segment *group) {
    HC_REQUIRE(!stream->update, HC_TASK_GROUP_STATE, "an update is open already");
    HC_TRY(hc_stream_require_uncaptured(stream));

    hc_group_update *update = hc_alloc(sizeof *update);
    if (update) update->replacement = hc_sequence_create();
    if (!update || !update->replacement) {
        hc_free(update);
        return HC_NO_MEMORY;
    }

    update->group = hc_retain(group);
    stream->update = update;
    start_diverting(stream);
    return HC_OK;
}

hc_status hc_capture_update_begin(hc_stream *stream, hc_segment *group) {
    return HC_LOCKED(&lock, update_begin(stream, group));
}

hc_status hc_capture_update_end(hc_stream *stream) {
    pthread_mutex_lock(&lock);
    hc_group_update update = take_update(stream);
    pthread_mutex_unlock(&lock);

    HC_REQUIRE(update.group, HC_TASK_GROUP_STATE, "no update is open on stream %u",
               stream->timeline.id);
    hc_status status = hc_replay_update(update.group, update.replacement, stream);
    hc_release(update.group);
    return status;
}

/* ---- Blocking calls ---- */

static hc_status refuse_blocking(const hc_thread *thread) {
    const hc_recording *recording;
    LIST_FOREACH (recording, &active, link) {
        bool own = recording->thread_id == thread->timeline.id &&
                   recording->mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
        bool global = recording->mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL &&
                      thread->capture_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
        HC_REQUIRE(
            !own && !global, HC_CAPTURE_FORBIDS_BLOCKING,
            "a synchronous call is not allowed during a capture; use the asynchronous form, or "
            "relax this thread with aclmdlRICaptureThreadExchangeMode");
    }
    return HC_OK;
}

hc_status hc_capture_refuse_blocking(const hc_thread *thread) {
    if (!active_count || thread->capture_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) return HC_OK;
    return HC_LOCKED(&lock, refuse_blocking(thread));
}
