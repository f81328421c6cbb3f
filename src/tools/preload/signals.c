/* Guards need SIGSEGV and SIGTRAP. A program's own handlers get those that are not for a guard. */
#include <pthread.h>

#include "tools/preload/interpose.h"

static struct sigaction their_fault_action, their_trap_action;

static struct sigaction *theirs(int number) {
    return number == SIGTRAP ? &their_trap_action : &their_fault_action;
}

static bool is_needed(int number) {
    return number == SIGSEGV || number == SIGTRAP;
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    FIND_REAL(sigaction);
    return real(number, action, old);
}

static void handle(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    bool was_inside = inside;
    inside = true;
    bool is_handled = hooks && info->si_code > 0 && hooks->handle_signal(number, info, context);
    inside = was_inside;
    errno = saved_errno;
    if (is_handled) return;

    struct sigaction action = *theirs(number);
    if (action.sa_flags & SA_RESETHAND) theirs(number)->sa_handler = SIG_DFL;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        set_action(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (number == SIGTRAP || info->si_code <= 0) raise(number); /* a fault comes again itself */
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, info, context);
    } else {
        action.sa_handler(number);
    }
}

/* Not on a signal stack, which would be too small to write a report on. */
void take_over_signals(void) {
    struct sigaction ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_NODEFER};
    set_action(SIGSEGV, &ours, theirs(SIGSEGV));
    set_action(SIGTRAP, &ours, theirs(SIGTRAP));
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (!hooks || !is_needed(number)) return set_action(number, action, old);
    struct sigaction before = *theirs(number);
    if (action) *theirs(number) = *action;
    if (old) *old = before;
    return 0;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler) {
    FIND_REAL(signal);
    if (!hooks || !is_needed(number)) return real(number, handler);
    sighandler_t before = theirs(number)->sa_handler;
    *theirs(number) = (struct sigaction){.sa_handler = handler};
    return before;
}

/* A fault whose signal is blocked would kill the process. */
#define NEVER_BLOCKING(name)                                                                       \
    EXPORTED int name(int how, const sigset_t *set, sigset_t *old) {                               \
        FIND_REAL(name);                                                                           \
        if (!set || how == SIG_UNBLOCK) return real(how, set, old);                                \
        sigset_t rest = *set;                                                                      \
        sigdelset(&rest, SIGSEGV);                                                                 \
        sigdelset(&rest, SIGTRAP);                                                                 \
        return real(how, &rest, old);                                                              \
    }

NEVER_BLOCKING(pthread_sigmask)
NEVER_BLOCKING(sigprocmask)
