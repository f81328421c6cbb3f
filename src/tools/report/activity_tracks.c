/* Laying a process out on a timeline, under the names that the vendor's tools use. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/report/activity.h"
#include "tools/report/tracks.h"
#include "tools/report/writer.h"

enum { LONGEST_TITLE = 512 };

/* A task that was submitted itself, and so can be named by its id. */
typedef struct known_task {
    uint64_t id;
    uint32_t slice;
} known_task;

typedef struct layout {
    const hc_activity *activity;
    hc_tracks *tracks;
    hc_arena arena;
    hc_name no_details;
    hc_name *names, *details, *queue_tracks; /* the timeline's, for each of the activity's */
    uint32_t first_call, first_task;         /* slices. Each kind lies in the activity's order. */
    HC_VECTOR(known_task) known;             /* by id */
} layout;

/* ---- Tracks ---- */

static hc_status find_group(const layout *l, const char *name, int32_t device, hc_name *group) {
    char title[LONGEST_TITLE];
    if (device == HC_NO_DEVICE_LABEL)
        snprintf(title, sizeof title, "%s (%s)", name, l->activity->owner);
    else
        snprintf(title, sizeof title, "%s (%s, device %" PRId32 ")", name, l->activity->owner,
                 device);
    return hc_tracks_group(l->tracks, title, device, group);
}

static hc_status find_track(const layout *l, const char *group_name, int32_t device,
                            const char *name, hc_name *track) {
    hc_name group;
    HC_TRY(find_group(l, group_name, device, &group));
    return hc_tracks_track(l->tracks, group, name, track);
}

static hc_status find_thread_track(const layout *l, const char *group, uint32_t thread,
                                   hc_name *track) {
    char name[32];
    snprintf(name, sizeof name, "Thread %" PRIu32, thread);
    return find_track(l, group, HC_NO_DEVICE_LABEL, name, track);
}

static hc_status find_queue_track(const layout *l, const char *group, hc_task_queue queue,
                                  hc_name *track) {
    char name[64];
    if (queue.stream == HC_NO_STREAM)
        snprintf(name, sizeof name, "Blocking calls of thread %" PRIu32, queue.thread);
    else
        snprintf(name, sizeof name, "Stream %" PRIu32, queue.stream);
    return find_track(l, group, queue.device, name, track);
}

/* ---- Slices ---- */

static hc_status add_slice(const layout *l, hc_slice slice) {
    slice.start += l->activity->offset;
    slice.end += l->activity->offset;
    return hc_tracks_add_slice(l->tracks, slice);
}

static hc_status add_named(const layout *l, hc_name track, int64_t start, int64_t end,
                           const char *name) {
    hc_slice slice = {.start = start, .end = end, .details = l->no_details, .track = track};
    HC_TRY(hc_names_add_text(&l->tracks->texts, name, &slice.name));
    return add_slice(l, slice);
}

static hc_status add_error(const layout *l, int32_t status, hc_name *details) {
    if (status == 0) return HC_OK;
    const char *others = hc_tracks_text(l->tracks, *details) + strlen("{");
    hc_writer text = HC_WRITER_IN_MEMORY;
    hc_put_text(&text, "{\"error\": ");
    hc_put_integer(&text, status);
    if (*others != '}') hc_put_text(&text, ", ");
    hc_put_text(&text, others);

    hc_status added = hc_names_add_text(&l->tracks->texts, hc_writer_take(&text), details);
    HC_TRY(hc_writer_end(&text));
    return added;
}

hc_status hc_activity_annotate(const hc_activity *a, hc_tracks *tracks,
                               const hc_annotation_slice *note) {
    if (note->start < 0 || note->start >= HC_LONGEST_UPTIME) return HC_OK;
    layout l = {.activity = a, .tracks = tracks};
    hc_slice slice = {.start = note->start, .end = HC_MIN(HC_MAX(note->end, 0), HC_LONGEST_UPTIME)};
    hc_task_queue queue = {note->device, note->stream, note->thread};

    HC_TRY(note->is_on_device ? find_queue_track(&l, "Marks", queue, &slice.track)
                              : find_thread_track(&l, "Marks", note->thread, &slice.track));
    HC_TRY(hc_names_add_text(&tracks->texts, note->name, &slice.name));
    HC_TRY(hc_names_add_text(&tracks->texts, note->details, &slice.details));
    return add_slice(&l, slice);
}

static hc_status add_calls(layout *l) {
    const hc_activity *a = l->activity;
    hc_name track = HC_NO_NAME;
    l->first_call = (uint32_t)l->tracks->slices.count;
    HC_FOREACH (call, &a->calls) {
        if (call == a->calls.items || call->thread != call[-1].thread)
            HC_TRY(find_thread_track(l, "CANN", call->thread, &track));

        hc_slice slice = {call->start, call->end, l->names[call->name], l->no_details, track};
        HC_TRY(add_error(l, call->status, &slice.details));
        HC_TRY(add_slice(l, slice));
    }
    return HC_OK;
}

