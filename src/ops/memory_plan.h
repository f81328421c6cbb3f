/* Laying out buffers in one area of memory, given when each is needed. Models and single operators
 * both plan their work memory with this. */
#pragma once

#include "base/status.h"

enum { HC_BUFFER_ALIGNMENT = 64 };

typedef struct hc_lifetime {
    size_t size;
    size_t first_step, last_step;
    size_t offset; /* the result */
} hc_lifetime;

/* The buffers must be in order of their first steps. Two share memory only if one's last step comes
 * before the other's first. Takes time n log n. Fails with HC_INVALID if no device is that
 * large. */
hc_status hc_plan_memory(hc_lifetime *buffers, size_t count, size_t *area_size);
