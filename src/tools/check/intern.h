/* Things that are made once and last as long as the process, found by a hash of what they stand
 * for. It takes no lock, so two threads may each add the same thing. */
#pragma once

#include "base/status.h"

/* The first member of whatever is kept. */
typedef struct hc_interned {
    struct hc_interned *next;
    uint64_t hash;
} hc_interned;

/* NULL if there is none. */
const void *hc_intern_find(uint64_t hash);
/* Takes memory from hc_check_alloc that has been filled in, and gives it. */
const void *hc_intern_add(uint64_t hash, void *interned);
