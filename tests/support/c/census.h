/* Counting what the process holds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum gauge {
    /* These go back to just what they were, once the threads that are ending have ended. */
    HANDLES,
    DEVICE_BYTES,
    DESCRIPTORS,
    THREADS, /* apart from the workers */
    EXACT_GAUGES,
    /* These include caches and pools. */
    WORKERS = EXACT_GAUGES, /* for streams, callbacks and kernels */
    HEAP_BYTES,
    MAPPINGS,
    RESIDENT_BYTES,
    GAUGES
} gauge;

extern const char *const gauge_names[GAUGES];

/* Before other threads make calls, since it starts the count of handles. */
void begin_census(void);
int64_t read_gauge(gauge g);

/* The exact gauges, at a time when nothing is going on. */
typedef struct census {
    int64_t counts[EXACT_GAUGES];
} census;

census take_census(void);
/* Waits for the process to hold no more than it did. Gives the gauge that stays high, or NULL. */
const char *find_excess(const census *before, int patience_seconds);
