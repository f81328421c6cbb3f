#include "tools/check/order.h"

#include "base/alloc.h"
#include "runtime/thread.h"

enum { LESSONS_KEPT = 1024, POINT_BITS = 14 };

typedef struct schooling {
    uint32_t slot;
    hc_timeline learner; /* knows all the lessons so far */
    size_t total;
    struct {
        uint64_t count;
        hc_moment known;
    } lessons[LESSONS_KEPT];
} schooling;

static HC_VECTOR(schooling *) schoolings;

/* A moment from before the oldest lesson kept gets that one: too much order, and no false alarm. */
static const hc_moment *lessons_for(const schooling *s, const hc_moment *moment) {
    uint64_t reached = hc_moment_count(moment, s->slot);
    size_t oldest = s->total - HC_MIN(s->total, LESSONS_KEPT), low = oldest, high = s->total;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (s->lessons[middle % LESSONS_KEPT].count <= reached)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > oldest) return &s->lessons[(low - 1) % LESSONS_KEPT].known;
    return oldest && reached ? &s->lessons[oldest % LESSONS_KEPT].known : NULL;
}

static schooling *schooling_of(uint32_t slot) {
    for (size_t i = 0; i < schoolings.count; i++)
        if (schoolings.items[i]->slot == slot) return schoolings.items[i];
    schooling *s = hc_alloc(sizeof *s);
    if (s && hc_timeline_init(&s->learner) == HC_OK && HC_PUSH(&schoolings, s) == HC_OK) {
        s->slot = slot;
        return s;
    }
    hc_free(s);
    return NULL;
}

void hc_order_teach(hc_stamp pupil, const hc_moment *lesson) {
    schooling *s = schooling_of(pupil.slot);
    if (!s || hc_timeline_knows(&s->learner, lesson->stamp)) return;
    hc_timeline_learn(&s->learner, lesson);
    for (size_t i = 0; i < schoolings.count; i++) {
        const hc_moment *its_own = lessons_for(schoolings.items[i], lesson);
        if (its_own) hc_timeline_learn(&s->learner, its_own);
    }
    size_t at = s->total++ % LESSONS_KEPT;
    hc_moment_drop(&s->lessons[at].known);
    s->lessons[at].count = pupil.count;
    s->lessons[at].known = hc_timeline_moment(&s->learner);
}

bool hc_order_knows(const hc_moment *moment, hc_stamp stamp) {
    if (hc_moment_count(moment, stamp.slot) >= stamp.count) return true;
    for (size_t i = 0; i < schoolings.count; i++) {
        const hc_moment *learnt = lessons_for(schoolings.items[i], moment);
        if (learnt && hc_moment_count(learnt, stamp.slot) >= stamp.count) return true;
    }
    return false;
}

void hc_order_catch_up(hc_timeline *host) {
    hc_moment now = hc_timeline_moment(host);
    for (size_t i = 0; i < schoolings.count; i++) {
        const hc_moment *learnt = lessons_for(schoolings.items[i], &now);
        if (learnt) hc_timeline_witness(host, learnt);
    }
    hc_moment_drop(&now);
}

/* The moments published there, less those that a later one knows. */
static struct point {
    hc_spinlock lock;
    HC_VECTOR(hc_moment) moments;
} points[1 << POINT_BITS];

static struct point *lock_point(uintptr_t key) {
    struct point *p = &points[key * UINT64_C(0x9E3779B97F4A7C15) >> (64 - POINT_BITS)];
    hc_spin_lock(&p->lock);
    return p;
}

void hc_order_publish(uintptr_t key, const hc_moment *moment) {
    struct point *p = lock_point(key);
    for (size_t i = p->moments.count; i-- > 0;) {
        hc_moment *old = &p->moments.items[i];
        if (hc_moment_count(moment, old->stamp.slot) < old->stamp.count) continue;
        hc_moment_drop(old);
        *old = p->moments.items[--p->moments.count];
    }
    if (HC_RESERVE(&p->moments, p->moments.count + 1) == HC_OK)
        p->moments.items[p->moments.count++] = hc_moment_copy(moment);
    hc_spin_unlock(&p->lock);
}

void hc_order_collect(uintptr_t key, void (*visit)(void *, const hc_moment *), void *context) {
    struct point *p = lock_point(key);
    for (size_t i = 0; i < p->moments.count; i++) visit(context, &p->moments.items[i]);
    hc_spin_unlock(&p->lock);
}

void hc_order_publish_thread(uintptr_t key) {
    hc_thread *thread = hc_thread_current();
    if (!thread || !thread->timeline.now) return;
    hc_moment now = hc_timeline_moment(&thread->timeline);
    hc_order_publish(key, &now);
    hc_moment_drop(&now);
}
