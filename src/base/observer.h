/* The one way for a tool to see what the library does.
 *
 * A tool attaches an observer, and gets a slot of its own in each call, allocation, task and run.
 * Nothing else knows what is in a slot. With no tool attached, each event costs one branch.
 *
 * Events come on whichever thread causes them, and on several at once. An observer may allocate and
 * take its own locks, but must not wait for queued work. It changes an outcome only through a
 * pointer that it is given for that. */
#pragma once

#include "base/handle.h"

/* Tools hear of an event in this order. */
typedef enum hc_tool { HC_PROFILER, HC_CHECKER, HC_FAULT_INJECTOR, HC_TOOL_COUNT } hc_tool;

/* It starts as zero. */
typedef union hc_slot {
    void *pointer;
    int64_t number;
} hc_slot;

typedef enum hc_memory_change {
    HC_PART_LEASED,
    HC_PART_SHRUNK,
    HC_PART_MAPPED,
    HC_PART_MAPPED_SHARED, /* to memory that others may have written, or another device's */
    HC_PART_FREED,
} hc_memory_change;

/* Names one failure as events pass it from stream to stream. 0 is none, or an abort. */
typedef uint64_t hc_failure_id;

struct hc_allocation;
struct hc_host_wait;
struct hc_run;
struct hc_stamp;
struct hc_task;

/* Any member may be NULL. */
typedef struct hc_observer {
    /* ---- Host threads. `slots` has one for each tool, and lasts for the call. ---- */

    /* A failure that is put in *status stands in for the call. One may be there already. */
    void (*call_began)(const char *name, hc_slot *slots, hc_status *status);
    /* `code` is what the program gets. */
    void (*call_ended)(const char *name, const hc_slot *slots, int32_t code);
    /* The wait may be looked at from any thread until it has ended. */
    void (*wait_began)(const struct hc_host_wait *wait);
    void (*wait_ended)(void);
    /* Around one of the program's functions. `waiter` is the task that waits for it, or NULL. */
    void (*callback_began)(void);
    void (*callback_ended)(const struct hc_stamp *waiter);
    /* A call asks whether a stream has got this far. The tool may change a yes to "not yet". */
    void (*queried)(const struct hc_stamp *stamp, bool *is_complete);

    /* ---- Handles and memory ---- */

    /* The kind is HC_HANDLE_NONE when the handle with that index closes. */
    void (*handle_changed)(size_t index, hc_handle_kind kind);
    /* Before it is listed, so this may change its `address`, and pinned memory's `data`. */
    void (*allocation_added)(struct hc_allocation *allocation);
    /* The program asked for only this much. The rest is padding. */
    void (*allocation_padded)(const void *address, size_t usable_size);
    void (*allocation_changed)(struct hc_allocation *allocation, hc_memory_change change,
                               size_t offset, size_t size);
    /* Nothing uses it any more, and the tool must empty its slot. */
    void (*allocation_ended)(struct hc_allocation *allocation);
    /* A call has named some bytes. The tool may refuse what the registry would not. */
    void (*span_named)(const void *address, size_t span, bool starts_in_use, hc_status *outcome);
    /* How much of the device's memory is taken has changed. */
    void (*usage_changed)(int device);

    /* ---- Tasks. A slot of a task or a run holds an hc_object, which is released with it. ---- */

    /* Before it can run. A stream's submissions come one at a time, in their order. */
    void (*submitted)(struct hc_task *task, struct hc_run *run);
    /* It has gone into a graph, and will run in each replay without being submitted. */
    void (*captured)(struct hc_task *task);
    /* Setting *is_held parks the stream before its next task, until hc_stream_wake. */
    void (*holds_back)(struct hc_run *run, bool *is_held);
    /* A task that parks starts and stops repeatedly. */
    void (*started)(const struct hc_task *task, struct hc_run *run);
    /* Anything but HC_OK in *status stands in for running the task. */
    void (*overrides)(const struct hc_task *task, const struct hc_run *run, hc_status *status);
    void (*stopped)(const struct hc_task *task, struct hc_run *run, hc_status status);

    /* ---- Models ---- */

    /* This thread has just made a plan for new shapes, in a call or within a task. */
    void (*planned)(const char *model, int device, int64_t started_at);
    /* As a model loads. Setting *is_watching has each of its executions searched for overflows. */
    void (*watches_models)(bool *is_watching);
    /* The chip's float16 would overflow. `nodes` is the same for each repeat of that. */
    void (*model_overflows)(const struct hc_run *run, const char *nodes, const char *message);

    /* ---- Communication ---- */

    void (*joined)(uint64_t group, uint32_t rank);
    /* Before a communication stops: the time when it had no more ranks to wait for. */
    void (*peers_arrived)(struct hc_run *run, int64_t time);

    /* ---- Failures of queued work ---- */

    /* The program does not know yet. The reason is this thread's message. The task and the run are
     * NULL if the current call is the cause. */
    void (*failed)(hc_failure_id id, hc_status status, const struct hc_task *task,
                   const struct hc_run *run);
    /* It has reached a stream that holds an earlier failure, and will report only that. */
    void (*failure_hidden)(hc_failure_id id, hc_failure_id earlier);
    /* A call is giving it to the program. */
    void (*failure_reported)(hc_failure_id id);
} hc_observer;

/* NULL detaches the tool. The observer must last as long as the process. One that attaches while
 * the program runs may hear of an end without its beginning. */
void hc_observe(hc_tool tool, const hc_observer *observer);

/* For the two below. */
extern const hc_observer *_Atomic hc_observers[HC_TOOL_COUNT];
extern atomic_uint hc_attached_tools; /* a bit for each */

static inline bool hc_is_observed(void) {
    return __builtin_expect(atomic_load_explicit(&hc_attached_tools, memory_order_relaxed) != 0, 0);
}

/* Tells every tool of an event: HC_NOTIFY(started, task, run). */
#define HC_NOTIFY(event, ...)                                                                      \
    do {                                                                                           \
        if (!hc_is_observed()) break;                                                              \
        for (int tool_ = 0; tool_ < HC_TOOL_COUNT; tool_++) {                                      \
            const hc_observer *observer_ = hc_observers[tool_];                                    \
            if (observer_ && observer_->event) observer_->event(__VA_ARGS__);                      \
        }                                                                                          \
    } while (0)