static int by_id(const void *first, const void *second) {
    return HC_ORDER_OF(((const known_task *)first)->id, ((const known_task *)second)->id);
}

static hc_status add_tasks(layout *l) {
    const hc_activity *a = l->activity;
    l->first_task = (uint32_t)l->tracks->slices.count;
    HC_FOREACH (task, &a->tasks) {
        hc_name *track = &l->queue_tracks[task->queue];
        if (*track == HC_NO_NAME)
            HC_TRY(find_queue_track(l, "Ascend Hardware", a->queues.items[task->queue], track));
        if (task->level == 0 && task->id != 0)
            HC_TRY(HC_PUSH(&l->known, (known_task){task->id, (uint32_t)l->tracks->slices.count}));

        hc_slice slice = {task->start, task->end, l->names[task->name],
                          l->details[task->description], *track};
        HC_TRY(add_error(l, task->status, &slice.details));
        HC_TRY(add_slice(l, slice));
    }
    HC_SORT(&l->known, by_id);
    return HC_OK;
}

static hc_status add_communication(const layout *l, const hc_recorded_task *task, hc_slice slice) {
    hc_task_queue queue = l->activity->queues.items[task->queue];
    HC_TRY(find_queue_track(l, "Communication", queue, &slice.track));
    HC_TRY(hc_tracks_add_slice(l->tracks, slice));
    HC_TRY(add_named(l, slice.track, task->start, hc_peers_arrived(task), "wait for peers"));
    return add_named(l, slice.track, hc_peers_arrived(task), task->end, "transfer");
}

/* ---- Arrows ---- */

static const known_task *find_task(const layout *l, uint64_t id) {
    if (id == 0 || l->known.count == 0) return NULL;
    return bsearch(&(known_task){.id = id}, l->known.items, l->known.count, sizeof(known_task),
                   by_id);
}

/* A collective's link is a time. Any other task's is the one that it waited for. */
static hc_status follow_links(const layout *l) {
    const hc_activity *a = l->activity;
    hc_name kind;
    HC_TRY(hc_names_add_text(&l->tracks->texts, "RecordToWait", &kind));
    for (uint32_t i = 0; i < a->tasks.count; i++) {
        const hc_recorded_task *task = &a->tasks.items[i];
        uint32_t slice = l->first_task + i;
        if (hc_description_of(a, task)->kind == HC_COMMUNICATION_TASK) {
            HC_TRY(add_communication(l, task, l->tracks->slices.items[slice]));
            continue;
        }
        const known_task *awaited = find_task(l, task->link);
        if (awaited) HC_TRY(HC_PUSH(&l->tracks->arrows, (hc_arrow){kind, awaited->slice, slice}));
    }
    return HC_OK;
}

/* The thread's last call to begin by then, if it had not ended. */
static const hc_recorded_call *find_call(const hc_activity *a, uint32_t thread, int64_t time) {
    size_t low = 0, high = a->calls.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const hc_recorded_call *call = &a->calls.items[middle];
        if (call->thread < thread || (call->thread == thread && call->start <= time))
            low = middle + 1;
        else
            high = middle;
    }
    const hc_recorded_call *call = low > 0 ? &a->calls.items[low - 1] : NULL;
    return call && call->thread == thread && time <= call->end ? call : NULL;
}

static hc_status add_launch_arrows(const layout *l) {
    const hc_activity *a = l->activity;
    hc_name kind;
    HC_TRY(hc_names_add_text(&l->tracks->texts, "HostToDevice", &kind));
    HC_FOREACH (submission, &a->submissions) {
        const hc_recorded_call *call = find_call(a, submission->thread, submission->time);
        const known_task *task = find_task(l, submission->id);
        if (!call || !task) continue;
        uint32_t source = l->first_call + (uint32_t)(call - a->calls.items);
        HC_TRY(HC_PUSH(&l->tracks->arrows, (hc_arrow){kind, source, task->slice}));
    }
    return HC_OK;
}

/* ---- What each device was doing ---- */

enum { LAUNCHES, COLLECTIVES, PLANS, COUNTED_KINDS };

/* A task of one of those kinds begins or ends. */
typedef struct change {
    int64_t time;
    int16_t device, kind, step;
} change;

typedef HC_VECTOR(change) change_list;

/* At one instant beginnings go first, so that tasks which touch make one stretch. */
static int by_device_and_time(const void *first, const void *second) {
    const change *a = first, *b = second;
    int order = HC_ORDER_OF(a->device, b->device);
    if (!order) order = HC_ORDER_OF(a->time, b->time);
    return order ? order : HC_ORDER_OF(b->step, a->step);
}

