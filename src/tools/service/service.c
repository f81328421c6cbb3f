#include "tools/service/service.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/settings.h"
#include "base/sync.h"
#include "tools/profile.h"
#include "tools/service/log.h"
#include "tools/service/store.h"

enum { OFF = -1 };
#define TURN (100 * HC_MILLISECOND)
#define TURN_WHEN_BEHIND (100 * HC_MICROSECOND)

/* Held across file work. A server's threads take it only to start, switch or flush. */
static pthread_mutex_t work_lock = PTHREAD_MUTEX_INITIALIZER;
static hc_service_config wanted;
static bool has_thread, records_tasks, has_exited;
static int64_t started_at;
static int first_step;

/* Held briefly. `current` is written under both locks. */
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static hc_service_config current;
static json_t *meta;
static char refused_domain[64]; /* the first that the filter has left out */
static bool has_kept_a_domain;

static atomic_bool is_ready, filters_domains;
static atomic_int level = OFF, step;
static _Atomic int64_t last_step = INT64_MAX;
static void (*_Atomic callbacks[HC_SERVICE_CHANGES])(void);

static json_t *copy_meta(void) {
    pthread_mutex_lock(&state_lock);
    json_t *copy = json_deep_copy(meta);
    pthread_mutex_unlock(&state_lock);
    return copy;
}

/* Gives whether more is waiting. */
static bool write_spans(void) {
    json_t *copy = copy_meta();
    bool has_more = hc_service_store_write(copy);
    json_decref(copy);
    return has_more;
}

/* The config's key for a limit that the recording has come to, or NULL. */
static const char *reached_limit(void) {
    if (step >= last_step) return "profiler_step_num";
    bool is_overtime = current.seconds && hc_now() - started_at >= current.seconds * HC_SECOND;
    return is_overtime ? "timelimit" : NULL;
}

static void flush_spans(void) {
    json_t *copy = copy_meta();
    const char *limit = reached_limit();
    if (limit && !copy) copy = json_object();
    if (limit) json_object_set_new(copy, "stopped_by", json_string(limit));
    hc_service_store_flush(copy);
    json_decref(copy);
}

