/* The task: the one record of a piece of device work. It owns its arguments and declares the
 * memory it touches. It is never changed by running, so a captured graph can run it again. */
#pragma once

#include <bsd/sys/queue.h>

#include "base/limits.h"
#include "memory/registry.h"
#include "runtime/thread.h"

typedef enum hc_access_mode { HC_READ = 1, HC_WRITE = 2 } hc_access_mode;

typedef struct hc_access {
    hc_place place;
    hc_access_mode mode;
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

/* Names one failure as events pass it from stream to stream. 0 is none, or an abort. */
typedef uint64_t hc_failure_id;

typedef struct hc_task hc_task;
typedef struct hc_stream hc_stream;

/* The changing state of whatever runs tasks: a stream, or a blocking call. */
typedef struct hc_run {
    hc_stream *stream; /* NULL in a blocking call, where tasks cannot park */
    int device;
    bool cancelled;
    /* These last while one task parks and resumes. */
    bool resuming;
    struct hc_fence *job;
    int64_t deadline;
    /* These are for a task that runs a sequence of others. */
    struct hc_sequence *sequence;
    size_t position;
    bool between_tasks;
    const hc_moment *sequence_moment; /* stands in for that of each task */
    /* What the stream is parked on. */
    struct hc_fence *fence;
    LIST_ENTRY(hc_run) fence_link, watch_link;
    bool watching;
    const _Atomic uint64_t *word;
    uint64_t word_seen;
    int64_t wake_time;
    /* For observers. Tasks nest as a graph's segment, a launch, and its step. */
    int depth;
    int64_t started_at[3];
    int64_t peers_arrived_at; /* when the last communication stopped waiting */
    struct hc_experiment *experiment;
    struct hc_run_notes {
        struct hc_note *outer,
            *captured; /* of the task that was submitted, and of one in a graph */
        const hc_task *parked;
        _Atomic uint64_t last_submission;
        atomic_bool is_held, is_granted;
        bool is_listed;
    } check;
} hc_run;

typedef enum hc_task_traits {
    HC_TASK_ORDERS = 1,    /* runs even on a stopped stream, so that its waiters are not stranded */
    HC_TASK_COMPUTES = 2,  /* is bound by the operator timeout */
    HC_TASK_COMPOSITE = 4, /* runs other tasks, which pass the observers themselves */
    HC_TASK_NEEDS_MOMENT = 8,
    HC_TASK_COMMUNICATES = 16,
} hc_task_traits;

/* One rank's part in a communication. */
typedef struct hc_meeting {
    uint64_t group; /* the same on all its ranks */
    uint32_t rank, peer;
    enum { HC_MEETS_ALL, HC_SENDS_TO_PEER, HC_RECEIVES_FROM_PEER, HC_MEETS_SOME } kind;
    const char *group_name;
} hc_meeting;

typedef struct hc_task_type {
    const char *name;
    unsigned traits;
    hc_status (*run)(hc_task *task, hc_run *run);
    /* Drops everything but the accesses, and ends with hc_task_free, which is the default. */
    void (*destroy)(hc_task *task);
    hc_meeting (*meeting)(const hc_task *task); /* with HC_TASK_COMMUNICATES */
    /* In place of `run` on a stopped stream, if others are counting on the task. */
    void (*skip)(hc_task *task);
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
    struct hc_note *note; /* an hc_object, for the checker */
};

/* A zeroed task of `size` bytes, followed by room for its accesses. */
void *hc_task_create(const hc_task_type *type, size_t size, size_t access_count);
void hc_task_destroy(hc_task *task);
void hc_task_free(hc_task *task);

/* Runs a task, or a step of a composite one, past the observers. */
hc_status hc_task_execute(hc_task *task, hc_run *run);
/* Runs and destroys a task on the calling thread. */
hc_status hc_task_run_now(hc_task *task, hc_thread *thread, int device);

/* In nanoseconds; 0 is no limit. */
extern _Atomic int64_t hc_execute_timeout, hc_wait_timeout;