static hc_status list_changes(const hc_activity *a, change_list *changes) {
    HC_FOREACH (task, &a->tasks) {
        change begin = {task->start, (int16_t)a->queues.items[task->queue].device, .step = 1};
        switch (hc_description_of(a, task)->kind) {
        case HC_LAUNCH_TASK: begin.kind = LAUNCHES; break;
        case HC_COMMUNICATION_TASK: begin.kind = COLLECTIVES; break;
        case HC_PLANNING_TASK: begin.kind = PLANS; break;
        default: continue;
        }
        if (begin.kind == PLANS && task->level == 0) continue; /* it is in no launch */
        HC_TRY(HC_PUSH(changes, begin));
        HC_TRY(HC_PUSH(changes, (change){task->end, begin.device, begin.kind, .step = -1}));
    }
    HC_SORT(changes, by_device_and_time);
    return HC_OK;
}

/* A launch that is planning computes nothing. */
static hc_status add_device_overlap(const layout *l, const change *changes, size_t count) {
    static const char *const names[] = {"Computing", "Communication",
                                        "Communication(Not Overlapped)", "Free"};
    enum { TRACKS = HC_COUNT(names) };
    hc_name tracks[TRACKS];
    for (int i = 0; i < TRACKS; i++)
        HC_TRY(find_track(l, "Overlap Analysis", changes->device, names[i], &tracks[i]));

    int64_t running[COUNTED_KINDS] = {0}, since[TRACKS] = {0};
    bool was_on[TRACKS] = {false};
    for (const change *c = changes; c < changes + count; c++) {
        running[c->kind] += c->step;
        bool computes = running[LAUNCHES] > running[PLANS], talks = running[COLLECTIVES] > 0;
        bool is_on[TRACKS] = {computes, talks, talks && !computes, !computes && !talks};

        for (int i = 0; i < TRACKS; i++) {
            if (is_on[i] && !was_on[i]) since[i] = c->time;
            if (!is_on[i] && was_on[i] && c->time > since[i])
                HC_TRY(add_named(l, tracks[i], since[i], c->time, names[i]));
            was_on[i] = is_on[i];
        }
    }
    return HC_OK;
}

static hc_status add_overlap(const layout *l) {
    change_list changes = {0};
    hc_status status = list_changes(l->activity, &changes);
    for (size_t first = 0, end = 0; first < changes.count && status == HC_OK; first = end) {
        while (end < changes.count && changes.items[end].device == changes.items[first].device)
            end++;
        status = add_device_overlap(l, changes.items + first, end - first);
    }
    hc_free(changes.items);
    return status;
}

static hc_status add_memory(const layout *l) {
    const hc_activity *a = l->activity;
    hc_tracks *t = l->tracks;
    hc_name group, counter = HC_NO_NAME;
    HC_FOREACH (usage, &a->usages) {
        if (usage == a->usages.items || usage->device != usage[-1].device) {
            HC_TRY(find_group(l, "Memory", usage->device, &group));
            HC_TRY(hc_tracks_counter(t, group, HC_MEMORY_CHART, &counter));
            HC_TRY(hc_tracks_chart(t, counter, HC_MEMORY_CHART,
                                   hc_tracks_text(t, t->groups.items[group].title)));
        }
        HC_TRY(hc_tracks_add_sample(t, counter, usage->time + a->offset,
                                    (double)usage->bytes / (1 << 20)));
    }
    return HC_OK;
}

/* ---- The whole ---- */

static hc_status add_texts(layout *l) {
    const hc_activity *a = l->activity;
    hc_names *texts = &l->tracks->texts;
    l->names = hc_arena_alloc(&l->arena, a->names.count, sizeof(hc_name));
    l->details = hc_arena_alloc(&l->arena, a->descriptions.count, sizeof(hc_name));
    l->queue_tracks = hc_arena_alloc(&l->arena, a->queues.count, sizeof(hc_name));
    if (!l->names || !l->details || !l->queue_tracks) return HC_NO_MEMORY;

    for (size_t i = 0; i < a->names.count; i++)
        HC_TRY(hc_names_add_text(texts, a->names.items[i].text, &l->names[i]));
    for (size_t i = 0; i < a->descriptions.count; i++)
        HC_TRY(hc_names_add_text(texts, a->descriptions.items[i].texts.details, &l->details[i]));
    for (size_t i = 0; i < a->queues.count; i++) l->queue_tracks[i] = HC_NO_NAME;
    return hc_names_add_text(texts, "{}", &l->no_details);
}

static hc_status lay_out(layout *l) {
    HC_TRY(add_texts(l));
    HC_TRY(add_calls(l));
    HC_TRY(add_tasks(l));
    HC_TRY(follow_links(l));
    HC_TRY(add_launch_arrows(l));
    HC_TRY(add_overlap(l));
    return add_memory(l);
}

hc_status hc_activity_lay_out(const hc_activity *a, hc_tracks *tracks) {
    layout l = {.activity = a, .tracks = tracks};
    hc_status status = lay_out(&l);
    hc_free(l.known.items);
    hc_arena_free(&l.arena);
    return status;
}
