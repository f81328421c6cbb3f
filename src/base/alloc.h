/* The one seam for heap memory, so that tests can count allocations and fail each in turn.
 * A NULL result has already set the failure message: return HC_NO_MEMORY. */
#pragma once

#include <stdatomic.h>

#include "base/status.h"

void *hc_alloc(size_t size); /* zeroed */
void *hc_alloc_uninitialized(size_t size);
void *hc_alloc_array(size_t count, size_t size);
char *hc_strdup(const char *text);
void hc_free(void *memory);

/* Once glibc has seen a large block freed, it keeps smaller ones mapped after their free, and so
 * hides the program's own uses of freed memory. While this is set, hc_free shrinks a large block
 * first. That makes the next large block slower to get, so it is for work that is done once. */
extern _Thread_local bool hc_free_leaves_no_trace;

/* Makes room for `needed` items in the array whose pointer is at `items`. */
hc_status hc_array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

#define HC_VECTOR(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define HC_RESERVE(vector, needed)                                                                 \
    hc_array_reserve(&(vector)->items, &(vector)->capacity, (needed), sizeof *(vector)->items)

#define HC_PUSH(vector, ...)                                                                       \
    (HC_RESERVE(vector, (vector)->count + 1) != HC_OK                                              \
         ? HC_NO_MEMORY                                                                            \
         : ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, HC_OK))

/* An empty vector's items may be NULL, to which not even 0 may be added. */
#define HC_FOREACH(item, vector)                                                                   \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)

/* ---- For tests ---- */

/* Numbers the requests from 1, and fails those from `first` to `last`. */
void hc_alloc_watch(uint64_t first, uint64_t last);
/* Stops, and gives the number of requests since hc_alloc_watch. */
uint64_t hc_alloc_unwatch(void);

/* While it is set, arenas and recyclers pass every request on, and blocks are counted. */
extern atomic_bool hc_alloc_is_audited;
/* Blocks allocated under audit, less those freed under it. */
int64_t hc_alloc_balance(void);
/* For memory that is not the heap's: pages, threads' stacks and slots in tables. Under audit this
 * counts as a request, and if it is one to fail, gives true with errno and the message set. */
bool hc_alloc_refuses(void);
