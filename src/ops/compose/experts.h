/* Mixtures of experts: choosing them, and taking tokens to them and back. A token that goes to K
 * experts has K copies. */
#pragma once

#include "ops/compose/emitter.h"

typedef struct hc_ranking {
    hc_value values, places;
} hc_ranking;

/* The k greatest along the last axis, from the greatest. Of equals, the earlier comes first. */
hc_ranking hc_greatest(hc_emitter *e, hc_value x, int64_t k);
/* All the elements as a vector, from the least, likewise. Of a permutation, the places are its
 * inverse. */
hc_ranking hc_ascending(hc_emitter *e, hc_value x);

/* How often each expert is named. The number `experts` itself stands for none. */
hc_value hc_count_copies(hc_emitter *e, hc_value chosen, int64_t experts);
/* The running total of a vector. */
hc_value hc_running_total(hc_emitter *e, hc_value counts);
/* For each of some rows, its group's entry in a table. Rows after the last group count as its. */
hc_value hc_rows_of_groups(hc_emitter *e, hc_value table, hc_value ends, int64_t rows);

/* From rows of [R, H] and places of [T, K] to [T, K, H]. A copy whose place is -1 was dropped, and
 * is zeros. If `may_be_cut`, so was one whose place is past the rows. */
hc_value hc_fetch_copies(hc_emitter *e, hc_value rows, hc_value places, bool may_be_cut);
/* From [T, K, H] to [T, H], with optional weights of [T, K]. */
hc_value hc_sum_copies(hc_emitter *e, hc_value copies, hc_value weights);

/* Minus infinity for each of [T, E] that is outside the best `kept` of the groups of experts. A
 * group's merit is the sum of its best `counted` scores. */
hc_value hc_limit_to_groups(hc_emitter *e, hc_value scores, int64_t groups, int64_t kept,
                            int64_t counted);
