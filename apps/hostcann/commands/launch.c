/* Starts the ranks, labels their output, and ends the rest when one fails. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sync.h"
#include "comm/socket.h"
#include "command.h"
#include "launch/environment.h"
#include "tools/child.h"

#define USAGE "hostcann launch -n RANKS [--] COMMAND [ARGUMENT...]"

static const char help[] =
    "usage: " USAGE "\n"
    "Runs a command as several ranks on this host, with RANK_ID, RANK_SIZE, RANK_TABLE_FILE and\n"
    "PyTorch's variables set. When one fails, ends the rest and exits as that one did.\n\n"
    "example: hostcann launch -n 8 ./train\n";

enum { MOST_RANKS = 256, LINE_SIZE = 8192, STREAMS_PER_RANK = 2 };
/* After a failure, the others get a moment to say what they saw, and then a while to clean up. */
#define BEFORE_TERM HC_SECOND
#define BEFORE_KILL (3 * HC_SECOND)

/* A rank's standard output or error. */
typedef struct output {
    int rank;
    int pipe; /* -1 once it has ended */
    FILE *destination;
    size_t filled;
    char line[LINE_SIZE];
} output;

static struct {
    hc_supervisor supervisor;
    size_t started, output_count;
    hc_child ranks[MOST_RANKS];
    output outputs[STREAMS_PER_RANK * MOST_RANKS];
    int status; /* of the first failure */
    int64_t term_at, kill_at;
} job = {.term_at = HC_NEVER, .kill_at = HC_NEVER};

/* Only the first failure counts. */
static void fail(int status, int64_t term_at) {
    if (job.status) return;
    job.status = status;
    job.term_at = term_at;
}

/* Gives the end for the rank to write to, or -1. */
static int open_output(int rank, FILE *destination) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return -1;
    job.outputs[job.output_count++] =
        (output){.rank = rank, .pipe = ends[0], .destination = destination};
    return ends[1];
}

/* In a group of its own, so that its children end with it. */
static void start_rank(int rank, int device_count, char **command) {
    /* Outside the terminal's group, reading the terminal would stop it. */
    bool reads_input = rank == 0 && !isatty(STDIN_FILENO);
    int out = open_output(rank, stdout), err = open_output(rank, stderr);
    if (out < 0 || err < 0) {
        fprintf(stderr, "hostcann launch: cannot start rank %d: %s\n", rank, strerror(errno));
        fail(EXIT_FAILURE, hc_now());
    } else {
        set_rank_variables(rank, device_count);
        hc_child_plan plan = {
            .command = command,
            .streams = (int[]){reads_input ? STDIN_FILENO : HC_NULL_DEVICE, out, err},
            .has_own_group = true,
        };
        hc_child *child = &job.ranks[job.started++];
        int error = hc_child_start(&job.supervisor, &plan, child);
        if (error) {
            fprintf(stderr, "hostcann launch: cannot run %s: %s\n", command[0], strerror(error));
            fail(child->status, hc_now());
        }
    }

    if (out >= 0) close(out);
    if (err >= 0) close(err);
}

static void print_line(const output *from, const char *text, size_t length) {
    fprintf(from->destination, "[%d] ", from->rank);
    fwrite(text, 1, length, from->destination);
    fputc('\n', from->destination);
}

/* Keeps a last line that has no end yet, unless it fills the buffer or nothing more will come. */
static void print_lines(output *from) {
    errno = 0;
    char *start = from->line, *end = from->line + from->filled;
    for (char *newline; (newline = memchr(start, '\n', (size_t)(end - start))); start = newline + 1)
        print_line(from, start, (size_t)(newline - start));

    size_t rest = (size_t)(end - start);
    if (rest == LINE_SIZE || (rest > 0 && from->pipe < 0)) {
        print_line(from, start, rest);
        rest = 0;
    }
    memmove(from->line, start, rest);
    from->filled = rest;

    fflush(from->destination);
    bool has_no_reader = errno == EPIPE;
    if (has_no_reader) fail(HC_EXIT_BY_SIGNAL + SIGPIPE, hc_now());
}

static void close_output(output *from) {
    if (from->pipe >= 0) close(from->pipe);
    from->pipe = -1;
}

static void forward_output(output *from) {
    assert(from->filled < LINE_SIZE);
    ssize_t count = read(from->pipe, from->line + from->filled, LINE_SIZE - from->filled);
    if (count > 0)
        from->filled += (size_t)count;
    else
        close_output(from);
    print_lines(from);
}

