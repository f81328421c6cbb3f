#include "tools/check/intern.h"

#include <stdatomic.h>

enum { BUCKETS = 1 << 16 };

static hc_interned *_Atomic buckets[BUCKETS];

const void *hc_intern_find(uint64_t hash) {
    const hc_interned *known = buckets[hash % BUCKETS];
    while (known && known->hash != hash) known = known->next;
    return known;
}

const void *hc_intern_add(uint64_t hash, void *interned) {
    hc_interned *entry = interned;
    hc_interned *_Atomic *bucket = &buckets[hash % BUCKETS];
    entry->hash = hash;
    entry->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &entry->next, entry)) {
    }
    return entry;
}
