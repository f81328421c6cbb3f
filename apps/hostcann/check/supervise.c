#include "check/supervise.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/sync.h"
#include "check/session.h"
#include "check/symbols.h"
#include "tools/check/alarm.h"
#include "tools/preload/preload.h"

/* How long the program has to notice that its checked processes have ended themselves. */
#define GRACE (3 * HC_SECOND)
#define LOOK_EVERY (20 * HC_MILLISECOND)

typedef HC_VECTOR(pid_t) pid_list;

typedef struct run {
    const supervision *plan;
    findings *found;
    session session;
    sigset_t signals;    /* those that are blocked, and waited for */
    pid_list bystanders; /* children that we had before it began, such as a shell's `tee` */
    pid_t pid;           /* the program's, or 0 once it has ended */
    int status;          /* the program's, from waitpid */
    int interruption;    /* the last signal that asked us to stop */
} run;

/* The preloaded library keeps the item in the list from here on. */
static void extend_variable(const char *name, const char *item) {
    char reminder[64], *joined;
    snprintf(reminder, sizeof reminder, HC_CHECK_ITEM_PREFIX "%s", name);
    setenv(reminder, item, 1);

    const char *old = getenv(name);
    if (old && strstr(old, item)) return;
    if (asprintf(&joined, "%s%s%s", old ? old : "", old && *old ? ":" : "", item) < 0) return;
    setenv(name, joined, 1);
    free(joined);
}

static void set_environment(const supervision *plan, const char *folder) {
    char path[PATH_MAX];
    /* LD_PRELOAD cannot hold a path with a space, and LD_LIBRARY_PATH can. */
    bool has_space = strchr(library_folder(), ' ');
    if (has_space) extend_variable("LD_LIBRARY_PATH", library_folder());
    snprintf(path, sizeof path, "%s/libhostcann_preload.so", library_folder());
    extend_variable("LD_PRELOAD", has_space ? strrchr(path, '/') + 1 : path);
    extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    snprintf(path, sizeof path, "%s/libms_tools_ext.so", library_folder());
    setenv("MSTX_INJECTION_PATH", path, 1);
    setenv("HOSTCANN_CHECK_FOLDER", folder, 1);
    setenv("HOSTCANN_CHECK_SCHEDULE", plan->schedule ? plan->schedule : "", 1);
    setenv("HOSTCANN_CHECK_FAULT", plan->faults ? plan->faults : "", 1);
    if (plan->faults) unsetenv("HOSTCANN_FAULT");
}

static int start(const supervision *plan, const sigset_t *mask, pid_t *pid) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
                                              (plan->most_seconds ? POSIX_SPAWN_SETPGROUP : 0));
    for (int fd = 0; plan->most_seconds && fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int error = posix_spawnp(pid, plan->command[0], &actions, &attributes, plan->command, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Gives whether any child is left. */
static bool reap(run *r) {
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        if (ended != r->pid) continue;
        r->status = status;
        r->pid = 0;
    }
    return ended == 0;
}

static pid_list list_children(void) {
    pid_list children = {0};
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && hc_parent_of(pid) == getpid()) (void)HC_PUSH(&children, pid);
    }
    if (processes) closedir(processes);
    return children;
}

/* Whether any process that the program left behind is still running. */
static bool has_orphans(run *r) {
    if (!reap(r)) return false;
    if (r->bystanders.count == 0) return true;

    pid_list children = list_children();
    size_t orphans = children.count;
    HC_FOREACH (child, &children)
        HC_FOREACH (bystander, &r->bystanders) orphans -= *child == *bystander;
    hc_free(children.items);
    return orphans > 0;
}

static void signal_program(const run *r, int number) {
    if (r->pid) kill(r->plan->most_seconds ? -r->pid : r->pid, number);
}

/* Waits a moment, passes on any signal, and reads what the processes have reported. */
static void take_turn(run *r) {
    siginfo_t info = {0};
    int number = sigtimedwait(&r->signals, &info, &(struct timespec){0, LOOK_EVERY});
    if (number > 0 && number != SIGCHLD) {
        bool is_from_terminal = info.si_code == SI_KERNEL && !r->plan->most_seconds;
        if (!is_from_terminal) signal_program(r, number); /* or else it has had it too */
        r->interruption = number;
    }
    session_read(&r->session, r->found);
}

static outcome await_program(run *r) {
    outcome result = {.has_started = true};
    int64_t began = hc_now(), kill_at = HC_NEVER;
    for (reap(r); r->pid; reap(r)) {
        take_turn(r);
        if (kill_at == HC_NEVER && r->session.state->must_end) kill_at = hc_now() + GRACE;
        result.seconds = (double)(hc_now() - began) / HC_SECOND;
        result.has_timed_out = r->plan->most_seconds && result.seconds > r->plan->most_seconds;
        if (hc_now() > kill_at || result.has_timed_out) signal_program(r, SIGKILL);
    }
    result.signal = WIFSIGNALED(r->status) ? WTERMSIG(r->status) : 0;
    result.status = result.signal ? 128 + result.signal : WEXITSTATUS(r->status);
    return result;
}

/* Gives whether any is left. Some never end, such as a compiler's server. */
static bool await_orphans(run *r) {
    double began = (double)hc_now() / HC_SECOND;
    while (has_orphans(r)) {
        double waited = (double)hc_now() / HC_SECOND - began;
        if (r->interruption || waited >= r->plan->orphan_seconds) return true;
        take_turn(r);
    }
    return false;
}

static void find_gaps(run *r, outcome result) {
    gap cut_short = {.advice = "Nothing after that was checked. Let the program run to its end."};
    if (r->interruption)
        findings_add_gap(r->found, cut_short, "the check was interrupted: %s",
                         strsignal(r->interruption));
    else if (result.signal && !r->session.state->must_end)
        findings_add_gap(r->found, cut_short, "the program was cut short: %s",
                         strsignal(result.signal));

    session_find_gaps(&r->session, result.has_processes_left, r->found);
    if (!r->found->checked && !r->found->unchecked)
        findings_add_gap(r->found,
                         (gap){.advice = "Run a program that uses hostcann, on this host and "
                                         "not through a container or a server."},
                         "nothing was checked: no process that it started loaded hostcann");
}

static outcome run_program(run *r, const sigset_t *mask) {
    const char *name = r->plan->command[0];
    if (reap(r)) r->bystanders = list_children();
    set_environment(r->plan, r->session.folder);
    int error = start(r->plan, mask, &r->pid);
    if (error) {
        fprintf(stderr, "hostcann: cannot run %s: %s\n", name, strerror(error));
        return (outcome){.status = error == ENOENT ? 127 : 126};
    }

    outcome result = await_program(r);
    result.has_processes_left = await_orphans(r);
    session_read(&r->session, r->found);
    find_gaps(r, result);
    return result;
}

outcome supervise(const supervision *plan, findings *found) {
    run r = {.plan = plan, .found = found};
    sigset_t before;
    const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigemptyset(&r.signals);
    for (size_t i = 0; i < HC_COUNT(awaited); i++) sigaddset(&r.signals, awaited[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &r.signals, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* the program's orphans become our children */

    outcome result = session_open(&r.session) ? run_program(&r, &before) : (outcome){.status = 126};
    session_close(&r.session);
    hc_free(r.bystanders.items);

    if (r.interruption && plan->most_seconds) raise(r.interruption); /* once it is unblocked */
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}
