/* A process is stuck if nothing in it can move by itself. One that waits only for its own streams
 * is then deadlocked. One that waits for other ranks describes itself in a file, and a set of stuck
 * processes is deadlocked if each of their waits lacks a rank that is in the set. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/fence.h"
#include "runtime/recording.h"
#include "runtime/value.h"
#include "tools/check/caller.h"
#include "tools/check/folder.h"
#include "tools/check/shadow.h"
#include "tools/check/stalemate.h"
#include "tools/check/streams.h"
#include "tools/check/tasks.h"

/* Files are written at different times, so a verdict must hold for a few looks. */
enum { LOOKS_TO_BE_SURE = 4 };
#define FILE_LIFE HC_SECOND

typedef struct inquiry {
    hc_stream_list streams;
    json_t *sites, *waits;
    bool may_end_by_itself, needs_any_thread; /* to store a value, or to run a callback */
    bool has_free_caller;
} inquiry;

static void read_task_file(const char *thread, const char *name, char *text, size_t size) {
    char path[320];
    snprintf(path, sizeof path, "/proc/self/task/%s/%s", thread, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[HC_MAX(length, 0)] = 0;
    if (fd >= 0) close(fd);
}

/* Whether each thread that can run the program's code is in a futex wait with no time limit. */
static bool are_all_threads_blocked(void) {
    DIR *threads = opendir("/proc/self/task");
    bool are_blocked = threads;
    for (const struct dirent *entry; are_blocked && (entry = readdir(threads));) {
        char name[32], call[256], *at;
        read_task_file(entry->d_name, "comm", name, sizeof name);
        bool is_ours = strncmp(name, "hc-", 3) == 0 && strcmp(name, "hc-callback\n") != 0;
        if (*entry->d_name == '.' || is_ours) continue;
        read_task_file(entry->d_name, "syscall", call, sizeof call);
        unsigned long number = strtoul(call, &at, 10), timeout = 0;
        for (int argument = 0; argument < 4; argument++) timeout = strtoul(at, &at, 16);
        are_blocked = *call && number == SYS_futex && timeout == 0;
    }
    if (threads) closedir(threads);
    return are_blocked;
}

static bool writes_word(const hc_task *task, const void *word) {
    const hc_sequence *sequence = hc_task_sequence(task);
    for (size_t i = 0; sequence && i < sequence->tasks.count; i++)
        if (writes_word(sequence->tasks.items[i], word)) return true;
    return hc_task_value(task) && task->accesses->mode == HC_WRITE &&
           hc_place_data(task->accesses->place) == word;
}

/* `locked` is the stream whose lock is held. No one else takes two, so the order is free. */
static hc_text find_writer(const inquiry *q, const hc_stream *locked, const void *word) {
    hc_text text = {"that nothing queued will write"};
    for (size_t i = 0; i < q->streams.count; i++) {
        hc_stream *s = q->streams.items[i];
        if (s != locked) hc_spin_lock(&s->lock);
        for (int part = 0; part < 2 && s->state == HC_STREAM_PARKED; part++)
            for (const hc_task *t = part ? s->incoming : s->batch; t; t = t->next)
                if (writes_word(t, word))
                    snprintf(text.text, sizeof text.text,
                             "that stream %u writes after its own wait", s->timeline.id);
        if (s != locked) hc_spin_unlock(&s->lock);
    }
    return text;
}

static uint32_t stream_with_slot(const inquiry *q, uint32_t slot) {
    for (size_t i = 0; i < q->streams.count; i++)
        if (q->streams.items[i]->timeline.slot == slot) return q->streams.items[i]->timeline.id;
    return HC_HOST;
}

static void describe_meeting(inquiry *q, const hc_task *task, char *role, size_t size) {
    hc_meeting m = task->type->meeting(task);
    hc_check_lock();
    const hc_membership *membership = hc_membership_of(m);
    uint64_t entered = membership ? membership->entered : 0;
    hc_check_unlock();
    json_array_append_new(q->waits, hc_stalemate_wait(m, entered));
    snprintf(role, size, "rank %u is in %s on communicator %.64s", m.rank, task->label,
             m.group_name);
    for (char *c = role; *c; c++) *c = *c < ' ' || *c > '~' ? '?' : *c;
}

/* The lock keeps it parked, and so keeps its tasks alive. */
static void describe_stream(inquiry *q, hc_stream *stream) {
    hc_spin_lock(&stream->lock);
    const hc_run *run = &stream->run;
    const hc_task *task = stream->state == HC_STREAM_PARKED ? run->check.parked : NULL;
    const hc_value_wait *value = task ? hc_task_value(task) : NULL;
    uint32_t id = stream->timeline.id;
    char role[256] = "";
    if (!task || (!value && !run->fence) || (run->watching && run->wake_time != HC_NEVER)) {
        q->may_end_by_itself = true;
    } else if (value) {
        const hc_shadow *s = task->accesses->place.allocation->shadow;
        q->may_end_by_itself |= s && s->is_shared;
        q->needs_any_thread = true;
        snprintf(role, sizeof role, "stream %u waits for a value %s", id,
                 find_writer(q, stream, hc_place_data(task->accesses->place)).text);
    } else if (task->type->meeting) {
        describe_meeting(q, task, role, sizeof role);
    } else if (hc_task_awaited(task).count) {
        snprintf(role, sizeof role, "stream %u waits for an event on stream %u", id,
                 stream_with_slot(q, hc_task_awaited(task).slot));
    } else {
        q->needs_any_thread = true;
        snprintf(role, sizeof role, "stream %u waits for its callback to return", id);
    }
    hc_actor actor = *role ? hc_run_actor(run) : (hc_actor){0};
    hc_spin_unlock(&stream->lock);
    if (*role) json_array_append_new(q->sites, hc_actor_json(actor, role));
}

static void describe_caller(void *context, hc_actor waiter, const hc_host_wait *wait) {
    inquiry *q = context;
    char role[64] = "the host waits for an event";
    q->has_free_caller |= !wait;
    if (wait && wait->stream)
        snprintf(role, sizeof role, "the host waits for stream %u", wait->stream->timeline.id);
    if (wait) json_array_append_new(q->sites, hc_actor_json(waiter, role));
}

/* NULL unless it is stuck. Only threads that make calls can enter a collective, so if those are
 * all that it waits for, a thread that logs or polls is no reason to doubt. */
static json_t *describe_process(bool has_stood_still) {
    inquiry q = {0};
    bool is_stuck = hc_streams_list_parked(&q.streams) && q.streams.count && has_stood_still;
    json_t *state = is_stuck ? hc_stalemate_process(&q.sites, &q.waits) : NULL;
    for (size_t i = 0; state && i < q.streams.count; i++) describe_stream(&q, q.streams.items[i]);
    hc_streams_drop(&q.streams);
    if (!state) return NULL;
    hc_callers_visit(describe_caller, &q);
    bool needs_only_ranks = json_array_size(q.waits) && !q.needs_any_thread;
    if (q.may_end_by_itself ||
        !((needs_only_ranks && !q.has_free_caller) || are_all_threads_blocked())) {
        json_decref(state);
        return NULL;
    }
    hc_check_lock();
    for (size_t i = 0; hc_membership_at(i); i++) hc_stalemate_add_rank(state, hc_membership_at(i));
    hc_check_unlock();
    return state;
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

void hc_deadlock_look(bool has_stood_still) {
    static int verdicts;
    static bool has_file;
    char name[32];
    snprintf(name, sizeof name, "." HC_CHECK_STUCK "%d", getpid());
    hc_path path = hc_check_path(name + 1), unfinished = hc_check_path(name);
    json_t *state = describe_process(has_stood_still);
    if (!state) {
        if (has_file) unlink(path.text);
        has_file = false;
        verdicts = 0;
        return;
    }
    has_file =
        json_dump_file(state, unfinished.text, 0) == 0 && rename(unfinished.text, path.text) == 0;
    json_decref(state);
    json_t *states = read_stuck_processes();
    hc_stalemate_narrow(states);
    verdicts = hc_stalemate_is_ours_to_report(states) ? verdicts + 1 : 0;
    if (verdicts >= LOOKS_TO_BE_SURE) {
        hc_stalemate_report(states);
        hc_check_end_program();
    }
    json_decref(states);
}
