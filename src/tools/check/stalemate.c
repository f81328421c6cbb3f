#include "tools/check/stalemate.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/sync.h"

static json_int_t number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

json_t *hc_stalemate_process(json_t **sites, json_t **waits) {
    return json_pack("{sisIsosos[]}", "pid", getpid(), "time", (json_int_t)hc_now(), "sites",
                     *sites = json_array(), "waits", *waits = json_array(), "ranks");
}

json_t *hc_stalemate_wait(hc_meeting m, uint64_t entered) {
    return json_pack("{sIsisIsisi}", "group", (json_int_t)m.group, "rank", (int)m.rank, "entered",
                     (json_int_t)entered, "kind", (int)m.kind, "peer", (int)m.peer);
}

void hc_stalemate_add_rank(json_t *process, const hc_membership *m) {
    json_array_append_new(json_object_get(process, "ranks"),
                          hc_stalemate_wait((hc_meeting){m->group, m->rank}, m->entered));
}

/* Whether a process is in the other half of a send or a receive. */
static bool answers(const json_t *process, const json_t *wait) {
    size_t i;
    const json_t *other;
    json_array_foreach(json_object_get(process, "waits"), i, other) {
        json_int_t kind = number(other, "kind");
        if (number(other, "group") == number(wait, "group") &&
            number(other, "rank") == number(wait, "peer") &&
            (kind == HC_MEETS_SOME || (kind != HC_MEETS_ALL && kind != number(wait, "kind") &&
                                       number(other, "peer") == number(wait, "rank"))))
            return true;
    }
    return false;
}

/* A rank of one of the processes that the wait needs and that has not come, or -1. */
static json_int_t find_absentee(const json_t *processes, const json_t *wait) {
    size_t p, r;
    const json_t *process, *rank;
    json_int_t kind = number(wait, "kind");
    json_array_foreach(processes, p, process) {
        json_array_foreach(json_object_get(process, "ranks"), r, rank) {
            if (kind == HC_MEETS_SOME || number(rank, "group") != number(wait, "group")) continue;
            if (kind == HC_MEETS_ALL
                    ? number(rank, "entered") < number(wait, "entered")
                    : number(rank, "rank") == number(wait, "peer") && !answers(process, wait))
                return number(rank, "rank");
        }
    }
    return -1;
}

static bool might_move(const json_t *processes, const json_t *process) {
    size_t i;
    const json_t *wait;
    json_array_foreach(json_object_get(process, "waits"), i, wait) {
        if (find_absentee(processes, wait) < 0) return true;
    }
    return false;
}

void hc_stalemate_narrow(json_t *processes) {
    for (size_t i = 0; i < json_array_size(processes);) {
        if (!might_move(processes, json_array_get(processes, i++))) continue;
        json_array_remove(processes, i - 1);
        i = 0;
    }
}

bool hc_stalemate_is_ours_to_report(const json_t *processes) {
    return number(json_array_get(processes, 0), "pid") == getpid();
}

/* A process's sites that are of ranks come in the order of its waits. */
static void add_process(json_t *sites, const json_t *processes, const json_t *process) {
    size_t i, next_wait = 0;
    json_t *site;
    json_array_foreach(json_object_get(process, "sites"), i, site) {
        const char *role = json_string_value(json_object_get(site, "role"));
        if (strncmp(role, "rank ", strlen("rank ")) == 0) {
            const json_t *wait = json_array_get(json_object_get(process, "waits"), next_wait++);
            json_object_set_new(site, "role",
                                json_sprintf("%s, which rank %lld has not entered", role,
                                             (long long)find_absentee(processes, wait)));
        }
        json_array_append(sites, site);
    }
}

void hc_stalemate_report(const json_t *processes) {
    json_t *finding = hc_finding_begin("deadlock", (hc_actor){0}, (hc_actor){0});
    json_t *sites = json_object_get(finding, "sites"), *each;
    size_t i;
    json_array_foreach(processes, i, each) add_process(sites, processes, each);
    char cycle[1024] = "";
    bool has_ranks = false;
    json_array_foreach(sites, i, each) {
        const char *role = json_string_value(json_object_get(each, "role"));
        has_ranks |= *role == 'r';
        if (strncmp(role, "the host", strlen("the host")) != 0)
            snprintf(cycle + strlen(cycle), sizeof cycle - strlen(cycle), "%s%s",
                     *cycle ? "; " : "", role);
    }
    hc_finding_end(finding,
                   has_ranks
                       ? "Have every rank make its calls on all communicators in the same order."
                       : "Queue each write before anything that waits for it, and do not "
                         "wait for a stream in a callback that it depends on.",
                   "these waits can never end: %s", cycle);
}
