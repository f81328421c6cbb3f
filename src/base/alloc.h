/* The one seam for heap memory, so that tests can count allocations and fail each in turn.
 * A NULL result has already set the failure message: return HC_NO_MEMORY. */
#pragma once

#include "base/status.h"

void *hc_alloc(size_t size); /* zeroed */
void *hc_alloc_uninitialized(size_t size);
void *hc_alloc_array(size_t count, size_t size);
void *hc_realloc(void *memory, size_t size);
char *hc_strdup(const char *text);
void hc_free(void *memory);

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

/* Starts counting afresh. Allocation number `failing`, from 1, will fail; 0 fails none. */
void hc_alloc_watch(uint64_t failing);
/* Stops counting, and gives the number of allocations since hc_alloc_watch. */
uint64_t hc_alloc_unwatch(void);
