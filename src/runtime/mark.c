#include "runtime/mark.h"

typedef struct signal_task {
    hc_task task;
    hc_semaphore *semaphore;
    uint64_t value; /* 0 resets it */
    bool ends_helping;
} signal_task;

/* Each pointer may be NULL. A task has a reference to each that is not. */
typedef struct wait_options {
    bool ignores_failure;
    void *held;
    hc_stream *client; /* of a fork: whom the helper works for from here on */
    hc_stream *helper; /* of a join */
} wait_options;

typedef struct wait_task {
    hc_task task;
    hc_timepoint point;
    hc_stamp mark;
    wait_options options;
    uint64_t client_count;
} wait_task;

/* ---- Signalling ---- */

static void signal_with_failure(const signal_task *self, hc_stream *stream) {
    /* No one synchronises a helper stream, so it hands its failure over for good. */
    bool is_helper = !stream->context;
    hc_semaphore_signal(self->semaphore, self->value, hc_stream_failure(stream, is_helper));
}

static hc_status run_mark_signal(hc_task *task, hc_run *run) {
    const signal_task *self = (const signal_task *)task;
    if (self->ends_helping) hc_stream_set_client(run->stream, NULL, 0);
    signal_with_failure(self, run->stream);
    return HC_OK;
}

static const _Atomic uint64_t *signalled_word(const hc_task *task) {
    return &((const signal_task *)task)->semaphore->state->value;
}

static hc_status run_timepoint_signal(hc_task *task, hc_run *run) {
    const signal_task *self = (const signal_task *)task;
    hc_store_log_add(signalled_word(task), self->value, run->moment, run->depth > 1);
    if (self->value == 0)
        hc_semaphore_reset(self->semaphore);
    else
        signal_with_failure(self, run->stream);
    return HC_OK;
}

static void destroy_signal(hc_task *task) {
    hc_release(((signal_task *)task)->semaphore);
    hc_task_free(task);
}

static const hc_task_type mark_signal_type = {.name = "event record",
                                              .traits = HC_TASK_ORDERS,
                                              .run = run_mark_signal,
                                              .destroy = destroy_signal};
static const hc_task_type timepoint_signal_type = {.name = "value write",
                                                   .traits = HC_TASK_ORDERS | HC_TASK_NEEDS_MOMENT,
                                                   .run = run_timepoint_signal,
                                                   .destroy = destroy_signal,
                                                   .stored_word = signalled_word};

/* The caller gives it a reference to the semaphore. */
static signal_task *create_signal(const hc_task_type *type, hc_timepoint point) {
    signal_task *self = hc_task_create(type, sizeof *self, 0);
    if (!self) return NULL;
    self->task.brief = true;
    self->semaphore = point.semaphore;
    self->value = point.value;
    return self;
}

/* ---- Waiting ---- */

/* A cancelled join still waits for a helper that may be in one of its kernels. A helper that has
 * not come to that work will skip it all, and may be held up for any time by another client's. */
static bool gives_up(const wait_task *self, const hc_run *run) {
    bool helper_has_begun = self->options.helper && self->options.helper->client == run->stream;
    return hc_run_is_cancelled(run) && !helper_has_begun;
}

/* Sets *is_reached unless it parks, fails or gives up. */
static hc_status await_point(const wait_task *self, hc_run *run, bool *is_reached) {
    if (!hc_timepoint_is_reached(self->point)) {
        if (gives_up(self, run)) return HC_OK;
        HC_TRY(hc_run_check_wait_timeout(run));
        HC_TRY(hc_timepoint_park(self->point, &run->stream->waiter, run->deadline));
    }
    *is_reached = true;

    /* Not returned, since the exception callback has heard of it already. */
    hc_semaphore *semaphore = self->point.semaphore;
    hc_status failure = self->options.ignores_failure ? HC_OK : hc_semaphore_outcome(semaphore);
    if (failure != HC_OK) hc_stream_fail(run->stream, failure, semaphore->state->failure_id);
    return HC_OK;
}

static hc_status run_mark_wait(hc_task *task, hc_run *run) {
    const wait_task *self = (const wait_task *)task;
    if (self->options.client && !run->resuming)
        hc_stream_set_client(run->stream, self->options.client, self->client_count);
    bool is_reached = false;
    return await_point(self, run, &is_reached);
}

static hc_status run_timepoint_wait(hc_task *task, hc_run *run) {
    const wait_task *self = (const wait_task *)task;
    bool is_reached = false;
    HC_TRY(await_point(self, run, &is_reached));
    if (!is_reached) return HC_OK;
    return hc_store_log_learn(&self->point.semaphore->state->value, &run->stream->timeline);
}

static hc_wait describe_mark_wait(const hc_task *task) {
    return (hc_wait){.kind = HC_WAITS_FOR_MARK, .mark = ((const wait_task *)task)->mark};
}

static hc_wait describe_timepoint_wait(const hc_task *task) {
    hc_timepoint point = ((const wait_task *)task)->point;
    return (hc_wait){.kind = HC_WAITS_FOR_VALUE,
                     .word = &point.semaphore->state->value,
                     .condition = {.comparison = HC_AT_LEAST, .operand = point.value}};
}

static void destroy_wait(hc_task *task) {
    wait_task *self = (wait_task *)task;
    hc_release(self->options.held);
    hc_release(self->point.semaphore);
    hc_release(self->options.client);
    hc_release(self->options.helper);
    hc_task_free(task);
}

static const hc_task_type mark_wait_type = {.name = "event wait",
                                            .traits = HC_TASK_ORDERS,
                                            .run = run_mark_wait,
                                            .destroy = destroy_wait,
                                            .describe_wait = describe_mark_wait};
