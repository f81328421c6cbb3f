#include "tools/check/finding.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "runtime/thread.h"
#include "tools/check/kinds.h"

/* Past this many different findings, repeats are folded by the command alone. */
enum { TALLIES = 1 << 14, PROBES = 32 };

static struct tally { _Atomic uint64_t id, unwritten; } tallies[TALLIES];
static atomic_bool has_unwritten;

hc_text hc_actor_name(hc_actor actor) {
    hc_text name;
    const char *call = hc_site_call(actor.captured_at ? actor.captured_at : actor.site);
    if (actor.stream == HC_HOST)
        snprintf(name.text, sizeof name.text, "%s", call);
    else
        snprintf(name.text, sizeof name.text, "%s%s on stream %u", call,
                 actor.captured_at ? ", replayed" : "", actor.stream);
    return name;
}

json_t *hc_actor_json(hc_actor actor, const char *role) {
    const hc_site *site = actor.captured_at ? actor.captured_at : actor.site;
    return json_pack("{sosssososisiso*}", "role", hc_json_string(role), "call", hc_site_call(site),
                     "stream", actor.stream == HC_HOST ? json_null() : json_integer(actor.stream),
                     "stack", hc_site_stack(site), "thread", (int)actor.thread, "pid", getpid(),
                     "replay_stack", actor.captured_at ? hc_site_stack(actor.site) : NULL);
}

json_t *hc_finding_begin(const char *kind, hc_actor first, hc_actor second) {
    return hc_finding_begin_about(kind, "", first, second);
}

json_t *hc_finding_begin_about(const char *kind, const char *subject, hc_actor first,
                               hc_actor second) {
    const void *sites[] = {first.site, first.captured_at, second.site, second.captured_at};
    uint64_t seed = XXH3_64bits(kind, strlen(kind)) + XXH3_64bits(subject, strlen(subject));
    /* Positive as a JSON integer, and never the 0 of a free tally. */
    uint64_t id = XXH3_64bits_withSeed(sites, sizeof sites, seed) >> 1 | 1;

    for (size_t probe = 0; probe < PROBES; probe++) {
        struct tally *tally = &tallies[(id / 2 + probe) % TALLIES];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&tally->id, &found, id)) break;
        if (found != id) continue;
        tally->unwritten++;
        has_unwritten = true;
        return NULL;
    }

    const hc_finding_kind *listed = hc_finding_kind_named(kind);
    assert(listed);
    bool warns = listed && listed->only_warns;
    json_t *finding =
        json_pack("{sssssisIsis[]}", "kind", kind, "severity", warns ? "warning" : "error", "count",
                  1, "id", (json_int_t)id, "pid", getpid(), "sites");
    if (!finding) hc_check_ran_short(HC_SHORT_OF_MEMORY);
    return finding;
}

void hc_finding_add(json_t *finding, hc_actor actor, const char *format, ...) {
    if (!finding) return;
    char role[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(role, sizeof role, format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(finding, "sites"), hc_actor_json(actor, role));
}

void hc_finding_set_severity(json_t *finding, const char *severity) {
    json_object_set_new(finding, "severity", json_string(severity));
}

void hc_finding_end(json_t *finding, const char *suggestion, const char *format, ...) {
    if (!finding) return;
    char message[2 * HC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    json_object_set_new(finding, "message", hc_json_string(message));
    json_object_set_new(finding, "suggestion", json_string(suggestion));
    hc_check_log(finding);
}

static void write_counts(void) {
    for (struct tally *tally = tallies; tally < tallies + TALLIES; tally++) {
        uint64_t count = atomic_exchange(&tally->unwritten, 0);
        if (count)
            hc_check_log(json_pack("{sIsisI}", "id", (json_int_t)tally->id, "pid", getpid(),
                                   "repeats", (json_int_t)count));
    }
}

/* Once it returns they are in the log, even if another thread was writing them. */
void hc_findings_flush_counts(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!hc_process_usable()) return; /* a forked child has its parent's counts, and lock */
    pthread_mutex_lock(&lock);
    if (atomic_exchange(&has_unwritten, false)) write_counts();
    pthread_mutex_unlock(&lock);
}

void hc_check_end_program(void) {
    hc_findings_flush_counts();
    if (hc_check_preload->test_runner())
        hc_own_record_abandon();
    else
        hc_channel_request_end();
    if (ftrylockfile(stdout) == 0) fflush_unlocked(stdout);
    _exit(1);
}
