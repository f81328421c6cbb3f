/* The checker's view of tasks: who asked for each, what it touches, and what it waits for. */
#pragma once

#include "base/alloc.h"
#include "runtime/stream.h"
#include "tools/check/blocks.h"

/* What is in a task's slot. */
typedef struct hc_note {
    hc_object object;
    hc_actor actor;
    hc_moment moment; /* zero in a captured graph */
    bool is_counted;  /* among the process's unfinished tasks, since it touches memory */
    hc_block_list blocks;
    bool spoils_a_tensor; /* with its workspace. It is set as the task starts. */

    /* The words that it will store to. If there are any, it is listed under the checker's lock. */
    HC_VECTOR(const _Atomic uint64_t *) stores;
    LIST_ENTRY(hc_note) store_link;
} hc_note;

/* A task that is parked with no time limit. It is copied from the task, and lasts no longer. */
typedef struct hc_blocked_task {
    hc_wait wait; /* for nothing, if there is no such task */
    hc_actor actor;
    const char *label;
    const struct hc_shadow *memory; /* that has the word, if it is the program's */
} hc_blocked_task;

/* What is in a run's slot, from its first submission. */
typedef struct hc_run_notes {
    hc_object object;
    /* For the thread that is running it: the task that was submitted, and any within its graph. */
    hc_note *submitted, *captured;
    hc_blocked_task blocked; /* written by that thread, under the checker's lock */

    _Atomic uint64_t last_submission; /* these two are written in streams.c, under its lock */
    bool is_listed;
    atomic_bool is_held, is_granted; /* by schedule.c */
} hc_run_notes;

/* Each stream that streams.h lists has them. */
static inline hc_run_notes *hc_stream_notes(hc_stream *stream) {
    return stream->run.slots[HC_CHECKER];
}

/* Who asked for the task that the run is at. */
hc_actor hc_current_actor(const hc_run_notes *notes);

/* The observer's members of the same names. */
void hc_tasks_submitted(hc_task *task, hc_run *run);
void hc_tasks_captured(hc_task *task);
void hc_tasks_started(const hc_task *task, hc_run *run);
void hc_tasks_stopped(const hc_task *task, hc_run *run, hc_status status);

/* Under the checker's lock: the stream of a queued task that will store to the word. */
bool hc_tasks_find_writer(const _Atomic uint64_t *word, uint32_t *stream);
