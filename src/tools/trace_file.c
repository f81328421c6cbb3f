#include "tools/trace_file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sync.h"

enum { FORMAT_VERSION = 1 };
/* A full disk may empty, but asking for each record would slow the program. */
#define RETRY_AFTER (100 * HC_MILLISECOND)
_Static_assert(sizeof(hc_record) == 64, "the file's format");

/* It has the first chunk to itself. */
typedef struct hc_trace_header {
    char magic[8];
    uint32_t version, pid;
    int64_t epoch_offset; /* from our clock to Unix time */
    uint64_t dropped;
    char program[64], host[64];
    char reason[64]; /* why records were dropped */
    uint32_t parent_pid;
} header;

#define CLOSED_FILE(index)                                                                         \
    [index] = {.lock = PTHREAD_MUTEX_INITIALIZER,                                                  \
               .unstored = TAILQ_HEAD_INITIALIZER(hc_trace_files[index].unstored),                 \
               .reusable = TAILQ_HEAD_INITIALIZER(hc_trace_files[index].reusable)}

hc_trace_file hc_trace_files[HC_RECORDER_COUNT] = {CLOSED_FILE(HC_PROFILE_RECORDER),
                                                   CLOSED_FILE(HC_SERVICE_RECORDER)};

/* The next record makes a new file. The chunks are left to the caller. */
static void forget_file(hc_trace_file *f) {
    if (f->header) munmap(f->header, HC_CHUNK_SIZE);
    hc_kept_file_close(&f->file);
    f->header = NULL;
    *f->file.path = 0;
    f->size = 0;
    f->retry_at = 0;
    f->has_complained = false;
    TAILQ_INIT(&f->unstored);
    TAILQ_INIT(&f->reusable);
}

/* The chunks are not freed, since another thread may have been changing their lists. */
static void restart_in_child(void) {
    for (hc_trace_file *f = hc_trace_files; f < hc_trace_files + HC_RECORDER_COUNT; f++) {
        pthread_mutex_init(&f->lock, NULL);
        forget_file(f);
        f->dropped = 0;
        f->session += 2;
    }
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, restart_in_child);
}

bool hc_trace_is_open(hc_recorder recorder) {
    return hc_trace_files[recorder].session % 2;
}

hc_status hc_trace_open(hc_recorder recorder, const hc_trace_plan *plan) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);

    hc_trace_file *f = &hc_trace_files[recorder];
    pthread_mutex_lock(&f->lock);
    bool was_open = hc_trace_is_open(recorder);
    if (!was_open) {
        f->plan = *plan;
        f->session++;
    }
    pthread_mutex_unlock(&f->lock);
    HC_REQUIRE(!was_open, HC_ALREADY_PROFILING, "a profile is being recorded already");
    return HC_OK;
}

static void release_chunks(hc_trace_file *f) {
    TAILQ_CONCAT(&f->reusable, &f->unstored, link);
    for (hc_chunk *chunk = TAILQ_FIRST(&f->reusable), *next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, link);
        hc_release(chunk);
    }
}

void hc_trace_close(hc_recorder recorder) {
    hc_trace_file *f = &hc_trace_files[recorder];
    pthread_mutex_lock(&f->lock);
    if (hc_trace_is_open(recorder)) f->session++;
    f->dropped = 0;
    release_chunks(f);
    forget_file(f);
    pthread_mutex_unlock(&f->lock);
}

uint64_t hc_trace_dropped(hc_recorder recorder) {
    hc_trace_file *f = &hc_trace_files[recorder];
    pthread_mutex_lock(&f->lock);
    uint64_t dropped = f->dropped;
    pthread_mutex_unlock(&f->lock);
    return dropped;
}

void hc_trace_drop(hc_recorder recorder) {
    hc_trace_file *f = &hc_trace_files[recorder];
    pthread_mutex_lock(&f->lock);
    if (hc_trace_is_open(recorder)) f->dropped++;
    if (f->header) f->header->dropped = f->dropped;
    pthread_mutex_unlock(&f->lock);
}

static void *fail(hc_trace_file *f, const char *reason) {
    if (f->header) snprintf(f->header->reason, sizeof f->header->reason, "%s", reason);
    if (!f->has_complained)
        dprintf(STDERR_FILENO, "hostcann: profiling has stopped, and the program goes on: %s: %s\n",
                f->file.path, reason);
    f->has_complained = true;
    f->retry_at = hc_now() + RETRY_AFTER;
    return NULL;
}

