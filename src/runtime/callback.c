#include "runtime/callback.h"

#include "base/alloc.h"
#include "base/wait.h"
#include "runtime/job.h"
#include "runtime/stream.h"

#define UNSERVED "the stream was unsubscribed before its callback ran"

/* ---- Mailboxes: the jobs that wait for one subscribed thread ---- */

typedef struct hc_mailbox {
    uint64_t thread;
    size_t stream_count; /* it is listed while this is not 0 */
    hc_job_queue jobs;
    LIST_ENTRY(hc_mailbox) link;
} hc_mailbox;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, hc_mailbox) mailboxes;
static hc_notification changed; /* one for all, since a thread may wait before it has a mailbox */

static hc_mailbox *find_mailbox(uint64_t thread) {
    hc_mailbox *mailbox;
    LIST_FOREACH (mailbox, &mailboxes, link)
        if (mailbox->thread == thread) return mailbox;
    return NULL;
}

static hc_job *pop_job(hc_mailbox *mailbox) {
    hc_job *job = STAILQ_FIRST(&mailbox->jobs);
    if (job) STAILQ_REMOVE_HEAD(&mailbox->jobs, link);
    return job;
}

static hc_status subscribe_locked(uint64_t thread, hc_stream *stream) {
    HC_REQUIRE(!stream->mailbox, HC_STREAM_SUBSCRIPTION, "stream %u already has a callback thread",
               stream->timeline.id);

    hc_mailbox *mailbox = find_mailbox(thread);
    if (!mailbox) {
        mailbox = hc_alloc(sizeof *mailbox);
        if (!mailbox) return HC_NO_MEMORY;
        mailbox->thread = thread;
        STAILQ_INIT(&mailbox->jobs);
        LIST_INSERT_HEAD(&mailboxes, mailbox, link);
    }

    mailbox->stream_count++;
    stream->mailbox = mailbox;
    return HC_OK;
}

hc_status hc_callback_subscribe(uint64_t thread, hc_stream *stream) {
    return HC_LOCKED(&lock, subscribe_locked(thread, stream));
}

static void fail_job(hc_job *job) {
    hc_status status = hc_fail(HC_NO_CALLBACK_THREAD, UNSERVED);
    hc_failure_id id = hc_failure_id_create();
    HC_NOTIFY(failed, id, status, NULL, NULL);
    hc_stream_fail(job->stream, status, id);
    hc_job_finish(job);
}

static void detach_locked(hc_stream *stream) {
    hc_mailbox *mailbox = stream->mailbox;
    stream->mailbox = NULL;
    if (!mailbox || --mailbox->stream_count > 0) return;

    for (hc_job *job = pop_job(mailbox); job; job = pop_job(mailbox)) fail_job(job);
    LIST_REMOVE(mailbox, link);
    hc_free(mailbox);
    hc_notification_post(&changed);
}

void hc_callback_detach(hc_stream *stream) {
    pthread_mutex_lock(&lock);
    detach_locked(stream);
    pthread_mutex_unlock(&lock);
}

static hc_status unsubscribe_locked(uint64_t thread, hc_stream *stream) {
    HC_REQUIRE(stream->mailbox, HC_STREAM_SUBSCRIPTION, "stream %u has no callback thread",
               stream->timeline.id);
    HC_REQUIRE(stream->mailbox->thread == thread, HC_THREAD_NOT_SUBSCRIBED,
               "thread %#llx does not serve stream %u", (unsigned long long)thread,
               stream->timeline.id);
    detach_locked(stream);
    return HC_OK;
}

hc_status hc_callback_unsubscribe(uint64_t thread, hc_stream *stream) {
    return HC_LOCKED(&lock, unsubscribe_locked(thread, stream));
}

/* Takes its own reference to the job. */
static hc_status post_to_mailbox(uint64_t thread, hc_job *job) {
    pthread_mutex_lock(&lock);
    hc_mailbox *mailbox = find_mailbox(thread);
    if (mailbox) {
        hc_retain(job);
        STAILQ_INSERT_TAIL(&mailbox->jobs, job, link);
    }
    pthread_mutex_unlock(&lock);

    HC_REQUIRE(mailbox, HC_NO_CALLBACK_THREAD, UNSERVED);
    hc_notification_post(&changed);
    return HC_OK;
}

