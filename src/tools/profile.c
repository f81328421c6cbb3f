/* What is recorded of calls, tasks and memory. */
#include "tools/profile.h"

#include <string.h>

#include "ascendc/launch.h"
#include "base/observer.h"
#include "base/settings.h"
#include "memory/budget.h"
#include "ops/program.h"
#include "runtime/stream.h"
#include "tools/tools.h"

atomic_uint hc_profile_parts;
static _Atomic uint64_t chosen_devices;
static _Atomic int64_t selected_at;

enum { ANY_DEVICE = -1 };

static bool is_wanted(int device, int64_t time) {
    const hc_tool_settings *tools = hc_tool_settings_get();
    bool is_chosen = device == ANY_DEVICE || chosen_devices & UINT64_C(1) << device;
    return is_chosen && time >= tools->from && time < tools->until;
}

/* 0 for a task of a captured graph. */
static uint64_t identify(hc_stamp stamp) {
    return stamp.count ? (uint64_t)stamp.slot << 48 | stamp.count : 0;
}

/* ---- Describing a task ---- */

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

static void add_kernel(description *d, const hc_task *task, const hc_kernel *k) {
    add_text(d, k->op->name);
    add_text(d, hc_task_program(task)->name);
    for (int i = 0; i < hc_operand_count(k); i++)
        if (hc_present(&k->operands[i])) add_operand(d, i >= k->input_count, &k->operands[i]);
}

/* A user's kernel is its own type of operator, and its tensors have no shapes. */
static void add_launch(description *d, const hc_task *task) {
    assert(task->label);
    add_text(d, task->label);
    add_text(d, "");
}

/* Each access stands as an operand of so many bytes. */
static void add_accesses(description *d, const hc_task *task) {
    add_text(d, "");
    add_text(d, "");
    if (task->type->traits & HC_TASK_COMPOSITE) return;
    for (size_t i = 0; i < task->access_count; i++) {
        const hc_access *access = &task->accesses[i];
        hc_tensor bytes = {
            .dtype = ACL_UINT8, .rank = 1, .dims = {(int64_t)hc_access_bytes(access)}};
        add_operand(d, access->mode == HC_WRITE, &bytes);
    }
}

uint64_t hc_profile_describe(const hc_task *task) {
    description d; /* not zeroed, since it is large and mostly unused */
    d.size = 0;
    add_text(&d, task->type->name);

    const hc_kernel *kernel = hc_task_kernel(task);
    if (kernel)
        add_kernel(&d, task, kernel);
    else if (hc_task_launch(task))
        add_launch(&d, task);
    else
        add_accesses(&d, task);
    return hc_trace_bytes(d.bytes, d.size, NULL);
}

/* ---- Calls ---- */

static void call_began(const char *name, hc_slot *slots, hc_status *status) {
    (void)name, (void)status;
    if (hc_profiles(HC_PROFILE_CALLS)) slots[HC_PROFILER].number = hc_now();
}

static void call_ended(const char *name, const hc_slot *slots, int32_t code) {
    int64_t start = slots[HC_PROFILER].number;
    if (!start || !is_wanted(ANY_DEVICE, start)) return;
    hc_trace_write((hc_record){.kind = HC_RECORD_CALL,
                               .start = start,
                               .end = hc_now(),
                               .name = hc_trace_text(name),
                               .status = code});
}

/* ---- Tasks ---- */

/* A graph's segment, a launch, and its step. */
enum { DEEPEST_TASK = 3 };

/* What is in a run's slot. */
typedef struct run_times {
    hc_object object;
    int64_t started_at[DEEPEST_TASK]; /* from the outermost task. 0 if there is none. */
    int64_t peers_arrived_at;
} run_times;

/* The task that this thread is in, for any planning that it does. Times before `selected_at` are
 * stale, since the tool may have missed the task's end. */
static _Thread_local struct {
    int64_t since;
    uint32_t stream;
    int depth;
} inside;

static uint32_t stream_of(const hc_run *run) {
    return run->stream ? run->stream->timeline.id : HC_NO_STREAM;
}

static void submitted(hc_task *task, hc_run *run) {
    if (!hc_profiles(HC_PROFILE_TASKS)) return;
    int64_t now = hc_now();
    if (!is_wanted(run->stream ? run->device : ANY_DEVICE, now)) return;
    hc_trace_write(
        (hc_record){.kind = HC_RECORD_SUBMIT, .start = now, .id = identify(task->moment.stamp)});
}

