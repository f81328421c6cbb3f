/* What the runtime keeps for each host thread, and whether this process can use it at all. */
#pragma once

#include "acl/acl_mdl.h"
#include "base/clock.h"

/* Only its own thread touches it, apart from the timeline. It is freed as the thread ends. */
typedef struct hc_thread {
    hc_timeline timeline;
    struct hc_context *context; /* may have been ended by another thread */
    struct hc_stream *serving;  /* the stream that waits for the callback this thread is in */
    bool in_callback;
    aclmdlRICaptureMode capture_mode;
    uint32_t os_id;
} hc_thread;

/* Fails in a child forked from a process that had started the runtime, and during exit. */
hc_status hc_thread_get(hc_thread **thread);

/* NULL unless this thread has made a call. */
hc_thread *hc_thread_current(void);

/* From now on, forked children are refused: they have our locks but not our threads. */
void hc_process_commit(void);
bool hc_process_usable(void);
void hc_process_mark_exiting(void);
