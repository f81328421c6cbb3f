/* The calls, tasks and memory of one profiled process. */
#pragma once

#include "tools/report/names.h"
#include "tools/report/report.h"
#include "tools/trace.h"

/* Of the records' clock. Any offset can be added to it. */
#define HC_LONGEST_UPTIME (HC_LATEST / 2)

typedef enum hc_task_kind {
    HC_OTHER_TASK,
    HC_LAUNCH_TASK, /* this and the next only hold other tasks */
    HC_SEGMENT_TASK,
    HC_WAITING_TASK,
    HC_COMMUNICATION_TASK,
    HC_PLANNING_TASK,
    HC_MARKER_TASK, /* the profiler's own, which is left out */
} hc_task_kind;

typedef struct hc_activity_name {
    uint64_t key;
    const char *text;
} hc_activity_name;

typedef struct hc_activity_description {
    uint64_t key;
    hc_task_kind kind;
    hc_task_description texts;
} hc_activity_description;

/* Where tasks run one after another: a stream, or a thread's blocking calls. */
typedef struct hc_task_queue {
    int32_t device;
    uint32_t stream, thread;
} hc_task_queue;

typedef struct hc_recorded_call {
    int64_t start, end;
    hc_name name;
    uint32_t thread;
    int32_t status;
} hc_recorded_call;

typedef struct hc_recorded_submission {
    int64_t time;
    uint64_t id;
    uint32_t thread;
} hc_recorded_submission;

typedef struct hc_recorded_task {
    int64_t start, end;
    uint64_t id, link;
    hc_name name, description, queue;
    int32_t status;
    uint8_t level;
} hc_recorded_task;

typedef struct hc_recorded_usage {
    int64_t time;
    uint64_t bytes;
    int32_t device;
} hc_recorded_usage;

struct hc_activity {
    hc_arena arena;
    uint32_t pid;
    const char *owner;
    int64_t offset, latest;
    HC_MAP(hc_activity_name) names;
    HC_MAP(hc_activity_description) descriptions;
    HC_MAP(hc_task_queue) queues;

    HC_VECTOR(hc_recorded_call) calls; /* once it is finished, by thread and then by start */
    HC_VECTOR(hc_recorded_task) tasks; /* by start, so that a task comes before its steps */
    HC_VECTOR(hc_recorded_submission) submissions;
    HC_VECTOR(hc_recorded_usage) usages;

    void *given_out;
};

static inline const hc_activity_description *hc_description_of(const hc_activity *a,
                                                               const hc_recorded_task *task) {
    return &a->descriptions.items[task->description];
}

/* When a collective stopped waiting, and began to transfer. */
static inline int64_t hc_peers_arrived(const hc_recorded_task *task) {
    return HC_MAX((int64_t)HC_MIN(task->link, (uint64_t)task->end), task->start);
}
