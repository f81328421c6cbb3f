#include "runtime/store_log.h"

enum { BUCKET_COUNT = 1021, STORES_KEPT = 32 };

typedef struct store {
    const _Atomic uint64_t *word;
    uint64_t value;
    hc_moment moment;
    bool is_in_graph;
} store;

/* A ring, with the latest at `newest`. */
typedef struct bucket {
    hc_spinlock lock;
    size_t newest;
    store stores[STORES_KEPT];
} bucket;

static bucket buckets[BUCKET_COUNT];
static bool keeps_history;

void hc_store_log_keep_history(void) {
    keeps_history = true;
}

bool hc_condition_holds(hc_condition condition, uint64_t value) {
    switch (condition.comparison) {
    case HC_AT_LEAST: return value >= condition.operand;
    case HC_EQUAL: return value == condition.operand;
    case HC_ANY_BIT: return (value & condition.operand) != 0;
    default: return ~(value | condition.operand) != 0;
    }
}

static bucket *lock_bucket(const _Atomic uint64_t *word) {
    bucket *b = &buckets[(uintptr_t)word / sizeof *word % BUCKET_COUNT];
    hc_spin_lock(&b->lock);
    return b;
}

void hc_store_log_add(const _Atomic uint64_t *word, uint64_t value, const hc_moment *moment,
                      bool is_in_graph) {
    store fresh = {
        .word = word, .value = value, .moment = hc_moment_copy(moment), .is_in_graph = is_in_graph};

    bucket *b = lock_bucket(word);
    if (keeps_history) b->newest = (b->newest + 1) % STORES_KEPT;
    hc_moment replaced = b->stores[b->newest].moment;
    b->stores[b->newest] = fresh;
    hc_spin_unlock(&b->lock);

    hc_moment_drop(&replaced);
}

hc_moment hc_store_log_latest(const _Atomic uint64_t *word) {
    bucket *b = lock_bucket(word);
    const store *latest = &b->stores[b->newest];
    /* The rest of a graph's segment may be yet to run. */
    bool has_passed = latest->word == word && !latest->is_in_graph;
    hc_moment moment = has_passed ? hc_moment_copy(&latest->moment) : (hc_moment){0};
    hc_spin_unlock(&b->lock);
    return moment;
}

hc_status hc_store_log_learn(const _Atomic uint64_t *word, hc_timeline *timeline) {
    hc_moment moment = hc_store_log_latest(word);
    hc_status status = hc_timeline_learn(timeline, &moment);
    hc_moment_drop(&moment);
    return status;
}

/* That is the first of the latest run of stores that all meet the condition. */
bool hc_store_log_earliest_cause(const _Atomic uint64_t *word, hc_condition condition,
                                 hc_moment *moment) {
    const store *cause = NULL;
    bucket *b = lock_bucket(word);
    for (size_t age = 0; age < STORES_KEPT; age++) {
        const store *candidate = &b->stores[(b->newest + STORES_KEPT - age) % STORES_KEPT];
        if (candidate->word != word) continue;
        if (hc_condition_holds(condition, candidate->value))
            cause = candidate;
        else if (cause)
            break;
    }

    if (cause) *moment = hc_moment_copy(&cause->moment);
    hc_spin_unlock(&b->lock);
    return cause != NULL;
}
