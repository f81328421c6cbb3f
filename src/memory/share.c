#include "memory/share.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/sync.h"
#include "memory/pages.h"

/* An id is  pid:22 | descriptor:20 | serial:22.  The memfd's name repeats the kind and serial,
 * so a descriptor number that has since been reused is never opened. */
enum { PID_SHIFT = 42, FD_SHIFT = 22, FD_MASK = (1 << 20) - 1, SERIAL_MASK = (1 << 22) - 1 };
enum { PRIVATE, LISTED_PROCESSES, ANY_PROCESS }; /* audiences */
enum { MAX_ADMITTED = 1000 };

#define NAME_FORMAT "hostcann-%d-%x"
#define KEY_PREFIX "hostcann-"

/* The first page of the file. */
struct hc_share_control {
    atomic_int audience;
    atomic_uint admitted_count;
    _Atomic int32_t admitted[MAX_ADMITTED];
};

static uint64_t make_id(int fd, unsigned serial) {
    assert(fd <= FD_MASK && serial <= SERIAL_MASK);
    return ((uint64_t)getpid() << PID_SHIFT) | ((uint64_t)fd << FD_SHIFT) | serial;
}

static int creator_of(uint64_t id) {
    return (int)(id >> PID_SHIFT);
}

static int descriptor_of(uint64_t id) {
    return (int)((id >> FD_SHIFT) & FD_MASK);
}

static unsigned serial_of(uint64_t id) {
    return (unsigned)id & SERIAL_MASK;
}

static void destroy_share(void *self) {
    hc_share *share = self;
    if (share->control) munmap(share->control, hc_page_size());
    close(share->fd);
    hc_free(share);
}

/* Takes over the descriptor. */
static hc_status wrap(int fd, uint64_t id, size_t size, hc_share **result) {
    hc_share *share = hc_object_create(sizeof *share, destroy_share);
    if (!share) {
        close(fd);
        return HC_NO_MEMORY;
    }
    share->fd = fd;
    share->id = id;
    share->size = size;

    void *control = mmap(NULL, hc_page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED) {
        hc_message_set("cannot map shared memory: %s", strerror(errno));
        hc_release(share);
        return HC_DEVICE_FULL;
    }
    share->control = control;
    *result = share;
    return HC_OK;
}

hc_status hc_share_create(hc_share_kind kind, size_t size, hc_share **share) {
    if (hc_host_check_file_size(hc_page_size() + size, HC_DEVICE_FULL) != HC_OK)
        return hc_fail_within(HC_DEVICE_FULL, "cannot create shareable memory, which is a file");

    /* The clock keeps serials apart between processes that had the same pid. */
    unsigned serial = (unsigned)(hc_now() >> 6) & SERIAL_MASK;
    char name[32];
    snprintf(name, sizeof name, NAME_FORMAT, kind, serial);

    /* It cannot shrink, or another process could turn our accesses into SIGBUS. */
    int fd = hc_alloc_refuses() ? -1 : memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool is_made = fd >= 0 && fd <= FD_MASK && ftruncate(fd, (off_t)(hc_page_size() + size)) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    if (!is_made) {
        hc_message_set("cannot create %zu bytes of shareable memory: %s", size, strerror(errno));
        if (fd >= 0) close(fd);
        return HC_DEVICE_FULL;
    }
    return wrap(fd, make_id(fd, serial), size, share);
}

hc_status hc_share_grow(hc_share *share, size_t more) {
    size_t length = hc_page_size() + share->size + more;
    HC_TRY(hc_host_check_file_size(length, HC_DEVICE_FULL));
    HC_REQUIRE(ftruncate(share->fd, (off_t)length) == 0, HC_DEVICE_FULL,
               "cannot extend shareable memory: %s", strerror(errno));
    share->size += more;
    return HC_OK;
}

void hc_share_discard(const hc_share *share, size_t offset, size_t size) {
    fallocate(share->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)(hc_page_size() + offset), (off_t)size);
}

static bool read_data_pages(int fd, off_t start, off_t end, char *target) {
    for (off_t at = lseek(fd, start, SEEK_DATA); at >= 0 && at < end;) {
        size_t most = (size_t)HC_MIN(end - at, (off_t)HC_HUGE_PAGE);
        ssize_t count = pread(fd, target + (at - start), most, at);
        if (count <= 0) return false;
        at = lseek(fd, at + count, SEEK_DATA);
    }
    return true;
}

hc_status hc_share_copy(const hc_share *to, const hc_share *from, size_t offset) {
    char *target = NULL;
    HC_TRY(hc_share_map(to, 0, to->size, &target));
    off_t start = (off_t)(hc_page_size() + offset);
    bool is_done = read_data_pages(from->fd, start, start + (off_t)to->size, target);
    hc_pages_unmap(target, to->size);
    HC_REQUIRE(is_done, HC_DEVICE_FULL, "cannot copy shareable memory: %s", strerror(errno));
    return HC_OK;
}

