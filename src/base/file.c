/* python/hostcann/report/files.py keeps to the same rules. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum { PERMISSIONS = 0777, NEW_FILE_MODE = 0666, PRIVATE_MODE = 0600, LONGEST_ACL = 4096 };

/* Each step below gives false, with errno, if it fails. */
typedef struct replacement {
    const char *path;
    const void *data;
    size_t size;
    char folder[PATH_MAX];
    char temporary[PATH_MAX + 32]; /* beside `path`, with a name that nobody can guess */
    struct stat old;
    bool inherits; /* from `old` */
    mode_t initial_mode;
} replacement;

/* Such as /dev/stdout, which looks like a regular file while the output is redirected to one. */
static bool is_link_to_descriptor(const char *path) {
    char start[sizeof "/proc/"] = "";
    return readlink(path, start, sizeof start - 1) > 0 && strcmp(start, "/proc/") == 0;
}

/* In a folder such as /tmp, anyone can put a file in our way. */
static bool may_be_planted(const replacement *r) {
    struct stat folder;
    if (r->old.st_uid == geteuid()) return false;
    if (stat(r->folder, &folder) != 0) return true;
    return (folder.st_mode & S_ISVTX) && r->old.st_uid != folder.st_uid;
}

/* A link's target or a planted file can make the new file more private, but never less. */
static hc_status examine_old_file(replacement *r) {
    struct stat target;
    r->initial_mode = NEW_FILE_MODE;
    if (stat(r->path, &target) != 0) return HC_OK;
    HC_REQUIRE(S_ISREG(target.st_mode) && !is_link_to_descriptor(r->path), HC_CANNOT_WRITE,
               "cannot write %s: it is not a regular file", r->path);

    r->inherits = lstat(r->path, &r->old) == 0 && S_ISREG(r->old.st_mode) && !may_be_planted(r);
    r->initial_mode = r->inherits ? PRIVATE_MODE : PRIVATE_MODE | (target.st_mode & NEW_FILE_MODE);
    return HC_OK;
}

static bool choose_names(replacement *r) {
    char copy[PATH_MAX];
    unsigned long long random;
    errno = ENAMETOOLONG;
    if (snprintf(copy, sizeof copy, "%s", r->path) >= PATH_MAX) return false;
    if (getrandom(&random, sizeof random, 0) < 0) return false;

    snprintf(r->folder, sizeof r->folder, "%s", dirname(copy));
    snprintf(r->temporary, sizeof r->temporary, "%s/.hostcann-%016llx.tmp", r->folder, random);
    return true;
}

/* With an access control list, the group's bits of a mode are only a limit on that list. */
static bool inherit_acl(const replacement *r, int fd) {
    char acl[LONGEST_ACL];
    ssize_t size = lgetxattr(r->path, ACL_ATTRIBUTE, acl, sizeof acl);
    if (size >= 0) return fsetxattr(fd, ACL_ATTRIBUTE, acl, (size_t)size, 0) == 0;
    if (errno == ERANGE) return false;

    fremovexattr(fd, ACL_ATTRIBUTE); /* one that came from the folder, if any */
    return true;
}

static bool inherit_permissions(const replacement *r, int fd) {
    mode_t mode = r->old.st_mode & PERMISSIONS;
    bool keeps_group =
        fchown(fd, r->old.st_uid, r->old.st_gid) == 0 || fchown(fd, (uid_t)-1, r->old.st_gid) == 0;
    if (!keeps_group) {
        mode_t as_for_others = (mode & S_IRWXO) << 3;
        mode &= ~(mode_t)S_IRWXG | as_for_others;
    }
    if (!inherit_acl(r, fd)) return false;

    /* A file system with one mode for all its files may refuse even to set that one. */
    struct stat now;
    return (fstat(fd, &now) == 0 && (now.st_mode & PERMISSIONS) == mode) || fchmod(fd, mode) == 0;
}

static bool fill(const replacement *r, int fd) {
    for (size_t done = 0; done < r->size;) {
        ssize_t written = write(fd, (const char *)r->data + done, r->size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    if (r->inherits && !inherit_permissions(r, fd)) return false;
    return fsync(fd) == 0;
}

/* While the temporary name exists, no signal that can wait may end the thread. */
static sigset_t hold_signals(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

/* Either way, the temporary name is gone afterwards. */
static bool rename_or_remove(const replacement *r, bool is_whole) {
    if (is_whole && rename(r->temporary, r->path) == 0) return true;
    int error = errno;
    unlink(r->temporary);
    errno = error;
    return false;
}

static bool give_name(int fd, const char *name) {
    char source[64];
    snprintf(source, sizeof source, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

/* The file has no name until it is whole, so not even SIGKILL leaves a part of it. */
static bool write_unnamed(const replacement *r, int fd) {
    if (!fill(r, fd)) return false;
    if (give_name(fd, r->path)) return true;
    if (errno != EEXIST) return false;

    sigset_t before = hold_signals();
    bool is_done = give_name(fd, r->temporary) && rename_or_remove(r, true);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_done;
}

/* For file systems without O_TMPFILE, such as NFS. */
static bool write_named(const replacement *r, int *fd) {
    sigset_t before = hold_signals();
    *fd = open(r->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, r->initial_mode);
    bool is_done = *fd >= 0 && rename_or_remove(r, fill(r, *fd));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_done;
}

hc_status hc_file_replace(const char *path, const void *data, size_t size) {
    replacement r = {.path = path, .data = data, .size = size};
    HC_REQUIRE(choose_names(&r), HC_CANNOT_WRITE, "cannot write %s: %s", path, strerror(errno));
    HC_TRY(examine_old_file(&r));
    if (hc_host_check_file_size(size, HC_CANNOT_WRITE) != HC_OK)
        return hc_fail_within(HC_CANNOT_WRITE, "cannot write %s", path);

    bool can_name_later = access("/proc/self/fd", F_OK) == 0;
    int fd = can_name_later ? open(r.folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, r.initial_mode) : -1;
    bool is_done = fd >= 0 ? write_unnamed(&r, fd) : write_named(&r, &fd);
    int error = errno;
    if (fd >= 0) close(fd);
    HC_REQUIRE(is_done, HC_CANNOT_WRITE, "cannot write %s: %s", path, strerror(error));
    return HC_OK;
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
