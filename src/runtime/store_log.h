/* The latest queued stores to each word of memory, so that a wait can tell what it came after.
 *
 * Words share the log's buckets. A collision only forgets an ordering, and never invents one. It is
 * thread-safe, and does not block. The caller drops the moments that it gets. */
#pragma once

#include "base/clock.h"

/* In the order of the ACL_STREAM_WAIT_VALUE_ flags. */
typedef enum hc_comparison {
    HC_AT_LEAST,
    HC_EQUAL,
    HC_ANY_BIT,
    HC_ANY_BIT_CLEAR_IN_BOTH,
} hc_comparison;

typedef struct hc_condition {
    hc_comparison comparison;
    uint64_t operand;
} hc_condition;

bool hc_condition_holds(hc_condition condition, uint64_t value);

/* Just before the store. For one in a graph, the moment is that of its whole segment. */
void hc_store_log_add(const _Atomic uint64_t *word, uint64_t value, const hc_moment *moment,
                      bool is_in_graph);

/* For a wait that has just ended: a moment that has come to pass, which may be an empty one. */
hc_moment hc_store_log_latest(const _Atomic uint64_t *word);
/* Orders the timeline after that moment. It alone can fail, for lack of memory. */
hc_status hc_store_log_learn(const _Atomic uint64_t *word, hc_timeline *timeline);

/* The log keeps only the latest store to a word, unless a tool calls this as the library loads. */
void hc_store_log_keep_history(void);
/* The earliest store that could have ended the wait, had the timing been different. False if none
 * is known. */
bool hc_store_log_earliest_cause(const _Atomic uint64_t *word, hc_condition condition,
                                 hc_moment *moment);
