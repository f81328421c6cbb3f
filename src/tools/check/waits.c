#include "tools/check/waits.h"

#include "tools/check/order.h"
#include "tools/check/shadow.h"

static HC_VECTOR(hc_membership) memberships;

void hc_memberships_add(uint64_t group, uint32_t rank) {
    hc_check_lock();
    hc_check_had_memory(HC_PUSH(&memberships, (hc_membership){.group = group, .rank = rank}));
    hc_check_unlock();
}

const hc_membership *hc_membership_at(size_t index) {
    return index < memberships.count ? &memberships.items[index] : NULL;
}

hc_membership *hc_membership_of(hc_meeting meeting) {
    for (size_t i = memberships.count; i-- > 0;) {
        hc_membership *m = &memberships.items[i];
        if (m->group == meeting.group && m->rank == meeting.rank) return m;
    }
    return NULL;
}

static hc_membership *collective_member(hc_meeting meeting) {
    return meeting.kind == HC_MEETS_ALL ? hc_membership_of(meeting) : NULL;
}

/* Where ranks that are threads of this process publish their clocks. Collectives use a few keys in
 * turn, since no rank gets two ahead. */
static uintptr_t key_of(hc_meeting meeting) {
    enum { KEYS_FOR_COLLECTIVES = 4 };
    const hc_membership *m = collective_member(meeting);
    return m ? meeting.group + 1 + m->entered % KEYS_FOR_COLLECTIVES : meeting.group;
}

void hc_waits_task_started(const hc_task *task, const hc_moment *moment) {
    const _Atomic uint64_t *word = hc_task_stored_word(task);
    if (word) hc_order_publish((uintptr_t)word, moment);

    hc_wait wait = hc_task_wait(task);
    if (wait.kind != HC_WAITS_FOR_RANKS) return;
    hc_membership *m = collective_member(wait.meeting);
    if (m) m->entered++;
    hc_order_publish(key_of(wait.meeting), moment);
}

static void merge_into(void *waiter, const hc_moment *cause) {
    hc_order_merge(*(const hc_stamp *)waiter, cause);
}

static void explain_value_wait(const hc_task *task, const hc_wait *wait, hc_stamp waiter) {
    /* A copy or a kernel may have written the word. An event's word is none of the program's. */
    hc_place place = task->access_count ? task->accesses[0].place : (hc_place){0};
    hc_shadow *s = hc_shadow_of(place.allocation);
    if (s) hc_history_merge_writes(s, place.offset, waiter);

    hc_moment cause;
    if (hc_store_log_earliest_cause(wait->word, wait->condition, &cause)) {
        hc_order_merge(waiter, &cause);
        hc_moment_drop(&cause);
        return;
    }

    /* Not knowing which it was, assume all that could have done it. */
    hc_order_collect((uintptr_t)wait->word, merge_into, &waiter);
    if (s && (hc_is_host_memory(s->kind) || hc_is_mapped_for_host(s->kind)))
        hc_order_collect(HC_ALL_HOST_THREADS, merge_into, &waiter);
}

void hc_waits_task_finished(const hc_task *task, const hc_moment *moment) {
    hc_wait wait = hc_task_wait(task);
    hc_stamp waiter = moment->stamp;
    if (wait.kind == HC_WAITS_FOR_VALUE) explain_value_wait(task, &wait, waiter);
    if (wait.kind == HC_WAITS_FOR_RANKS)
        hc_order_collect(key_of(wait.meeting), merge_into, &waiter);
}
