#include "tools/check/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "tools/check/caller.h"
#include "tools/check/streams.h"

/* A host can also wait in ways that we do not see, so after this long we assume that it does. */
#define PATIENCE (250 * HC_MILLISECOND)
#define LOOK_AGAIN (2 * HC_MILLISECOND)
#define LOOK_AGAIN_SOON (100 * HC_MICROSECOND) /* while a task is running */

static atomic_bool is_on;
static atomic_bool is_nudged;
static hc_notification look_now;
static bool is_random;
static unsigned short dice[3];

void hc_schedule_holds_back(hc_run *run, bool *is_held) {
    hc_run_notes *notes = run->slots[HC_CHECKER];
    if (!is_on || !notes || atomic_exchange(&notes->is_granted, false)) return;
    notes->is_held = true;
    *is_held = true;
}

void hc_schedule_wake(void) {
    if (is_on) hc_notification_post(&look_now);
}

void hc_schedule_nudge(void) {
    is_nudged = true;
    hc_schedule_wake();
}

static void note_need(void *is_needed, hc_actor waiter, const hc_host_wait *wait) {
    (void)waiter;
    bool awaits_work = wait && wait->kind != HC_HOST_WAITS_FOR_OTHER;
    if (awaits_work && !wait->is_over(wait->context)) *(bool *)is_needed = true;
}

/* Whether the nth candidate takes the place of the one that has been chosen so far. Programs tend
 * to assume that work runs in the order of the calls, so lazy takes the latest. */
static bool is_preferred(hc_stream *candidate, size_t n, hc_stream *chosen) {
    if (is_random) return (size_t)nrand48(dice) / 256 % n == 0;
    return !chosen ||
           hc_stream_notes(candidate)->last_submission > hc_stream_notes(chosen)->last_submission;
}

/* Lets one of the held streams run one task. False if none is held. */
static bool grant_one(const hc_stream_list *list) {
    hc_stream *chosen = NULL;
    size_t candidates = 0;
    HC_FOREACH (stream, list) {
        if (!hc_stream_notes(*stream)->is_held) continue;
        if (is_preferred(*stream, ++candidates, chosen)) chosen = *stream;
    }
    if (!chosen) return false;

    hc_stream_notes(chosen)->is_held = false;
    hc_stream_notes(chosen)->is_granted = true;
    hc_stream_wake(chosen);
    return true;
}

static bool host_needs_work(int64_t last_submission_at) {
    bool is_needed = !is_on || hc_now() - last_submission_at > PATIENCE;
    hc_callers_visit(note_need, &is_needed);
    return is_needed || atomic_exchange(&is_nudged, false);
}

static void *scheduler_main(void *unused) {
    uint64_t submissions = 0;
    int64_t last_submission_at = hc_now();
    hc_spinner spinner = {0};

    while (hc_process_usable()) {
        uint32_t token = hc_notification_prepare(&look_now);
        if (submissions != hc_streams_submissions()) last_submission_at = hc_now();
        submissions = hc_streams_submissions();

        hc_stream_list list;
        bool is_settled = hc_streams_list_parked(&list);
        bool has_granted = is_settled && host_needs_work(last_submission_at) && grant_one(&list);
        hc_streams_drop(&list);

        if (has_granted)
            spinner = (hc_spinner){0};
        else if (is_settled)
            hc_notification_await(&look_now, token, hc_now() + LOOK_AGAIN);
        else if (!hc_spin(&spinner))
            hc_notification_await(&look_now, token, hc_now() + LOOK_AGAIN_SOON);
    }
    return unused;
}

void hc_schedule_start(void) {
    const char *choice = hc_tool_settings_get()->schedule;
    if (!choice) return;
    is_random = strcmp(choice, "lazy") != 0;
    uint64_t seed = strtoull(choice, NULL, 10) * UINT64_C(0x9E3779B97F4A7C15) >> 16;
    memcpy(dice, &seed, sizeof dice);
    is_on = true;
    if (hc_spawn("hc-schedule", scheduler_main, NULL) == HC_OK) return;
    is_on = false;
    hc_check_ran_short(HC_SHORT_OF_THREADS);
}

void hc_schedule_stop(void) {
    hc_schedule_wake();
    is_on = false;
}
