/* Each thread's side of the recorders. */
#include "tools/trace.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "tools/trace_file.h"

enum { KNOWN = 1024 };

typedef struct writer {
    uint64_t session;
    uint32_t thread;
    hc_chunk *chunk;
    uint64_t known[KNOWN]; /* texts that it has written */
} writer;

static pthread_key_t exit_key;
static _Thread_local writer *writers[HC_RECORDER_COUNT];

static void end_writers(void *unused) {
    (void)unused;
    for (int i = 0; i < HC_RECORDER_COUNT; i++) {
        if (writers[i]) hc_chunk_end(writers[i]->chunk);
        hc_free(writers[i]);
        writers[i] = NULL;
    }
}

static void create_key(void) {
    pthread_key_create(&exit_key, end_writers);
}

static writer *create_writer(hc_recorder recorder) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    writer *w = writers[recorder] = hc_alloc(sizeof *w);
    if (w) pthread_setspecific(exit_key, w);
    return w;
}

static writer *get_writer(hc_recorder recorder) {
    uint64_t session = hc_trace_files[recorder].session;
    if (session % 2 == 0) return NULL;
    writer *w = writers[recorder] ? writers[recorder] : create_writer(recorder);
    if (w && w->session != session) {
        hc_chunk_end(w->chunk);
        *w = (writer){.session = session, .thread = (uint32_t)gettid()};
    }
    return w;
}

static hc_chunk *chunk_with_room(hc_recorder recorder, writer *w, size_t size) {
    if (w->chunk && size <= w->chunk->size - w->chunk->used) return w->chunk;
    hc_chunk_end(w->chunk);
    w->chunk = hc_chunk_take(&hc_trace_files[recorder], w->session, size);
    return w->chunk;
}

/* The kind goes in last, so that a record is whole or absent. */
static bool append(hc_recorder recorder, hc_record record, const struct iovec *pieces,
                   size_t piece_count) {
    size_t payload_size = 0;
    for (size_t i = 0; i < piece_count; i++) payload_size += pieces[i].iov_len;
    size_t size = hc_record_size(payload_size);
    writer *w = get_writer(recorder);
    hc_chunk *chunk = w ? chunk_with_room(recorder, w, size) : NULL;
    if (!chunk) return false;

    size_t used = atomic_load_explicit(&chunk->used, memory_order_relaxed);
    hc_record *slot = (hc_record *)(chunk->bytes + used);
    uint8_t kind = record.kind;
    record.kind = 0;
    record.thread = w->thread;
    if (piece_count) record.link = payload_size;
    *slot = record;

    if (piece_count) hc_record_set_kind(slot, HC_RECORD_UNFINISHED);
    char *at = (char *)(slot + 1);
    for (size_t i = 0; i < piece_count; i++)
        at = mempcpy(at, pieces[i].iov_base, pieces[i].iov_len);
    hc_record_set_kind(slot, kind);
    atomic_store_explicit(&chunk->used, used + size, memory_order_release);
    return true;
}

void hc_trace_append(hc_recorder recorder, hc_record record, const struct iovec *pieces,
                     size_t piece_count) {
    if (!append(recorder, record, pieces, piece_count)) hc_trace_drop(recorder);
}

void hc_trace_write(hc_record record) {
    hc_trace_append(HC_PROFILE_RECORDER, record, NULL, 0);
}

uint64_t hc_trace_bytes(const void *data, size_t size, bool *is_new) {
    writer *w = get_writer(HC_PROFILE_RECORDER);
    uint64_t name = XXH3_64bits(data, size);
    bool writes = w && w->known[name % KNOWN] != name;
    /* A text that found no room goes with the next record that names it. */
    if (writes && append(HC_PROFILE_RECORDER, (hc_record){.kind = HC_RECORD_TEXT, .name = name},
                         &(struct iovec){(void *)data, size}, 1))
        w->known[name % KNOWN] = name;
    if (is_new) *is_new = writes;
    return name;
}

uint64_t hc_trace_text(const char *text) {
    return text ? hc_trace_bytes(text, strlen(text), NULL) : 0;
}
