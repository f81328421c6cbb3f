/* Vector clocks: the one answer to "is A ordered before B?".
 *
 * Each stream and each host thread is a timeline. It counts its own steps, and knows how far it
 * has learnt every other timeline to have got. Learning is a step too, so whoever knows a stamp
 * also knows all that the stamp's timeline knew at that stamp. */
#pragma once

#include "base/object.h"
#include "base/sync.h"

/* One step of one timeline. Count 0 is before everything. */
typedef struct hc_stamp {
    uint32_t slot;
    uint64_t count;
} hc_stamp;

/* A sparse set of stamps, shared between its holders: see clock_tree.h. */
typedef struct hc_clock hc_clock;

/* A timeline's whole knowledge at one step. It holds a reference, which hc_moment_drop releases.
 * Zeroed, it says nothing. */
typedef struct hc_moment {
    hc_stamp stamp;
    hc_clock *known;
} hc_moment;

/* All operations on a timeline are thread-safe, and none blocks. Learning can fail for lack of
 * memory, and then changes nothing. */
typedef struct hc_timeline {
    uint32_t slot;              /* reused after the timeline ends, and then goes on counting */
    uint32_t id;                /* never reused */
    _Atomic uint64_t now;       /* written with the lock held */
    _Atomic uint64_t published; /* the latest step of which a moment has been taken */
    hc_spinlock lock;
    hc_clock *known;
} hc_timeline;

/* So many ended slots are left unused, since reusing one orders its new owner after the old. */
extern uint32_t hc_resting_slots;

hc_status hc_timeline_init(hc_timeline *timeline);
/* Only once all its work has finished, since the slot's next owner inherits its past. */
void hc_timeline_end(hc_timeline *timeline);

hc_stamp hc_timeline_tick(hc_timeline *timeline);
/* Follows `other`, learns `after` unless that is NULL, and then ticks: all that a submission needs,
 * for the price of one lock. The moment has its `known` only if that is wanted. */
hc_status hc_timeline_step(hc_timeline *timeline, hc_timeline *other, const hc_moment *after,
                           bool wants_known, hc_moment *moment);

/* Whether the timeline's next step is ordered after the stamp. */
bool hc_timeline_knows(hc_timeline *timeline, hc_stamp stamp);
/* Orders the timeline's later steps after the moment. */
hc_status hc_timeline_learn(hc_timeline *timeline, const hc_moment *moment);
/* The same for the present moment of another timeline. */
hc_status hc_timeline_follow(hc_timeline *timeline, hc_timeline *other);

hc_moment hc_timeline_moment(hc_timeline *timeline);
hc_moment hc_moment_copy(const hc_moment *moment);
void hc_moment_drop(hc_moment *moment);
/* How far the moment knows a slot to have got. */
uint64_t hc_moment_count(const hc_moment *moment, uint32_t slot);

/* A host thread has seen the moment come to pass, and learns it. So that no wait fails for want of
 * memory, it may go without: hc_stamp_witnessed still vouches for the moment. */
void hc_timeline_witness(hc_timeline *host, const hc_moment *moment);
/* Whether any host thread has. Such work is over, whoever asks. */
bool hc_stamp_witnessed(hc_stamp stamp);
