/* Events. Each kind is a way to use a semaphore:
 *
 *     ordinary   Each record places a new mark, and a wait is for the latest at the time.
 *     external   One semaphore is a flag, so a wait may be queued before the record.
 *     shared     One semaphore, which other processes map, counts the records.
 *
 * An event is an hc_object, and thread-safe. Only hc_event_synchronize waits for it. */
#pragma once

#include "runtime/mark.h"

typedef struct hc_event hc_event;

/* `is_rerecordable` is the kind from aclrtCreateEventExWithFlag. */
hc_status hc_event_create(uint32_t flags, bool is_rerecordable, hc_event **event);
hc_status hc_event_export(hc_event *event, uint64_t *share_id);
hc_status hc_event_import(uint64_t share_id, hc_event **event);

hc_status hc_event_record(hc_event *event, hc_stream *stream);
hc_status hc_event_reset(hc_event *event, hc_stream *stream);
hc_status hc_event_await(hc_event *event, hc_stream *stream);

/* Also returns the failure, if any, of the work before the record. */
hc_status hc_event_synchronize(hc_event *event, hc_thread *thread, int64_t deadline);
hc_status hc_event_query(hc_event *event, hc_thread *thread, bool *is_complete);
hc_status hc_event_time(hc_event *event, int64_t *time);
/* Not for a rerecordable event. */
bool hc_event_has_waiters(hc_event *event);
/* Fails for a rerecordable event, to which `what` does not apply. */
hc_status hc_event_require_classic(const hc_event *event, const char *what);