/* -1 unless the creator's descriptor still leads to the file that the id names. */
static int open_creators_file(hc_share_kind kind, uint64_t id) {
    char path[64], expected[64], link[64] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", creator_of(id), descriptor_of(id));
    snprintf(expected, sizeof expected, "/memfd:" NAME_FORMAT " (deleted)", kind, serial_of(id));
    if (readlink(path, link, sizeof link - 1) <= 0 || strcmp(link, expected) != 0) return -1;
    return open(path, O_RDWR | O_CLOEXEC);
}

static hc_status open_published(hc_share_kind kind, uint64_t id, hc_share **share) {
    int fd = open_creators_file(kind, id);
    off_t length = fd >= 0 ? lseek(fd, 0, SEEK_END) : 0;
    if (length > (off_t)hc_page_size()) {
        HC_TRY(wrap(fd, id, (size_t)length - hc_page_size(), share));
        if ((*share)->control->audience != PRIVATE) return HC_OK;
        hc_release(*share);
    } else if (fd >= 0) {
        close(fd);
    }

    return hc_fail(HC_BAD_ARGUMENT,
                   "process %d exports nothing under this handle: it was closed or freed, the "
                   "process has ended, or it is another user's or not dumpable",
                   creator_of(id));
}

static bool admits(struct hc_share_control *control, int pid) {
    for (unsigned i = 0; i < HC_MIN(control->admitted_count, MAX_ADMITTED); i++)
        if (control->admitted[i] == pid) return true;
    return control->audience == ANY_PROCESS;
}

hc_status hc_share_open(hc_share_kind kind, uint64_t id, hc_share **share) {
    HC_TRY(open_published(kind, id, share));
    if (creator_of(id) == getpid() || admits((*share)->control, getpid())) return HC_OK;
    hc_release(*share);
    return hc_fail(HC_NO_PERMISSION, "process %d has not put pid %d on its list of importers",
                   creator_of(id), getpid());
}

hc_status hc_share_map(const hc_share *share, size_t offset, size_t size, char **address) {
    int flags = MAP_SHARED | (*address ? MAP_FIXED : 0);
    void *mapped = hc_alloc_refuses() ? MAP_FAILED
                                      : mmap(*address, size, PROT_READ | PROT_WRITE, flags,
                                             share->fd, (off_t)(hc_page_size() + offset));
    HC_REQUIRE(mapped != MAP_FAILED, HC_DEVICE_FULL, "cannot map %zu shared bytes: %s", size,
               strerror(errno));
    *address = mapped;
    return HC_OK;
}

void hc_share_publish(hc_share *share, bool admit_any_process) {
    share->control->audience = admit_any_process ? ANY_PROCESS : LISTED_PROCESSES;
}

static hc_status open_own(hc_share_kind kind, uint64_t id, hc_share **share) {
    HC_REQUIRE(creator_of(id) == getpid(), HC_BAD_ARGUMENT,
               "this process has neither exported nor imported that handle");
    return open_published(kind, id, share);
}

hc_status hc_share_admit(hc_share_kind kind, uint64_t id, const int32_t *pids, size_t count) {
    hc_share *share;
    HC_TRY(open_own(kind, id, &share));

    bool has_room = true;
    for (size_t i = 0; i < count && has_room; i++) {
        if (admits(share->control, pids[i])) continue;
        unsigned index = share->control->admitted_count++;
        has_room = index < MAX_ADMITTED;
        if (has_room) share->control->admitted[index] = pids[i];
    }
    hc_release(share);
    HC_REQUIRE(has_room, HC_OVER_LIMIT, "at most %d importers can be listed", MAX_ADMITTED);
    return HC_OK;
}

hc_status hc_share_withdraw(hc_share_kind kind, uint64_t id) {
    hc_share *share;
    HC_TRY(open_own(kind, id, &share));
    share->control->audience = PRIVATE;
    share->control->admitted_count = 0;
    hc_release(share);
    return HC_OK;
}

void hc_share_format_key(uint64_t id, char *key) {
    snprintf(key, HC_SHARE_KEY_SIZE, KEY_PREFIX "%016" PRIx64, id);
}

hc_status hc_share_parse_key(const char *key, uint64_t *id) {
    bool has_our_form = strnlen(key, HC_SHARE_KEY_SIZE) == HC_SHARE_KEY_SIZE - 1 &&
                        strncmp(key, KEY_PREFIX, strlen(KEY_PREFIX)) == 0;
    char *end = NULL;
    if (has_our_form) *id = strtoull(key + strlen(KEY_PREFIX), &end, 16);
    HC_REQUIRE(end && !*end, HC_BAD_ARGUMENT, "that is not a key that hostcann exported");
    return HC_OK;
}
