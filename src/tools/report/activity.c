#include "tools/report/activity.h"

#include <math.h>

hc_status hc_activity_create(uint32_t pid, const char *owner, hc_activity **result) {
    hc_activity *a = hc_alloc(sizeof *a);
    if (!a) return HC_NO_MEMORY;
    a->pid = pid;
    a->owner = hc_arena_printf(&a->arena, "%s", owner);
    if (!a->owner) {
        hc_activity_destroy(a);
        return HC_NO_MEMORY;
    }
    *result = a;
    return HC_OK;
}

void hc_activity_destroy(hc_activity *a) {
    hc_arena_free(&a->arena);
    HC_MAP_CLEAR(&a->names);
    HC_MAP_CLEAR(&a->descriptions);
    HC_MAP_CLEAR(&a->queues);
    hc_free(a->calls.items);
    hc_free(a->tasks.items);
    hc_free(a->submissions.items);
    hc_free(a->usages.items);
    hc_free(a->given_out);
    hc_free(a);
}

/* ---- Reading ---- */

static hc_status add_name(hc_activity *a, uint64_t hash, hc_name *name) {
    uint64_t key[] = {hash};
    HC_TRY(HC_MAP_ADD(&a->names, key, name));
    a->names.items[*name].key = hash;
    return HC_OK;
}

static hc_status add_call(hc_activity *a, const hc_record *r) {
    hc_recorded_call call = {
        .start = r->start, .end = r->end, .thread = r->thread, .status = r->status};
    HC_TRY(add_name(a, r->name, &call.name));
    return HC_PUSH(&a->calls, call);
}

static hc_status add_task(hc_activity *a, const hc_record *r) {
    hc_recorded_task task = {.start = r->start,
                             .end = r->end,
                             .id = r->id,
                             .link = r->link,
                             .status = r->status,
                             .level = r->level};
    HC_TRY(add_name(a, r->name, &task.name));

    uint64_t detail[] = {r->detail};
    HC_TRY(HC_MAP_ADD(&a->descriptions, detail, &task.description));
    a->descriptions.items[task.description].key = r->detail;

    hc_task_queue queue = {r->device, r->stream, r->stream == HC_NO_STREAM ? r->thread : 0};
    uint32_t place[] = {(uint32_t)queue.device, queue.stream, queue.thread};
    HC_TRY(HC_MAP_ADD(&a->queues, place, &task.queue));
    a->queues.items[task.queue] = queue;
    return HC_PUSH(&a->tasks, task);
}

/* One whose times make no sense is damaged, and is passed over. */
static hc_status add_record(hc_activity *a, hc_record *r) {
    r->end = HC_MAX(r->start, r->end);
    if (r->start < 0 || r->end >= HC_LONGEST_UPTIME) return HC_OK;
    a->latest = HC_MAX(a->latest, r->end);

    switch (r->kind) {
    case HC_RECORD_CALL: return add_call(a, r);
    case HC_RECORD_TASK: return add_task(a, r);
    case HC_RECORD_SUBMIT:
        return HC_PUSH(&a->submissions, (hc_recorded_submission){r->start, r->id, r->thread});
    case HC_RECORD_MEMORY:
        return HC_PUSH(&a->usages, (hc_recorded_usage){r->start, r->link, r->device});
    default: return HC_OK;
    }
}

hc_status hc_activity_add_records(hc_activity *a, const void *records, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hc_record record;
        memcpy(&record, (const char *)records + i * sizeof record, sizeof record);
        HC_TRY(add_record(a, &record));
    }
    return HC_OK;
}

/* ---- Texts ---- */

hc_status hc_activity_keys(hc_activity *a, bool of_descriptions, const uint64_t **result,
                           size_t *count) {
    *count = of_descriptions ? a->descriptions.count : a->names.count;
    uint64_t *keys = hc_alloc_array(*count + 1, sizeof *keys);
    if (!keys) return HC_NO_MEMORY;
    for (size_t i = 0; i < *count; i++)
        keys[i] = of_descriptions ? a->descriptions.items[i].key : a->names.items[i].key;

    hc_free(a->given_out);
    *result = a->given_out = keys;
    return HC_OK;
}

