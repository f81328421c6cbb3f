#include "runtime/value.h"
#include "tools/check/order.h"
#include "tools/check/shadow.h"
#include "tools/check/tasks.h"

enum { LOGS = 509, STORES_KEPT = 32 };

static struct store_log {
    size_t total;
    struct store {
        const void *word;
        uint64_t value;
        hc_moment moment;
    } stores[STORES_KEPT];
} logs[LOGS];

static HC_VECTOR(hc_membership) memberships;

static struct store_log *log_of(const void *word) {
    return &logs[(uintptr_t)word / sizeof(uint64_t) % LOGS];
}

static void teach(void *pupil, const hc_moment *lesson) {
    hc_order_teach(*(const hc_stamp *)pupil, lesson);
}

static void note_store(const void *word, uint64_t value, const hc_moment *moment) {
    struct store_log *log = log_of(word);
    struct store *store = &log->stores[log->total++ % STORES_KEPT];
    hc_moment_drop(&store->moment);
    *store = (struct store){word, value, hc_moment_copy(moment)};
    hc_order_publish((uintptr_t)word, moment);
}

/* The wait could have ended at the first of the latest stores that all satisfy it. */
static void explain_wait(const hc_access *access, hc_value_wait wait, hc_stamp pupil) {
    const void *word = hc_place_data(access->place);
    const struct store_log *log = log_of(word);
    const struct store *cause = NULL;
    for (size_t back = 1; back <= HC_MIN(log->total, STORES_KEPT); back++) {
        const struct store *store = &log->stores[(log->total - back) % STORES_KEPT];
        if (store->word != word) continue;
        if (hc_value_satisfies(store->value, wait))
            cause = store;
        else if (cause)
            break;
    }
    hc_shadow *s = access->place.allocation->shadow;
    if (s) hc_history_teach_writes(s, access->place.offset, pupil);
    if (cause) {
        hc_order_teach(pupil, &cause->moment);
        return;
    }
    hc_order_collect((uintptr_t)word, teach, &pupil);
    if (s && hc_is_host_memory(s->kind)) hc_order_collect(HC_ALL_HOST_THREADS, teach, &pupil);
}

void hc_memberships_add(uint64_t group, uint32_t rank) {
    hc_check_lock();
    hc_check_had_memory(HC_PUSH(&memberships, (hc_membership){group, rank}));
    hc_check_unlock();
}

const hc_membership *hc_membership_at(size_t index) {
    return index < memberships.count ? &memberships.items[index] : NULL;
}

hc_membership *hc_membership_of(hc_meeting meeting) {
    for (size_t i = memberships.count; i-- > 0;)
        if (memberships.items[i].group == meeting.group &&
            memberships.items[i].rank == meeting.rank)
            return &memberships.items[i];
    return NULL;
}

/* Ranks that are threads of this process meet here. No rank gets two collectives ahead. */
static uintptr_t meeting_point(hc_meeting meeting, bool enters) {
    hc_membership *m = meeting.kind == HC_MEETS_ALL ? hc_membership_of(meeting) : NULL;
    return meeting.group + (m ? 1 + (m->entered += enters) % 4 : 0);
}

void hc_signals_started(const hc_task *task, const hc_moment *moment) {
    const hc_value_wait *value = hc_task_value(task);
    if (value && task->accesses->mode == HC_WRITE)
        note_store(hc_place_data(task->accesses->place), value->value, moment);
    if (task->type->meeting)
        hc_order_publish(meeting_point(task->type->meeting(task), true), moment);
}

void hc_signals_finished(const hc_task *task, const hc_moment *moment) {
    const hc_value_wait *value = hc_task_value(task);
    hc_stamp pupil = moment->stamp;
    if (value && task->accesses->mode == HC_READ) explain_wait(task->accesses, *value, pupil);
    if (task->type->meeting)
        hc_order_collect(meeting_point(task->type->meeting(task), false), teach, &pupil);
}
