/* A process is an object with "pid", "time", and these arrays:
 *
 *     streams   Each has a "site" for the finding. One that waits for ranks has a "meeting" too.
 *     hosts     The site of each thread that is waiting.
 *     ranks     A meeting for each of its ranks, which says how many collectives that has
 * entered. */
#include "tools/check/stalemate.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum { NO_RANK = -1, ROLE_SIZE = 512 };

static json_int_t number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* ---- Describing this process ---- */

json_t *hc_stalemate_process(void) {
    return json_pack("{si sI s[] s[] s[]}", "pid", getpid(), "time", (json_int_t)hc_now(),
                     "streams", "hosts", "ranks");
}

static json_t *meeting_json(hc_meeting m, uint64_t entered) {
    return json_pack("{sI si sI si si}", "group", (json_int_t)m.group, "rank", (int)m.rank,
                     "entered", (json_int_t)entered, "kind", (int)m.kind, "peer", (int)m.peer);
}

static void format_role(const hc_stuck_stream *s, char role[ROLE_SIZE]) {
    if (s->kind == HC_WAITS_FOR_RANKS)
        snprintf(role, ROLE_SIZE, "rank %u is in %s on communicator %.256s", s->meeting.rank,
                 s->call, HC_PRINTABLE(s->group_name));
    else if (s->kind == HC_WAITS_FOR_MARK)
        snprintf(role, ROLE_SIZE, "stream %u waits for an event on stream %u", s->id,
                 s->other_stream);
    else if (s->kind == HC_WAITS_FOR_CALLBACK)
        snprintf(role, ROLE_SIZE, "stream %u waits for its callback to return", s->id);
    else if (s->has_writer)
        snprintf(role, ROLE_SIZE,
                 "stream %u waits for a value that stream %u writes after its own wait", s->id,
                 s->other_stream);
    else
        snprintf(role, ROLE_SIZE, "stream %u waits for a value that nothing queued will write",
                 s->id);
}

void hc_stalemate_add_stream(json_t *process, const hc_stuck_stream *s) {
    char role[ROLE_SIZE];
    format_role(s, role);
    json_t *meeting = s->kind == HC_WAITS_FOR_RANKS ? meeting_json(s->meeting, s->entered) : NULL;
    json_t *stream =
        json_pack("{so so*}", "site", hc_actor_json(s->actor, role), "meeting", meeting);
    json_array_append_new(json_object_get(process, "streams"), stream);
}

void hc_stalemate_add_host(json_t *process, hc_actor waiter, const hc_host_wait *wait) {
    char role[ROLE_SIZE] = "the host waits for an event";
    if (wait->kind == HC_HOST_WAITS_FOR_STREAM)
        snprintf(role, sizeof role, "the host waits for stream %u", wait->stream_id);
    json_array_append_new(json_object_get(process, "hosts"), hc_actor_json(waiter, role));
}

void hc_stalemate_add_rank(json_t *process, const hc_membership *m) {
    hc_meeting meeting = {.group = m->group, .rank = m->rank};
    json_array_append_new(json_object_get(process, "ranks"), meeting_json(meeting, m->entered));
}

/* ---- Which can never move ---- */

/* Whether `other` may be the receive for a send, or the send for a receive. */
static bool is_other_half(const json_t *other, const json_t *meeting) {
    if (number(other, "group") != number(meeting, "group")) return false;
    if (number(other, "rank") != number(meeting, "peer")) return false;

    json_int_t kind = number(other, "kind");
    if (kind == HC_MEETS_SOME) return true;
    bool is_opposite = kind != HC_MEETS_ALL && kind != number(meeting, "kind");
    return is_opposite && number(other, "peer") == number(meeting, "rank");
}

static bool has_other_half(const json_t *process, const json_t *meeting) {
    size_t i;
    const json_t *stream;
    json_array_foreach(json_object_get(process, "streams"), i, stream) {
        const json_t *other = json_object_get(stream, "meeting");
        if (other && is_other_half(other, meeting)) return true;
    }
    return false;
}

/* Whether the meeting needs this rank of the process, and it has not come. */
static bool is_absent(const json_t *process, const json_t *rank, const json_t *meeting) {
    json_int_t kind = number(meeting, "kind");
    if (kind == HC_MEETS_SOME || number(rank, "group") != number(meeting, "group")) return false;
    if (kind == HC_MEETS_ALL) return number(rank, "entered") < number(meeting, "entered");
    return number(rank, "rank") == number(meeting, "peer") && !has_other_half(process, meeting);
}

static json_int_t find_absent_rank(const json_t *processes, const json_t *meeting) {
    size_t p, r;
    const json_t *process, *rank;
    json_array_foreach(processes, p, process) {
        json_array_foreach(json_object_get(process, "ranks"), r, rank) {
            if (is_absent(process, rank, meeting)) return number(rank, "rank");
        }
    }
    return NO_RANK;
}

static bool might_move(const json_t *processes, const json_t *process) {
    size_t i;
    const json_t *stream;
    json_array_foreach(json_object_get(process, "streams"), i, stream) {
        const json_t *meeting = json_object_get(stream, "meeting");
        if (meeting && find_absent_rank(processes, meeting) == NO_RANK) return true;
    }
    return false;
}

void hc_stalemate_narrow(json_t *processes) {
    size_t i = 0;
    while (i < json_array_size(processes)) {
        if (might_move(processes, json_array_get(processes, i))) {
            json_array_remove(processes, i);
            i = 0; /* those that were waiting for it might now move too */
        } else {
            i++;
        }
    }
}

bool hc_stalemate_is_ours_to_report(const json_t *processes) {
    return number(json_array_get(processes, 0), "pid") == getpid();
}

/* ---- The finding ---- */

typedef struct report {
    json_t *sites;
    char waits[1024];
    bool has_ranks;
} report;

static const char *role_of(const json_t *site) {
    return json_string_value(json_object_get(site, "role"));
}

static void report_stream(report *r, const json_t *processes, const json_t *stream) {
    json_t *site = json_object_get(stream, "site");
    const json_t *meeting = json_object_get(stream, "meeting");
    if (meeting) {
        long long absent = find_absent_rank(processes, meeting);
        json_object_set_new(
            site, "role",
            json_sprintf("%s, which rank %lld has not entered", role_of(site), absent));
        r->has_ranks = true;
    }

    size_t used = strlen(r->waits);
    snprintf(r->waits + used, sizeof r->waits - used, "%s%s", used ? "; " : "", role_of(site));
    json_array_append(r->sites, site);
}

void hc_stalemate_report(const json_t *processes) {
    json_t *finding = hc_finding_begin("deadlock", (hc_actor){0}, (hc_actor){0});
    report r = {.sites = json_object_get(finding, "sites")};

    size_t p, s;
    const json_t *process, *stream;
    json_array_foreach(processes, p, process) {
        json_array_foreach(json_object_get(process, "streams"), s, stream) {
            report_stream(&r, processes, stream);
        }
        json_array_extend(r.sites, json_object_get(process, "hosts"));
    }

    const char *advice =
        r.has_ranks ? "Have every rank make its calls on all communicators in the same order."
                    : "Queue each write before anything that waits for it, and do not "
                      "wait for a stream in a callback that it depends on.";
    hc_finding_end(finding, advice, "these waits can never end: %s", r.waits);
}