static void *map(hc_trace_file *f, uint64_t offset, size_t size) {
    int fd = hc_kept_file_descriptor(&f->file);
    void *bytes = fd < 0 ? MAP_FAILED
                         : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    return bytes == MAP_FAILED ? fail(f, strerror(errno)) : bytes;
}

/* Space is reserved first, since writing to a mapping of a full disk would be a SIGBUS. */
static void *extend(hc_trace_file *f, size_t size) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit); /* passing it would be a signal */
    if (f->size + size > limit.rlim_cur) return fail(f, strerror(EFBIG));
    if (f->plan.byte_limit && f->size + size > f->plan.byte_limit)
        return fail(f, "it has reached its size limit"); /* msprof knows these words */

    int fd = hc_kept_file_descriptor(&f->file);
    int error = fd < 0 ? errno : EINTR;
    while (error == EINTR && fd >= 0) error = posix_fallocate(fd, (off_t)f->size, (off_t)size);
    void *bytes = error ? fail(f, strerror(error)) : map(f, f->size, size);
    if (bytes) f->size += size;
    return bytes;
}

/* If only the header fails, the empty file still tells a reader that records are missing. */
static bool create_file(hc_trace_file *f) {
    if (!f->file.is_open) {
        /* The time keeps apart the programs that one process runs in turn. */
        snprintf(f->file.path, sizeof f->file.path, "%s%d-%llx.trace", f->plan.prefix, getpid(),
                 (unsigned long long)hc_now());
        if (hc_kept_file_open(&f->file, O_RDWR | O_CREAT | O_EXCL) < 0)
            return fail(f, strerror(errno));
    }

    header *h = f->header = extend(f, HC_CHUNK_SIZE);
    if (!h) return false;
    *h = (header){.magic = "hctrace",
                  .version = FORMAT_VERSION,
                  .pid = (uint32_t)getpid(),
                  .epoch_offset = f->plan.epoch_offset,
                  .dropped = f->dropped,
                  .parent_pid = (uint32_t)getppid()};
    snprintf(h->program, sizeof h->program, "%s", program_invocation_short_name);
    gethostname(h->host, sizeof h->host - 1);
    return true;
}

static hc_chunk *add_chunk(hc_trace_file *f, size_t size) {
    if (f->retry_at && hc_now() < f->retry_at) return NULL;
    if (!f->header && !create_file(f)) return NULL;
    hc_chunk *chunk = hc_object_create(sizeof *chunk, hc_free);
    if (!chunk) return fail(f, strerror(ENOMEM));

    chunk->offset = f->size;
    chunk->size = size;
    chunk->bytes = extend(f, size);
    if (chunk->bytes) return chunk;
    hc_release(chunk);
    return NULL;
}

/* One unfinished record hides the old ones meanwhile, so that a crash leaves none in part. */
static void clear(hc_chunk *chunk) {
    hc_record *first = (hc_record *)chunk->bytes;
    hc_record_set_kind(first, HC_RECORD_UNFINISHED);
    first->link = chunk->size - sizeof *first;
    atomic_signal_fence(memory_order_seq_cst);
    memset(first + 1, 0, first->link);
    hc_record_set_kind(first, 0);

    chunk->used = chunk->read = chunk->kept = 0;
    chunk->is_ended = false;
}

static hc_chunk *reuse_chunk(hc_trace_file *f, size_t size) {
    hc_chunk *chunk;
    TAILQ_FOREACH (chunk, &f->reusable, link)
        if (chunk->size >= size) break;
    if (!chunk) return NULL;
    chunk->bytes = map(f, chunk->offset, chunk->size);
    if (!chunk->bytes) return NULL;
    TAILQ_REMOVE(&f->reusable, chunk, link);
    clear(chunk);
    return chunk;
}

static hc_chunk *take_chunk(hc_trace_file *f, size_t size) {
    hc_chunk *chunk = reuse_chunk(f, size);
    if (!chunk) chunk = add_chunk(f, size);
    if (chunk && f->plan.is_drained) {
        hc_retain(chunk);
        TAILQ_INSERT_TAIL(&f->unstored, chunk, link);
    }
    return chunk;
}

