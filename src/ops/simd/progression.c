/* Filling the tables of addresses and offsets that the microkernels read. */
#define HC_ELEMENT int64_t
#include "ops/simd/vector.h"

static void list_evenly(void *table, int64_t count, int64_t first, int64_t step) {
    vector terms;
    UNROLLED for (int i = 0; i < LANES; i++) terms[i] = i;
    terms = terms * step + first;

    element *to = table;
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES, terms += step * LANES) store(to + at, terms);
    for (element term = first + at * step; at < count; at++, term += step) {
        memcpy(to + at, &term, sizeof term);
        ONE_FACTOR_AT_A_TIME; /* a masked store would hold up the loads that soon follow */
    }
}

HC_SIMD_INSTALL(progression) {
    simd->list_evenly = list_evenly;
}
