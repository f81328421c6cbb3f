#include "base/json.h"
#include "runtime/recording.h"

/* Takes the item. An array that has missed one becomes NULL, and so does all that would hold it. */
static void append(json_t **array, json_t *item) {
    if (json_array_append_new(*array, item) == 0) return;
    json_decref(*array);
    *array = NULL;
}

static json_t *describe_task(const hc_task *task) {
    json_t *accesses = json_array();
    for (const hc_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
        json_int_t bytes = (json_int_t)hc_access_bytes(a);
        append(&accesses, json_pack("{sI sI sI sb sb}", "allocation",
                                    (json_int_t)(a->place.allocation ? a->place.allocation->id : 0),
                                    "offset", (json_int_t)a->place.offset, "bytes", bytes, "reads",
                                    a->mode & HC_READ, "writes", a->mode & HC_WRITE));
    }
    /* A label that is not UTF-8 is left out. */
    return json_pack("{ss so* so}", "type", task->type->name, "label", json_string(task->label),
                     "accesses", accesses);
}

static json_t *describe_step(const hc_step *step) {
    json_int_t lane = (json_int_t)step->lane;
    if (step->kind != HC_STEP_RUN)
        return json_pack("{sI sI}", "stream", lane,
                         step->kind == HC_STEP_RECORD ? "record" : "wait", (json_int_t)step->edge);
    hc_spin_lock(&step->segment->lock);
    hc_sequence *sequence = hc_retain(step->segment->latest);
    hc_spin_unlock(&step->segment->lock);
    json_t *tasks = json_array();
    for (size_t i = 0; i < sequence->tasks.count; i++)
        append(&tasks, describe_task(sequence->tasks.items[i]));
    hc_release(sequence);
    return json_pack("{sI sb so}", "stream", lane, "group", step->segment->group_handle != NULL,
                     "tasks", tasks);
}

hc_status hc_recording_to_json(hc_recording *recording, char **text) {
    HC_TRY(hc_recording_require_ended(recording));
    json_t *steps = json_array();
    for (size_t i = 0; i < recording->steps.count; i++)
        append(&steps, describe_step(&recording->steps.items[i]));
    json_t *root =
        json_pack("{sI si sI so}", "id", (json_int_t)recording->id, "device", recording->device,
                  "streams", (json_int_t)recording->lanes.count, "steps", steps);
    size_t size = json_dumpb(root, NULL, 0, JSON_INDENT(1));
    *text = size ? hc_alloc(size + 2) : NULL;
    bool is_whole = *text && json_dumpb(root, *text, size, JSON_INDENT(1)) == size;
    json_decref(root);
    if (is_whole) {
        (*text)[size] = '\n';
        return HC_OK;
    }
    hc_free(*text);
    *text = NULL;
    return hc_fail(HC_NO_MEMORY, "out of host memory for the graph's description");
}
