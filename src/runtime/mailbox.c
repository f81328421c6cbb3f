#include "runtime/mailbox.h"

#include "base/alloc.h"
#include "runtime/observer.h"
#include "runtime/stream.h"

#define UNSERVED "the stream was unsubscribed before its callback ran"

typedef struct hc_mailbox {
    uint64_t thread;
    size_t stream_count; /* it is listed while this is not 0 */
    hc_job_queue jobs;
    LIST_ENTRY(hc_mailbox) link;
} hc_mailbox;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, hc_mailbox) mailboxes;
static hc_bell bell; /* one for all, since a thread may wait before it has a mailbox */

static hc_mailbox *find(uint64_t thread) {
    hc_mailbox *mailbox;
    LIST_FOREACH (mailbox, &mailboxes, link)
        if (mailbox->thread == thread) break;
    return mailbox;
}

static hc_status subscribe_locked(uint64_t thread, hc_stream *stream) {
    HC_REQUIRE(!stream->mailbox, HC_STREAM_SUBSCRIPTION, "stream %u already has a callback thread",
               stream->timeline.id);
    hc_mailbox *mailbox = find(thread);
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

hc_status hc_mailbox_subscribe(uint64_t thread, hc_stream *stream) {
    return HC_LOCKED(&lock, subscribe_locked(thread, stream));
}

static void detach_locked(hc_stream *stream) {
    hc_mailbox *mailbox = stream->mailbox;
    stream->mailbox = NULL;
    if (!mailbox || --mailbox->stream_count > 0) return;
    for (hc_job *job; (job = STAILQ_FIRST(&mailbox->jobs));) {
        STAILQ_REMOVE_HEAD(&mailbox->jobs, link);
        hc_status status = hc_fail(HC_NO_CALLBACK_THREAD, UNSERVED);
        hc_failure_id id = hc_failure_id_create();
        HC_TELL_OBSERVERS(failed, id, status, NULL, NULL);
        hc_stream_fail(job->stream, status, id);
        hc_fence_signal(&job->fence, HC_OK, NULL);
        hc_release(job);
    }
    LIST_REMOVE(mailbox, link);
    hc_free(mailbox);
    hc_bell_ring(&bell);
}

void hc_mailbox_detach(hc_stream *stream) {
    pthread_mutex_lock(&lock);
    detach_locked(stream);
    pthread_mutex_unlock(&lock);
}

hc_status hc_mailbox_unsubscribe(uint64_t thread, hc_stream *stream) {
    pthread_mutex_lock(&lock);
    bool subscribed = stream->mailbox, matches = subscribed && stream->mailbox->thread == thread;
    if (matches) detach_locked(stream);
    pthread_mutex_unlock(&lock);
    HC_REQUIRE(subscribed, HC_STREAM_SUBSCRIPTION, "stream %u has no callback thread",
               stream->timeline.id);
    HC_REQUIRE(matches, HC_THREAD_NOT_SUBSCRIBED, "thread %#llx does not serve stream %u",
               (unsigned long long)thread, stream->timeline.id);
    return HC_OK;
}

hc_status hc_mailbox_launch(hc_stream *stream, void (*function)(void *), void *argument,
                            bool blocks_stream) {
    pthread_mutex_lock(&lock);
    uint64_t server = stream->mailbox ? stream->mailbox->thread : 0;
    pthread_mutex_unlock(&lock);
    HC_REQUIRE(server, HC_NO_CALLBACK_THREAD,
               "no thread serves stream %u; call aclrtSubscribeReport first", stream->timeline.id);
    return hc_callback_launch(stream, server, function, argument, blocks_stream);
}

hc_status hc_mailbox_post(uint64_t thread, hc_job *job) {
    pthread_mutex_lock(&lock);
    hc_mailbox *mailbox = find(thread);
    if (mailbox) {
        hc_retain(job);
        STAILQ_INSERT_TAIL(&mailbox->jobs, job, link);
    }
    pthread_mutex_unlock(&lock);
    HC_REQUIRE(mailbox, HC_NO_CALLBACK_THREAD, UNSERVED);
    hc_bell_ring(&bell);
    return HC_OK;
}

hc_status hc_mailbox_process(int64_t deadline) {
    for (bool was_subscribed = false;;) {
        uint32_t peeked = hc_bell_peek(&bell);
        pthread_mutex_lock(&lock);
        hc_mailbox *mailbox = find((uint64_t)pthread_self());
        hc_job *job = mailbox ? STAILQ_FIRST(&mailbox->jobs) : NULL;
        if (job) STAILQ_REMOVE_HEAD(&mailbox->jobs, link);
        pthread_mutex_unlock(&lock);
        if (job) {
            hc_job_run(job);
            return HC_OK;
        }
        bool dismissed = was_subscribed && !mailbox;
        was_subscribed = mailbox;
        if (!dismissed && hc_bell_sleep(&bell, peeked, deadline)) continue;
        HC_REQUIRE(was_subscribed, HC_THREAD_NOT_SUBSCRIBED, "this thread serves no stream");
        return hc_fail(HC_CALLBACK_TIMEOUT, "no callback came within the timeout");
    }
}
