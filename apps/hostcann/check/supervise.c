#include "check/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/sync.h"
#include "check/symbols.h"
#include "tools/check/folder.h"

/* How long the program has to notice that its checked processes have ended themselves. */
#define GRACE (3 * HC_SECOND)
#define LOOK_EVERY (20 * HC_MILLISECOND)

static void extend_variable(const char *name, const char *addition) {
    const char *old = getenv(name);
    char *joined;
    if (old && strstr(old, addition)) return;
    if (asprintf(&joined, "%s%s%s", old ? old : "", old && *old ? ":" : "", addition) < 0) return;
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
    if (plan->faults) setenv("HOSTCANN_FAULT", plan->faults, 1);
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

/* Leaves a line that is not whole yet for the next time. */
static void read_news(FILE *log, findings *found) {
    char *line = NULL;
    size_t room = 0;
    clearerr(log);
    for (ssize_t length; (length = getline(&line, &room, log)) > 0;) {
        if (line[length - 1] != '\n') {
            fseek(log, -length, SEEK_CUR);
            break;
        }
        findings_take_line(found, line);
    }
    free(line);
}

static outcome await(const supervision *plan, pid_t pid, const sigset_t *signals, FILE *log,
                     const char *end_path, findings *found) {
    outcome result = {.has_started = true};
    int64_t began = hc_now(), kill_at = HC_NEVER;
    pid_t target = plan->most_seconds ? -pid : pid;
    int status = 0, interruption = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        siginfo_t info = {0};
        int number = sigtimedwait(signals, &info, &(struct timespec){0, LOOK_EVERY});
        bool has_had_it = info.si_code == SI_KERNEL && !plan->most_seconds; /* from the terminal */
        if (number > 0 && number != SIGCHLD && !has_had_it) kill(target, interruption = number);
        read_news(log, found);
        if (kill_at == HC_NEVER && access(end_path, F_OK) == 0) kill_at = hc_now() + GRACE;
        result.seconds = (double)(hc_now() - began) / HC_SECOND;
        result.has_timed_out = plan->most_seconds && result.seconds > plan->most_seconds;
        if (hc_now() > kill_at || result.has_timed_out) kill(target, SIGKILL);
    }
    read_news(log, found);
    result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result.status = result.signal ? 128 + result.signal : WEXITSTATUS(status);
    if (interruption && plan->most_seconds) raise(interruption); /* once it is unblocked */
    return result;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

outcome supervise(const supervision *plan, findings *found) {
    char pattern[PATH_MAX], folder[PATH_MAX], log_path[PATH_MAX + 16], end_path[PATH_MAX + 16];
    const char *temporary = getenv("TMPDIR");
    snprintf(pattern, sizeof pattern, "%s/hostcann-check-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(pattern) || !realpath(pattern, folder)) {
        fprintf(stderr, "hostcann: cannot make %s: %s\n", pattern, strerror(errno));
        return (outcome){.status = 126};
    }
    snprintf(log_path, sizeof log_path, "%s/" HC_CHECK_LOG, folder);
    snprintf(end_path, sizeof end_path, "%s/" HC_CHECK_END, folder);
    set_environment(plan, folder);
    sigset_t signals, before;
    sigemptyset(&signals);
    const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < HC_COUNT(awaited); i++) sigaddset(&signals, awaited[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    pid_t pid = 0;
    FILE *log = fopen(log_path, "w+e");
    int error = log ? start(plan, &before, &pid) : errno;
    if (error) fprintf(stderr, "hostcann: cannot run %s: %s\n", plan->command[0], strerror(error));
    outcome result = log && !error ? await(plan, pid, &signals, log, end_path, found)
                                   : (outcome){.status = error == ENOENT ? 127 : 126};
    if (log) fclose(log);
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}
