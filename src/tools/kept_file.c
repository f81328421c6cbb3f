#include "tools/kept_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* In a program that has closed its standard output, what it prints must not land in our file. */
static int move_past_standard_streams(int fd) {
    if (fd < 0 || fd > STDERR_FILENO) return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

int hc_kept_file_open(hc_kept_file *file, int flags) {
    struct stat status = {0};
    file->flags = flags & ~(O_CREAT | O_EXCL);
    file->fd = move_past_standard_streams(open(file->path, flags | O_CLOEXEC, 0644));
    file->is_open = file->fd >= 0 && fstat(file->fd, &status) == 0;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return file->fd;
}

static bool is_still_ours(const hc_kept_file *file) {
    struct stat status;
    return file->is_open && fstat(file->fd, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

int hc_kept_file_descriptor(hc_kept_file *file) {
    return is_still_ours(file) ? file->fd : hc_kept_file_open(file, file->flags);
}

void hc_kept_file_close(hc_kept_file *file) {
    if (is_still_ours(file)) close(file->fd);
    file->is_open = false;
}
