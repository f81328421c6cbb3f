#include "tools/check/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "runtime/fence.h"
#include "tools/check/caller.h"
#include "tools/check/streams.h"

/* A host can also wait in ways that we do not see, so after this long we assume that it does. */
#define PATIENCE (250 * HC_MILLISECOND)
#define LOOK_AGAIN (2 * HC_MILLISECOND)

static atomic_bool is_on;
static atomic_int nudges;
static hc_bell bell;
static bool is_random;
static unsigned short dice[3];

bool hc_schedule_holds_back(hc_stream *stream) {
    if (!is_on || atomic_exchange(&stream->run.check.is_granted, false)) return false;
    stream->run.check.is_held = true;
    return true;
}

void hc_schedule_wake(void) {
    if (is_on) hc_bell_ring(&bell);
}

void hc_schedule_nudge(void) {
    nudges = 1;
    hc_schedule_wake();
}

static void note_need(void *is_needed, hc_actor waiter, const hc_host_wait *wait) {
    (void)waiter;
    if (wait && (wait->fence ? !wait->fence->done : wait->stream->completed < wait->count))
        *(bool *)is_needed = true;
}

/* Programs tend to assume that work runs in the order of the calls, so lazy takes the latest. */
static hc_stream *choose(const hc_stream_list *list) {
    hc_stream *chosen = NULL;
    for (size_t i = 0, candidates = 0; i < list->count; i++) {
        hc_stream *stream = list->items[i];
        if (!stream->run.check.is_held) continue;
        if (is_random
                ? (size_t)nrand48(dice) / 256 % ++candidates == 0
                : !chosen || stream->run.check.last_submission > chosen->run.check.last_submission)
            chosen = stream;
    }
    return chosen;
}

static void grant(hc_stream *stream) {
    stream->run.check.is_held = false;
    stream->run.check.is_granted = true;
    hc_stream_wake(stream);
}

static void *conduct(void *unused) {
    uint64_t submissions = 0;
    int64_t last_submission_at = hc_now();
    for (hc_spinner spinner = {0}; hc_process_usable();) {
        uint32_t peeked = hc_bell_peek(&bell);
        if (submissions != hc_streams_submissions()) last_submission_at = hc_now();
        submissions = hc_streams_submissions();
        hc_stream_list list;
        bool is_settled = hc_streams_list_parked(&list);
        bool is_needed = !is_on || hc_now() - last_submission_at > PATIENCE;
        if (is_settled) hc_callers_visit(note_need, &is_needed);
        hc_stream *chosen =
            is_settled && (is_needed || atomic_exchange(&nudges, 0)) ? choose(&list) : NULL;
        if (chosen) grant(chosen);
        hc_streams_drop(&list);
        if (chosen)
            spinner = (hc_spinner){0};
        else if (is_settled || !hc_spin(&spinner))
            hc_bell_sleep(&bell, peeked, hc_now() + (is_settled ? LOOK_AGAIN : LOOK_AGAIN / 20));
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
    if (hc_spawn("hc-schedule", conduct, NULL) == HC_OK) return;
    is_on = false;
    hc_check_ran_short(HC_SHORT_OF_THREADS);
}

void hc_schedule_stop(void) {
    hc_schedule_wake();
    is_on = false;
}
