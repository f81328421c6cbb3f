/* A recording: the graph that a capture makes. Each captured stream is a branch. The graph keeps
 * only edges between branches; clocks come from the streams that replay it.
 *
 * Everything here is an hc_object. A recording owns its segments, a segment its sequences, and a
 * sequence its tasks. Once the capture has ended, only a task group's sequences change. */
#pragma once

#include "base/alloc.h"
#include "runtime/mark.h"

/* Tasks that run one after another. */
typedef struct hc_sequence {
    hc_object object;
    uint64_t version;
    HC_VECTOR(hc_task *) tasks;
    size_t hook_count;       /* of the tasks that have a launch hook */
    HC_VECTOR(void *) holds; /* on the pool blocks that the tasks use */
} hc_sequence;

/* A stretch of one branch with no edge inside it. A task group is a segment with a handle. */
typedef struct hc_segment {
    hc_object object;
    void *group_handle;               /* or NULL */
    HC_VECTOR(uint64_t) call_numbers; /* by task: its place among all the captured calls */

    hc_spinlock lock;     /* for these two */
    hc_sequence *latest;  /* for replays launched from now on */
    hc_sequence *applied; /* for replays under way: the last update that its stream has reached */
} hc_segment;

typedef enum hc_step_kind { HC_STEP_RUN, HC_STEP_RECORD, HC_STEP_WAIT } hc_step_kind;

typedef struct hc_step {
    hc_step_kind kind;
    size_t branch;
    size_t edge;         /* to record or wait for */
    hc_segment *segment; /* to run */
} hc_step;

typedef struct hc_branch {
    hc_stream *captured; /* while the capture lasts */
    hc_segment *open;    /* where its next task goes */
    hc_stream *helper;   /* replays it. Branch 0 has none, and runs on the caller's stream. */
} hc_branch;

typedef struct hc_destroy_callback {
    void (*function)(void *);
    void *argument;
} hc_destroy_callback;

typedef struct hc_recording {
    hc_object object;
    uint64_t id;
    void *handle;
    int device;
    HC_VECTOR(hc_branch) branches;
    HC_VECTOR(hc_step) steps; /* in the order of the captured calls */
    size_t edge_count;
    uint64_t call_count;
    HC_VECTOR(void *) holds;
    const char *_Atomic spoilt_by; /* why it can no longer be replayed, or NULL */

    /* Guarded in capture.c. */
    atomic_bool is_capturing;
    bool is_invalidated;
    aclmdlRICaptureMode mode;
    uint32_t thread_id;
    LIST_ENTRY(hc_recording) link;

    pthread_mutex_t lock; /* for the rest */
    bool is_destroyed;
    hc_mark last_replay;
    HC_VECTOR(hc_destroy_callback) callbacks;
    atomic_size_t users; /* the handle, and each queued segment */
} hc_recording;

/* This and hc_segment_create give NULL if memory has run out. */
hc_sequence *hc_sequence_create(void);
/* Takes over the task only on success. */
hc_status hc_sequence_append(hc_sequence *sequence, hc_task *task);

hc_segment *hc_segment_create(void);
/* Both give a reference: to the latest, and to whichever is newer of `launched` and the applied. */
hc_sequence *hc_segment_latest(hc_segment *segment);
hc_sequence *hc_segment_newest(hc_segment *segment, hc_sequence *launched);
/* These make the sequence the latest, and the applied. They take their own references. */
hc_status hc_segment_replace(hc_segment *segment, hc_sequence *sequence);
void hc_segment_apply(hc_segment *segment, hc_sequence *sequence);

/* With one reference for the caller, and an open handle. */
hc_status hc_recording_create(int device, hc_recording **recording);
hc_status hc_recording_on_destroy(hc_recording *recording, void (*function)(void *),
                                  void *argument);
hc_status hc_recording_destroy(hc_recording *recording);
/* Drops a user. The last one runs the destroy callbacks: here, or as a notice of `stream`. */
void hc_recording_leave(hc_recording *recording, hc_stream *stream);
hc_status hc_recording_require_ended(const hc_recording *recording);

/* To be freed with hc_free. */
hc_status hc_recording_to_json(hc_recording *recording, char **text);
