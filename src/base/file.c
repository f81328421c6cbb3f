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
