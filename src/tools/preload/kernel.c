/* Calls through which threads wait for each other without the C library's locks, and those that
 * hand the kernel memory in ways that we cannot follow. */
#include <linux/futex.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/preload/interpose.h"

enum { SYSTEM_CALL_ARGUMENTS = 6 };

EXPORTED int sched_yield(void) {
    FIND_REAL(sched_yield);
    int result = real();
    if (!is_in_allocator(__builtin_return_address(0))) HOOKED(hooks->polled());
    return result;
}

/* Latches, futures and their kin sleep on a futex when they must, and are woken through it. */
EXPORTED long syscall(long number, ...) {
    FIND_REAL(syscall);
    long a[SYSTEM_CALL_ARGUMENTS];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < SYSTEM_CALL_ARGUMENTS; i++) a[i] = va_arg(rest, long);
    va_end(rest);

    bool orders = number == SYS_futex && !is_in_allocator(__builtin_return_address(0));
    int operation = (int)a[1] & FUTEX_CMD_MASK;
    bool wakes = orders && (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET);
    /* The last of several threads to count down wakes the waiter for them all. */
    if (wakes) HOOKED((hooks->polled(), hooks->announce()));
    if (number == SYS_io_uring_enter || number == SYS_io_uring_register) HOOKED(hooks->unwatch());

    long result = real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (orders && !wakes) HOOKED(hooks->polled());
    return result;
}

EXPORTED int ioctl(int fd, unsigned long request, ...) {
    FIND_REAL(ioctl);
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);

    bool is_for_a_terminal = _IOC_TYPE(request) == _IOC_TYPE(TCGETS);
    if (!is_for_a_terminal) HOOKED(hooks->unwatch());
    return real(fd, request, argument);
}

EXPORTED int eventfd_read(int fd, eventfd_t *value) {
    FIND_REAL(eventfd_read);
    HOOKED(hooks->reads_eventfd(fd, false));
    int result = real(fd, value);
    HOOKED(hooks->reads_eventfd(fd, true));
    note_received(fd);
    return result;
}

EXPORTED int eventfd_write(int fd, eventfd_t value) {
    FIND_REAL(eventfd_write);
    HOOKED(hooks->writes_eventfd(fd, false));
    note_sending();
    int result = real(fd, value);
    HOOKED(hooks->writes_eventfd(fd, true));
    return result;
}