hc_chunk *hc_chunk_take(hc_trace_file *f, uint64_t session, size_t record_size) {
    int saved_errno = errno;
    size_t size = hc_round_up(record_size, HC_CHUNK_SIZE);
    pthread_mutex_lock(&f->lock);
    hc_chunk *chunk = session == f->session ? take_chunk(f, size) : NULL;
    pthread_mutex_unlock(&f->lock);
    errno = saved_errno;
    return chunk;
}

void hc_chunk_end(hc_chunk *chunk) {
    if (!chunk) return;
    munmap(chunk->bytes, chunk->size);
    chunk->is_ended = true;
    hc_release(chunk);
}

/* ---- Draining ---- */

static hc_chunk *next_unstored(hc_trace_file *f, const hc_chunk *previous) {
    pthread_mutex_lock(&f->lock);
    hc_chunk *next = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&f->unstored);
    pthread_mutex_unlock(&f->lock);
    return next;
}

static hc_status read_bytes(hc_trace_file *f, uint64_t offset, size_t size, char *bytes) {
    pthread_mutex_lock(&f->lock);
    int fd = hc_kept_file_descriptor(&f->file);
    pthread_mutex_unlock(&f->lock);
    for (size_t done = 0; done < size;) {
        ssize_t got = fd < 0 ? -1 : pread(fd, bytes + done, size - done, (off_t)(offset + done));
        HC_REQUIRE(got > 0, HC_CANNOT_READ, "cannot read its .trace file: %s",
                   got ? strerror(errno) : "it has been cut short");
        done += (size_t)got;
    }
    return HC_OK;
}

static hc_status visit_records(const char *bytes, size_t size, hc_record_visitor *visit) {
    for (size_t at = 0; at < size;) {
        const hc_record *record = (const hc_record *)(bytes + at);
        HC_REQUIRE(record->link <= size - at - sizeof *record, HC_CANNOT_READ,
                   "its .trace file has been changed");
        HC_TRY(visit(record, (const char *)(record + 1)));
        at += hc_record_size(record->link);
    }
    return HC_OK;
}

static hc_status drain_chunk(hc_trace_file *f, hc_chunk *chunk, hc_record_visitor *visit) {
    chunk->read = chunk->used;
    assert(chunk->kept <= chunk->read && chunk->read <= chunk->size);
    size_t size = chunk->read - chunk->kept;
    if (size == 0) return HC_OK;

    char *bytes = hc_alloc_uninitialized(size);
    if (!bytes) return HC_NO_MEMORY;
    hc_status status = read_bytes(f, chunk->offset + chunk->kept, size, bytes);
    if (status == HC_OK) status = visit_records(bytes, size, visit);
    hc_free(bytes);
    return status;
}

hc_status hc_trace_drain(hc_recorder recorder, size_t most_bytes, hc_record_visitor *visit,
                         bool *has_more) {
    hc_trace_file *f = &hc_trace_files[recorder];
    hc_chunk *chunk = NULL;
    for (size_t total = 0; total < most_bytes && (chunk = next_unstored(f, chunk));) {
        HC_TRY(drain_chunk(f, chunk, visit));
        total += chunk->read - chunk->kept;
    }
    *has_more = chunk != NULL;
    return HC_OK;
}

void hc_trace_settle(hc_recorder recorder, bool is_stored) {
    hc_trace_file *f = &hc_trace_files[recorder];
    pthread_mutex_lock(&f->lock);
    for (hc_chunk *chunk = TAILQ_FIRST(&f->unstored), *next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, link);
        if (is_stored)
            chunk->kept = chunk->read;
        else
            chunk->read = chunk->kept;

        if (!chunk->is_ended || chunk->kept < chunk->used) continue;
        TAILQ_REMOVE(&f->unstored, chunk, link);
        TAILQ_INSERT_HEAD(&f->reusable, chunk, link);
    }
    pthread_mutex_unlock(&f->lock);
}

void hc_trace_remove_if_stored(hc_recorder recorder) {
    hc_trace_file *f = &hc_trace_files[recorder];
    pthread_mutex_lock(&f->lock);
    const hc_chunk *waiting;
    TAILQ_FOREACH (waiting, &f->unstored, link)
        if (waiting->kept < waiting->used) break;
    if (!waiting && *f->file.path) {
        f->session += 2;
        unlink(f->file.path);
        release_chunks(f);
        forget_file(f);
    }
    pthread_mutex_unlock(&f->lock);
}