/* 0 if there is none. */
static uint64_t subscriber_of(const hc_stream *stream) {
    pthread_mutex_lock(&lock);
    uint64_t thread = stream->mailbox ? stream->mailbox->thread : 0;
    pthread_mutex_unlock(&lock);
    return thread;
}

hc_status hc_callback_post(hc_job *job) {
    return post_to_mailbox(subscriber_of(job->stream), job);
}

typedef struct fetch {
    hc_job *job;
    bool was_subscribed;
} fetch;

/* True once there is a job, or the thread has lost its last stream. */
static bool try_to_fetch(void *context) {
    fetch *f = context;
    pthread_mutex_lock(&lock);
    hc_mailbox *mailbox = find_mailbox((uint64_t)pthread_self());
    if (mailbox) f->job = pop_job(mailbox);
    pthread_mutex_unlock(&lock);

    bool is_dismissed = f->was_subscribed && !mailbox;
    f->was_subscribed = mailbox != NULL;
    return f->job || is_dismissed;
}

hc_status hc_callback_process(int64_t deadline) {
    fetch f = {0};
    hc_host_wait wait = {
        .is_over = try_to_fetch, .context = &f, .notification = &changed, .deadline = deadline};
    hc_status status = hc_host_wait_run(&wait);
    if (status == HC_INTERRUPTED) return status;

    HC_REQUIRE(f.was_subscribed, HC_THREAD_NOT_SUBSCRIBED, "this thread serves no stream");
    HC_REQUIRE(f.job, HC_CALLBACK_TIMEOUT, "no callback came within the timeout");
    hc_job_run(f.job);
    return HC_OK;
}

/* ---- The task ---- */

typedef struct callback_task {
    hc_task task;
    uint64_t thread; /* the subscribed one, or 0 for one of ours */
    void (*function)(void *);
    void *argument;
    bool blocks_stream;
} callback_task;

/* Leaves the job, if there is one, as the run's state. */
static hc_status post_job(const callback_task *self, hc_run *run) {
    hc_job *job = hc_job_create(run->stream, self->function, self->argument);
    if (!job) return HC_NO_MEMORY;
    job->moment = hc_moment_copy(run->moment);
    job->blocks_stream = self->blocks_stream;
    run->state = job;
    return self->thread ? post_to_mailbox(self->thread, job) : hc_job_post(job);
}

static hc_status run_callback(hc_task *task, hc_run *run) {
    const callback_task *self = (const callback_task *)task;
    hc_status status = run->resuming ? HC_OK : post_job(self, run);

    hc_job *job = run->state;
    if (status == HC_OK && self->blocks_stream && !hc_run_is_cancelled(run))
        status =
            hc_timepoint_park(hc_once_signalled(&job->returned), &run->stream->waiter, HC_NEVER);
    if (status == HC_PARKED) return status;

    hc_release(job);
    run->state = NULL;
    return status;
}

static hc_wait describe_callback(const hc_task *task) {
    bool blocks = ((const callback_task *)task)->blocks_stream;
    return (hc_wait){.kind = blocks ? HC_WAITS_FOR_CALLBACK : HC_WAITS_FOR_NOTHING};
}

static const hc_task_type callback_type = {.name = "host callback",
                                           .traits = HC_TASK_NEEDS_MOMENT,
                                           .run = run_callback,
                                           .describe_wait = describe_callback};

static hc_status submit(hc_stream *stream, uint64_t thread, void (*function)(void *),
                        void *argument, bool blocks_stream) {
    callback_task *self = hc_task_create(&callback_type, sizeof *self, 0);
    if (!self) return HC_NO_MEMORY;

    self->task.brief = true;
    self->thread = thread;
    self->function = function;
    self->argument = argument;
    self->blocks_stream = blocks_stream;
    return hc_stream_submit(stream, &self->task);
}

hc_status hc_callback_launch(hc_stream *stream, void (*function)(void *), void *argument) {
    return submit(stream, 0, function, argument, true);
}

hc_status hc_callback_launch_subscribed(hc_stream *stream, void (*function)(void *), void *argument,
                                        bool blocks_stream) {
    uint64_t thread = subscriber_of(stream);
    HC_REQUIRE(thread, HC_NO_CALLBACK_THREAD,
               "no thread serves stream %u; call aclrtSubscribeReport first", stream->timeline.id);
    return submit(stream, thread, function, argument, blocks_stream);
}