static hc_status keep_text(hc_activity *a, const char **text) {
    *text = hc_arena_copy(&a->arena, *text, strlen(*text) + 1);
    return *text ? HC_OK : HC_NO_MEMORY;
}

hc_status hc_activity_define_name(hc_activity *a, size_t index, const char *name) {
    assert(index < a->names.count);
    a->names.items[index].text = name;
    return keep_text(a, &a->names.items[index].text);
}

static hc_task_kind kind_of(const char *task_type) {
    static const struct {
        const char *type;
        hc_task_kind kind;
    } kinds[] = {{"launch", HC_LAUNCH_TASK},      {"graph segment", HC_SEGMENT_TASK},
                 {"event wait", HC_WAITING_TASK}, {"value wait", HC_WAITING_TASK},
                 {"planning", HC_PLANNING_TASK},  {"communication", HC_COMMUNICATION_TASK},
                 {"marker", HC_MARKER_TASK}};
    for (size_t i = 0; i < HC_COUNT(kinds); i++)
        if (strcmp(kinds[i].type, task_type) == 0) return kinds[i].kind;
    return HC_OTHER_TASK;
}

hc_status hc_activity_define_description(hc_activity *a, size_t index,
                                         const hc_task_description *description) {
    assert(index < a->descriptions.count);
    hc_task_description *own = &a->descriptions.items[index].texts;
    *own = *description;
    a->descriptions.items[index].kind = kind_of(own->task_type);

    const char **texts[] = {&own->task_type,     &own->operator_name, &own->program,
                            &own->input_shapes,  &own->input_types,   &own->input_formats,
                            &own->output_shapes, &own->output_types,  &own->output_formats,
                            &own->details};
    for (size_t i = 0; i < HC_COUNT(texts); i++) HC_TRY(keep_text(a, texts[i]));
    return HC_OK;
}

/* ---- Order and time ---- */

static int by_thread_and_start(const void *first, const void *second) {
    const hc_recorded_call *a = first, *b = second;
    int order = HC_ORDER_OF(a->thread, b->thread);
    return order ? order : HC_ORDER_OF(a->start, b->start);
}

static int by_start_and_level(const void *first, const void *second) {
    const hc_recorded_task *a = first, *b = second;
    int order = HC_ORDER_OF(a->start, b->start);
    return order ? order : HC_ORDER_OF(a->level, b->level);
}

int64_t hc_activity_finish(hc_activity *a) {
    size_t kept = 0;
    HC_FOREACH (task, &a->tasks)
        if (hc_description_of(a, task)->kind != HC_MARKER_TASK) a->tasks.items[kept++] = *task;
    a->tasks.count = kept;

    HC_SORT(&a->calls, by_thread_and_start);
    HC_SORT(&a->tasks, by_start_and_level);
    return a->latest;
}

static int64_t sound_time(double time) {
    return llround(fmin(fmax(time, -(double)HC_LATEST), (double)HC_LATEST));
}

static void stretch(int64_t *time, int64_t origin, double drift) {
    int64_t moved = *time + sound_time(((double)*time - (double)origin) * drift);
    *time = HC_MIN(HC_MAX(moved, 0), HC_LONGEST_UPTIME);
}

void hc_activity_stretch(hc_activity *a, int64_t origin, double drift) {
    HC_FOREACH (call, &a->calls) {
        stretch(&call->start, origin, drift);
        stretch(&call->end, origin, drift);
    }
    HC_FOREACH (task, &a->tasks) {
        int64_t arrived = hc_peers_arrived(task);
        stretch(&arrived, origin, drift);
        stretch(&task->start, origin, drift);
        stretch(&task->end, origin, drift);
        if (hc_description_of(a, task)->kind == HC_COMMUNICATION_TASK)
            task->link = (uint64_t)arrived;
    }
    HC_FOREACH (submission, &a->submissions) stretch(&submission->time, origin, drift);
    HC_FOREACH (usage, &a->usages) stretch(&usage->time, origin, drift);
}

void hc_activity_set_offset(hc_activity *a, int64_t offset) {
    a->offset = HC_MIN(HC_MAX(offset, -HC_LATEST / 4), HC_LATEST);
}
