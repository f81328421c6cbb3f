#include "tools/check/failures.h"

#include <stdio.h>

#include "runtime/stream.h"
#include "tools/check/caller.h"
#include "tools/check/tasks.h"
#include "tools/tools.h"

typedef struct failure {
    hc_failure_id id;
    hc_failure_id reported_as; /* its own id, or that of the one that it is hidden behind */
    hc_status status;
    hc_actor actor;
    char message[HC_MESSAGE_SIZE];
} failure;

/* Its own, since failures arrive under a stream's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HC_VECTOR(failure) unreported;

static void unlock(void) {
    hc_own_record()->unreported_failures = (unsigned)unreported.count;
    pthread_mutex_unlock(&lock);
}

static void remove_at(size_t index) {
    unreported.items[index] = unreported.items[--unreported.count];
}

static hc_actor actor_of(const hc_task *task, const hc_run *run) {
    const hc_note *note = task ? task->slots[HC_CHECKER] : NULL;
    if (!note) return hc_caller();

    /* The task has stopped, so one that is still running is the replay that it is in. */
    const hc_run_notes *notes = run->slots[HC_CHECKER];
    if (!notes || !notes->submitted) return note->actor;
    hc_actor replayer = notes->submitted->actor;
    replayer.captured_at = note->actor.site;
    return replayer;
}

void hc_failures_failed(hc_failure_id id, hc_status status, const hc_task *task,
                        const hc_run *run) {
    failure fresh = {.id = id, .reported_as = id, .status = status, .actor = actor_of(task, run)};
    snprintf(fresh.message, sizeof fresh.message, "%s", hc_message());
    pthread_mutex_lock(&lock);
    hc_check_had_memory(HC_PUSH(&unreported, fresh));
    unlock();
}

static bool is_reported_as(const failure *f, hc_failure_id id) {
    return f->id == id || f->reported_as == id;
}

/* One failure stands for all that would be reported with it, so a failing loop takes no memory. */
void hc_failures_hidden(hc_failure_id id, hc_failure_id earlier) {
    if (id == earlier) return; /* it has come by two paths */
    pthread_mutex_lock(&lock);
    bool has_stand_in = false;
    HC_FOREACH (f, &unreported) has_stand_in |= f->id != id && is_reported_as(f, earlier);
    for (size_t i = unreported.count; i-- > 0;) {
        if (unreported.items[i].id != id) continue;
        unreported.items[i].reported_as = earlier;
        if (has_stand_in) remove_at(i);
    }
    unlock();
}

void hc_failures_reported(hc_failure_id id) {
    pthread_mutex_lock(&lock);
    for (size_t i = unreported.count; i-- > 0;)
        if (is_reported_as(&unreported.items[i], id)) remove_at(i);
    unlock();
}

void hc_failures_report(void) {
    pthread_mutex_lock(&lock);
    HC_FOREACH (f, &unreported) {
        json_t *finding = hc_finding_begin("unreported-failure", f->actor, (hc_actor){0});
        hc_finding_add(finding, f->actor, "queued");
        hc_finding_end(finding,
                       "Call aclrtSynchronizeStream before using the results, and test its code. "
                       "Copies, queries and destroying the stream report no failure.",
                       "%s failed with %d, and no call told the program: %s",
                       hc_actor_name(f->actor).text, hc_tool_code_of(f->status), f->message);
    }
    unreported.count = 0;
    unlock();
}
