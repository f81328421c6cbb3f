/* The watchdog, which looks for deadlocks.
 *
 * A process is stuck if nothing in it can move by itself. One that waits only for its own streams
 * is then deadlocked. One that waits for other ranks describes itself in a file, and a set of stuck
 * processes is deadlocked if each of their waits lacks a rank that is in the set. */
#include "tools/check/watchdog.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/check/caller.h"
#include "tools/check/folder.h"
#include "tools/check/schedule.h"
#include "tools/check/shadow.h"
#include "tools/check/stalemate.h"
#include "tools/check/streams.h"

/* Files are written at different times, so a verdict must hold for a few looks. */
enum { LOOKS_TO_BE_SURE = 4 };
#define FILE_LIFE HC_SECOND

/* What one look at this process has found. */
typedef struct look {
    hc_stream_list streams;
    json_t *process;
    bool may_end_by_itself;
    bool needs_ranks;
    bool needs_any_thread; /* to store a value, or to run a callback */
    bool has_free_caller;
    HC_VECTOR(uint32_t) blocked_callers; /* the threads that wait in a call with no time limit */
} look;

static void read_task_file(const char *thread, const char *name, char *text, size_t size) {
    char path[320];
    snprintf(path, sizeof path, "/proc/self/task/%s/%s", thread, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[HC_MAX(length, 0)] = 0;
    if (fd >= 0) close(fd);
}

/* Whether it runs none of the program's code. */
static bool is_our_thread(const char *thread) {
    char name[32];
    read_task_file(thread, "comm", name, sizeof name);
    return strncmp(name, "hc-", strlen("hc-")) == 0 && strcmp(name, "hc-callback\n") != 0;
}

static bool is_in_untimed_futex_wait(const char *thread) {
    enum { TIMEOUT_ARGUMENT = 3 };
    char call[256], *at;
    read_task_file(thread, "syscall", call, sizeof call);
    if (!*call || strtoul(call, &at, 10) != SYS_futex) return false;

    for (int argument = 0; argument < TIMEOUT_ARGUMENT; argument++) strtoul(at, &at, 16);
    return strtoul(at, NULL, 16) == 0;
}

/* Such a thread may wake now and then, to see whether it has been interrupted. */
static bool is_blocked_caller(const look *l, const char *thread) {
    HC_FOREACH (caller, &l->blocked_callers)
        if (*caller == strtoul(thread, NULL, 10)) return true;
    return false;
}

static bool are_all_threads_blocked(const look *l) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return false;

    bool are_blocked = true;
    for (const struct dirent *entry; are_blocked && (entry = readdir(threads));) {
        const char *thread = entry->d_name;
        if (*thread == '.' || is_our_thread(thread)) continue;
        are_blocked = is_blocked_caller(l, thread) || is_in_untimed_futex_wait(thread);
    }
    closedir(threads);
    return are_blocked;
}

static uint32_t stream_with_slot(const look *l, uint32_t slot) {
    HC_FOREACH (stream, &l->streams)
        if ((*stream)->timeline.slot == slot) return (*stream)->timeline.id;
    return HC_HOST;
}

/* Copies what the stream waits for, under the checker's lock. False if it may go on by itself. */
static bool copy_wait(const look *l, hc_stream *stream, hc_stuck_stream *stuck) {
    const hc_blocked_task *task = &hc_stream_notes(stream)->blocked;
    const hc_wait *wait = &task->wait;
    *stuck = (hc_stuck_stream){.id = stream->timeline.id, .actor = task->actor, .kind = wait->kind};

    if (wait->kind == HC_WAITS_FOR_MARK) {
        stuck->other_stream = stream_with_slot(l, wait->mark.slot);
    } else if (wait->kind == HC_WAITS_FOR_VALUE) {
        if (task->memory && task->memory->is_shared) return false;
        stuck->has_writer = hc_tasks_find_writer(wait->word, &stuck->other_stream);
    } else if (wait->kind == HC_WAITS_FOR_RANKS) {
        const hc_membership *membership = hc_membership_of(wait->meeting);
        stuck->meeting = wait->meeting;
        stuck->entered = membership ? membership->entered : 0;
        snprintf(stuck->call, sizeof stuck->call, "%s", task->label);
        snprintf(stuck->group_name, sizeof stuck->group_name, "%s", wait->meeting.group_name);
    }
    return wait->kind != HC_WAITS_FOR_NOTHING;
}

static void look_at_stream(look *l, hc_stream *stream) {
    hc_stuck_stream stuck;
    hc_check_lock();
    bool is_blocked = copy_wait(l, stream, &stuck);
    hc_check_unlock();
    if (!is_blocked) {
        l->may_end_by_itself = true;
        return;
    }

    l->needs_ranks |= stuck.kind == HC_WAITS_FOR_RANKS;
    l->needs_any_thread |= stuck.kind == HC_WAITS_FOR_VALUE || stuck.kind == HC_WAITS_FOR_CALLBACK;
    hc_stalemate_add_stream(l->process, &stuck);
}

