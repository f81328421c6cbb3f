#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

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
