#include "runtime/task.h"

#include "base/recycle.h"
#include "runtime/gate.h"
#include "runtime/job.h"

_Atomic int64_t hc_execute_timeout, hc_wait_timeout;

void *hc_task_create(const hc_task_type *type, size_t size, size_t access_count) {
    assert(size >= sizeof(hc_task));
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
    for (int tool = 0; tool < HC_TOOL_COUNT; tool++) {
        if (!task->slots[tool]) continue;
        hc_release(task->slots[tool]);
        task->slots[tool] = NULL; /* some types use their tasks again */
    }

    if (task->type->destroy)
        task->type->destroy(task);
    else
        hc_task_free(task);
}

void hc_task_free(hc_task *task) {
    hc_recycled_free(task, task->size);
}

/* A kernel cannot be interrupted, so one that overruns fails when it ends. */
static hc_status run_timed(hc_task *task, hc_run *run, int64_t limit) {

    int64_t start = hc_now();
    HC_TRY(task->type->run(task, run));
    int64_t taken = hc_now() - start;
    HC_REQUIRE(taken <= limit, HC_KERNEL_TIMEOUT,
               "it took %lld us, and the operator timeout is %lld us",
               (long long)(taken / HC_MICROSECOND), (long long)(limit / HC_MICROSECOND));
    return HC_OK;
}

static inline hc_status run_within_timeout(hc_task *task, hc_run *run) {
    int64_t limit = task->type->traits & HC_TASK_COMPUTES ? hc_execute_timeout : 0;
    return limit ? run_timed(task, run, limit) : task->type->run(task, run);
}

/* Out of line, so that a run with no tool attached does not pay for its registers. */
__attribute__((noinline)) static hc_status run_observed(hc_task *task, hc_run *run) {
    hc_status status = HC_OK;
    HC_NOTIFY(started, task, run);
    HC_NOTIFY(overrides, task, run, &status);
    if (status == HC_OK) status = run_within_timeout(task, run);
    HC_NOTIFY(stopped, task, run, status);
    return status;
}

hc_status hc_task_execute(hc_task *task, hc_run *run) {
    int outer_depth = run->depth;
    if (outer_depth == 0) run->moment = &task->moment;

    run->depth = outer_depth + 1;
    hc_status status = hc_is_observed() ? run_observed(task, run) : run_within_timeout(task, run);
    run->depth = outer_depth;

    if (hc_is_failure(status) && task->label) hc_message_prefix("%s", task->label);
    return status;
}

hc_status hc_task_run_now(hc_task *task, hc_thread *thread, int device) {
    hc_run run = {.device = device};
    task->thread_id = thread->os_id;
    task->moment.stamp = hc_timeline_tick(&thread->timeline);
    HC_NOTIFY(submitted, task, &run);

    hc_gate_enter();
    hc_status status = hc_task_execute(task, &run);
    hc_gate_leave();
    assert(status != HC_PARKED);

    if (status != HC_OK) {
        aclrtExceptionInfo info = {.task_id = (uint32_t)task->moment.stamp.count,
                                   .stream_id = UINT32_MAX,
                                   .thread_id = task->thread_id,
                                   .device_id = (uint32_t)device,
                                   .status = status};
        hc_exception_raise(&info, NULL);
    }
    hc_task_destroy(task);
    hc_run_end(&run);
    return status;
}

void hc_run_end(hc_run *run) {
    for (int tool = 0; tool < HC_TOOL_COUNT; tool++)
        if (run->slots[tool]) hc_release(run->slots[tool]);
}
