#include "base/clock.h"

#include <string.h>

#include "base/recycle.h"

enum { MAX_TIMELINES = 1 << 16 };

struct hc_clock {
    hc_object object;
    size_t count, capacity;
    hc_stamp stamps[]; /* by slot */
};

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

static size_t clock_size(const hc_clock *clock) {
    return clock ? clock->count : 0;
}

/* The index of the first stamp whose slot is not below `slot`. */
static size_t lower_bound(const hc_clock *clock, uint32_t slot) {
    size_t low = 0, high = clock_size(clock);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (clock->stamps[middle].slot < slot)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t count_in(const hc_clock *clock, uint32_t slot) {
    size_t i = lower_bound(clock, slot);
    return i < clock_size(clock) && clock->stamps[i].slot == slot ? clock->stamps[i].count : 0;
}

static bool knows_locked(const hc_timeline *timeline, hc_stamp stamp) {
    return stamp.slot == timeline->slot || count_in(timeline->known, stamp.slot) >= stamp.count;
}

uint64_t hc_moment_count(const hc_moment *moment, uint32_t slot) {
    return slot == moment->stamp.slot ? moment->stamp.count : count_in(moment->known, slot);
}

bool hc_timeline_knows(hc_timeline *timeline, hc_stamp stamp) {
    if (stamp.slot == timeline->slot) return true;
    hc_spin_lock(&timeline->lock);
    bool known = knows_locked(timeline, stamp);
    hc_spin_unlock(&timeline->lock);
    return known;
}

static size_t bytes_for(size_t capacity) {
    return sizeof(hc_clock) + capacity * sizeof(hc_stamp);
}

static void destroy_clock(void *self) {
    hc_recycled_free(self, bytes_for(((hc_clock *)self)->capacity));
}

/* Gives the timeline a clock of its own, with room for `extra` more stamps. */
static hc_status make_writable(hc_timeline *timeline, size_t extra) {
    hc_clock *old = timeline->known;
    size_t count = clock_size(old);
    if (old && old->capacity >= count + extra && hc_is_unique(old)) return HC_OK;

    size_t capacity = count + extra + 4;
    hc_clock *clock = hc_recycled_alloc(bytes_for(capacity));
    if (!clock) return HC_NO_MEMORY;
    hc_object_init(&clock->object, destroy_clock);
    clock->count = count;
    clock->capacity = capacity;
    if (old) memcpy(clock->stamps, old->stamps, count * sizeof(hc_stamp));

    timeline->known = clock;
    hc_release(old);
    return HC_OK;
}

static size_t count_new_slots(const hc_clock *clock, const hc_stamp *stamps, size_t count) {
    size_t added = 0, i = 0, size = clock_size(clock);
    for (size_t j = 0; j < count; j++) {
        while (i < size && clock->stamps[i].slot < stamps[j].slot) i++;
        bool is_present = i < size && clock->stamps[i].slot == stamps[j].slot;
        if (!is_present) added++;
    }
    return added;
}

/* Merges from the back, which needs no second array. */
static void merge(hc_clock *clock, const hc_stamp *stamps, size_t count) {
    size_t i = clock->count;
    clock->count += count_new_slots(clock, stamps, count);
    assert(clock->count <= clock->capacity);

    for (size_t out = clock->count; count > 0;) {
        hc_stamp next = stamps[count - 1];
        if (i > 0 && clock->stamps[i - 1].slot > next.slot) {
            clock->stamps[--out] = clock->stamps[--i];
            continue;
        }
        if (i > 0 && clock->stamps[i - 1].slot == next.slot) {
            i--;
            next.count = HC_MAX(next.count, clock->stamps[i].count);
        }
        clock->stamps[--out] = next;
        count--;
    }
}

static hc_status learn_locked(hc_timeline *timeline, const hc_moment *moment) {
    if (knows_locked(timeline, moment->stamp)) return HC_OK;
    const hc_clock *theirs = moment->known;
    size_t extra = theirs ? count_new_slots(timeline->known, theirs->stamps, theirs->count) : 0;
    HC_TRY(make_writable(timeline, extra + 1));

    if (theirs) merge(timeline->known, theirs->stamps, theirs->count);
    merge(timeline->known, &moment->stamp, 1);
    hc_timeline_tick(timeline);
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

hc_moment hc_timeline_moment(hc_timeline *timeline) {
    hc_spin_lock(&timeline->lock);
    hc_moment moment = {.stamp = {.slot = timeline->slot, .count = timeline->now},
                        .known = hc_retain(timeline->known)};
    atomic_store_explicit(&timeline->published, moment.stamp.count, memory_order_relaxed);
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

static void mark_witnessed(hc_stamp stamp) {
    hc_atomic_raise(&witnessed[stamp.slot], stamp.count);
}

void hc_timeline_witness(hc_timeline *host, const hc_moment *moment) {
    /* The moment's own stamp goes last, so that it vouches for the rest. */
    if (!hc_stamp_witnessed(moment->stamp)) {
        for (size_t i = 0; i < clock_size(moment->known); i++)
            mark_witnessed(moment->known->stamps[i]);
        mark_witnessed(moment->stamp);
    }
    hc_timeline_learn(host, moment);
}

bool hc_stamp_witnessed(hc_stamp stamp) {
    return witnessed[stamp.slot] >= stamp.count;
}
