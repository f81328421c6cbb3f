#include "tools/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/status.h"
#include "tools/janitor.h"

static bool is_ignored(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int hc_supervisor_begin(hc_supervisor *supervisor) {
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < HC_COUNT(stop_signals); i++)
        if (!is_ignored(stop_signals[i])) sigaddset(&awaited, stop_signals[i]);

    *supervisor = (hc_supervisor){.signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (supervisor->signals < 0) return errno;

    signal(SIGCHLD, SIG_DFL); /* while it is ignored, children end unseen */
    pthread_sigmask(SIG_BLOCK, &awaited, &supervisor->mask_before);

    int error = hc_janitor_start();
    if (error) {
        close(supervisor->signals);
        pthread_sigmask(SIG_SETMASK, &supervisor->mask_before, NULL);
    }
    return error;
}

static void pass_on_signals(hc_supervisor *supervisor, const hc_child *children, size_t count) {
    struct signalfd_siginfo received;
    while (read(supervisor->signals, &received, sizeof received) > 0) {
        int number = (int)received.ssi_signo;
        if (number == SIGCHLD) continue;
        supervisor->stop_signal = number;

        /* A key reaches our whole group. A hang-up may reach only us, as the session's leader. */
        bool is_from_keyboard = received.ssi_code == SI_KERNEL && number != SIGHUP;
        for (size_t i = 0; i < count; i++)
            if (children[i].has_own_group || !is_from_keyboard)
                hc_child_signal(&children[i], number);
    }
}

void hc_supervisor_end(hc_supervisor *supervisor) {
    hc_janitor_finish();
    pass_on_signals(supervisor, NULL, 0); /* or one that is pending would now end us */
    close(supervisor->signals);
    pthread_sigmask(SIG_SETMASK, &supervisor->mask_before, NULL);
}

/* `options` are waitid's. */
static void look_for_end(hc_child *child, int options) {
    siginfo_t info = {0};
    (void)TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child->pid, &info, WEXITED | options));
    if (info.si_pid == 0) return;

    child->has_ended = true;
    child->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
    child->status = child->signal ? HC_EXIT_BY_SIGNAL + child->signal : info.si_status;
}

void hc_supervisor_wait(hc_supervisor *supervisor, hc_child *children, size_t count,
                        int timeout_ms) {
    poll(&(struct pollfd){.fd = supervisor->signals, .events = POLLIN}, 1, timeout_ms);
    pass_on_signals(supervisor, children, count);

    for (size_t i = 0; i < count; i++)
        if (children[i].pid && !children[i].has_ended)
            look_for_end(&children[i], WNOHANG | WNOWAIT);
}

static bool set_streams(const int *streams) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int source = streams[fd];
        if (source == HC_NULL_DEVICE) source = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (source != fd && dup2(source, fd) < 0) return false;
    }
    return true;
}

/* Runs in the new process. Returns only on failure, with errno set. */
static void become_child(const hc_supervisor *supervisor, const hc_child_plan *plan) {
    if (plan->has_own_group) setpgid(0, 0);
    if (plan->variables) environ = (char **)plan->variables;
    hc_janitor_enrol();
    if (plan->streams && !set_streams(plan->streams)) return;

    pthread_sigmask(SIG_SETMASK, &supervisor->mask_before, NULL);
    execvp(plan->command[0], plan->command);
}

static int fork_and_exec(const hc_supervisor *supervisor, const hc_child_plan *plan,
                         hc_child *child) {
    int report[2]; /* carries the child's errno, and closes if it runs its program */
    if (pipe2(report, O_CLOEXEC) != 0) return errno;

    pid_t pid = fork();
    int error = pid < 0 ? errno : 0;
    if (pid == 0) {
        become_child(supervisor, plan);
        error = errno;
        (void)TEMP_FAILURE_RETRY(write(report[1], &error, sizeof error));
        _exit(HC_EXIT_CANNOT_RUN);
    }

    close(report[1]);
    if (pid > 0) {
        child->pid = pid;
        (void)TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error));
    }
    close(report[0]);
    return error;
}

int hc_child_start(const hc_supervisor *supervisor, const hc_child_plan *plan, hc_child *child) {
    assert(plan->command[0]);
    *child = (hc_child){.has_own_group = plan->has_own_group};
    int error = fork_and_exec(supervisor, plan, child);
    if (!error) return 0;

    hc_child_reap(child);
    child->has_ended = true;
    child->status = error == ENOENT ? HC_EXIT_NOT_FOUND : HC_EXIT_CANNOT_RUN;
    return error;
}

void hc_child_signal(const hc_child *child, int number) {
    if (child->pid) kill(child->has_own_group ? -child->pid : child->pid, number);
}

void hc_child_reap(hc_child *child) {
    if (!child->pid) return;
    look_for_end(child, WNOWAIT);
    hc_janitor_forget(child->pid);
    look_for_end(child, 0);
    child->pid = 0;
}

int hc_child_run(char *const *command, char *const *variables, int *status, int *signal_number) {
    hc_supervisor supervisor;
    hc_child child = {.status = HC_EXIT_CANNOT_RUN};
    int error = hc_supervisor_begin(&supervisor);
    if (!error) {
        hc_child_plan plan = {.command = command, .variables = variables};
        error = hc_child_start(&supervisor, &plan, &child);
        while (!child.has_ended) hc_supervisor_wait(&supervisor, &child, 1, -1);
        hc_child_reap(&child);
        hc_supervisor_end(&supervisor);
    }

    *status = child.status;
    *signal_number = child.signal;
    return error;
}
