#include "tools/rerun.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/settings.h"
#include "ops/program.h"
#include "runtime/observer.h"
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

static bool choose(const char *name) {
    const hc_tool_settings *tools = hc_tool_settings_get();
    if (chosen >= tools->rerun_count) return false;
    bool is_new;
    uint64_t text = hc_trace_bytes(name, strlen(name), &is_new);
    if (is_new) hc_trace_write((hc_record){HC_RECORD_SEEN, .name = text});
    return launches++ >= tools->rerun_skip && matches(name, tools->rerun_names) &&
           chosen++ < tools->rerun_count;
}

static void kernel_started(const hc_task *task, hc_run *run) {
    if (hc_task_kernel(task) && choose(task->label))
        run->experiment = hc_experiment_create(task->label);
    if (run->experiment) hc_experiment_add(run->experiment, task);
}

static void kernel_stopped(const hc_task *task, hc_run *run, hc_status status) {
    if (!run->experiment) return;
    hc_experiment_complete(run->experiment, task, status);
    hc_experiment_conduct(run->experiment, run->device);
    run->experiment = NULL;
}

/* ---- Ranges: one at a time, each on one stream ---- */

static struct {
    pthread_mutex_t lock;
    uint32_t id;
    hc_stream *stream;
} range = {PTHREAD_MUTEX_INITIALIZER};

typedef struct boundary {
    hc_task task;
    hc_experiment *experiment; /* NULL at the end */
} boundary;

static hc_status run_boundary(hc_task *task, hc_run *run) {
    if (run->experiment) hc_experiment_conduct(run->experiment, run->device);
    run->experiment = ((boundary *)task)->experiment;
    return HC_OK;
}

static const hc_task_type boundary_type = {"range boundary", HC_TASK_ORDERS, run_boundary, NULL};

static bool is_part(const hc_task *task, const hc_run *run) {
    return run->experiment && task->type != &boundary_type &&
           !(task->type->traits & HC_TASK_COMPOSITE);
}

static void part_started(const hc_task *task, hc_run *run) {
    if (is_part(task, run)) hc_experiment_add(run->experiment, task);
}

static void part_stopped(const hc_task *task, hc_run *run, hc_status status) {
    if (is_part(task, run)) hc_experiment_complete(run->experiment, task, status);
}

static hc_status place_boundary(hc_stream *stream, hc_experiment *experiment) {
    boundary *self = hc_task_create(&boundary_type, sizeof *self, 0);
    if (!self) return HC_NO_MEMORY;
    self->experiment = experiment;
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
    return id;
}

void hc_rerun_end_range(uint64_t id) {
    pthread_mutex_lock(&range.lock);
    hc_stream *stream = id == range.id ? range.stream : NULL;
    bool ends = stream && !stream->diverted && place_boundary(stream, NULL) == HC_OK;
    if (stream) range.stream = NULL;
    pthread_mutex_unlock(&range.lock);
    if (ends) hc_stream_finish(stream, HC_NEVER);
    hc_release(stream);
}

void hc_rerun_attach(void) {
    static const hc_observer of_kernels = {NULL, kernel_started, kernel_stopped};
    static const hc_observer of_ranges = {NULL, part_started, part_stopped};
    hc_observe(HC_PROFILER, hc_rerun_wants_ranges() ? &of_ranges : &of_kernels);
}
