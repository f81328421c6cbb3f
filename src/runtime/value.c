#include "runtime/value.h"

#include "runtime/stream.h"

/* Its one access is the word. A write stores the operand. */
typedef struct value_task {
    hc_task task;
    hc_condition condition;
} value_task;

static hc_condition condition_of(const hc_task *task) {
    return ((const value_task *)task)->condition;
}

static const _Atomic uint64_t *word_of(const hc_task *task) {
    return hc_place_data(task->accesses[0].place);
}

static hc_status run_write(hc_task *task, hc_run *run) {
    _Atomic uint64_t *word = hc_place_data(task->accesses[0].place);
    uint64_t value = condition_of(task).operand;

    hc_store_log_add(word, value, run->moment, run->depth > 1);
    *word = value;
    hc_watch_notify(word);
    return HC_OK;
}

static hc_status run_wait(hc_task *task, hc_run *run) {
    const _Atomic uint64_t *word = word_of(task);
    uint64_t value = *word;
    if (hc_condition_holds(condition_of(task), value))
        return hc_store_log_learn(word, &run->stream->timeline);

    if (hc_run_is_cancelled(run)) return HC_OK;
    HC_TRY(hc_run_check_wait_timeout(run));
    hc_watch(&run->stream->waiter, word, value, run->deadline);
    return HC_PARKED;
}

static hc_wait describe_wait(const hc_task *task) {
    return (hc_wait){
        .kind = HC_WAITS_FOR_VALUE, .word = word_of(task), .condition = condition_of(task)};
}

static const hc_task_type write_type = {.name = "value write",
                                        .traits = HC_TASK_NEEDS_MOMENT,
                                        .run = run_write,
                                        .stored_word = word_of};
static const hc_task_type wait_type = {
    .name = "value wait", .run = run_wait, .describe_wait = describe_wait};

static hc_status submit(hc_stream *stream, const hc_task_type *type, hc_place word,
                        hc_condition condition) {
    value_task *self = hc_task_create(type, sizeof *self, 1);
    if (!self) return HC_NO_MEMORY;

    self->condition = condition;
    self->task.brief = true;
    hc_access *access = &self->task.accesses[0];
    access->place = hc_place_copy(word, 0);
    hc_access_set_bytes(access, type == &wait_type ? HC_READ : HC_WRITE, sizeof(uint64_t));
    return hc_stream_submit(stream, &self->task);
}

hc_status hc_value_write(hc_stream *stream, hc_place word, uint64_t value) {
    return submit(stream, &write_type, word, (hc_condition){.operand = value});
}

hc_status hc_value_await(hc_stream *stream, hc_place word, hc_condition condition) {
    HC_TRY(hc_watch_start());
    return submit(stream, &wait_type, word, condition);
}
