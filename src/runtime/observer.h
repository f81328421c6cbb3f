/* How tools see device work. With none attached, each place where they could costs one branch. */
#pragma once

#include "runtime/task.h"

/* What a host thread is waiting for: a fence, or a stream to have completed so many tasks. */
typedef struct hc_host_wait {
    const struct hc_fence *fence;
    const hc_stream *stream;
    uint64_t count;
} hc_host_wait;

struct hc_job;

/* Any member may be NULL. */
typedef struct hc_observer {
    /* Before it can run, and under the stream's lock. The stream is NULL in a blocking call. */
    void (*submitted)(hc_task *task, hc_stream *stream);
    /* A task that parks starts and stops repeatedly. */
    void (*started)(const hc_task *task, hc_run *run);
    void (*stopped)(const hc_task *task, hc_run *run, hc_status status);
    void (*captured)(hc_task *task, const hc_stream *stream);
    /* True parks the stream before its next task, until hc_stream_wake. */
    bool (*holds_back)(hc_stream *stream);
    /* Anything but HC_OK stands in for running the task. */
    hc_status (*overrides)(const hc_task *task, const hc_run *run);
    /* NULL when the wait is over. */
    void (*waits)(const hc_host_wait *wait);
    /* Around a call to one of the program's functions. */
    void (*calls_back)(const struct hc_job *job, bool has_returned);
    void (*joined)(uint64_t group, uint32_t rank);
    /* Queued work has failed, and the program does not know yet. The reason is this thread's
     * message. The task is NULL if the current call is the cause. */
    void (*failed)(hc_failure_id id, hc_status status, const hc_task *task, const hc_run *run);
    /* A failure has reached a stream that holds an earlier one, and will report only that. */
    void (*failure_hidden)(hc_failure_id id, hc_failure_id earlier);
    /* A call is giving a failure to the program. */
    void (*failure_reported)(hc_failure_id id);
} hc_observer;

typedef enum hc_tool { HC_PROFILER, HC_CHECKER, HC_FAULT_INJECTOR, HC_TOOL_COUNT } hc_tool;

extern const hc_observer *_Atomic hc_observers[HC_TOOL_COUNT];
extern atomic_uint hc_observing_tools; /* a bit for each */

/* NULL for none. An observer must outlive any task that may have seen it. */
void hc_observe(hc_tool tool, const hc_observer *observer);

static inline bool hc_is_observed(void) {
    return atomic_load_explicit(&hc_observing_tools, memory_order_relaxed) != 0;
}

/* Puts `use` before a call of that member of each observer, such as `held |=`. */
#define HC_ASK_OBSERVERS(use, member, ...)                                                         \
    for (int tool_ = hc_is_observed() ? 0 : HC_TOOL_COUNT; tool_ < HC_TOOL_COUNT; tool_++) {       \
        const hc_observer *observer_ = hc_observers[tool_];                                        \
        if (observer_ && observer_->member) use observer_->member(__VA_ARGS__);                    \
    }
#define HC_TELL_OBSERVERS(member, ...) HC_ASK_OBSERVERS(, member, __VA_ARGS__)
