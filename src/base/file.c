#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sync.h"

static void destroy_bytes(void *self) {
    hc_bytes *bytes = self;
    if (bytes->mapped) munmap((void *)bytes->data, bytes->size);
    hc_free(bytes);
}

hc_status hc_bytes_borrow(const void *data, size_t size, hc_bytes **bytes) {
    *bytes = hc_object_create(sizeof **bytes, destroy_bytes);
    if (!*bytes) return HC_NO_MEMORY;
    (*bytes)->data = data;
    (*bytes)->size = size;
    return HC_OK;
}

static hc_status map_open_file(int fd, hc_bytes **bytes) {
    struct stat info;
    HC_REQUIRE(fstat(fd, &info) == 0 && S_ISREG(info.st_mode), ACL_ERROR_INVALID_FILE,
               "it is not a regular file");
    size_t size = (size_t)info.st_size;
    if (size == 0) return hc_bytes_borrow("", 0, bytes);
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    HC_REQUIRE(data != MAP_FAILED, errno == ENOMEM ? HC_NO_MEMORY : ACL_ERROR_INVALID_FILE, "%s",
               strerror(errno));
    hc_status status = hc_bytes_borrow(data, size, bytes);
    if (status == HC_OK)
        (*bytes)->mapped = true;
    else
        munmap(data, size);
    return status;
}

hc_status hc_bytes_map(const char *path, hc_bytes **bytes) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not hang us */
    HC_REQUIRE(fd >= 0, ACL_ERROR_INVALID_FILE, "cannot read %s: %s", path, strerror(errno));
    hc_status status = map_open_file(fd, bytes);
    close(fd);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "cannot read %s", path);
}

void hc_bytes_evict(const hc_bytes *bytes, const void *start, size_t size) {
    size_t offset = (uintptr_t)start - (uintptr_t)bytes->data;
    if (!bytes->mapped || offset >= bytes->size) return;
    size_t lead = offset % (size_t)getpagesize();
    madvise((void *)(bytes->data + offset - lead), lead + HC_MIN(size, bytes->size - offset),
            MADV_DONTNEED);
}

static bool write_all(int fd, const char *data, size_t size) {
    while (size > 0) {
        ssize_t written = write(fd, data, size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return false;
        data += written;
        size -= (size_t)written;
    }
    return fsync(fd) == 0;
}

hc_status hc_file_replace(const char *path, const void *data, size_t size) {
    struct stat existing;
    HC_REQUIRE(stat(path, &existing) != 0 || S_ISREG(existing.st_mode), ACL_ERROR_WRITE_FILE,
               "cannot write %s: it is not a regular file", path);
    const char *slash = strrchr(path, '/');
    char temporary[PATH_MAX + 64];
    snprintf(temporary, sizeof temporary, "%.*s.hostcann-%d-%llx.tmp",
             slash ? (int)(slash - path) + 1 : 0, path, gettid(), (unsigned long long)hc_now());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    HC_REQUIRE(fd >= 0, ACL_ERROR_WRITE_FILE, "cannot write %s: %s", path, strerror(errno));
    bool done = write_all(fd, data, size) && rename(temporary, path) == 0;
    int error = errno;
    close(fd);
    if (done) return HC_OK;
    unlink(temporary);
    return hc_fail(ACL_ERROR_WRITE_FILE, "cannot write %s: %s", path, strerror(error));
}

bool hc_make_folders(const char *path) {
    char part[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (mkdir(part, 0755) != 0 && errno != EEXIST) return false;
    }
    return true;
}
