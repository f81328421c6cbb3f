#include "check/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/check/alarm.h"
#include "tools/janitor.h"

static bool fail(const char *what, const char *path) {
    fprintf(stderr, "hostcann: cannot %s %s: %s\n", what, path, strerror(errno));
    return false;
}

/* A process that has changed its user must get in, and no one else. So the folder is open to all,
 * but has a secret name, inside one that others cannot list. */
static bool make_folder(session *s) {
    char pattern[PATH_MAX];
    uint64_t secret[2];
    const char *temporary = getenv("TMPDIR");
    snprintf(pattern, sizeof pattern, "%s/hostcann-check-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (getentropy(secret, sizeof secret) != 0 || !mkdtemp(pattern) ||
        !realpath(pattern, s->outer_folder))
        return fail("make", pattern);
    hc_janitor_take_folder(s->outer_folder);

    snprintf(s->folder, sizeof s->folder, "%s/%016" PRIx64 "%016" PRIx64, s->outer_folder,
             secret[0], secret[1]);
    if (mkdir(s->folder, 0700) != 0 || chmod(s->folder, 0777) != 0 ||
        chmod(s->outer_folder, 0711) != 0)
        return fail("make", s->folder);
    return true;
}

/* The state is written out first, since a store to a mapping of a full disk would be a SIGBUS. */
static bool make_log(session *s) {
    static const hc_check_state empty;
    char path[sizeof s->folder + sizeof HC_CHECK_LOG];
    snprintf(path, sizeof path, "%s/" HC_CHECK_LOG, s->folder);
    s->log = fopen(path, "w+xe");
    if (!s->log || fchmod(fileno(s->log), 0666) != 0 ||
        fwrite(&empty, sizeof empty, 1, s->log) != 1 || fflush(s->log) != 0)
        return fail("write", path);

    void *state = mmap(NULL, sizeof empty, PROT_READ, MAP_SHARED, fileno(s->log), 0);
    if (state == MAP_FAILED) return fail("map", path);
    s->state = state;
    return true;
}

bool session_open(session *s) {
    *s = (session){.alarm = hc_alarm_listen()};
    if (s->alarm < 0) return fail("listen on", "a local socket");
    return make_folder(s) && make_log(s);
}

/* It appears whole. The plug-in that asked is waiting for it. */
static void answer(const session *s, long long runner, findings *found) {
    char unfinished[sizeof s->folder + 64], path[sizeof unfinished];
    snprintf(unfinished, sizeof unfinished, "%s/." HC_CHECK_ANSWER, s->folder);
    snprintf(path, sizeof path, "%s/" HC_CHECK_ANSWER "%lld", s->folder, runner);

    FILE *file = fopen(unfinished, "wxe");
    if (file) {
        fchmod(fileno(file), 0644);
        findings_answer(found, runner, file);
    }
    if (!file || fclose(file) != 0 || rename(unfinished, path) != 0) fail("write", path);
}

void session_read(session *s, findings *found) {
    for (json_t *line; (line = hc_alarm_receive(s->alarm));) findings_take_line(found, line);

    char *text = NULL;
    size_t room = 0;
    clearerr(s->log);
    for (ssize_t length; (length = getline(&text, &room, s->log)) > 0;) {
        if (text[length - 1] != '\n') { /* it is not whole yet */
            fseek(s->log, -length, SEEK_CUR);
            break;
        }
        json_t *line = json_loadb(text, (size_t)length, 0, NULL);
        if (json_object_get(line, "ask")) answer(s, number_of(line, "ask"), found);
        findings_take_line(found, line);
    }
    free(text);
}

static void add_shortages(const hc_check_state *state, findings *found) {
    static const struct {
        const char *what, *advice;
    } shortages[HC_SHORTAGE_COUNT] = {
        [HC_SHORT_OF_MEMORY] = {.what = "memory",
                                .advice = "Give it more memory, or check a smaller run."},
        [HC_SHORT_OF_MAPPINGS] = {.what = "memory mappings or addresses",
                                  .advice = "Raise vm.max_map_count, or `ulimit -v`."},
        [HC_SHORT_OF_THREADS] = {.what = "threads",
                                 .advice = "Raise `ulimit -u`, or the container's limit."},
        [HC_SHORT_OF_PROCESS_RECORDS] = {.what =
                                             "room for processes that are running or were killed",
                                         .advice = "Check fewer in one run."},
    };
    for (int i = 0; i < HC_SHORTAGE_COUNT; i++)
        if (state->shortages[i])
            findings_add_gap(found, (gap){.advice = shortages[i].advice},
                             "the checker ran out of %s, and could not check everything",
                             shortages[i].what);

    if (state->unwritten_lines)
        findings_add_gap(found,
                         (gap){.advice = "See that TMPDIR has room, and that `ulimit -f` and "
                                         "`ulimit -n` leave some."},
                         "%u of the processes' reports could not be written to the log",
                         state->unwritten_lines);
}

static void add_process(const hc_process_record *record, bool has_processes_left, findings *found) {
    char name[sizeof record->name + 1] = "";
    memcpy(name, record->name, sizeof record->name);
    gap about = {.pid = record->pid, .program = name};

    if (has_processes_left && (kill(about.pid, 0) == 0 || errno == EPERM)) {
        about.advice = "Have the program wait for it or end it, or raise --wait.";
        findings_add_gap(found, about, "%s was still running when the check ended", name);
    } else if (record->unreported_failures) {
        about.advice = "Synchronise the streams, and test the codes.";
        findings_add_gap(found, about, "%s was cut short with a task's failure unreported", name);
    } else if (record->unfinished_tasks) {
        about.advice = "A task is checked as it runs. Synchronise before the process ends.";
        findings_add_gap(found, about, "%s ended with queued tasks that had not run", name);
    } else {
        about.is_warning = true;
        about.advice = "Its tasks were all checked. Let it exit, and not crash or be killed.";
        findings_add_gap(found, about, "%s was cut short, so it was not checked for leaks", name);
    }
}

void session_find_gaps(const session *s, bool has_processes_left, findings *found) {
    add_shortages(s->state, found);
    if (s->state->must_end) {
        /* The finding that ended them all says enough, unless it was suppressed. */
        if (findings_count(found, "severity", "error") == 0)
            findings_add_gap(found, (gap){.advice = "Fix it: no program can go on past it."},
                             "a suppressed finding ended the program");
        return;
    }

    findings_compare_ranks(found);
    for (size_t i = 0; i < HC_COUNT(s->state->processes); i++)
        if (s->state->processes[i].pid)
            add_process(&s->state->processes[i], has_processes_left, found);
}

void session_close(session *s) {
    if (s->alarm >= 0) close(s->alarm);
    if (s->state) munmap(s->state, sizeof *s->state);
    if (s->log) fclose(s->log);
}
