#include "runtime/callback.h"

#include "base/alloc.h"
#include "runtime/mailbox.h"
#include "runtime/observer.h"
#include "runtime/stream.h"

#define IDLE_THREAD_LIFE HC_SECOND

typedef struct callback_task {
    hc_task task;
    uint64_t server;
    void (*function)(void *);
    void *argument;
    bool blocks_stream;
} callback_task;

/* There is a thread for every waiting job, so one blocked callback never delays another. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER;
static hc_job_queue jobs = STAILQ_HEAD_INITIALIZER(jobs);
static size_t job_count, idle_threads;

static void destroy_job(void *self) {
    hc_job *job = self;
    hc_moment_drop(&job->moment);
    hc_release(job->stream);
    hc_free(job);
}

static hc_job *create_job(hc_stream *stream, void (*function)(void *), void *argument) {
    hc_job *job = hc_object_create(sizeof *job, destroy_job);
    if (!job) return NULL;
    job->function = function;
    job->argument = argument;
    job->stream = hc_retain(stream);
    return job;
}

static void call(hc_job *job) {
    hc_thread *thread, untracked = {0};
    if (hc_thread_get(&thread) == HC_OK)
        hc_timeline_witness(&thread->timeline, &job->moment);
    else
        thread = &untracked;
    hc_stream *outer_stream = thread->serving;
    bool outer_callback = thread->in_callback;
    thread->serving = job->blocks_stream ? job->stream : NULL;
    thread->in_callback = true;
    HC_TELL_OBSERVERS(calls_back, job, false);
    job->function(job->argument);
    HC_TELL_OBSERVERS(calls_back, job, true);
    thread->serving = outer_stream;
    thread->in_callback = outer_callback;
    if (job->blocks_stream && thread != &untracked)
        hc_timeline_follow(&job->stream->timeline, &thread->timeline);
}

static void conclude(hc_job *job) {
    hc_fence_signal(&job->fence, HC_OK, NULL);
    if (job->is_notice && --job->stream->notices == 0) hc_bell_ring(&job->stream->bell);
    hc_release(job);
}

void hc_job_run(hc_job *job) {
    call(job);
    conclude(job);
}

static hc_job *next_job(void) {
    int64_t until = hc_now() + IDLE_THREAD_LIFE;
    struct timespec deadline = {until / HC_SECOND, until % HC_SECOND};
    pthread_mutex_lock(&lock);
    while (!job_count &&
           pthread_cond_clockwait(&job_posted, &lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
    hc_job *job = hc_process_usable() ? STAILQ_FIRST(&jobs) : NULL;
    if (job) {
        STAILQ_REMOVE_HEAD(&jobs, link);
        job_count--;
    }
    idle_threads--;
    pthread_mutex_unlock(&lock);
    return job;
}

static void *callback_thread_main(void *unused) {
    for (hc_job *job; (job = next_job());) {
        call(job);
        /* Before the stream resumes, so that its next callback needs no new thread. */
        pthread_mutex_lock(&lock);
        idle_threads++;
        pthread_mutex_unlock(&lock);
        conclude(job);
    }
    return unused;
}

/* Takes its own reference. */
static hc_status post(hc_job *job) {
    pthread_mutex_lock(&lock);
    hc_status status = HC_OK;
    if (idle_threads <= job_count) {
        status = hc_spawn("hc-callback", callback_thread_main, NULL);
        idle_threads += status == HC_OK;
    }
    if (status == HC_OK) {
        hc_retain(job);
        STAILQ_INSERT_TAIL(&jobs, job, link);
        job_count++;
        pthread_cond_signal(&job_posted);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static hc_status run_callback(hc_task *task, hc_run *run) {
    callback_task *self = (callback_task *)task;
    hc_status status = HC_OK;
    if (!run->resuming) {
        hc_job *job = create_job(run->stream, self->function, self->argument);
        if (!job) return HC_NO_MEMORY;
        job->moment = hc_moment_copy(run->sequence ? run->sequence_moment : &task->moment);
        job->blocks_stream = self->blocks_stream;
        run->job = &job->fence;
        status = self->server ? hc_mailbox_post(self->server, job) : post(job);
    }
    if (status == HC_OK && self->blocks_stream) status = hc_fence_await(run->job, run);
    if (status != HC_PARKED) {
        hc_release(run->job);
        run->job = NULL;
    }
    return status;
}

static const hc_task_type callback_type = {"host callback", HC_TASK_NEEDS_MOMENT, run_callback,
                                           NULL};

hc_status hc_callback_launch(hc_stream *stream, uint64_t server, void (*function)(void *),
                             void *argument, bool blocks_stream) {
    callback_task *self = hc_task_create(&callback_type, sizeof *self, 0);
    if (!self) return HC_NO_MEMORY;
    self->task.brief = true;
    self->server = server;
    self->function = function;
    self->argument = argument;
    self->blocks_stream = blocks_stream;
    return hc_stream_submit(stream, &self->task);
}

void hc_callback_notify(hc_stream *stream, void (*function)(void *), void *argument) {
    hc_job *job = create_job(stream, function, argument);
    if (!job) {
        function(argument);
        return;
    }
    job->is_notice = true;
    stream->notices++;
    if (post(job) == HC_OK)
        hc_release(job);
    else
        hc_job_run(job);
}