static void look_at_caller(void *context, hc_actor waiter, const hc_host_wait *wait) {
    look *l = context;
    bool ends_from_within = wait && wait->notification;
    if (ends_from_within && wait->deadline == HC_NEVER)
        hc_check_had_memory(HC_PUSH(&l->blocked_callers, waiter.thread));

    if (ends_from_within && wait->kind != HC_HOST_WAITS_FOR_OTHER)
        hc_stalemate_add_host(l->process, waiter, wait);
    else
        l->has_free_caller = true;
}

/* Only threads that make calls can enter a collective, so if those are all that the process waits
 * for, a thread that logs or polls is no reason to doubt. */
static bool is_stuck(const look *l) {
    if (l->may_end_by_itself) return false;
    bool needs_only_ranks = l->needs_ranks && !l->needs_any_thread;
    return (needs_only_ranks && !l->has_free_caller) || are_all_threads_blocked(l);
}

/* NULL unless it is stuck. */
static json_t *describe_process(bool has_stood_still) {
    look l = {0};
    bool are_parked = hc_streams_list_parked(&l.streams) && l.streams.count > 0;
    if (are_parked && has_stood_still) l.process = hc_stalemate_process();
    for (size_t i = 0; l.process && i < l.streams.count; i++)
        look_at_stream(&l, l.streams.items[i]);
    hc_streams_drop(&l.streams);
    if (!l.process) return NULL;

    hc_callers_visit(look_at_caller, &l);
    bool is_surely_stuck = is_stuck(&l);
    hc_free(l.blocked_callers.items);
    if (!is_surely_stuck) {
        json_decref(l.process);
        return NULL;
    }

    hc_check_lock();
    for (size_t i = 0; hc_membership_at(i); i++)
        hc_stalemate_add_rank(l.process, hc_membership_at(i));
    hc_check_unlock();
    return l.process;
}

static int is_stuck_file(const struct dirent *entry) {
    return strncmp(entry->d_name, HC_CHECK_STUCK, strlen(HC_CHECK_STUCK)) == 0;
}

/* Sorted, so that all agree on who reports. A file that is half written or old belongs to no
 * process that is surely stuck. */
static json_t *read_stuck_processes(void) {
    json_t *states = json_array();
    struct dirent **found;
    int count = scandir(hc_check_path("").text, &found, is_stuck_file, alphasort);
    if (count < 0) return states;

    for (int i = 0; i < count; i++) {
        json_t *state = json_load_file(hc_check_path(found[i]->d_name).text, 0, NULL);
        free(found[i]);
        if (hc_now() - json_integer_value(json_object_get(state, "time")) < FILE_LIFE)
            json_array_append(states, state);
        json_decref(state);
    }
    free(found);
    return states;
}

/* Shows the other processes our state, or with NULL that we are not stuck. Takes the state. */
static void publish(json_t *state) {
    static bool has_file;
    char hidden_name[32];
    snprintf(hidden_name, sizeof hidden_name, "." HC_CHECK_STUCK "%d", getpid());
    hc_path unfinished = hc_check_path(hidden_name);
    hc_path path = hc_check_path(hidden_name + strlen("."));

    if (!state && has_file) unlink(path.text);
    has_file = state && json_dump_file(state, unfinished.text, 0) == 0 &&
               rename(unfinished.text, path.text) == 0;
    json_decref(state);
}

/* It ends the program if nothing can ever move again. */
static void look_for_deadlock(bool has_stood_still) {
    static int verdicts;
    json_t *state = describe_process(has_stood_still);
    bool may_move = !state;
    publish(state);
    if (may_move) {
        verdicts = 0;
        return;
    }

    json_t *states = read_stuck_processes();
    hc_stalemate_narrow(states);
    verdicts = hc_stalemate_is_ours_to_report(states) ? verdicts + 1 : 0;
    if (verdicts >= LOOKS_TO_BE_SURE) {
        hc_stalemate_report(states);
        hc_check_end_program();
    }
    json_decref(states);
}

/* ---- The thread ---- */

enum { LOOK_EVERY_US = 50000, STILL_LOOKS = 6 };

static atomic_bool is_started;

static void *watch(void *unused) {
    for (uint64_t seen = 0, still = 0; hc_process_usable(); usleep(LOOK_EVERY_US)) {
        if (hc_channel_must_end()) hc_check_end_program();
        hc_findings_flush_counts();
        uint64_t progress = hc_check_progress;
        still = progress == seen ? still + 1 : 0;
        seen = progress;
        look_for_deadlock(still >= STILL_LOOKS);
    }
    return unused;
}

void hc_watchdog_start(void) {
    if (atomic_exchange(&is_started, true)) return;
    if (hc_spawn("hc-check", watch, NULL) != HC_OK) hc_check_ran_short(HC_SHORT_OF_THREADS);
    hc_schedule_start();
}

void hc_watchdog_forget(void) {
    is_started = false;
}
