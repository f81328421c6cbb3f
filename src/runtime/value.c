#include "runtime/value.h"

#include <stdio.h>
#include <unistd.h>

#include "runtime/stream.h"
#include "runtime/watch.h"

#define WRITER_CHECK_INTERVAL (100 * HC_MILLISECOND)
enum { LONGEST_HOST_NAP_US = 1000 };

typedef struct value_task {
    hc_task task;
    hc_value_wait wait;
    bool rising;
} value_task;

/* The moment of the last store to each word, for the wait that it ends. A collision only
 * forgets an ordering; it never invents one. */
static struct last_store {
    const void *word;
    hc_moment moment;
} last_stores[1021];
static hc_spinlock stores_lock;

static struct last_store *last_store_of(const _Atomic uint64_t *word) {
    return &last_stores[(uintptr_t)word / sizeof *word % HC_COUNT(last_stores)];
}

static hc_moment moment_of_last_store(const _Atomic uint64_t *word) {
    struct last_store *store = last_store_of(word);
    hc_spin_lock(&stores_lock);
    hc_moment moment = store->word == word ? hc_moment_copy(&store->moment) : (hc_moment){0};
    hc_spin_unlock(&stores_lock);
    return moment;
}

static hc_status run_write(hc_task *task, hc_run *run) {
    value_task *self = (value_task *)task;
    _Atomic uint64_t *word = hc_place_data(task->accesses[0].place);
    if (self->wait.is_signal) {
        hc_signal *signal = (hc_signal *)word;
        signal->failure = run->stream->failure;
        signal->failure_id = run->stream->failure_id;
    }
    struct last_store *store = last_store_of(word);
    hc_spin_lock(&stores_lock);
    hc_moment_drop(&store->moment);
    *store = (struct last_store){word, hc_moment_copy(&task->moment)};
    hc_spin_unlock(&stores_lock);
    uint64_t old = *word;
    while (!(self->rising && old > self->wait.value) &&
           !atomic_compare_exchange_weak(word, &old, self->wait.value)) {
    }
    hc_watch_notify(word);
    return HC_OK;
}

bool hc_value_satisfies(uint64_t word, hc_value_wait wait) {
    switch (wait.comparison) {
    case HC_AT_LEAST: return word >= wait.value;
    case HC_EQUAL: return word == wait.value;
    case HC_ANY_BIT: return (word & wait.value) != 0;
    default: return ~(word | wait.value) != 0;
    }
}

static hc_status check_writer(const _Atomic uint64_t *word, hc_value_wait wait) {
    if (!wait.writer_pid) return HC_OK;
    char path[32]; /* unlike kill, this tells a zombie from a live process */
    snprintf(path, sizeof path, "/proc/%d/exe", wait.writer_pid);
    HC_REQUIRE(readlink(path, (char[1]){0}, 1) > 0 || hc_value_satisfies(*word, wait),
               HC_RECORDER_ENDED, "process %d ended before reaching the event that it recorded",
               wait.writer_pid);
    return HC_OK;
}

static hc_status outcome_of(const _Atomic uint64_t *word, hc_value_wait wait) {
    hc_status failure = wait.is_signal ? ((const hc_signal *)word)->failure : HC_OK;
    HC_REQUIRE(failure == HC_OK, failure, "the stream that recorded the event had failed");
    return HC_OK;
}

static hc_status run_wait(hc_task *task, hc_run *run) {
    hc_value_wait wait = ((value_task *)task)->wait;
    const _Atomic uint64_t *word = hc_place_data(task->accesses[0].place);
    uint64_t seen = *word;
    if (hc_value_satisfies(seen, wait)) {
        /* Not returned, since the exception callback has heard of it already. */
        hc_status failure = outcome_of(word, wait);
        if (failure != HC_OK)
            hc_stream_fail(run->stream, failure, ((const hc_signal *)word)->failure_id);
        hc_moment moment = moment_of_last_store(word);
        hc_status status = hc_timeline_learn(&run->stream->timeline, &moment);
        hc_moment_drop(&moment);
        return status;
    }
    if (run->cancelled) return HC_OK;
    HC_TRY(hc_watch_check_timeout(run));
    HC_TRY(check_writer(word, wait));
    int64_t recheck = wait.writer_pid ? hc_now() + WRITER_CHECK_INTERVAL : HC_NEVER;
    return hc_watch(run, word, seen, HC_MIN(recheck, run->deadline));
}

static const hc_task_type write_type = {"value write", HC_TASK_NEEDS_MOMENT, run_write, NULL};
static const hc_task_type signal_type = {"value write", HC_TASK_NEEDS_MOMENT | HC_TASK_ORDERS,
                                         run_write, NULL};
static const hc_task_type wait_type = {"value wait", 0, run_wait, NULL};

const hc_value_wait *hc_task_value(const hc_task *task) {
    bool has_one = task->type->run == run_write || task->type == &wait_type;
    return has_one ? &((const value_task *)task)->wait : NULL;
}

static hc_status submit(hc_stream *stream, const hc_task_type *type, hc_place word,
                        hc_value_wait wait, bool rising) {
    value_task *self = hc_task_create(type, sizeof *self, 1);
    if (!self) return HC_NO_MEMORY;
    self->wait = wait;
    self->rising = rising;
    self->task.brief = true;
    self->task.accesses[0].place = hc_place_copy(word, 0);
    hc_access_set_bytes(&self->task.accesses[0], type == &wait_type ? HC_READ : HC_WRITE,
                        sizeof(uint64_t));
    return hc_stream_submit(stream, &self->task);
}

hc_status hc_value_write(hc_stream *stream, hc_place word, uint64_t value) {
    return submit(stream, &write_type, word, (hc_value_wait){.value = value}, false);
}

hc_status hc_value_signal(hc_stream *stream, hc_place signal, uint64_t value, bool rising) {
    return submit(stream, &signal_type, signal, (hc_value_wait){.value = value, .is_signal = true},
                  rising);
}

hc_status hc_value_await(hc_stream *stream, hc_place word, hc_value_wait wait) {
    HC_TRY(hc_watch_start());
    return submit(stream, &wait_type, word, wait, false);
}

hc_status hc_value_sleep(hc_thread *thread, hc_place place, hc_value_wait wait, int64_t deadline) {
    const _Atomic uint64_t *word = hc_place_data(place);
    for (unsigned nap = 16; !hc_value_satisfies(*word, wait);
         nap = HC_MIN(2 * nap, LONGEST_HOST_NAP_US)) {
        HC_TRY(check_writer(word, wait));
        HC_REQUIRE(hc_now() < deadline, HC_EVENT_TIMEOUT, "timed out waiting for the event");
        usleep(nap);
    }
    hc_moment moment = moment_of_last_store(word);
    hc_timeline_witness(&thread->timeline, &moment);
    hc_moment_drop(&moment);
    return outcome_of(word, wait);
}
