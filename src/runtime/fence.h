/* A fence happens once, well or badly. Streams park on it and host threads sleep on it. */
#pragma once

#include "runtime/task.h"

typedef struct hc_fence {
    hc_object object;
    hc_spinlock lock;
    atomic_bool done, has_sleepers;
    hc_bell bell;
    LIST_HEAD(, hc_run) parked;
    /* Valid once done. */
    hc_status status;
    char *message;
    int64_t time;
    hc_failure_id failure_id; /* set before the signal, if it passes a stream's failure on */
} hc_fence;

hc_fence *hc_fence_create(void);

/* Only the first signal counts. */
void hc_fence_signal(hc_fence *fence, hc_status status, const char *message);
/* A done fence's status, with its message set on this thread. */
hc_status hc_fence_outcome(const hc_fence *fence);

/* False if the deadline came first. */
bool hc_fence_sleep(hc_fence *fence, int64_t deadline);
/* For a task's run: the outcome, or HC_PARKED. */
hc_status hc_fence_await(hc_fence *fence, hc_run *run);
void hc_fence_unpark(hc_run *run);
