#include "tools/rerun.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "ascendc/launch.h"
#include "base/observer.h"
#include "base/settings.h"
#include "ops/program.h"
#include "tools/experiment.h"
#include "tools/trace.h"

static _Atomic int64_t launches, chosen;

/* The patterns are fnmatch's, with a line end after each. */
static bool matches(const char *name, const char *patterns) {
    char pattern[PATH_MAX];
    for (const char *end; (end = strchr(patterns, '\n')); patterns = end + 1) {
        snprintf(pattern, sizeof pattern, "%.*s", (int)(end - patterns), patterns);
        if (fnmatch(pattern, name, 0) == 0) return true;
    }
    return false;
}

/* So that msprof can tell a program with no kernels from one that lost our variables. */
static void note_first_task(void) {
    static atomic_bool is_noted;
    if (!is_noted && !atomic_exchange(&is_noted, true))
        hc_trace_write((hc_record){.kind = HC_RECORD_SEEN});
}

static bool choose(const char *name) {
    const hc_tool_settings *tools = hc_tool_settings_get();
    if (chosen >= tools->rerun_count) return false;
    bool is_new;
    uint64_t text = hc_trace_bytes(name, strlen(name), &is_new);
    if (is_new) hc_trace_write((hc_record){.kind = HC_RECORD_SEEN, .name = text});
    return launches++ >= tools->rerun_skip && matches(name, tools->rerun_names) &&
           chosen++ < tools->rerun_count;
}

/* msprof op takes the profiler's place, and keeps a run's current experiment in its slot. */
static hc_experiment *experiment_of(const hc_run *run) {
    return run->slots[HC_PROFILER];
}

static void conclude(hc_run *run) {
    hc_experiment *experiment = atomic_exchange(&run->slots[HC_PROFILER], NULL);
    if (experiment) hc_experiment_conduct(experiment, run->device);
    hc_release(experiment);
}

static void kernel_started(const hc_task *task, hc_run *run) {
    note_first_task();
    if ((hc_task_kernel(task) || hc_task_launch(task)) && choose(task->label))
        run->slots[HC_PROFILER] = hc_experiment_create(task->label);
    if (experiment_of(run)) hc_experiment_add(experiment_of(run), task);
}

static void kernel_stopped(const hc_task *task, hc_run *run, hc_status status) {
    if (!experiment_of(run)) return;
    hc_experiment_complete(experiment_of(run), task, status);
    conclude(run);
}

/* ---- Ranges: one at a time, each on one stream ---- */

static struct {
    pthread_mutex_t lock;
    uint32_t id;
    hc_stream *stream;
} range = {.lock = PTHREAD_MUTEX_INITIALIZER};

typedef struct boundary {
    hc_task task;
    hc_experiment *experiment; /* NULL at the end */
} boundary;

static hc_status run_boundary(hc_task *task, hc_run *run) {
    conclude(run);
    run->slots[HC_PROFILER] = hc_retain(((boundary *)task)->experiment);
    return HC_OK;
}

static void destroy_boundary(hc_task *task) {
    hc_release(((boundary *)task)->experiment);
    hc_task_free(task);
}

static const hc_task_type boundary_type = {.name = "range boundary",
                                           .traits = HC_TASK_ORDERS,
                                           .run = run_boundary,
                                           .destroy = destroy_boundary};

static bool is_part(const hc_task *task, const hc_run *run) {
    return experiment_of(run) && task->type != &boundary_type &&
           !(task->type->traits & HC_TASK_COMPOSITE);
}

static void part_started(const hc_task *task, hc_run *run) {
    note_first_task();
    if (is_part(task, run)) hc_experiment_add(experiment_of(run), task);
}

static void part_stopped(const hc_task *task, hc_run *run, hc_status status) {
    if (is_part(task, run)) hc_experiment_complete(experiment_of(run), task, status);
}

static hc_status place_boundary(hc_stream *stream, hc_experiment *experiment) {
    boundary *self = hc_task_create(&boundary_type, sizeof *self, 0);
    if (!self) return HC_NO_MEMORY;
    self->experiment = hc_retain(experiment);
    return hc_stream_submit(stream, &self->task);
}

bool hc_rerun_wants_ranges(void) {
    return hc_tool_settings_get()->reruns_ranges;
}

uint32_t hc_rerun_start_range(const char *message, hc_stream *stream) {
    uint32_t id = 0;
    pthread_mutex_lock(&range.lock);
    hc_experiment *experiment =
        !range.stream && choose(message) ? hc_experiment_create(message) : NULL;
    if (experiment && stream && !stream->diverted && place_boundary(stream, experiment) == HC_OK) {
        range.stream = hc_retain(stream);
        id = ++range.id;
    } else if (experiment) {
        hc_experiment_spoil(experiment, "its start names no stream, or one that is capturing");
        hc_experiment_conduct(experiment, 0);
    }
    pthread_mutex_unlock(&range.lock);

    hc_release(experiment);
    return id;
}

void hc_rerun_end_range(uint64_t id) {
    pthread_mutex_lock(&range.lock);
    hc_stream *stream = id == range.id ? range.stream : NULL;
    bool ends = stream && !stream->diverted && place_boundary(stream, NULL) == HC_OK;
    if (stream) range.stream = NULL;
    pthread_mutex_unlock(&range.lock);
    if (ends) hc_stream_finish_uninterrupted(stream);
    hc_release(stream);
}

void hc_rerun_attach(void) {
    static const hc_observer of_kernels = {.started = kernel_started, .stopped = kernel_stopped};
    static const hc_observer of_ranges = {.started = part_started, .stopped = part_stopped};
    hc_observe(HC_PROFILER, hc_rerun_wants_ranges() ? &of_ranges : &of_kernels);
}
