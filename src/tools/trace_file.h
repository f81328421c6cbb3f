/* The file behind a recorder, which hands out its space in chunks. docs/profiling.md has the
 * format. trace.c is its only user. */
#pragma once

#include <bsd/sys/queue.h>
#include <pthread.h>

#include "base/object.h"
#include "tools/kept_file.h"
#include "tools/trace.h"

enum { HC_CHUNK_SIZE = 64 << 10 };

/* A part of the file that one thread fills. It is larger than usual only for a large record. */
typedef struct hc_chunk {
    hc_object object; /* the thread has a reference, and so has a file that is drained */
    uint64_t offset;
    size_t size;
    char *bytes;          /* the thread's mapping */
    atomic_size_t used;   /* by whole records */
    atomic_bool is_ended; /* the thread has let go */
    size_t read, kept;    /* how far the last drain got, and how much of that is stored elsewhere */
    TAILQ_ENTRY(hc_chunk) link;
} hc_chunk;

typedef struct hc_trace_file {
    pthread_mutex_t lock;     /* for all the rest */
    _Atomic uint64_t session; /* odd while it is open */
    hc_trace_plan plan;
    hc_kept_file file;
    struct hc_trace_header *header; /* NULL until the first record */
    uint64_t size, dropped;
    int64_t retry_at; /* after a failure, when to try for more space again */
    bool has_complained;
    TAILQ_HEAD(, hc_chunk) unstored, reusable; /* only if it is drained. The first is by age. */
} hc_trace_file;

extern hc_trace_file hc_trace_files[HC_RECORDER_COUNT];

/* A zeroed chunk with room for a record of this size. NULL if the session is over or there is
 * none. */
hc_chunk *hc_chunk_take(hc_trace_file *file, uint64_t session, size_t record_size);
/* Accepts NULL. */
void hc_chunk_end(hc_chunk *chunk);

/* With its payload and padding. */
static inline size_t hc_record_size(size_t payload_size) {
    return sizeof(hc_record) + hc_round_up(payload_size, sizeof(hc_record));
}

/* Changes what a reader after a crash takes the slot for, after all that was written before. */
static inline void hc_record_set_kind(hc_record *slot, uint8_t kind) {
    atomic_signal_fence(memory_order_seq_cst);
    slot->kind = kind;
    atomic_signal_fence(memory_order_seq_cst);
}
