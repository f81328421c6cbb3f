/* Tasks that call a function of the program's. It runs on one of our threads, or on a thread that
 * the program has subscribed to the stream, and which fetches it. Threads go by their pthread_t. */
#pragma once

#include "runtime/task.h"

/* On one of our threads. The stream waits for it. */
hc_status hc_callback_launch(hc_stream *stream, void (*function)(void *), void *argument);
/* On the subscribed thread. Fails if there is none. */
hc_status hc_callback_launch_subscribed(hc_stream *stream, void (*function)(void *), void *argument,
                                        bool blocks_stream);

/* For a task that decides as it runs: hands a job to the thread of the job's stream, which takes
 * its own reference. */
struct hc_job;
hc_status hc_callback_post(struct hc_job *job);

hc_status hc_callback_subscribe(uint64_t thread, hc_stream *stream);
/* If it was the thread's last stream, callbacks that have yet to run fail their streams. */
hc_status hc_callback_unsubscribe(uint64_t thread, hc_stream *stream);
/* The same for whichever thread the stream has, if any. */
void hc_callback_detach(hc_stream *stream);

/* Blocks until there is a callback for the calling thread, and runs it. */
hc_status hc_callback_process(int64_t deadline);
