/* What a timeline knows: a count for each slot, as a tree whose nodes never change and are shared.
 * So clocks that have learnt from each other take memory, and time to merge, only for where they
 * differ. A clock is an hc_object, and NULL is the one that knows nothing. */
#pragma once

#include "base/clock.h"

uint64_t hc_clock_count(const hc_clock *clock, uint32_t slot);

/* These give a reference to a clock with the greater count for each slot. They fail only for lack
 * of memory. */
hc_status hc_clock_merge(hc_clock *a, hc_clock *b, hc_clock **merged);
hc_status hc_clock_raise(hc_clock *clock, hc_stamp stamp, hc_clock **raised);

/* Raises each slot's entry in the table to the clock's count. It passes over the nodes that it has
 * been through before, so the table must always be the same. */
void hc_clock_publish(hc_clock *clock, _Atomic uint64_t *table);
