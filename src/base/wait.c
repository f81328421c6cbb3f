#include "base/wait.h"

#include <errno.h>

#include "base/observer.h"
#include "base/python_signals.h"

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

static hc_status check_for_interrupt(bool was_signalled) {
    int64_t now = hc_now();
    if (now < check.due_at && !was_signalled) return HC_OK;

    bool is_interrupted =
        check.is_interrupted ? check.is_interrupted() : hc_python_handle_signals(was_signalled);
    HC_REQUIRE(!is_interrupted, HC_INTERRUPTED, "the wait was interrupted");
    check.due_at = now + CHECK_INTERVAL;
    return HC_OK;
}

hc_status hc_host_check_interrupt(void) {
    return check_for_interrupt(false);
}

/* Before each sleep. Brings *wake_time forward to the next check, on a thread that has any. */
static hc_status prepare_to_sleep(bool was_signalled, int64_t *wake_time) {
    if (!check.is_interrupted && !hc_python_handles_signals_here()) return HC_OK;
    HC_TRY(check_for_interrupt(was_signalled));
    *wake_time = HC_MIN(*wake_time, check.due_at);
    return HC_OK;
}

static bool has_passed(int64_t deadline) {
    return deadline != HC_NEVER && hc_now() >= deadline;
}

static hc_status sleep_until_over(const hc_host_wait *wait) {
    hc_notification unposted = {0};
    hc_notification *notification = wait->notification ? wait->notification : &unposted;

    bool was_signalled = false;
    for (int64_t nap = SHORTEST_NAP;; nap = HC_MIN(2 * nap, LONGEST_NAP)) {
        uint32_t token = hc_notification_prepare(notification);
        if (wait->will_sleep) wait->will_sleep(wait->context);
        if (wait->is_over(wait->context)) return HC_OK;
        if (has_passed(wait->deadline)) return HC_WAIT_TIMEOUT;

        int64_t wake_time = wait->deadline;
        if (!wait->notification) wake_time = HC_MIN(wake_time, hc_now() + nap);
        if (!wait->is_uninterruptible) HC_TRY(prepare_to_sleep(was_signalled, &wake_time));
        errno = 0;
        hc_notification_await(notification, token, wake_time);
        was_signalled = errno == EINTR;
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
    for (bool was_signalled = false;;) {
        int64_t wake_time = deadline;
        if (!has_passed(deadline)) HC_TRY(prepare_to_sleep(was_signalled, &wake_time));

        int ready = poll(descriptors, count, hc_milliseconds_until(wake_time));
        if (ready > 0) return HC_OK;
        was_signalled = ready < 0 && errno == EINTR;
        /* It refuses more entries than the limit on descriptors, and would again at once. */
        if (ready < 0 && !was_signalled) poll(NULL, 0, LONGEST_NAP / HC_MILLISECOND);
        if (has_passed(deadline)) return HC_WAIT_TIMEOUT;
    }
}
