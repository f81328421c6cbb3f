/* The streams that have work, closed ones too. A list holds a reference to each, until
 * hc_streams_drop. These take a lock of their own, and then each stream's. */
#pragma once

#include "tools/check/tasks.h"

typedef HC_VECTOR(hc_stream *) hc_stream_list;

/* As a task is submitted, once the stream has its notes. */
void hc_streams_note_submission(hc_stream *stream);
/* Rises with each. */
uint64_t hc_streams_submissions(void);

/* In the order in which they were made. False if one can run: then the list may be incomplete. */
bool hc_streams_list_parked(hc_stream_list *list);
void hc_streams_drop(hc_stream_list *list);
