#include "base/clock.h"

#include "base/clock_tree.h"

enum { MAX_TIMELINES = 1 << 16 };

/* What an ended timeline leaves to the next owner of its slot. */
typedef struct vacancy {
    uint64_t now;
    hc_clock *known;
    uint32_t next;
} vacancy;

static hc_spinlock slots_lock;
static vacancy vacancies[MAX_TIMELINES];
static uint32_t first_vacancy, last_vacancy, vacancy_count, slots_used, next_id;
uint32_t hc_resting_slots;
static _Atomic uint64_t witnessed[MAX_TIMELINES];

static uint32_t take_slot_locked(void) {
    bool reuses = vacancy_count > hc_resting_slots || slots_used == MAX_TIMELINES;
    if (!reuses) return slots_used++;

    assert(vacancy_count > 0);
    uint32_t slot = first_vacancy;
    first_vacancy = vacancies[slot].next;
    vacancy_count--;
    return slot;
}

hc_status hc_timeline_init(hc_timeline *timeline) {
    hc_spin_lock(&slots_lock);
    bool has_room = vacancy_count > 0 || slots_used < MAX_TIMELINES;
    if (has_room) {
        uint32_t slot = take_slot_locked();
        vacancy *v = &vacancies[slot];
        *timeline = (hc_timeline){.slot = slot, .id = next_id++, .now = v->now, .known = v->known};
        *v = (vacancy){0};
    }
    hc_spin_unlock(&slots_lock);

    HC_REQUIRE(has_room, HC_TOO_MANY_STREAMS, "a process can have at most %d streams and threads",
               MAX_TIMELINES);
    return HC_OK;
}

void hc_timeline_end(hc_timeline *timeline) {
    hc_spin_lock(&slots_lock);
    vacancies[timeline->slot] = (vacancy){.now = timeline->now, .known = timeline->known};
    if (vacancy_count > 0)
        vacancies[last_vacancy].next = timeline->slot;
    else
        first_vacancy = timeline->slot;
    last_vacancy = timeline->slot;
    vacancy_count++;
    hc_spin_unlock(&slots_lock);
}

static bool knows_locked(const hc_timeline *timeline, hc_stamp stamp) {
    return stamp.slot == timeline->slot ||
           hc_clock_count(timeline->known, stamp.slot) >= stamp.count;
}

uint64_t hc_moment_count(const hc_moment *moment, uint32_t slot) {
    return slot == moment->stamp.slot ? moment->stamp.count : hc_clock_count(moment->known, slot);
}

bool hc_timeline_knows(hc_timeline *timeline, hc_stamp stamp) {
    if (stamp.slot == timeline->slot) return true;
    hc_spin_lock(&timeline->lock);
    bool known = knows_locked(timeline, stamp);
    hc_spin_unlock(&timeline->lock);
    return known;
}

static hc_stamp tick_locked(hc_timeline *timeline) {
    uint64_t count = atomic_load_explicit(&timeline->now, memory_order_relaxed) + 1;
    atomic_store_explicit(&timeline->now, count, memory_order_release);
    return (hc_stamp){.slot = timeline->slot, .count = count};
}

hc_stamp hc_timeline_tick(hc_timeline *timeline) {
    hc_spin_lock(&timeline->lock);
    hc_stamp stamp = tick_locked(timeline);
    hc_spin_unlock(&timeline->lock);
    return stamp;
}

static hc_status learn_locked(hc_timeline *timeline, const hc_moment *moment) {
    if (knows_locked(timeline, moment->stamp)) return HC_OK;

    /* Whoever knows our present step knows all that we do. */
    bool knows_us = hc_clock_count(moment->known, timeline->slot) >= timeline->now;
    hc_clock *merged = NULL, *raised;
    if (!knows_us) HC_TRY(hc_clock_merge(timeline->known, moment->known, &merged));
    hc_status status = hc_clock_raise(knows_us ? moment->known : merged, moment->stamp, &raised);
    hc_release(merged);
    HC_TRY(status);

    hc_release(timeline->known);
    timeline->known = raised;
    tick_locked(timeline);
    return HC_OK;
}

hc_status hc_timeline_learn(hc_timeline *timeline, const hc_moment *moment) {
    hc_spin_lock(&timeline->lock);
    hc_status status = learn_locked(timeline, moment);
    hc_spin_unlock(&timeline->lock);
    return status;
}

hc_status hc_timeline_follow(hc_timeline *timeline, hc_timeline *other) {
    if (hc_timeline_knows(timeline, (hc_stamp){.slot = other->slot, .count = other->now}))
        return HC_OK;
    hc_moment moment = hc_timeline_moment(other);
    hc_status status = hc_timeline_learn(timeline, &moment);
    hc_moment_drop(&moment);
    return status;
}

static hc_clock *publish_locked(hc_timeline *timeline) {
    atomic_store_explicit(&timeline->published, timeline->now, memory_order_relaxed);
    return hc_retain(timeline->known);
}

hc_status hc_timeline_step(hc_timeline *timeline, hc_timeline *other, const hc_moment *after,
                           bool wants_known, hc_moment *moment) {
    hc_spin_lock(&timeline->lock);
    if (!knows_locked(timeline, (hc_stamp){.slot = other->slot, .count = other->now})) {
        hc_spin_unlock(&timeline->lock); /* no thread may hold two */
        HC_TRY(hc_timeline_follow(timeline, other));
        hc_spin_lock(&timeline->lock);
    }

    hc_status status = after ? learn_locked(timeline, after) : HC_OK;
    if (status == HC_OK) {
        moment->stamp = tick_locked(timeline);
        moment->known = wants_known ? publish_locked(timeline) : NULL;
    }
    hc_spin_unlock(&timeline->lock);
    return status;
}

hc_moment hc_timeline_moment(hc_timeline *timeline) {
    hc_spin_lock(&timeline->lock);
    hc_moment moment = {.stamp = {.slot = timeline->slot, .count = timeline->now},
                        .known = publish_locked(timeline)};
    hc_spin_unlock(&timeline->lock);
    return moment;
}

hc_moment hc_moment_copy(const hc_moment *moment) {
    return (hc_moment){.stamp = moment->stamp, .known = hc_retain(moment->known)};
}

void hc_moment_drop(hc_moment *moment) {
    hc_release(moment->known);
    *moment = (hc_moment){0};
}

void hc_timeline_witness(hc_timeline *host, const hc_moment *moment) {
    /* The moment's own stamp goes last, so that it vouches for the rest. */
    if (!hc_stamp_witnessed(moment->stamp)) {
        hc_clock_publish(moment->known, witnessed);
        hc_atomic_raise(&witnessed[moment->stamp.slot], moment->stamp.count);
    }
    hc_timeline_learn(host, moment);
}

bool hc_stamp_witnessed(hc_stamp stamp) {
    return witnessed[stamp.slot] >= stamp.count;
}
