#include "tools/service/queue.h"

#include <bsd/sys/queue.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sync.h"

enum { BATCH = 64 << 10, MOST_IN_MEMORY = 8 << 20 };
#define LARGEST_SPOOL (UINT64_C(4) << 30)

/* Followed by the name, the domain and the attributes, each with its zero byte. */
typedef struct entry {
    int64_t start, end;
    uint32_t thread, size;
    bool is_named;
} entry;

typedef struct batch {
    STAILQ_ENTRY(batch) link;
    size_t used, capacity, count; /* a capacity of 0: the bytes are in the spool */
    uint64_t spooled_at;
    _Alignas(entry) char bytes[];
} batch;

typedef struct buffer {
    LIST_ENTRY(buffer) link;
    hc_spinlock lock; /* contended only when the writer collects */
    uint32_t thread;
    batch *filling;
} buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, buffer) buffers;
static STAILQ_HEAD(, batch) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static size_t waiting_count, in_memory;
static int spool = -1;
static uint64_t spool_size;
static char spool_folder[PATH_MAX - 32];
static _Atomic uint64_t dropped;
static pthread_key_t exit_key;
static _Thread_local buffer *current;

static batch *move_to_spool(batch *full) {
    if (spool < 0) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/.spoolXXXXXX", spool_folder);
        if ((spool = mkostemp(path, O_CLOEXEC)) >= 0) unlink(path);
    }
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit); /* passing it would be a signal to the server's thread */
    bool written = spool_size + full->used <= HC_MIN(LARGEST_SPOOL, limit.rlim_cur) &&
                   pwrite(spool, full->bytes, full->used, (off_t)spool_size) == (ssize_t)full->used;
    batch *stub = written ? hc_alloc(sizeof *stub) : NULL;
    if (stub) {
        *stub = (batch){.used = full->used, .count = full->count, .spooled_at = spool_size};
        spool_size += full->used;
    } else {
        dropped += full->count;
    }
    hc_free(full);
    return stub;
}

/* Under the lock. */
static void enqueue(batch *full) {
    if (full && in_memory + full->capacity > MOST_IN_MEMORY) full = move_to_spool(full);
    if (!full) return;
    in_memory += full->capacity;
    waiting_count++;
    STAILQ_INSERT_TAIL(&waiting, full, link);
}

static void end_buffer(void *self) {
    buffer *b = self;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(b, link);
    enqueue(b->filling);
    pthread_mutex_unlock(&lock);
    current = NULL;
    hc_free(b);
}

static void create_key(void) {
    pthread_key_create(&exit_key, end_buffer);
}

static buffer *get_buffer(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (current || !(current = hc_alloc(sizeof *current))) return current;
    current->thread = (uint32_t)gettid();
    pthread_once(&once, create_key);
    pthread_setspecific(exit_key, current);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&buffers, current, link);
    pthread_mutex_unlock(&lock);
    return current;
}

static batch *create_batch(size_t least) {
    batch *fresh = hc_alloc_uninitialized(sizeof *fresh + HC_MAX(least, BATCH));
    if (fresh) *fresh = (batch){.capacity = HC_MAX(least, BATCH)};
    return fresh;
}

void hc_service_queue_add(hc_service_span span) {
    const char *texts[] = {span.name ? span.name : "", span.domain, span.attributes};
    size_t sizes[] = {strlen(texts[0]) + 1, strlen(texts[1]) + 1, strlen(texts[2]) + 1};
    size_t size = hc_round_up(sizeof(entry) + sizes[0] + sizes[1] + sizes[2], _Alignof(entry));
    buffer *b = size <= MOST_IN_MEMORY ? get_buffer() : NULL;
    if (!b) {
        dropped++;
        return;
    }
    batch *full = NULL;
    hc_spin_lock(&b->lock);
    if (!b->filling || b->filling->used + size > b->filling->capacity) {
        full = b->filling;
        b->filling = create_batch(size);
    }
    if (b->filling) {
        entry *e = (entry *)(b->filling->bytes + b->filling->used);
        *e = (entry){span.start, span.end, b->thread, (uint32_t)size, span.name};
        char *at = (char *)(e + 1);
        for (int i = 0; i < 3; i++) at = mempcpy(at, texts[i], sizes[i]);
        b->filling->used += size;
        b->filling->count++;
    } else {
        dropped++;
    }
    hc_spin_unlock(&b->lock);
    if (!full) return;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    enqueue(full);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void hc_service_queue_spool_in(const char *folder) {
    pthread_mutex_lock(&lock);
    snprintf(spool_folder, sizeof spool_folder, "%s", folder);
    pthread_mutex_unlock(&lock);
}

static void close_spool(void) {
    if (spool >= 0) close(spool);
    spool = -1;
    spool_size = 0;
}

size_t hc_service_queue_collect(void) {
    pthread_mutex_lock(&lock);
    if (waiting_count == 0) close_spool();
    buffer *b;
    LIST_FOREACH (b, &buffers, link) {
        hc_spin_lock(&b->lock);
        batch *taken = b->filling;
        b->filling = NULL;
        hc_spin_unlock(&b->lock);
        enqueue(taken);
    }
    size_t count = waiting_count;
    pthread_mutex_unlock(&lock);
    return count;
}

static batch *dequeue(void) {
    pthread_mutex_lock(&lock);
    batch *first = STAILQ_FIRST(&waiting);
    STAILQ_REMOVE_HEAD(&waiting, link);
    waiting_count--;
    in_memory -= first->capacity;
    int fd = spool;
    pthread_mutex_unlock(&lock);
    if (first->capacity) return first;
    batch *whole = create_batch(first->used);
    if (whole &&
        pread(fd, whole->bytes, first->used, (off_t)first->spooled_at) == (ssize_t)first->used)
        whole->used = first->used;
    else
        dropped += first->count;
    hc_free(first);
    return whole;
}

void hc_service_queue_drain(size_t batches, void (*visit)(const hc_service_span *span)) {
    while (batches-- > 0) {
        batch *next = dequeue();
        for (size_t at = 0; next && at < next->used;) {
            const entry *e = (const entry *)(next->bytes + at);
            const char *name = (const char *)(e + 1), *domain = name + strlen(name) + 1;
            visit(&(hc_service_span){e->start, e->end, e->thread, e->is_named ? name : NULL, domain,
                                     domain + strlen(domain) + 1});
            at += e->size;
        }
        hc_free(next);
    }
}

uint64_t hc_service_queue_take_dropped(void) {
    return atomic_exchange(&dropped, 0);
}

/* Nothing is freed, since another thread may have been changing it. */
void hc_service_queue_forget(void) {
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&buffers);
    STAILQ_INIT(&waiting);
    waiting_count = in_memory = 0;
    dropped = 0;
    close_spool();
    if (current) pthread_setspecific(exit_key, NULL);
    current = NULL;
}
