/* Copies and fills. A NULL stream here means now, on the calling thread. */
#pragma once

#include "runtime/task.h"

typedef struct hc_copy {
    void *destination;
    const void *source;
    size_t width, height; /* bytes in a row, and rows */
    size_t destination_pitch, source_pitch;
    aclrtMemcpyKind kind;
    bool host_may_be_device; /* a side that the kind puts on the host is not held to that */
} hc_copy;

/* Checks a copy and makes its task. *task is NULL if there is nothing to copy. */
hc_status hc_copy_prepare(const hc_copy *copy, hc_task **task);
/* The same for a copy of one row. */
hc_status hc_copy_prepare_bytes(void *destination, const void *source, size_t size,
                                aclrtMemcpyKind kind, hc_task **task);
hc_status hc_fill_prepare(void *destination, int value, size_t size, hc_task **task);
/* Takes over a prepared task, or NULL. Pageable memory has been finished with on return, so a write
 * to it waits for the stream. */
hc_status hc_transfer_start(hc_task *task, hc_thread *thread, int device, hc_stream *stream);
bool hc_task_is_transfer(const hc_task *task);
