/* What is recorded of calls, tasks and memory. */
#include "tools/profile.h"

#include <string.h>

#include "base/settings.h"
#include "memory/budget.h"
#include "ops/program.h"
#include "runtime/mark.h"
#include "runtime/observer.h"
#include "runtime/stream.h"
#include "tools/calls.h"

atomic_uint hc_profile_parts;
static _Atomic uint64_t chosen_devices;
static _Atomic int64_t selected_at;

static bool is_wanted(int device, int64_t time) {
    const hc_tool_settings *tools = hc_tool_settings_get();
    return (device < 0 || chosen_devices >> device & 1) && time >= tools->from &&
           time < tools->until;
}

void hc_profile_call(const char *name, int64_t start, int32_t code) {
    if (is_wanted(-1, start))
        hc_trace_write((hc_record){HC_RECORD_CALL, .start = start, .end = hc_now(),
                                   .name = hc_trace_text(name), .status = code});
}

/* 0 for a task of a captured graph. */
static uint64_t identify(hc_stamp stamp) {
    return stamp.count ? (uint64_t)stamp.slot << 48 | stamp.count : 0;
}

typedef struct description {
    size_t size;
    char bytes[2048];
} description;

static void add(description *d, const void *data, size_t size) {
    if (size > sizeof d->bytes - d->size) return;
    memcpy(d->bytes + d->size, data, size);
    d->size += size;
}

static void add_text(description *d, const char *text) {
    add(d, text, strnlen(text, 256));
    add(d, "", 1);
}

static void add_operand(description *d, bool is_output, const hc_tensor *t) {
    int64_t words[HC_MAX_RANK + 1] = {is_output | t->dtype << 8 | t->rank << 16};
    memcpy(words + 1, t->dims, sizeof t->dims);
    add(d, words, (1 + (size_t)t->rank) * sizeof *words);
}

uint64_t hc_profile_describe(const hc_task *task) {
    const hc_kernel *k = hc_task_kernel(task);
    description d;
    d.size = 0;
    add_text(&d, task->type->name);
    add_text(&d, k ? k->op->name : "");
    add_text(&d, k ? hc_task_program(task)->name : "");
    for (int i = 0; k && i < hc_operand_count(k); i++)
        if (hc_present(&k->operands[i])) add_operand(&d, i >= k->input_count, &k->operands[i]);
    for (size_t i = 0; !k && !(task->type->traits & HC_TASK_COMPOSITE) && i < task->access_count;
         i++) {
        hc_tensor bytes = {ACL_UINT8, 1, {(int64_t)hc_access_bytes(&task->accesses[i])}};
        add_operand(&d, task->accesses[i].mode == HC_WRITE, &bytes);
    }
    return hc_trace_bytes(d.bytes, d.size, NULL);
}

static void submitted(hc_task *task, hc_stream *stream) {
    int64_t now = hc_now();
    if (is_wanted(stream ? stream->device : -1, now))
        hc_trace_write(
            (hc_record){HC_RECORD_SUBMIT, .start = now, .id = identify(task->moment.stamp)});
}

/* A task that parks keeps its first start. */
static void started(const hc_task *task, hc_run *run) {
    (void)task;
    int64_t *start = &run->started_at[run->depth++];
    if (*start < selected_at) *start = hc_now();
}

static void stopped(const hc_task *task, hc_run *run, hc_status status) {
    int64_t *start = &run->started_at[--run->depth];
    if (status == HC_PARKED) return;
    bool communicates = task->type->traits & HC_TASK_COMMUNICATES;
    if (is_wanted(run->device, *start)) {
        int64_t end = hc_now();
        hc_trace_write((hc_record){
            HC_RECORD_TASK, (uint8_t)run->depth, (int16_t)run->device, .start = *start, .end = end,
            .name = hc_trace_text(task->label ? task->label : task->type->name),
            .detail = hc_profile_describe(task), .id = identify(task->moment.stamp),
            .link =
                communicates ? (uint64_t)run->peers_arrived_at : identify(hc_task_awaited(task)),
            .stream = run->stream ? run->stream->timeline.id : HC_NO_STREAM,
            .status = hc_tool_code_of(status)});
    }
    *start = 0;
}

static void memory_changed(int device, size_t used) {
    int64_t now = hc_now();
    if (is_wanted(device, now))
        hc_trace_write(
            (hc_record){HC_RECORD_MEMORY, .device = (int16_t)device, .start = now, .link = used});
}

void hc_profile_select(unsigned parts, uint64_t devices) {
    static const hc_observer observer = {submitted, started, stopped};
    if (!hc_profiles(HC_PROFILE_TASKS)) selected_at = hc_now();
    chosen_devices = devices;
    hc_profile_parts = parts;
    hc_observe(HC_PROFILER, parts & HC_PROFILE_TASKS ? &observer : NULL);
    hc_budget_observer = parts & HC_PROFILE_MEMORY ? memory_changed : NULL;
    for (int device = 0; hc_profiles(HC_PROFILE_MEMORY) && device < HC_MAX_DEVICES; device++)
        if (hc_budget_used(device)) memory_changed(device, hc_budget_used(device));
}
