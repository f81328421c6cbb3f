#include "base/wait.h"

#include "base/observer.h"

#define CHECK_INTERVAL (100 * HC_MILLISECOND)
/* Polls start fast and slow down, so short waits end promptly and long ones cost little. */
#define SHORTEST_NAP (16 * HC_MICROSECOND)
#define LONGEST_NAP HC_MILLISECOND

static _Thread_local struct {
    bool (*is_interrupted)(void);
    int64_t due_at; /* kept between waits, since a call may be made of many short ones */
} check;

void hc_host_wait_set_interrupt_check(bool (*is_interrupted)(void)) {
    check.is_interrupted = is_interrupted;
    check.due_at = 0;
}

/* Before each sleep. Brings *wake_time forward to the next check. */
static hc_status check_for_interrupt(int64_t *wake_time) {
    if (!check.is_interrupted) return HC_OK;
    if (hc_now() >= check.due_at) {
        HC_REQUIRE(!check.is_interrupted(), HC_INTERRUPTED, "the wait was interrupted");
        check.due_at = hc_now() + CHECK_INTERVAL;
    }
    *wake_time = HC_MIN(*wake_time, check.due_at);
    return HC_OK;
}

static bool has_passed(int64_t deadline) {
    return deadline != HC_NEVER && hc_now() >= deadline;
}

static hc_status sleep_until_over(const hc_host_wait *wait) {
    hc_notification unposted = {0};
    hc_notification *notification = wait->notification ? wait->notification : &unposted;

    for (int64_t nap = SHORTEST_NAP;; nap = HC_MIN(2 * nap, LONGEST_NAP)) {
        uint32_t token = hc_notification_prepare(notification);
        if (wait->will_sleep) wait->will_sleep(wait->context);
        if (wait->is_over(wait->context)) return HC_OK;
        if (has_passed(wait->deadline)) return HC_WAIT_TIMEOUT;

        int64_t wake_time = wait->deadline;
        if (!wait->notification) wake_time = HC_MIN(wake_time, hc_now() + nap);
        if (!wait->is_uninterruptible) HC_TRY(check_for_interrupt(&wake_time));
        hc_notification_await(notification, token, wake_time);
    }
}

/* Queued work often ends sooner than a thread could sleep and be woken. */
static bool ends_while_spinning(const hc_host_wait *wait) {
    if (wait->kind == HC_HOST_WAITS_FOR_OTHER) return false;
    hc_spinner spinner = {0};
    do {
        if (wait->is_over(wait->context)) return true;
    } while (hc_spin(&spinner));
    return false;
}

hc_status hc_host_wait_run(const hc_host_wait *wait) {
    HC_NOTIFY(wait_began, wait);
    hc_status status = ends_while_spinning(wait) ? HC_OK : sleep_until_over(wait);
    HC_NOTIFY(wait_ended, );
    return status;
}

hc_status hc_host_wait_poll(struct pollfd *descriptors, size_t count, int64_t deadline) {
    for (;;) {
        int64_t wake_time = deadline;
        if (!has_passed(deadline)) HC_TRY(check_for_interrupt(&wake_time));
        if (poll(descriptors, count, hc_milliseconds_until(wake_time)) > 0) return HC_OK;
        if (has_passed(deadline)) return HC_WAIT_TIMEOUT;
    }
}