/* Waits for output or a signal, and forwards the output. False if there was neither. */
static bool forward_outputs(int timeout_ms) {
    struct pollfd watched[HC_COUNT(job.outputs) + 1];
    for (size_t i = 0; i < job.output_count; i++)
        watched[i] = (struct pollfd){.fd = job.outputs[i].pipe, .events = POLLIN};
    watched[job.output_count] = (struct pollfd){.fd = job.supervisor.signals, .events = POLLIN};

    int ready = poll(watched, job.output_count + 1, timeout_ms);
    for (size_t i = 0; i < job.output_count; i++)
        if (watched[i].revents) forward_output(&job.outputs[i]);
    return ready != 0;
}

static void signal_all(int number) {
    for (size_t rank = 0; rank < job.started; rank++) hc_child_signal(&job.ranks[rank], number);
}

static bool is_any_running(void) {
    for (size_t rank = 0; rank < job.started; rank++)
        if (!job.ranks[rank].has_ended) return true;
    return false;
}

static void notice_failure(void) {
    for (size_t rank = 0; rank < job.started && !job.status; rank++) {
        const hc_child *child = &job.ranks[rank];
        if (!child->has_ended || child->status == 0) continue;

        if (child->signal)
            fprintf(stderr, "hostcann launch: rank %zu was ended by signal %d (%s)\n", rank,
                    child->signal, strsignal(child->signal));
        else
            fprintf(stderr, "hostcann launch: rank %zu exited with status %d\n", rank,
                    child->status);
        fail(child->status, hc_now() + BEFORE_TERM);
    }
}

/* Ranks that have been asked to stop, by us or by a signal that we passed on, are later killed. */
static void press_to_stop(void) {
    bool is_asked = job.supervisor.stop_signal != 0;
    if (hc_now() >= job.term_at) {
        signal_all(SIGTERM);
        job.term_at = HC_NEVER;
        is_asked = true;
    }
    if (is_asked) job.kill_at = HC_MIN(job.kill_at, hc_now() + BEFORE_KILL);
    if (hc_now() >= job.kill_at) {
        signal_all(SIGKILL);
        job.kill_at = HC_NEVER;
    }
}

static void supervise(void) {
    while (is_any_running()) {
        forward_outputs(hc_milliseconds_until(HC_MIN(job.term_at, job.kill_at)));
        hc_supervisor_wait(&job.supervisor, job.ranks, job.started, 0);
        if (job.supervisor.stop_signal)
            fail(HC_EXIT_BY_SIGNAL + job.supervisor.stop_signal, HC_NEVER);
        notice_failure();
        press_to_stop();
    }

    signal_all(SIGKILL); /* whatever they left running */
    while (forward_outputs(0)) hc_supervisor_wait(&job.supervisor, NULL, 0, 0);
    for (size_t i = 0; i < job.output_count; i++) {
        close_output(&job.outputs[i]);
        print_lines(&job.outputs[i]);
    }
    for (size_t rank = 0; rank < job.started; rank++) hc_child_reap(&job.ranks[rank]);
}

static int launch(int size, char **command) {
    int device_count;
    if (set_job_variables(size, &device_count) != HC_OK) {
        fprintf(stderr, "hostcann launch: %s\n", hc_message());
        return EXIT_FAILURE;
    }
    int error = hc_supervisor_begin(&job.supervisor);
    if (error) {
        fprintf(stderr, "hostcann launch: cannot wait for signals: %s\n", strerror(error));
        return EXIT_FAILURE;
    }

    for (int rank = 0; rank < size && !job.status; rank++) start_rank(rank, device_count, command);
    supervise();
    hc_supervisor_end(&job.supervisor);
    return job.status;
}

static int refuse(void) {
    fprintf(stderr, "usage: " USAGE "\nRANKS is from 1 to %d.\n", MOST_RANKS);
    return USAGE_ERROR;
}

static int launch_main(int argc, char **argv) {
    static const struct option options[] = {
        {"ranks", required_argument, NULL, 'n'}, {"help", no_argument, NULL, 'h'}, {0}};
    long size = 0;
    for (int option; (option = getopt_long(argc, argv, "+n:h", options, NULL)) != -1;) {
        if (option == 'h') return show_help(help);
        if (option != 'n' || !parse_integer(optarg, 1, MOST_RANKS, &size)) return refuse();
    }
    if (size == 0 || optind == argc) return refuse();

    return launch((int)size, argv + optind);
}

const subcommand launch_command = {
    .name = "launch",
    .usage = USAGE,
    .purpose = "Runs a command as several ranks on this host.",
    .help = help,
    .main = launch_main,
};
