/* Spans on their way from a server's threads to the writer. Adding never waits for the writer:
 * a burst that outgrows the memory allowed is spooled to a nameless file. */
#pragma once

#include "base/status.h"

typedef struct hc_service_span {
    int64_t start, end;
    uint32_t thread;
    const char *name; /* NULL if the name and the domain are among the attributes */
    const char *domain, *attributes;
} hc_service_span;

void hc_service_queue_add(hc_service_span span);

/* The rest are for one thread at a time. */
void hc_service_queue_spool_in(const char *folder);
/* Queues what the threads hold, and gives the number of batches waiting. */
size_t hc_service_queue_collect(void);
void hc_service_queue_drain(size_t batches, void (*visit)(const hc_service_span *span));
/* How many could not be kept since the last call. */
uint64_t hc_service_queue_take_dropped(void);
/* In a forked child, what is queued is the parent's to write. */
void hc_service_queue_forget(void);