static bool begin_recording(hc_service_config *next) {
    char stamp[16], folder[PATH_MAX], resolved[PATH_MAX];
    strftime(stamp, sizeof stamp, "%m%d-%H%M", localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    snprintf(folder, sizeof folder, "%s/%s", next->folder, stamp);
    if (!hc_make_folders(folder) || !realpath(folder, resolved)) {
        hc_service_log(ACL_ERROR, "not recording: cannot make %s: %s", folder, strerror(errno));
        return false;
    }

    snprintf(next->folder, sizeof next->folder, "%.*s/", (int)sizeof next->folder - 2, resolved);
    hc_service_store_open(resolved);
    if (next->task_mode == HC_DEVICE_TASKS || next->task_mode == HC_DEVICE_TASKS_BY_MSPTI) {
        records_tasks = hc_profile_begin(resolved, 0) == HC_OK;
        if (records_tasks)
            hc_profile_select(HC_PROFILE_EVERYTHING, UINT64_MAX);
        else
            hc_service_log(ACL_WARNING, "not recording device tasks: %s", hc_message());
    }

    started_at = hc_now();
    first_step = step;
    hc_service_log(ACL_INFO, "recording to %s", resolved);
    return true;
}

static void warn_if_all_was_filtered(void) {
    pthread_mutex_lock(&state_lock);
    if (*refused_domain && !has_kept_a_domain)
        hc_service_log(ACL_WARNING,
                       "\"domain\" is \"%s\", which matched none of the server's, such as \"%s\"",
                       current.domains, refused_domain);
    *refused_domain = 0;
    has_kept_a_domain = false;
    pthread_mutex_unlock(&state_lock);
}

static void end_recording(void) {
    level = OFF;
    if (records_tasks) hc_profile_end();
    records_tasks = false;
    flush_spans();
    hc_service_store_close();
    warn_if_all_was_filtered();
    hc_service_log(ACL_INFO, "recording has ended");
}

/* Gives a bit for each change, for `announce`. */
static unsigned apply(hc_service_config next) {
    bool continues = current.enable && next.enable && next.task_mode == wanted.task_mode &&
                     strcmp(next.folder, wanted.folder) == 0;
    wanted = next;
    if (continues) {
        memcpy(next.folder, current.folder, sizeof next.folder);
    } else {
        if (current.enable) end_recording();
        next.enable = next.enable && !has_exited && begin_recording(&next);
    }

    unsigned changes = 0;
    if (next.enable != current.enable)
        changes |= 1U << (next.enable ? HC_TRACING_STARTS : HC_TRACING_STOPS);
    if (next.metric_enable != current.metric_enable)
        changes |= 1U << (next.metric_enable ? HC_METRICS_START : HC_METRICS_STOP);

    pthread_mutex_lock(&state_lock);
    current = next;
    pthread_mutex_unlock(&state_lock);
    filters_domains = *next.domains;
    last_step = next.enable && next.steps > 0 ? (int64_t)first_step + next.steps : INT64_MAX;
    level = next.enable ? next.level : OFF;
    return changes;
}

static unsigned apply_switch(bool on) {
    hc_service_config next = wanted;
    next.enable = on;
    return apply(next);
}

/* With no lock held, since a callback may take Python's. */
static void announce(unsigned changes) {
    for (int change = 0; change < HC_SERVICE_CHANGES; change++) {
        void (*callback)(void) = callbacks[change];
        if (callback && changes >> change & 1) callback();
    }
}

static unsigned follow_config(void) {
    hc_service_config next;
    if (hc_service_config_poll(&next)) return apply(next);
    if (!current.enable || !reached_limit()) return 0;
    unsigned changes = apply_switch(false);
    hc_service_config_switch_off();
    return changes;
}

static void *take_turns(void *unused) {
    for (bool is_behind = false;;) {
        struct timespec nap = hc_timespec(is_behind ? TURN_WHEN_BEHIND : TURN);
        nanosleep(&nap, NULL);

        pthread_mutex_lock(&work_lock);
        bool ends = has_exited;
        unsigned changes = ends ? 0 : follow_config();
        is_behind = !ends && write_spans();
        pthread_mutex_unlock(&work_lock);
        if (ends) return unused;
        announce(changes);
    }
}

static void start_thread(void) {
    if (has_thread) return;
    has_thread = hc_spawn("hc-service", take_turns, NULL) == HC_OK;
    if (!has_thread) hc_service_log(ACL_ERROR, "%s", hc_message());
}

static void before_fork(void) {
    pthread_mutex_lock(&work_lock);
    pthread_mutex_lock(&state_lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&state_lock);
    pthread_mutex_unlock(&work_lock);
}

static void restart_in_child(void) {
    *refused_domain = 0;
    hc_service_store_forget();
    is_ready = has_thread = false;
    after_fork();
}

static void finish(void) {
    pthread_mutex_lock(&work_lock);
    has_exited = true;
    apply_switch(false);
    pthread_mutex_unlock(&work_lock);
}

static void get_ready(void) {
    static bool is_set_up, has_config;
    if (is_ready) return;

    pthread_mutex_lock(&work_lock);
    if (!is_set_up) {
        const char *path = hc_service_settings_read().config_path;
        is_set_up = true;
        has_config = path;
        current = wanted = hc_service_config_default();
        pthread_atfork(before_fork, after_fork, restart_in_child);
        atexit(finish);
        if (path) hc_service_config_watch(path);
        follow_config();
    }

    if (has_config || current.enable) start_thread();

    is_ready = true;

    pthread_mutex_unlock(&work_lock);
}

int hc_service_level(void) {
    get_ready();
    return level;
}

bool hc_service_keeps(const char *domain) {
    get_ready();
    if (!filters_domains) return true;
    pthread_mutex_lock(&state_lock);
    bool keeps = hc_service_config_keeps(&current, domain);
    has_kept_a_domain |= keeps;
    if (!keeps && !*refused_domain) snprintf(refused_domain, sizeof refused_domain, "%s", domain);
    pthread_mutex_unlock(&state_lock);
    return keeps;
}

hc_service_config hc_service_current(void) {
    get_ready();
    pthread_mutex_lock(&state_lock);
    hc_service_config copy = current;
    pthread_mutex_unlock(&state_lock);
    return copy;
}

void hc_service_switch(bool on) {
    get_ready();
    pthread_mutex_lock(&work_lock);
    unsigned changes = apply_switch(on);
    if (on) start_thread();
    pthread_mutex_unlock(&work_lock);
    announce(changes);
}

void hc_service_flush(void) {
    pthread_mutex_lock(&work_lock);
    if (current.enable) flush_spans();
    pthread_mutex_unlock(&work_lock);
}

void hc_service_set_meta(const char *name, const char *value) {
    get_ready();
    pthread_mutex_lock(&state_lock);
    if (!meta) meta = json_object();
    json_object_set_new_nocheck(meta, name, json_string_nocheck(value));
    pthread_mutex_unlock(&state_lock);
}

void hc_service_set_step(int now) {
    get_ready();
    step = now;
    if (now >= last_step) level = OFF; /* at once, and not at the thread's next turn */
}

int hc_service_step(void) {
    return step;
}

void hc_service_notify(hc_service_change change, void (*callback)(void)) {
    hc_service_config now = hc_service_current();
    callbacks[change] = callback;
    if ((change == HC_TRACING_STARTS && now.enable) ||
        (change == HC_METRICS_START && now.metric_enable))
        announce(1U << change);
}
