#include "check/supervise.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/sync.h"
#include "check/session.h"
#include "check/symbols.h"
#include "tools/check/alarm.h"
#include "tools/child.h"
#include "tools/preload/preload.h"

/* How long the program has to notice that its checked processes have ended themselves. */
#define GRACE (3 * HC_SECOND)
enum { LOOK_EVERY_MS = 20 };

typedef HC_VECTOR(pid_t) pid_list;

typedef struct run {
    const supervision *plan;
    findings *found;
    session session;
    hc_supervisor supervisor;
    hc_child program;
    pid_list bystanders; /* children that we had before it began, such as a shell's `tee` */
} run;

static bool is_unattended(const supervision *plan) {
    return plan->most_seconds > 0;
}

/* The preloaded library keeps the item in the list from here on. */
static void extend_variable(const char *name, const char *item) {
    char reminder[64];
    snprintf(reminder, sizeof reminder, HC_CHECK_ITEM_PREFIX "%s", name);
    setenv(reminder, item, 1);

    const char *old = getenv(name);
    if (old && strstr(old, item)) return;
    if (!old || !*old) {
        setenv(name, item, 1);
        return;
    }

    char *joined;
    if (asprintf(&joined, "%s:%s", old, item) < 0) return;
    setenv(name, joined, 1);
    free(joined);
}

/* LD_PRELOAD cannot hold a path with a space, and LD_LIBRARY_PATH can. torch_npu wants a path to
 * the second library, so a link that has none is made for it. */
static void preload_libraries(const char *folder) {
    static const char ours[] = "libhostcann_preload.so", hook[] = "libascend_kernel_hook.so";
    char our_path[PATH_MAX], hook_path[PATH_MAX], link_path[2 * PATH_MAX], both[3 * PATH_MAX];
    snprintf(our_path, sizeof our_path, "%s/%s", library_folder(), ours);
    snprintf(hook_path, sizeof hook_path, "%s/%s", library_folder(), hook);
    snprintf(link_path, sizeof link_path, "%s/%s", folder, hook);

    if (strchr(library_folder(), ' ')) {
        extend_variable("LD_LIBRARY_PATH", library_folder());
        bool has_link = !strpbrk(link_path, " :") && symlink(hook_path, link_path) == 0;
        snprintf(both, sizeof both, "%s:%s", ours, has_link ? link_path : hook);
    } else {
        snprintf(both, sizeof both, "%s:%s", our_path, hook_path);
    }
    extend_variable("LD_PRELOAD", both);
}

static void set_environment(const supervision *plan, const char *folder) {
    char path[PATH_MAX];
    preload_libraries(folder);
    snprintf(path, sizeof path, "%s/../python/pytest_plugin", library_folder());
    extend_variable("PYTHONPATH", path);
    unsetenv(HC_CHECK_RUNNER);
    extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");

    snprintf(path, sizeof path, "%s/libms_tools_ext.so", library_folder());
    setenv("MSTX_INJECTION_PATH", path, 1);

    setenv("HOSTCANN_CHECK_FOLDER", folder, 1);
    setenv("HOSTCANN_CHECK_SCHEDULE", plan->schedule ? plan->schedule : "", 1);
    setenv("HOSTCANN_CHECK_FAULT", plan->faults ? plan->faults : "", 1);
    if (plan->faults) unsetenv("HOSTCANN_FAULT");
}

/* Gives whether any child is left. */
static bool reap(run *r) {
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return false;
        if (ended.si_pid == 0) return true;

        if (ended.si_pid == r->program.pid)
            hc_child_reap(&r->program);
        else
            waitpid(ended.si_pid, NULL, 0);
    }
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

static bool is_bystander(const run *r, pid_t pid) {
    HC_FOREACH (bystander, &r->bystanders)
        if (*bystander == pid) return true;
    return false;
}

/* Whether any process that the program left behind is still running. */
static bool has_orphans(run *r) {
    if (!reap(r)) return false;
    if (r->bystanders.count == 0) return true;

    pid_list children = list_children();
    bool is_found = false;
    HC_FOREACH (child, &children)
        if (!is_bystander(r, *child)) is_found = true;
    hc_free(children.items);
    return is_found;
}

/* Waits a moment, passes on any signal, and reads what the processes have reported. */
static void wait_and_read(run *r) {
    hc_supervisor_wait(&r->supervisor, &r->program, 1, LOOK_EVERY_MS);
    session_read(&r->session, r->found);
}

static outcome await_program(run *r) {
    outcome result = {.has_started = true};
    int64_t began = hc_now(), kill_at = HC_NEVER;
    while (!r->program.has_ended) {
        wait_and_read(r);
        reap(r);

        if (kill_at == HC_NEVER && r->session.state->must_end) kill_at = hc_now() + GRACE;
        result.seconds = (double)(hc_now() - began) / HC_SECOND;
        result.has_timed_out = is_unattended(r->plan) && result.seconds > r->plan->most_seconds;
        if (hc_now() > kill_at || result.has_timed_out) hc_child_signal(&r->program, SIGKILL);
    }

    result.signal = r->program.signal;
    result.status = r->program.status;
    return result;
}

/* Gives whether any is left. Some never end, such as a compiler's server. */
static bool await_orphans(run *r) {
    double began = (double)hc_now() / HC_SECOND;
    while (has_orphans(r)) {
        double waited = (double)hc_now() / HC_SECOND - began;
        if (r->supervisor.stop_signal || waited >= r->plan->orphan_seconds) return true;
        wait_and_read(r);
    }
    return false;
}

static void find_gaps(run *r, outcome result) {
    gap cut_short = {.advice = "Nothing after that was checked. Let the program run to its end."};
    if (r->supervisor.stop_signal)
        findings_add_gap(r->found, cut_short, "the check was interrupted: %s",
                         strsignal(r->supervisor.stop_signal));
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

static outcome run_program(run *r) {
    if (reap(r)) r->bystanders = list_children();
    set_environment(r->plan, r->session.folder);

    static const int no_streams[] = {HC_NULL_DEVICE, HC_NULL_DEVICE, HC_NULL_DEVICE};
    hc_child_plan child = {.command = r->plan->command};
    if (is_unattended(r->plan)) {
        child.streams = no_streams;
        child.has_own_group = true;
    }
    int error = hc_child_start(&r->supervisor, &child, &r->program);
    if (error) {
        fprintf(stderr, "hostcann: cannot run %s: %s\n", child.command[0], strerror(error));
        return (outcome){.status = r->program.status};
    }

    outcome result = await_program(r);
    result.has_processes_left = await_orphans(r);
    session_read(&r->session, r->found);
    find_gaps(r, result);
    return result;
}

outcome supervise(const supervision *plan, findings *found) {
    run r = {.plan = plan, .found = found};
    outcome result = {.status = HC_EXIT_CANNOT_RUN};
    int error = hc_supervisor_begin(&r.supervisor);
    if (error) {
        fprintf(stderr, "hostcann: cannot wait for signals: %s\n", strerror(error));
        return result;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* the program's orphans become our children */

    if (session_open(&r.session)) result = run_program(&r);
    session_close(&r.session);
    hc_free(r.bystanders.items);
    hc_supervisor_end(&r.supervisor);

    /* The request was to stop the whole series of runs. */
    if (r.supervisor.stop_signal && is_unattended(plan)) raise(r.supervisor.stop_signal);
    return result;
}
