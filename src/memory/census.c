#include "memory/census.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/settings.h"

/* Another layout of the record would need another name. */
#define FILE_NAME "hostcann-devices-1"

typedef struct record {
    int32_t pid; /* a forked child has the file too, and none of the devices */
    struct {
        _Atomic uint64_t is_open, used;
    } devices[HC_MAX_DEVICES];
} record;

/* ---- This process ---- */

static record *_Atomic own;

static void publish(void) {
    struct rlimit file_size; /* going past it would be a signal, and not an error */
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < sizeof(record)) return;
    int fd = memfd_create(FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0) return;

    bool is_sized =
        ftruncate(fd, sizeof(record)) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    record *mapped = is_sized
                         ? mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                         : MAP_FAILED;
    if (mapped == MAP_FAILED) {
        close(fd);
        return;
    }
    mapped->pid = getpid();
    own = mapped;
}

void hc_census_set_open(int device, bool is_open) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, publish);
    if (own) own->devices[hc_settings_get()->physical_id[device]].is_open = is_open;
}

void hc_census_set_used(int device, size_t bytes) {
    record *r = own;
    if (r)
        atomic_store_explicit(&r->devices[hc_settings_get()->physical_id[device]].used, bytes,
                              memory_order_relaxed);
}

/* ---- All of them. A process may end at any moment, and is then passed over. ---- */

static bool read_file(int folder, const char *name, void *bytes, size_t size) {
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return false;
    bool has_bytes = read(fd, bytes, size) > 0;
    close(fd);
    return has_bytes;
}

static bool find_record(int pid, record *found) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors) return false;

    bool is_found = false;
    for (const struct dirent *entry; !is_found && (entry = readdir(descriptors));) {
        char target[64] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) <= 0) continue;
        is_found = strcmp(target, "/memfd:" FILE_NAME " (deleted)") == 0 &&
                   read_file(dirfd(descriptors), entry->d_name, found, sizeof *found) &&
                   found->pid == pid;
    }
    closedir(descriptors);
    return is_found;
}

/* Monitors cut a row at its spaces and bars. */
static void read_name(hc_census_entry *entry) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/comm", entry->pid);
    read_file(AT_FDCWD, path, entry->name, sizeof entry->name - 1);

    entry->name[strcspn(entry->name, "\n")] = 0;
    if (!entry->name[0]) entry->name[0] = '?';
    for (char *c = entry->name; *c; c++)
        if (*c <= ' ' || *c > '~' || *c == '|') *c = '_';
}

static hc_status add_process(hc_census *census, int pid) {
    record found = {0};
    if (!find_record(pid, &found)) return HC_OK;

    hc_census_entry entry = {.pid = pid};
    read_name(&entry);
    for (entry.device = 0; entry.device < HC_MAX_DEVICES; entry.device++) {
        entry.used = found.devices[entry.device].used;
        if (entry.used || found.devices[entry.device].is_open) HC_TRY(HC_PUSH(census, entry));
    }
    return HC_OK;
}

hc_status hc_census_take(hc_census *census) {
    *census = (hc_census){0};
    DIR *processes = opendir("/proc");
    HC_REQUIRE(processes, HC_SYSTEM_CALL_FAILED, "cannot list the processes in /proc: %s",
               strerror(errno));

    hc_status status = HC_OK;
    for (const struct dirent *entry; status == HC_OK && (entry = readdir(processes));)
        if (isdigit((unsigned char)entry->d_name[0]))
            status = add_process(census, (int)strtol(entry->d_name, NULL, 10));
    closedir(processes);
    return status;
}

size_t hc_census_used(const hc_census *census, int device) {
    size_t used = 0;
    HC_FOREACH (entry, census)
        if (entry->device == device) used += entry->used;
    return used;
}
