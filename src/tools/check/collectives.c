#include "tools/check/collectives.h"

#include <unistd.h>
#include <xxhash.h>

#include "tools/check/intern.h"
#include "tools/check/order.h"
#include "tools/check/waits.h"

/* A device's latest call. */
typedef struct issued {
    int device;
    uint64_t group, index; /* of the collective, among its communicator's */
    hc_actor actor;
} issued;

/* A stream's latest collective to have started. */
typedef struct started {
    int device;
    hc_stamp stamp;
    hc_actor actor;
} started;

static HC_VECTOR(issued) last_issued;
static HC_VECTOR(started) last_started;

static bool is_collective(hc_wait wait) {
    return wait.kind == HC_WAITS_FOR_RANKS && wait.meeting.kind == HC_MEETS_ALL;
}

/* The device has turned to another communicator. The sites are logged once for each pair. */
static void log_switch(const issued *from, const issued *to) {
    const void *sites[] = {from->actor.site, from->actor.captured_at, to->actor.site,
                           to->actor.captured_at};
    uint64_t hash = XXH3_64bits_withSeed(sites, sizeof sites, (uint64_t)to->device);
    json_t *line = json_pack("{s[IIII] si si sI}", "switch", (json_int_t)from->group,
                             (json_int_t)from->index, (json_int_t)to->group, (json_int_t)to->index,
                             "device", to->device, "pid", getpid(), "id", (json_int_t)hash);

    hc_interned *first_time = hc_intern_find(hash) ? NULL : hc_check_alloc(sizeof *first_time);
    if (first_time) {
        hc_intern_add(hash, first_time);
        json_object_set_new(
            line, "sites",
            json_pack("[oo]", hc_actor_json(from->actor, ""), hc_actor_json(to->actor, "")));
    }
    hc_check_log(line);
}

void hc_collectives_issued(const hc_task *task, int device, hc_actor actor) {
    hc_wait wait = hc_task_wait(task);
    hc_membership *member = is_collective(wait) ? hc_membership_of(wait.meeting) : NULL;
    if (!member) return;

    issued now = {
        .device = device, .group = member->group, .index = member->issued++, .actor = actor};
    HC_FOREACH (last, &last_issued) {
        if (last->device != device) continue;
        if (last->group != now.group) log_switch(last, &now);
        *last = now;
        return;
    }
    hc_check_had_memory(HC_PUSH(&last_issued, now));
}

static void report_unordered(hc_actor a, hc_actor b, int device) {
    hc_actor first = a.sequence <= b.sequence ? a : b, second = a.sequence <= b.sequence ? b : a;
    json_t *finding = hc_finding_begin("collective-order", first, second);
    hc_finding_set_severity(finding, "warning");
    hc_finding_add(finding, first, "queued");
    hc_finding_add(finding, second, "queued");
    hc_finding_end(finding,
                   "Ranks that start them in different orders can hang. Queue both on one stream, "
                   "or have the second stream wait for the first.",
                   "device %d has %s and %s, with no order between them", device,
                   hc_actor_name(first).text, hc_actor_name(second).text);
}

void hc_collectives_started(const hc_task *task, int device, hc_actor actor,
                            const hc_moment *moment) {
    if (!is_collective(hc_task_wait(task))) return;

    /* This one now stands for those that it is ordered after. */
    for (size_t i = last_started.count; i-- > 0;) {
        started *other = &last_started.items[i];
        if (other->device != device) continue;
        if (hc_order_knows(moment, other->stamp))
            *other = last_started.items[--last_started.count];
        else
            report_unordered(other->actor, actor, device);
    }
    hc_check_had_memory(HC_PUSH(
        &last_started, (started){.device = device, .stamp = moment->stamp, .actor = actor}));
}
