#include "runtime/task.h"

#include "base/recycle.h"
#include "runtime/exception.h"
#include "runtime/gate.h"
#include "runtime/observer.h"

_Atomic int64_t hc_execute_timeout, hc_wait_timeout;

void *hc_task_create(const hc_task_type *type, size_t size, size_t access_count) {
    size_t total = size + access_count * sizeof(hc_access);
    hc_task *task = hc_recycled_alloc(total);
    if (!task) return NULL;
    task->type = type;
    task->size = (uint32_t)total;
    task->accesses = (hc_access *)((char *)task + size);
    task->access_count = access_count;
    return task;
}

void hc_task_destroy(hc_task *task) {
    for (size_t i = 0; i < task->access_count; i++) hc_place_close(&task->accesses[i].place);
    hc_moment_drop(&task->moment);
    if (task->note) hc_release(task->note);
    task->note = NULL;
    if (task->type->destroy)
        task->type->destroy(task);
    else
        hc_task_free(task);
}

void hc_task_free(hc_task *task) {
    hc_recycled_free(task, task->size);
}

/* A kernel cannot be interrupted, so one that overruns fails when it ends. */
static hc_status run_within(hc_task *task, hc_run *run, int64_t limit) {
    int64_t start = hc_now();
    HC_TRY(task->type->run(task, run));
    int64_t taken = hc_now() - start;
    HC_REQUIRE(taken <= limit, HC_KERNEL_TIMEOUT,
               "it took %lld us, and the operator timeout is %lld us",
               (long long)(taken / HC_MICROSECOND), (long long)(limit / HC_MICROSECOND));
    return HC_OK;
}

hc_status hc_task_execute(hc_task *task, hc_run *run) {
    hc_status status = HC_OK;
    HC_TELL_OBSERVERS(started, task, run);
    HC_ASK_OBSERVERS(status =, overrides, task, run);
    int64_t limit = task->type->traits & HC_TASK_COMPUTES ? hc_execute_timeout : 0;
    if (status == HC_OK) status = limit ? run_within(task, run, limit) : task->type->run(task, run);
    HC_TELL_OBSERVERS(stopped, task, run, status);
    if (status > HC_OK && task->label) hc_message_prefix("%s", task->label);
    return status;
}

hc_status hc_task_run_now(hc_task *task, hc_thread *thread, int device) {
    hc_run run = {.device = device};
    task->thread_id = thread->os_id;
    task->moment.stamp = hc_timeline_tick(&thread->timeline);
    HC_TELL_OBSERVERS(submitted, task, NULL);
    hc_gate_enter();
    hc_status status = hc_task_execute(task, &run);
    hc_gate_leave();
    if (status != HC_OK) hc_exception_raise(task, &run, status);
    hc_task_destroy(task);
    return status;
}
