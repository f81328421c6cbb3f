/* A file that a tool keeps open inside someone else's program.
 *
 * Keeping it open lets the tool go on when the program runs out of descriptors or gives up its
 * rights. But a program may also close descriptors that it did not open, and reuse their numbers,
 * so the descriptor is verified before each use. The caller provides the locking. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct hc_kept_file {
    char path[PATH_MAX];
    bool is_open;
    int fd, flags;
    dev_t device;
    ino_t inode;
} hc_kept_file;

/* Opens `path`, which the caller has filled in. Both give the descriptor, or -1 with errno set. */
int hc_kept_file_open(hc_kept_file *file, int flags);
/* Opens the file again if the program has closed it. */
int hc_kept_file_descriptor(hc_kept_file *file);
void hc_kept_file_close(hc_kept_file *file);
