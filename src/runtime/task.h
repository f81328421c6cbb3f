/* The task: the one record of a piece of device work. It owns its arguments and declares the
 * memory it touches. Running never changes a task that can be captured, so a graph can run it
 * again.
 *
 * The files of this folder call only those on later lines:
 *
 *     context, process         contexts; aclInit
 *     device                   all of a device's streams at once
 *     copy, value, event, callback    the tasks that the program queues
 *     capture, replay, recording      making a graph; running it; the graph itself
 *     mark                     tasks that signal and await semaphores
 *     stream                   one queue of tasks
 *     task                     one task
 *     job                      calling the program's functions
 *     semaphore, watch         what a stream can be parked on
 *     scheduler, gate          the workers; stopping them all
 *     thread, stream_set, store_log
 */
#pragma once

#include <bsd/sys/queue.h>

#include "base/limits.h"
#include "base/observer.h"
#include "memory/registry.h"
#include "runtime/store_log.h"
#include "runtime/thread.h"

typedef struct hc_task hc_task;
typedef struct hc_stream hc_stream;

/* ---- The memory that a task touches ---- */

typedef enum hc_access_mode { HC_READ = 1, HC_WRITE = 2 } hc_access_mode;

typedef struct hc_access {
    hc_place place;
    hc_access_mode mode;
    bool is_workspace;     /* of the program's, which must not count on what is left in it */
    bool may_be_unwritten; /* it is read only to keep the elements that the task does not replace */
    int rank;
    size_t element_size;
    int64_t dims[HC_MAX_RANK], strides[HC_MAX_RANK]; /* in elements */
} hc_access;

static inline void hc_access_set_bytes(hc_access *access, hc_access_mode mode, size_t size) {
    access->mode = mode;
    access->rank = 0;
    access->element_size = size;
}

static inline size_t hc_access_bytes(const hc_access *access) {
    size_t size = access->element_size;
    for (int d = 0; d < access->rank; d++) size *= (size_t)access->dims[d];
    return size;
}

/* ---- What a task waits for, as it tells the tools ---- */

typedef enum hc_wait_kind {
    HC_WAITS_FOR_NOTHING,
    HC_WAITS_FOR_MARK,     /* a point in another stream, known when the task was queued */
    HC_WAITS_FOR_VALUE,    /* whichever store makes a word of memory meet a condition */
    HC_WAITS_FOR_CALLBACK, /* a function of the program's to return */
    HC_WAITS_FOR_RANKS,
} hc_wait_kind;

typedef enum hc_meeting_kind {
    HC_MEETS_ALL,
    HC_SENDS_TO_PEER,
    HC_RECEIVES_FROM_PEER,
    HC_MEETS_SOME,
} hc_meeting_kind;

/* One rank's part in a communication. */
typedef struct hc_meeting {
    uint64_t group; /* the same on all its ranks */
    const char *group_name;
    hc_meeting_kind kind;
    uint32_t rank, peer;
} hc_meeting;

/* Its pointers last as long as the task. */
typedef struct hc_wait {
    hc_wait_kind kind;
    hc_stamp mark;
    const _Atomic uint64_t *word;
    hc_condition condition; /* on the word */
    hc_meeting meeting;
} hc_wait;

/* ---- Tasks ---- */

/* The changing state of whatever runs tasks: a stream, or a blocking call. Only the thread that is
 * running its tasks touches it, though a tool may fill its slot on submission. */
typedef struct hc_run {
    hc_stream *stream; /* NULL in a blocking call, where tasks cannot park */
    int device;

    /* Tasks nest as a graph's segment, a model's launch, and one step of that. */
    int depth;               /* 1 in a task that was submitted itself */
    const hc_moment *moment; /* of that outermost task */
    void *ticket;            /* what the task's `launch` gave for this replay, or NULL */

    /* These last while one task parks and resumes. */
    bool resuming;
    void *state; /* the task's own */
    int64_t deadline;

    void *_Atomic slots[HC_TOOL_COUNT];
} hc_run;

typedef enum hc_task_traits {
    HC_TASK_ORDERS = 1,    /* runs even on a stopped stream, so that its waiters are not stranded */
    HC_TASK_COMPUTES = 2,  /* is bound by the operator timeout */
    HC_TASK_COMPOSITE = 4, /* runs other tasks, which pass the observers themselves */
    HC_TASK_NEEDS_MOMENT = 8,
} hc_task_traits;

typedef struct hc_task_type {
    const char *name;
    unsigned traits;
    /* It must not block: it arranges to be woken, and gives HC_PARKED. */
    hc_status (*run)(hc_task *task, hc_run *run);

    /* The rest may be NULL. */

    /* Drops everything but the accesses, and ends with hc_task_free, which is the default. */
    void (*destroy)(hc_task *task);
    /* In place of `run` on a stopped stream, if others are counting on the task. */
    void (*skip)(hc_task *task);
    /* For a captured task, on the thread that launches a replay, in the order of the captured
     * calls. It may give an hc_object, which the replay releases once the task has run or been
     * dropped. */
    hc_status (*launch)(hc_task *task, void **ticket);
    hc_wait (*describe_wait)(const hc_task *task);
    /* The word that it stores to, if that may end another task's HC_WAITS_FOR_VALUE. */
    const _Atomic uint64_t *(*stored_word)(const hc_task *task);
} hc_task_type;

struct hc_task {
    const hc_task_type *type;
    const char *label; /* a node or operator name, or NULL */
    hc_access *accesses;
    size_t access_count;
    uint32_t size; /* of its memory */
    bool brief;    /* takes less time than waking a thread */

    /* Set on submission. */
    uint32_t thread_id;
    hc_moment moment; /* `known` only with HC_TASK_NEEDS_MOMENT; zero in a captured graph */
    hc_task *next;

    void *slots[HC_TOOL_COUNT];
};

/* A zeroed task of `size` bytes, followed by room for its accesses. NULL if memory has run out. */
void *hc_task_create(const hc_task_type *type, size_t size, size_t access_count);
/* Closes its accesses, and calls its type's `destroy`. */
void hc_task_destroy(hc_task *task);
void hc_task_free(hc_task *task);

static inline hc_wait hc_task_wait(const hc_task *task) {
    if (task->type->describe_wait) return task->type->describe_wait(task);
    return (hc_wait){.kind = HC_WAITS_FOR_NOTHING};
}

static inline const _Atomic uint64_t *hc_task_stored_word(const hc_task *task) {
    return task->type->stored_word ? task->type->stored_word(task) : NULL;
}

/* Runs a task, or a step of a composite one, past the observers. Inside the gate. */
hc_status hc_task_execute(hc_task *task, hc_run *run);
/* Runs and destroys a task on the calling thread. */
hc_status hc_task_run_now(hc_task *task, hc_thread *thread, int device);

/* Releases what the tools keep in it. */
void hc_run_end(hc_run *run);

/* In nanoseconds; 0 is no limit. */
extern _Atomic int64_t hc_execute_timeout, hc_wait_timeout;
