/* Queued stores to, and waits on, a 64-bit word. */
#pragma once

#include "runtime/task.h"

/* In the order of the ACL_STREAM_WAIT_VALUE_ flags. */
typedef enum hc_comparison {
    HC_AT_LEAST,
    HC_EQUAL,
    HC_ANY_BIT,
    HC_ANY_BIT_CLEAR_IN_BOTH
} hc_comparison;

typedef struct hc_value_wait {
    hc_comparison comparison;
    uint64_t value;
    int32_t writer_pid; /* if not 0, the wait fails should that process end */
    bool is_signal;     /* the word is that of an hc_signal */
} hc_value_wait;

/* An event that is a word. As any event does, it passes its stream's failure on. */
typedef struct hc_signal {
    _Atomic uint64_t word;
    _Atomic hc_status failure;
    _Atomic hc_failure_id failure_id;
} hc_signal;

bool hc_value_satisfies(uint64_t word, hc_value_wait wait);
/* What a task stores or waits for, as its one access tells, or NULL if it does neither. */
const hc_value_wait *hc_task_value(const hc_task *task);

/* These copy the place. */
hc_status hc_value_write(hc_stream *stream, hc_place word, uint64_t value);
/* Stores to an hc_signal, even on a stopped stream. A `rising` store never lowers the word. */
hc_status hc_value_signal(hc_stream *stream, hc_place signal, uint64_t value, bool rising);
hc_status hc_value_await(hc_stream *stream, hc_place word, hc_value_wait wait);

/* The same wait on the calling thread. Fails with HC_EVENT_TIMEOUT. */
hc_status hc_value_sleep(hc_thread *thread, hc_place word, hc_value_wait wait, int64_t deadline);