static const hc_task_type timepoint_wait_type = {.name = "value wait",
                                                 .run = run_timepoint_wait,
                                                 .destroy = destroy_wait,
                                                 .describe_wait = describe_timepoint_wait};

/* The caller gives it a reference to the semaphore. */
static wait_task *create_wait(const hc_task_type *type, hc_timepoint point) {
    wait_task *self = hc_task_create(type, sizeof *self, 0);
    if (!self) return NULL;
    self->task.brief = true;
    self->point = point;
    return self;
}

/* ---- Marks ---- */

typedef enum mark_kind { PLAIN, TIMED, ENDS_HELPING } mark_kind;

static hc_status place(hc_stream *stream, hc_mark *mark, mark_kind kind) {
    hc_mark placed = {.semaphore = hc_semaphore_create()};
    if (!placed.semaphore) return HC_NO_MEMORY;
    placed.semaphore->is_timed = kind == TIMED;

    hc_status status = HC_NO_MEMORY;
    signal_task *self = create_signal(&mark_signal_type, hc_once_signalled(placed.semaphore));
    if (self) {
        hc_retain_unshared(placed.semaphore);
        self->ends_helping = kind == ENDS_HELPING;
        status = hc_stream_submit_ordered(stream, &self->task, NULL, &placed.moment);
    }
    if (status != HC_OK) {
        hc_mark_drop(&placed);
        return status;
    }

    hc_mark_drop(mark);
    *mark = placed;
    return HC_OK;
}

hc_status hc_mark_place(hc_stream *stream, hc_mark *mark) {
    return place(stream, mark, PLAIN);
}

hc_status hc_mark_place_timed(hc_stream *stream, hc_mark *mark) {
    return place(stream, mark, TIMED);
}

/* Takes over a reference to the mark's semaphore. */
static hc_status submit_wait_for(hc_stream *stream, const hc_mark *mark,
                                 const wait_options *options) {
    if (!mark->semaphore) return HC_OK;
    wait_task *self = create_wait(&mark_wait_type, hc_once_signalled(mark->semaphore));
    if (!self) {
        hc_release(mark->semaphore);
        return HC_NO_MEMORY;
    }

    self->mark = mark->moment.stamp;
    self->options = (wait_options){.ignores_failure = options->ignores_failure,
                                   .held = hc_retain(options->held),
                                   .client = hc_retain(options->client),
                                   .helper = hc_retain(options->helper)};
    if (options->client) self->client_count = options->client->submitted;
    return hc_stream_submit_ordered(stream, &self->task, &mark->moment, NULL);
}

static hc_status submit_mark_wait(hc_stream *stream, const hc_mark *mark, wait_options options) {
    hc_retain(mark->semaphore);
    return submit_wait_for(stream, mark, &options);
}

hc_status hc_mark_await(hc_stream *stream, const hc_mark *mark) {
    return submit_mark_wait(stream, mark, (wait_options){0});
}

hc_status hc_mark_await_and_drop(hc_stream *stream, hc_mark *mark, void *held) {
    hc_status status = submit_wait_for(stream, mark, &(wait_options){.held = held});
    mark->semaphore = NULL;
    hc_moment_drop(&mark->moment);
    return status;
}

hc_status hc_mark_queue_behind(hc_stream *stream, const hc_mark *mark) {
    if (hc_timeline_knows(&stream->timeline, mark->moment.stamp)) return HC_OK;
    return submit_mark_wait(stream, mark, (wait_options){.ignores_failure = true});
}

hc_mark hc_mark_copy(const hc_mark *mark) {
    return (hc_mark){.semaphore = hc_retain(mark->semaphore),
                     .moment = hc_moment_copy(&mark->moment)};
}

void hc_mark_drop(hc_mark *mark) {
    hc_release(mark->semaphore);
    mark->semaphore = NULL;
    hc_moment_drop(&mark->moment);
}

/* ---- Helper streams ---- */

hc_status hc_mark_fork_at(hc_stream *helper, hc_stream *client, const hc_mark *mark) {
    return submit_mark_wait(helper, mark, (wait_options){.client = client});
}

hc_status hc_mark_fork(hc_stream *helper, hc_stream *client) {
    hc_mark mark = {0};
    HC_TRY(hc_mark_place(client, &mark));
    hc_status status = hc_mark_fork_at(helper, client, &mark);
    hc_mark_drop(&mark);
    return status;
}

hc_status hc_mark_join(hc_stream *client, hc_stream *helper) {
    hc_mark mark = {0};
    HC_TRY(place(helper, &mark, ENDS_HELPING));
    hc_status status = submit_mark_wait(client, &mark, (wait_options){.helper = helper});
    hc_mark_drop(&mark);
    return status;
}

/* ---- Timepoints ---- */

hc_status hc_timepoint_queue_signal(hc_stream *stream, hc_timepoint point) {
    signal_task *self = create_signal(&timepoint_signal_type, point);
    if (!self) return HC_NO_MEMORY;
    hc_retain(point.semaphore);
    return hc_stream_submit(stream, &self->task);
}

hc_status hc_semaphore_queue_reset(hc_stream *stream, hc_semaphore *semaphore) {
    return hc_timepoint_queue_signal(stream, (hc_timepoint){.semaphore = semaphore, .value = 0});
}

hc_status hc_timepoint_queue_wait(hc_stream *stream, hc_timepoint point) {
    if (point.semaphore->share) HC_TRY(hc_watch_start());
    wait_task *self = create_wait(&timepoint_wait_type, point);
    if (!self) return HC_NO_MEMORY;
    hc_retain(point.semaphore);
    return hc_stream_submit(stream, &self->task);
}
