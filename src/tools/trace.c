#include "tools/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/sync.h"

enum { FORMAT_VERSION = 1 };
enum { CHUNK = 64 << 10, SLOTS = CHUNK / sizeof(hc_record), LONGEST_TEXT = 8192, KNOWN = 1024 };
_Static_assert(sizeof(hc_record) == 64, "the file's format");

/* It has the first chunk to itself. */
typedef struct header {
    char magic[8];
    uint32_t version, pid;
    int64_t epoch_offset; /* from our clock to Unix time */
    _Atomic uint64_t dropped;
    char program[64], host[64];
} header;

typedef struct writer {
    uint64_t session;
    uint32_t thread;
    hc_record *chunk;
    size_t used;
    uint64_t known[KNOWN]; /* texts that it has written */
} writer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t session; /* odd while open */
static struct {
    char folder[PATH_MAX], path[PATH_MAX + 64];
    uint64_t limit, size;
    header *header;
    bool has_stopped;
} file;
static pthread_key_t exit_key;
static _Thread_local writer *current;

static void drop_chunk(writer *w) {
    if (w->chunk) munmap(w->chunk, CHUNK);
    w->chunk = NULL;
}

static void end_writer(void *self) {
    current = NULL;
    drop_chunk(self);
    hc_free(self);
}

static void forget_file(void) {
    if (file.header) munmap(file.header, CHUNK);
    file.header = NULL;
    file.size = 0;
    file.has_stopped = false;
}

static void restart_in_child(void) {
    pthread_mutex_init(&lock, NULL);
    forget_file();
    session += 2;
}

static void set_up(void) {
    pthread_key_create(&exit_key, end_writer);
    pthread_atfork(NULL, NULL, restart_in_child);
}

bool hc_trace_is_open(void) {
    return session % 2;
}

hc_status hc_trace_open(const char *folder, uint64_t byte_limit) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&lock);
    bool was_open = hc_trace_is_open();
    if (!was_open) {
        snprintf(file.folder, sizeof file.folder, "%s", folder);
        file.limit = byte_limit ? byte_limit : UINT64_MAX;
        session++;
    }
    pthread_mutex_unlock(&lock);
    HC_REQUIRE(!was_open, ACL_ERROR_PROF_ALREADY_RUN, "a profile is being recorded already");
    return HC_OK;
}

void hc_trace_close(void) {
    pthread_mutex_lock(&lock);
    session += hc_trace_is_open();
    forget_file();
    pthread_mutex_unlock(&lock);
}

static void *stop(const char *reason) {
    dprintf(STDERR_FILENO, "hostcann: profiling has stopped, and the program goes on: %s: %s\n",
            file.path, reason);
    file.has_stopped = true;
    return NULL;
}

/* Space is reserved first, since writing to a mapping of a full disk would be a SIGBUS. The file
 * is opened each time, since a program may close descriptors that it did not open. */
static void *add_chunk(int flags) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (file.size + CHUNK > HC_MIN(file.limit, limit.rlim_cur))
        return stop("it has reached its size limit");
    int fd = open(file.path, O_RDWR | O_CLOEXEC | flags, 0644);
    int error = fd < 0 ? errno : EINTR;
    while (error == EINTR && fd >= 0) error = posix_fallocate(fd, (off_t)file.size, CHUNK);
    void *chunk =
        error ? NULL : mmap(NULL, CHUNK, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)file.size);
    if (chunk == MAP_FAILED) error = errno;
    if (fd >= 0) close(fd);
    file.size += CHUNK;
    return error ? stop(strerror(error)) : chunk;
}

static void create_file(void) {
    /* The time keeps apart the programs that one process runs in turn. */
    snprintf(file.path, sizeof file.path, "%s/host/data/%d-%llx.trace", file.folder, getpid(),
             (unsigned long long)hc_now());
    header *h = file.header = add_chunk(O_CREAT | O_EXCL);
    if (!h) return;
    *h = (header){"hctrace", FORMAT_VERSION, (uint32_t)getpid(), hc_epoch_offset()};
    snprintf(h->program, sizeof h->program, "%s", program_invocation_short_name);
    gethostname(h->host, sizeof h->host - 1);
}

static void renew_chunk(writer *w) {
    int saved_errno = errno;
    drop_chunk(w);
    w->used = 0;
    pthread_mutex_lock(&lock);
    if (w->session == session) {
        if (!file.header && !file.has_stopped) create_file();
        if (!file.has_stopped) w->chunk = add_chunk(0);
        if (!w->chunk && file.header) file.header->dropped++;
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

static writer *get_writer(void) {
    uint64_t now = session;
    if (now % 2 == 0) return NULL;
    if (!current && (current = hc_alloc(sizeof *current))) pthread_setspecific(exit_key, current);
    if (current && current->session != now) {
        drop_chunk(current);
        *current = (writer){now, (uint32_t)gettid()};
    }
    return current;
}

/* The kind goes in last, so that a record is whole or absent. */
static void append(writer *w, hc_record record, const void *payload, size_t size) {
    size_t slots = 1 + (size + sizeof record - 1) / sizeof record;
    if (!w->chunk || w->used + slots > SLOTS) renew_chunk(w);
    if (!w->chunk) return;
    hc_record *slot = &w->chunk[w->used];
    uint8_t kind = record.kind;
    record.kind = 0;
    record.thread = w->thread;
    *slot = record;
    if (size) memcpy(slot + 1, payload, size);
    atomic_signal_fence(memory_order_release);
    slot->kind = kind;
    w->used += slots;
}

void hc_trace_write(hc_record record) {
    writer *w = get_writer();
    if (w) append(w, record, NULL, 0);
}

uint64_t hc_trace_bytes(const void *data, size_t size, bool *is_new) {
    writer *w = get_writer();
    size = HC_MIN(size, LONGEST_TEXT);
    uint64_t name = XXH3_64bits(data, size);
    bool writes = w && w->known[name % KNOWN] != name;
    if (writes) {
        append(w, (hc_record){HC_RECORD_TEXT, .name = name, .link = size}, data, size);
        w->known[name % KNOWN] = name;
    }
    if (is_new) *is_new = writes;
    return name;
}

uint64_t hc_trace_text(const char *text) {
    return text ? hc_trace_bytes(text, strlen(text), NULL) : 0;
}
