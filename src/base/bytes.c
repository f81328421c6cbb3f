#include "base/bytes.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/parallel.h"

/* The size of a huge page, which takes far less time to fill than as many small ones. */
enum { PIECE = 2 << 20 };

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* Linux puts a mapping of whole huge pages on a huge page's boundary. */
static size_t mapping_size(size_t size) {
    return size < PIECE ? size : hc_round_up(size, PIECE);
}

static void destroy_bytes(void *self) {
    hc_bytes *bytes = self;
    if (bytes->claims) munmap((void *)bytes->data, mapping_size(bytes->size));
    hc_free(bytes);
}

hc_status hc_bytes_borrow(const void *data, size_t size, hc_bytes **bytes) {
    *bytes = hc_object_create(sizeof **bytes, destroy_bytes);
    if (!*bytes) return HC_NO_MEMORY;
    (*bytes)->data = data;
    (*bytes)->size = size;
    return HC_OK;
}

static hc_status allocate_pages(size_t size, hc_bytes **result) {
    size_t pieces = size / PIECE + 1;
    hc_bytes *bytes = hc_object_create(sizeof *bytes + pieces * sizeof(uint32_t), destroy_bytes);
    if (!bytes) return HC_NO_MEMORY;

    void *data = mmap(NULL, mapping_size(size), PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        hc_release(bytes);
        return hc_fail(HC_NO_MEMORY, "there is no memory for its %zu bytes", size);
    }
    if (size >= PIECE) madvise(data, mapping_size(size), MADV_HUGEPAGE);

    bytes->data = data;
    bytes->size = size;
    bytes->kept_from = SIZE_MAX;
    bytes->claims = (uint32_t *)(bytes + 1);
    *result = bytes;
    return HC_OK;
}

typedef struct reading {
    int fd;
    const hc_bytes *bytes;
    atomic_int error; /* an errno */
    atomic_bool ended_early;
} reading;

static void read_pieces(void *context, int64_t first, int64_t end_piece, int thread) {
    (void)thread;
    reading *r = context;
    size_t end = HC_MIN((size_t)end_piece * PIECE, r->bytes->size);
    for (size_t at = (size_t)first * PIECE; at < end;) {
        ssize_t count = pread(r->fd, (uint8_t *)r->bytes->data + at, end - at, (off_t)at);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) r->error = errno;
        if (count == 0) r->ended_early = true;
        if (count <= 0) return;
        at += (size_t)count;
    }
}

/* Clearing the pages and filling them is much of a model's load, so the threads share it. */
static hc_status read_unchanged(int fd, const struct stat *before, const hc_bytes *bytes) {
    reading r = {.fd = fd, .bytes = bytes};
    hc_parallel_for(hc_divide_up((int64_t)bytes->size, PIECE), PIECE, read_pieces, &r);
    HC_REQUIRE(!r.error, HC_CANNOT_READ, "%s", strerror(r.error));

    struct stat after;
    HC_REQUIRE(fstat(fd, &after) == 0, HC_CANNOT_READ, "%s", strerror(errno));
    bool is_unchanged = !r.ended_early && after.st_size == before->st_size &&
                        after.st_mtim.tv_sec == before->st_mtim.tv_sec &&
                        after.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
    HC_REQUIRE(is_unchanged, HC_CANNOT_READ, "it changed while it was being read");
    return HC_OK;
}

static hc_status read_open_file(int fd, hc_bytes **result) {
    struct stat info;
    HC_REQUIRE(fstat(fd, &info) == 0 && S_ISREG(info.st_mode), HC_CANNOT_READ,
               "it is not a regular file");
    if (info.st_size == 0) return hc_bytes_borrow("", 0, result);

    hc_bytes *bytes;
    HC_TRY(allocate_pages((size_t)info.st_size, &bytes));
    hc_status status = read_unchanged(fd, &info, bytes);
    if (status == HC_OK)
        *result = bytes;
    else
        hc_release(bytes);
    return status;
}

hc_status hc_bytes_map(const char *path, hc_bytes **bytes) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not hang us */
    HC_REQUIRE(fd >= 0, HC_CANNOT_READ, "cannot read %s: %s", path, strerror(errno));
    hc_status status = read_open_file(fd, bytes);
    close(fd);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "cannot read %s", path);
}

static bool is_in_file(const hc_bytes *bytes, const void *start) {
    return bytes && bytes->claims && (uintptr_t)start - (uintptr_t)bytes->data < bytes->size;
}

void hc_bytes_claim(const hc_bytes *bytes, const void *start, size_t size) {
    if (!size || !is_in_file(bytes, start)) return;
    size_t offset = (size_t)((const uint8_t *)start - bytes->data);
    for (size_t piece = offset / PIECE; piece * PIECE < offset + size; piece++)
        bytes->claims[piece]++;
}

/* The addresses stay ours, and a stray read faults where it would otherwise find zeros. */
static void drop_piece(const hc_bytes *bytes, size_t piece) {
    size_t size = HC_MIN(PIECE, mapping_size(bytes->size));
    (void)mmap((void *)(bytes->data + piece * PIECE), size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1,
               0);
}

void hc_bytes_consume(const hc_bytes *bytes, const void *start, size_t size, void *target) {
    if (!is_in_file(bytes, start)) {
        if (target && size) memcpy(target, start, size);
        return;
    }
    size_t first = (size_t)((const uint8_t *)start - bytes->data), end = first + size;
    for (size_t offset = first; offset < end;) {
        size_t piece = offset / PIECE, piece_end = HC_MIN((piece + 1) * PIECE, end);
        assert(bytes->claims[piece] > 0);
        if (target)
            memcpy((char *)target + (offset - first), bytes->data + offset, piece_end - offset);
        bytes->claims[piece]--;
        if (bytes->claims[piece] == 0 && (piece + 1) * PIECE <= bytes->kept_from)
            drop_piece(bytes, piece);
        offset = piece_end;
    }
}
