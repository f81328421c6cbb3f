/* Callbacks that wait for a thread of the program's to fetch them. Threads go by pthread_t. */
#pragma once

#include "runtime/callback.h"

hc_status hc_mailbox_subscribe(uint64_t thread, hc_stream *stream);
hc_status hc_mailbox_unsubscribe(uint64_t thread, hc_stream *stream);
/* Ends the stream's subscription, if it has one. */
void hc_mailbox_detach(hc_stream *stream);

hc_status hc_mailbox_launch(hc_stream *stream, void (*function)(void *), void *argument,
                            bool blocks_stream);
/* Takes its own reference to the job. */
hc_status hc_mailbox_post(uint64_t thread, hc_job *job);
/* Runs one callback for the calling thread. */
hc_status hc_mailbox_process(int64_t deadline);
