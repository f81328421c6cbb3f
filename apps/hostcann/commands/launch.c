/* Starts the ranks, labels their output, and ends the rest when one fails. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "comm/secret.h"
#include "comm/socket.h"
#include "command.h"

#define LAUNCH_USAGE "hostcann launch -n RANKS [--] COMMAND [ARGUMENT...]"

static const char help[] =
    "usage: " LAUNCH_USAGE "\n"
    "Runs a command as several ranks on this host, with RANK_ID, RANK_SIZE, RANK_TABLE_FILE and\n"
    "PyTorch's variables set. When one fails, ends the rest and exits as that one did.\n\n"
    "example: hostcann launch -n 8 ./train\n";

enum { MOST_RANKS = 256, LINE_SIZE = 8192, CANNOT_RUN = 127, BY_SIGNAL = 128 };
/* The others get a moment to say what they saw, and then a while to clean up. */
#define BEFORE_TERM HC_SECOND
#define BEFORE_KILL (3 * HC_SECOND)

typedef struct output {
    size_t filled;
    char line[LINE_SIZE];
} output;

static struct {
    int size, running, status;
    int64_t deadline;
    int next_signal;
    pid_t pids[MOST_RANKS];
    bool has_ended[MOST_RANKS];
    /* Each rank's standard output and error, then our signals. */
    struct pollfd watched[2 * MOST_RANKS + 1];
    output outputs[2 * MOST_RANKS];
} job = {.deadline = HC_NEVER, .next_signal = SIGTERM};

static void set_number(const char *name, long value, bool replaces) {
    char text[24];
    snprintf(text, sizeof text, "%ld", value);
    setenv(name, text, replaces);
}

static void set_secret(void) {
    hc_digest secret = hc_digest_random();
    char text[2 * sizeof secret.bytes + 1];
    for (size_t i = 0; i < sizeof secret.bytes; i++)
        snprintf(text + 2 * i, 3, "%02x", secret.bytes[i]);
    setenv("HOSTCANN_JOB", text, true);
}

static long free_port(void) {
    hc_address address = hc_address_loopback();
    int fd;
    if (hc_socket_listen(&address, &fd) == HC_OK) hc_socket_close(&fd);
    return hc_address_port(&address);
}

static json_t *describe_ranks(int device_count) {
    json_t *devices = json_array();
    for (int rank = 0; rank < job.size; rank++) {
        json_t *device_id = json_sprintf("%d", rank % device_count);
        hc_json_append(&devices, json_pack("{so ss so}", "device_id", device_id, "device_ip",
                                           "127.0.0.1", "rank_id", json_sprintf("%d", rank)));
    }
    return json_pack("{ss ss ss s[{ss so}]}", "version", "1.0", "status", "completed",
                     "server_count", "1", "server_list", "server_id", "127.0.0.1", "device",
                     devices);
}

/* The table is in our memory, so that it goes when we do. */
static bool write_rank_table(int device_count) {
    json_t *table = describe_ranks(device_count);
    int fd = memfd_create("rank_table.json", MFD_CLOEXEC);
    bool is_written = fd >= 0 && json_dumpfd(table, fd, 0) == 0;
    json_decref(table);

    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    return is_written && setenv("RANK_TABLE_FILE", path, true) == 0;
}

/* Gives the number of devices, or 0 with a message. */
static int describe_job(void) {
    if (job.size > HC_DEFAULT_DEVICES)
        set_number("HOSTCANN_DEVICES", HC_MIN(job.size, HC_MAX_DEVICES), false);
    const hc_settings *settings = hc_settings_get();
    if (hc_settings_check() != HC_OK) return 0;
    if (settings->device_count == 0)
        return hc_fail(0, "ASCEND_RT_VISIBLE_DEVICES leaves no device");
    if (!write_rank_table(settings->device_count))
        return hc_fail(0, "cannot make the rank table: %s", strerror(errno));
    const char *const sizes[] = {"RANK_SIZE", "WORLD_SIZE", "LOCAL_WORLD_SIZE"};
    for (size_t i = 0; i < HC_COUNT(sizes); i++) set_number(sizes[i], job.size, true);
    set_secret();
    set_number("HOSTCANN_THREADS", HC_MAX(settings->cores / job.size, 1), false);
    set_number("HCCL_IF_BASE_PORT", free_port(), false);
    set_number("MASTER_PORT", free_port(), false);
    setenv("MASTER_ADDR", "127.0.0.1", false);
    setenv("PYTHONUNBUFFERED", "1", false);
    return settings->device_count;
}

/* In a group of its own, so that its children end with it. */
static void become_rank(int rank, int devices, pid_t launcher, char **command) {
    const char *const ranks[] = {"RANK_ID", "RANK", "LOCAL_RANK"};
    for (size_t i = 0; i < HC_COUNT(ranks); i++) set_number(ranks[i], rank, true);
    set_number("DEVICE_ID", rank % devices, true);
    set_number("ASCEND_DEVICE_ID", rank % devices, true);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) _exit(CANNOT_RUN);
    if (rank > 0 || isatty(STDIN_FILENO))
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], command);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", command[0], strerror(errno));
    _exit(CANNOT_RUN);
}

static bool start_rank(int rank, int devices, char **command) {
    int pipes[2][2];
    pid_t launcher = getpid();
    if (pipe2(pipes[0], O_CLOEXEC) != 0 || pipe2(pipes[1], O_CLOEXEC) != 0) return false;
    pid_t pid = fork();
    for (int i = 0; i < 2; i++) {
        if (pid == 0) dup2(pipes[i][1], STDOUT_FILENO + i);
        close(pipes[i][1]);
        job.watched[2 * rank + i] = (struct pollfd){pipes[i][0], POLLIN};
    }
    if (pid == 0) become_rank(rank, devices, launcher, command);
    if (pid < 0) return false;
    setpgid(pid, pid);
    job.pids[rank] = pid;
    job.running++;
    return true;
}

