#include "base/json.h"
#include "runtime/recording.h"

static json_t *describe_task(const hc_task *task) {
    json_t *accesses = json_array();
    for (const hc_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
        json_int_t bytes = (json_int_t)hc_access_bytes(a);
        hc_json_append(&accesses,
                       json_pack("{sI sI sI sb sb}", "allocation",
                                 (json_int_t)(a->place.allocation ? a->place.allocation->id : 0),
                                 "offset", (json_int_t)a->place.offset, "bytes", bytes, "reads",
                                 a->mode & HC_READ, "writes", a->mode & HC_WRITE));
    }
    return json_pack("{ss so* so}", "type", task->type->name, "label", hc_json_string(task->label),
                     "accesses", accesses);
}

static json_t *describe_step(const hc_step *step) {
    json_int_t branch = (json_int_t)step->branch;
    if (step->kind != HC_STEP_RUN)
        return json_pack("{sI sI}", "stream", branch,
                         step->kind == HC_STEP_RECORD ? "record" : "wait", (json_int_t)step->edge);

    hc_sequence *sequence = hc_segment_latest(step->segment);
    json_t *tasks = json_array();
    for (size_t i = 0; i < sequence->tasks.count; i++)
        hc_json_append(&tasks, describe_task(sequence->tasks.items[i]));
    hc_release(sequence);
    return json_pack("{sI sb so}", "stream", branch, "group", step->segment->group_handle != NULL,
                     "tasks", tasks);
}

hc_status hc_recording_to_json(hc_recording *recording, char **text) {
    HC_TRY(hc_recording_require_ended(recording));
    json_t *steps = json_array();
    for (size_t i = 0; i < recording->steps.count; i++)
        hc_json_append(&steps, describe_step(&recording->steps.items[i]));
    json_t *root =
        json_pack("{sI si sI so}", "id", (json_int_t)recording->id, "device", recording->device,
                  "streams", (json_int_t)recording->branches.count, "steps", steps);
    hc_status status = hc_json_format(root, text);
    json_decref(root);
    return status;
}
