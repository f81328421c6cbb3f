#include "runtime/fence.h"

#include "base/alloc.h"
#include "base/recycle.h"
#include "runtime/observer.h"
#include "runtime/stream.h"

static void destroy_fence(void *self) {
    hc_free(((hc_fence *)self)->message);
    hc_recycled_free(self, sizeof(hc_fence));
}

hc_fence *hc_fence_create(void) {
    hc_fence *fence = hc_recycled_alloc(sizeof *fence);
    if (fence) hc_object_init(&fence->object, destroy_fence);
    return fence;
}

void hc_fence_signal(hc_fence *fence, hc_status status, const char *message) {
    if (fence->done) return;
    hc_spin_lock(&fence->lock);
    if (!fence->done) {
        fence->status = status;
        fence->message = status == HC_OK ? NULL : hc_strdup(message);
        fence->time = hc_now();
        fence->done = true;
        /* A stream cannot finish, and so cannot be freed, until it has unparked under this lock. */
        hc_run *run;
        LIST_FOREACH (run, &fence->parked, fence_link) hc_stream_wake(run->stream);
    }
    hc_spin_unlock(&fence->lock);
    if (fence->has_sleepers) hc_bell_ring(&fence->bell);
}

hc_status hc_fence_outcome(const hc_fence *fence) {
    if (fence->status == HC_OK) return HC_OK;
    return hc_fail(fence->status, "%s",
                   fence->message ? fence->message
                                  : "a task failed, and there was no memory to keep why");
}

bool hc_fence_sleep(hc_fence *fence, int64_t deadline) {
    hc_host_wait wait = {.fence = fence};
    HC_TELL_OBSERVERS(waits, &wait);
    for (hc_spinner spinner = {0}; !fence->done && hc_spin(&spinner);) {
    }
    while (!fence->done) {
        uint32_t peeked = hc_bell_peek(&fence->bell);
        fence->has_sleepers = true;
        if (!fence->done && !hc_bell_sleep(&fence->bell, peeked, deadline)) break;
    }
    HC_TELL_OBSERVERS(waits, NULL);
    return fence->done;
}

hc_status hc_fence_await(hc_fence *fence, hc_run *run) {
    if (fence->done) return hc_fence_outcome(fence);
    if (run->cancelled) return HC_OK;
    hc_spin_lock(&fence->lock);
    bool parks = !fence->done;
    if (parks) {
        run->fence = hc_retain(fence);
        LIST_INSERT_HEAD(&fence->parked, run, fence_link);
    }
    hc_spin_unlock(&fence->lock);
    return parks ? HC_PARKED : hc_fence_outcome(fence);
}

void hc_fence_unpark(hc_run *run) {
    hc_fence *fence = run->fence;
    if (!fence) return;
    hc_spin_lock(&fence->lock);
    LIST_REMOVE(run, fence_link);
    hc_spin_unlock(&fence->lock);
    run->fence = NULL;
    hc_release(fence);
}
