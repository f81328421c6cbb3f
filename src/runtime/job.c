#include "runtime/job.h"

#include <stdio.h>

#include "base/alloc.h"
#include "runtime/stream.h"

#define IDLE_THREAD_LIFE HC_SECOND

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER;
static hc_job_queue jobs = STAILQ_HEAD_INITIALIZER(jobs);
static size_t job_count, idle_threads; /* there are never more jobs than idle threads */

/* ---- One job ---- */

static void destroy_job(void *self) {
    hc_job *job = self;
    hc_semaphore_clear(&job->returned);
    hc_moment_drop(&job->moment);
    hc_release(job->stream);
    hc_release(job->held);
    hc_free(job);
}

hc_job *hc_job_create(hc_stream *stream, void (*function)(void *), void *argument) {
    hc_job *job = hc_alloc(sizeof *job);
    if (!job) return NULL;
    hc_semaphore_init(&job->returned, destroy_job);
    job->function = function;
    job->argument = argument;
    job->stream = hc_retain(stream);
    return job;
}

static void call(hc_job *job) {
    hc_thread *thread, untracked = {0};
    bool is_tracked = hc_thread_get(&thread) == HC_OK;
    if (is_tracked)
        hc_timeline_witness(&thread->timeline, &job->moment);
    else
        thread = &untracked;

    /* A callback may fetch and run another. */
    hc_stream *outer_stream = thread->serving;
    bool was_in_callback = thread->in_callback;
    thread->serving = job->blocks_stream ? job->stream : NULL;
    thread->in_callback = true;

    HC_NOTIFY(callback_began, );
    job->function(job->argument);
    HC_NOTIFY(callback_ended, job->blocks_stream ? &job->moment.stamp : NULL);

    thread->serving = outer_stream;
    thread->in_callback = was_in_callback;
    if (job->blocks_stream && is_tracked)
        hc_timeline_follow(&job->stream->timeline, &thread->timeline);
}

void hc_job_finish(hc_job *job) {
    hc_semaphore_signal(&job->returned, HC_SIGNALLED, (hc_outcome){.status = HC_OK});
    if (job->is_notice && --job->stream->notices == 0)
        hc_sleepers_wake(&job->stream->sleepers, job->stream->completed);
    hc_release(job);
}

void hc_job_run(hc_job *job) {
    call(job);
    hc_job_finish(job);
}

/* ---- Our threads ---- */

/* NULL when the thread has been idle for so long that it should end. */
static hc_job *take_job(void) {
    struct timespec deadline = hc_timespec(hc_now() + IDLE_THREAD_LIFE);
    int error = 0;

    pthread_mutex_lock(&lock);
    while (job_count == 0 && !error)
        error = pthread_cond_clockwait(&job_posted, &lock, CLOCK_MONOTONIC, &deadline);
    hc_job *job = hc_process_usable() ? STAILQ_FIRST(&jobs) : NULL;
    if (job) {
        STAILQ_REMOVE_HEAD(&jobs, link);
        job_count--;
    }
    idle_threads--;
    pthread_mutex_unlock(&lock);
    return job;
}

static void *thread_main(void *first_job) {
    for (hc_job *job = first_job; job; job = take_job()) {
        call(job);

        /* Before the stream resumes, so that its next callback needs no new thread. */
        pthread_mutex_lock(&lock);
        idle_threads++;
        pthread_mutex_unlock(&lock);
        hc_job_finish(job);
    }
    return NULL;
}

hc_status hc_job_post(hc_job *job) {
    hc_retain(job);

    pthread_mutex_lock(&lock);
    bool has_thread = idle_threads > job_count;
    if (has_thread) {
        STAILQ_INSERT_TAIL(&jobs, job, link);
        job_count++;
        pthread_cond_signal(&job_posted);
    }
    pthread_mutex_unlock(&lock);
    if (has_thread) return HC_OK;

    hc_status status = hc_spawn("hc-callback", thread_main, job);
    if (status != HC_OK) hc_release(job);
    return status;
}

void hc_job_notify(hc_stream *stream, void (*function)(void *), void *argument) {
    hc_job *job = hc_job_create(stream, function, argument);
    if (!job) {
        function(argument);
        return;
    }

    job->is_notice = true;
    stream->notices++;
    if (hc_job_post(job) == HC_OK)
        hc_release(job);
    else
        hc_job_run(job);
}

/* ---- The exception callback ---- */

_Atomic aclrtExceptionInfoCallback hc_exception_callback;

typedef struct exception {
    aclrtExceptionInfo info;
    aclrtExceptionInfoCallback callback;
} exception;

static void deliver(void *self) {
    exception *raised = self;
    raised->callback(&raised->info);
    hc_free(raised);
}

void hc_exception_raise(const aclrtExceptionInfo *info, hc_stream *stream) {
    aclrtExceptionInfoCallback callback = hc_exception_callback;
    if (!callback) return;
    char message[HC_MESSAGE_SIZE]; /* the callback may make calls that fail */
    snprintf(message, sizeof message, "%s", hc_message());

    exception *raised = hc_alloc(sizeof *raised);
    if (raised) {
        *raised = (exception){.info = *info, .callback = callback};
        if (stream)
            hc_job_notify(stream, deliver, raised);
        else
            deliver(raised);
    }

    hc_message_set("%s", message);
}