static void print_line(int index, const char *text, size_t length) {
    FILE *to = index % 2 ? stderr : stdout;
    fprintf(to, "[%d] ", index / 2);
    fwrite(text, 1, length, to);
    fputc('\n', to);
}

static void forward_output(int index, bool is_last) {
    output *out = &job.outputs[index];
    ssize_t count =
        is_last ? 0 : read(job.watched[index].fd, out->line + out->filled, LINE_SIZE - out->filled);
    char *start = out->line, *end = out->line + out->filled + HC_MAX(count, 0);
    for (char *newline; (newline = memchr(start, '\n', (size_t)(end - start))); start = newline + 1)
        print_line(index, start, (size_t)(newline - start));
    out->filled = (size_t)(end - start);
    if (out->filled == LINE_SIZE || (count <= 0 && out->filled)) {
        print_line(index, start, out->filled);
        out->filled = 0;
    }
    memmove(out->line, start, out->filled);
    fflush(NULL);
    if (count > 0) return;
    close(job.watched[index].fd);
    job.watched[index].fd = -1;
}

static void signal_all(int number) {
    for (int rank = 0; rank < job.size; rank++)
        if (job.pids[rank]) kill(-job.pids[rank], number);
}

static void fail(int status, int64_t delay) {
    if (job.status) return;
    job.status = status;
    job.deadline = hc_now() + delay;
}

/* Ranks are not reaped, so their numbers cannot pass to a stranger before we signal them. */
static void notice_exits(void) {
    for (int rank = 0; rank < job.size; rank++) {
        siginfo_t info = {0};
        if (!job.pids[rank] || job.has_ended[rank]) continue;
        waitid(P_PID, (id_t)job.pids[rank], &info, WEXITED | WNOHANG | WNOWAIT);
        job.has_ended[rank] = info.si_pid != 0;
        job.running -= job.has_ended[rank];
        if (!job.has_ended[rank] || info.si_status == 0 || job.status) continue;
        if (info.si_code == CLD_EXITED)
            fprintf(stderr, "hostcann launch: rank %d exited with status %d\n", rank,
                    info.si_status);
        else
            fprintf(stderr, "hostcann launch: rank %d was ended by signal %d (%s)\n", rank,
                    info.si_status, strsignal(info.si_status));
        fail(info.si_status + (info.si_code == CLD_EXITED ? 0 : BY_SIGNAL), BEFORE_TERM);
    }
}

static void supervise(struct pollfd *signals) {
    for (;;) {
        int ready = poll(job.watched, (nfds_t)job.size * 2 + 1,
                         job.running ? hc_milliseconds_until(job.deadline) : 0);
        if (ready == 0 && !job.running) break;
        for (int i = 0; i < 2 * job.size && ready > 0; i++)
            if (job.watched[i].revents) forward_output(i, false);
        struct signalfd_siginfo received;
        if (ready > 0 && signals->revents && read(signals->fd, &received, sizeof received) > 0 &&
            received.ssi_signo != SIGCHLD) {
            job.next_signal = received.ssi_signo == SIGPIPE ? SIGTERM : (int)received.ssi_signo;
            fail(BY_SIGNAL + (int)received.ssi_signo, 0);
        }
        notice_exits();
        if (!job.running) signal_all(SIGKILL); /* whatever they left running */
        if (hc_now() < job.deadline) continue;
        signal_all(job.next_signal);
        job.next_signal = SIGKILL;
        job.deadline = hc_now() + BEFORE_KILL;
    }
    for (int i = 0; i < 2 * job.size; i++) forward_output(i, true);
}

static int launch_main(int argc, char **argv) {
    static const struct option options[] = {
        {"ranks", required_argument, NULL, 'n'}, {"help", no_argument, NULL, 'h'}, {0}};
    for (int option; (option = getopt_long(argc, argv, "+n:h", options, NULL)) != -1;) {
        if (option == 'h') return fputs(help, stdout) < 0;
        char *end = "?";
        long size = option == 'n' ? strtol(optarg, &end, 10) : 0;
        job.size = *end || size < 1 || size > MOST_RANKS ? -1 : (int)size;
        if (job.size < 0) break;
    }
    if (job.size <= 0 || optind == argc) {
        fprintf(stderr, "usage: " LAUNCH_USAGE "\nRANKS is from 1 to %d.\n", MOST_RANKS);
        return USAGE_ERROR;
    }
    int devices = describe_job();
    if (!devices) {
        fprintf(stderr, "hostcann launch: %s\n", hc_message());
        return EXIT_FAILURE;
    }
    sigset_t handled;
    sigemptyset(&handled);
    const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < HC_COUNT(numbers); i++) sigaddset(&handled, numbers[i]);
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, no rank would be seen to end */
    sigprocmask(SIG_BLOCK, &handled, NULL);
    struct pollfd *signals = &job.watched[2 * (size_t)job.size];
    *signals = (struct pollfd){signalfd(-1, &handled, SFD_CLOEXEC), POLLIN};
    for (int i = 0; i < 2 * job.size; i++) job.watched[i].fd = -1;
    for (int rank = 0; rank < job.size && !job.status; rank++) {
        if (start_rank(rank, devices, argv + optind)) continue;
        fprintf(stderr, "hostcann launch: cannot start rank %d: %s\n", rank, strerror(errno));
        fail(EXIT_FAILURE, 0);
    }
    supervise(signals);
    return job.status;
}

const subcommand launch_command = {
    "launch", LAUNCH_USAGE, "Runs a command as several ranks on this host.", help, launch_main};