static void started(const hc_task *task, hc_run *run) {
    (void)task;
    assert(run->depth >= 1 && run->depth <= DEEPEST_TASK);
    if (!hc_profiles(HC_PROFILE_TASKS)) return;
    if (!run->slots[HC_PROFILER])
        run->slots[HC_PROFILER] = hc_object_create(sizeof(run_times), hc_free);
    run_times *times = run->slots[HC_PROFILER];
    if (!times) {
        hc_trace_drop(HC_PROFILE_RECORDER);
        return;
    }

    /* A task that parks keeps its first start. */
    int64_t *start = &times->started_at[run->depth - 1];
    if (*start < selected_at) *start = hc_now();

    inside.since = *start;
    inside.stream = stream_of(run);
    inside.depth = run->depth;
}

static void peers_arrived(hc_run *run, int64_t time) {
    run_times *times = run->slots[HC_PROFILER];
    if (times) times->peers_arrived_at = time;
}

static uint64_t link_of(const hc_task *task, const run_times *times) {
    hc_wait wait = hc_task_wait(task);
    if (wait.kind == HC_WAITS_FOR_RANKS) return (uint64_t)times->peers_arrived_at;
    return wait.kind == HC_WAITS_FOR_MARK ? identify(wait.mark) : 0;
}

static void stopped(const hc_task *task, hc_run *run, hc_status status) {
    run_times *times = run->slots[HC_PROFILER];
    inside.depth = run->depth - 1;
    if (!times || status == HC_PARKED) return;
    int level = run->depth - 1;
    int64_t start = times->started_at[level];
    times->started_at[level] = 0;

    bool was_seen_to_start = hc_profiles(HC_PROFILE_TASKS) && start >= selected_at;
    if (!was_seen_to_start || !is_wanted(run->device, start)) return;
    int64_t end = hc_now();
    hc_trace_write((hc_record){.kind = HC_RECORD_TASK,
                               .level = (uint8_t)level,
                               .device = (int16_t)run->device,
                               .start = start,
                               .end = end,
                               .name = hc_trace_text(task->label ? task->label : task->type->name),
                               .detail = hc_profile_describe(task),
                               .id = identify(task->moment.stamp),
                               .link = link_of(task, times),
                               .stream = stream_of(run),
                               .status = hc_tool_code_of(status)});
}

/* It stands as a step of the task that planned, or else as a blocking call's task. */
static void planned(const char *model, int device, int64_t start) {
    if (!hc_profiles(HC_PROFILE_TASKS) || !is_wanted(device, start)) return;
    int64_t end = hc_now();
    int level = inside.since >= selected_at ? inside.depth : 0;

    description d;
    d.size = 0;
    add_text(&d, "planning");
    add_text(&d, "");
    add_text(&d, model);
    hc_trace_write((hc_record){.kind = HC_RECORD_TASK,
                               .level = (uint8_t)level,
                               .device = (int16_t)device,
                               .start = start,
                               .end = end,
                               .name = hc_trace_text("Planning"),
                               .detail = hc_trace_bytes(d.bytes, d.size, NULL),
                               .stream = level > 0 ? inside.stream : HC_NO_STREAM});
}

/* ---- Memory ---- */

static void usage_changed(int device) {
    if (!hc_profiles(HC_PROFILE_MEMORY)) return;
    int64_t now = hc_now();
    if (!is_wanted(device, now)) return;
    hc_trace_write((hc_record){.kind = HC_RECORD_MEMORY,
                               .device = (int16_t)device,
                               .start = now,
                               .link = hc_budget_used(device)});
}

void hc_profile_select(unsigned parts, uint64_t devices) {
    static const hc_observer observer = {.call_began = call_began,
                                         .call_ended = call_ended,
                                         .usage_changed = usage_changed,
                                         .submitted = submitted,
                                         .started = started,
                                         .stopped = stopped,
                                         .planned = planned,
                                         .peers_arrived = peers_arrived};
    if (!hc_profiles(HC_PROFILE_TASKS)) selected_at = hc_now();
    chosen_devices = devices;
    hc_profile_parts = parts;
    hc_observe(HC_PROFILER, parts ? &observer : NULL);

    for (int device = 0; device < HC_MAX_DEVICES; device++)
        if (hc_budget_used(device)) usage_changed(device);
}
